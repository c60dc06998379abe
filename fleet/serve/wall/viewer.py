"""One open page of the wall."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from fleet.actions import Action, Control, Reconnect
from fleet.errors import Code, FleetError
from fleet.limb.caller import Caller
from fleet.redact import safe_text
from fleet.serve.wall import holds
from fleet.serve.wall.board import SURFACE, Board, Facts, WallTile
from fleet.serve.wall.input import Interrupted, WallInput
from fleet.serve.wall.looks import looks_of
from fleet.serve.wall.messages import MESSAGE, Command, Drawn, Gesture, Message, Record, Show, View
from fleet.serve.wall.recording_panel import RecordingPanel
from fleet.serve.wall.recordings import Recordings
from fleet.serve.wall.stream import WallStream

_REPORT_SECONDS = 0.5
_LOOKS_SECONDS = 2.0
_IDLE_CHECK_SECONDS = 0.1
_BEAT_SECONDS = 0.5


class Viewer:
    def __init__(
        self, board: Board, recordings: Recordings, socket: WebSocket, name: str, tasks: TaskGroup
    ) -> None:
        secrets = board.fleet.caller.secrets
        self._board = board
        self._socket = socket
        self._tasks = tasks
        self._person = Caller(name, SURFACE, person=True, linger=0, secrets=secrets)
        self._stream = WallStream(board, self._person, tasks, self._send)
        self._panel = RecordingPanel(recordings, name, self._tell)
        self._in_view: set[WallTile] = set()
        self._by_look = False
        self._open: WallTile | None = None
        self._open_scope = anyio.CancelScope()
        self._gestures: asyncio.Queue[Gesture] = asyncio.Queue()
        self._changed = anyio.Event()
        self._sending = anyio.Lock()

    async def run(self) -> None:
        """Serve the page until it disconnects."""
        self._tasks.start_soon(self._beat)
        self._tasks.start_soon(self._report)
        self._tasks.start_soon(self._report_looks)
        self._tasks.start_soon(self._panel.report)
        while (received := await self._socket.receive())["type"] == "websocket.receive":
            try:
                message = MESSAGE.validate_json(received.get("text") or "")
            except ValidationError:
                await self._notice("The server did not understand this page. Reload it.")
            else:
                await self._handle(message)

    async def _handle(self, message: Message) -> None:
        """Act on a message. This waits for no machine and no journal, so a takeover is prompt."""
        match message:
            case View():
                self._in_view, self._by_look = set(self._tiles(message.ids)), message.by_look
                self._want()
            case Show():
                self._open_scope.cancel()
                self._open = None if message.id is None else self._board.tiles.get(message.id)
                self._panel.tile = self._open
                self._want()
                if self._open:
                    await self._tasks.start(self._hold_open, self._open)
            case Drawn():
                self._stream.drawn.set()
            case Command():
                self._tasks.start_soon(self._command, message)
            case Record():
                self._tasks.start_soon(self._panel.handle, message, self._gestures)
            case Gesture() if self._open and message.id == self._open.id:
                self._gestures.put_nowait(message)

    def _tiles(self, ids: Sequence[int]) -> list[WallTile]:
        tiles = self._board.tiles
        return [tiles[each] for each in dict.fromkeys(ids) if each in tiles]

    def _want(self) -> None:
        # Only connected screens can be sorted into looks.
        connected = set(self._board.tiles.values()) if self._by_look else set()
        self._stream.want(self._in_view, connected | ({self._open} if self._open else set()))

    async def _hold_open(self, tile: WallTile, task_status: TaskStatus[None]) -> None:
        """Stream a screen and pass input to it. Our handle keeps it open after a run yields."""
        gestures = self._gestures = asyncio.Queue()
        with anyio.CancelScope() as self._open_scope:
            async with (
                self._board.fleet.limbs.using(tile.host, self._person) as handle,
                anyio.create_task_group() as streaming,
            ):
                streaming.start_soon(self._stream.stream, tile)
                wall_input = WallInput(
                    self._board.fleet.step_context(), handle, self._panel.recorder
                )
                task_status.started()
                try:
                    await self._pass_on(gestures, wall_input)
                finally:
                    wall_input.release()

    async def _pass_on(self, gestures: asyncio.Queue[Gesture], wall_input: WallInput) -> None:
        while True:
            gesture = None
            with anyio.move_on_after(_IDLE_CHECK_SECONDS):
                gesture = await gestures.get()
            if gesture is None:
                wall_input.release_if_idle()
                continue
            try:
                await wall_input.do(gesture)
            except FleetError as error:
                await self._explain(gesture, error)
            else:
                # Servers that may drop characters all have those of ASCII.
                if wall_input.warnings and not gesture.key.isascii():
                    await self._doubt(gesture, f"may not have arrived: {wall_input.warnings[0]}")
            gestures.task_done()
            if gesture.type == "down":
                self._report_now()

    async def _explain(self, gesture: Gesture, error: FleetError) -> None:
        if not gesture.takes_over:
            return
        if isinstance(error, Interrupted):
            await self._tell(type="interrupted", text=error.message)
        elif error.code is Code.NOT_EXPRESSIBLE and gesture.type == "text":
            await self._doubt(gesture, f"not sent: {error.message}. {error.hint}")
        else:
            await self._notice(f"{error.code}: {error.message}")

    async def _doubt(self, gesture: Gesture, text: str) -> None:
        """Name a character to the person who typed it. It goes into no record."""
        await self._tell(type="character", character=gesture.key, text=safe_text(text))

    async def _command(self, command: Command) -> None:
        board, person, asked = self._board, self._person.name, self._tiles(command.ids)
        action: Action
        if command.type == "take":  # A stop is wanted however late it comes.
            tiles = holds.to_take(board, asked, command.instead_of)
            action = Control(
                action="take", reason=command.instead_of and f"from {command.instead_of}"
            )
        elif command.is_late:
            await self._notice("The connection stalled, so that was not done. Try again.")
            return
        elif command.type == "give":
            action, tiles = Control(action="give"), holds.to_give(board, asked, person)
        else:
            action, tiles = (
                Reconnect(),
                [each for each in asked if each.own and not board.live(each)],
            )
            for tile in tiles:
                tile.forget_failure()
            tiles = [each for each in tiles if each is self._open and not each.connects_itself]
        # Two clients may use one host name, but names in a run must differ. So work in batches.
        while tiles:
            batch = {tile.host.name: tile for tile in tiles}
            tiles = [tile for tile in tiles if batch[tile.host.name] is not tile]
            await self._perform(action, list(batch.values()))
        self._report_now()
        if command.type == "take":
            await self._tell(
                type="taken", at=command.at, **holds.confirmation(board, asked, person)
            )

    async def _perform(self, action: Action, tiles: list[WallTile]) -> None:
        hosts = [tile.host for tile in tiles]
        pattern = hosts[0].name if len(hosts) == 1 else f"{len(hosts)} hosts"
        try:
            # A takeover must finish even if the person closes the page at once.
            with anyio.CancelScope(shield=isinstance(action, Control)):
                run = await self._board.fleet.view(self._person).perform(hosts, action, pattern)
        except FleetError as error:
            await self._notice(f"{error.code}: {error.message}")
            return
        failed = [(name, host.error) for name, host in run.hosts.items() if host.error]
        for name, problem in failed[:1]:
            more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
            await self._notice(f"{name}{more}: {problem.code}: {problem.message}")

    def _report_now(self) -> None:
        self._board.changed()
        self._changed.set()

    async def _beat(self) -> None:
        """Let the page tell a quiet server from a silent connection."""
        while True:
            await self._tell(type="beat", clock=time.monotonic())
            await anyio.sleep(_BEAT_SECONDS)

    async def _report(self) -> None:
        told: dict[int, Facts] | None = None
        told_runs = None
        while True:
            self._changed = anyio.Event()
            tiles, runs = await self._board.survey()
            changed = [each for key, each in tiles.items() if not told or told.get(key) != each]
            gone = [key for key in told or () if key not in tiles]
            if changed or gone or told is None:
                await self._tell(type="places", changed=changed, gone=gone)
            if runs != told_runs:
                await self._tell(type="runs", runs=runs)
            told, told_runs = tiles, runs
            with anyio.move_on_after(_REPORT_SECONDS):
                await self._changed.wait()

    async def _report_looks(self) -> None:
        told = None
        while True:
            await anyio.sleep(_REPORT_SECONDS / 2)
            if not self._by_look:
                continue
            self._want()
            began = anyio.current_time()
            if (looks := await looks_of(self._board)) != told:
                told = looks
                await self._tell(type="looks", **looks)
            await anyio.sleep(max(_LOOKS_SECONDS, 4 * (anyio.current_time() - began)))

    async def _notice(self, text: str) -> None:
        await self._tell(type="notice", text=safe_text(text))

    async def _tell(self, **message: Any) -> None:
        await self._send(json.dumps(message))

    async def _send(self, data: str | bytes) -> None:
        kind = "text" if isinstance(data, str) else "bytes"
        async with self._sending:
            # If the page has gone, `run` will notice.
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._socket.send({"type": "websocket.send", kind: data})
