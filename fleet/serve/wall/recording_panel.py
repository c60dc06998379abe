"""One page's view of the recording on the screen that it has open."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from fleet.errors import FleetError, bad_request
from fleet.recorder.document import Document
from fleet.recorder.recorder import Recorder, free_path
from fleet.recorder.step import Step
from fleet.redact import safe_text
from fleet.serve.wall.board import Facts, WallTile
from fleet.serve.wall.messages import LATE_SECONDS, Gesture, Record
from fleet.serve.wall.recordings import Recording, Recordings, Trial

_REPORT_SECONDS = 0.15
_MOST_LISTED = 20


class RecordingPanel:
    def __init__(
        self, recordings: Recordings, person: str, tell: Callable[..., Awaitable[None]]
    ) -> None:
        self.tile: WallTile | None = None
        """The one that the page has open."""
        self._recordings, self._person, self._tell = recordings, person, tell
        self._in_order = anyio.Lock()

    def recorder(self) -> Recorder | None:
        """The one that must hear of input which this person is about to send."""
        recording = self._recording
        if not (recording and recording.recorder.is_recording):
            return None
        recording.people.add(self._person)
        return recording.recorder

    async def report(self) -> None:
        told: object = None
        while True:
            recording, tile = self._recording, self.tile
            run = recording and recording.trial and recording.trial.run
            state = tile, recording, recording and recording.version, run and len(run.ended)
            if state != told:
                told, facts = state, recording and _facts(recording, self._recordings)
                await self._tell(type="recording", id=tile and tile.id, recording=facts)
            await anyio.sleep(_REPORT_SECONDS)

    async def handle(self, message: Record, gestures: asyncio.Queue[Gesture]) -> None:
        try:
            async with self._in_order:
                with anyio.move_on_after(LATE_SECONDS):
                    await gestures.join()  # A stop or a pick comes after the input before it.
                await self._carry_out(message)
        except FleetError as error:
            text = safe_text(f"{error.message[:1].upper()}{error.message[1:]} {error.hint}")
            await self._tell(type="recorder", about=message.do, problem=text)

    @property
    def _recording(self) -> Recording | None:
        return self._recordings.by_tile.get(self.tile) if self.tile else None

    async def _carry_out(self, message: Record) -> None:
        recordings, text = self._recordings, message.text or ""
        tile = None if message.id is None else recordings.board.tiles.get(message.id)
        if message.do == "hello":
            if recordings.asked_for:
                await self._tell(type="recorder", open=recordings.asked_for.tile.id)
        elif message.do == "suggest":
            taken = [each.recorder.path for each in recordings.by_tile.values()]
            await self._tell(type="recorder", file=free_path(recordings.paths.workdir, taken).name)
        elif message.do == "start" and tile:
            path = recordings.paths.to_write(text)
            recordings.start(tile, path, recordings.paths, replace=False)
        elif tile and (recording := recordings.by_tile.get(tile)):
            await self._change(recording, message)
            recording.changed()
        else:
            raise bad_request("this screen has no recording.")

    async def _change(self, recording: Recording, message: Record) -> None:
        recordings, recorder, step = self._recordings, recording.recorder, message.step
        match message.do:
            case "check" | "read":
                await recorder.pick(message.do, message.x, message.y)
            case "delete":
                await recorder.delete(step)
            case "expect":
                await recorder.choose_expect(step, message.choice)
            case "column":
                await recorder.make_column(step, message.text)
            case "commits":
                await recorder.mark_commits(step, message.on)
            case "secret":
                await recorder.make_secret(step)
            case "plain":
                await recorder.make_plain(step, message.text or "")
            case "stop":
                await recordings.stop(recording)
            case "finish":
                ends_server = recording is recordings.asked_for
                await recordings.finish(recording)
                await self._tell(type="recorder", finished=ends_server)
            case "preview":
                hosts = recordings.hosts_for(recording, message.text or "")
                names = {"canary": safe_text(hosts[0].name), "others": len(hosts) - 1}
                await self._tell(type="recorder", preview=names | {"pattern": message.text})
            case "try":
                await recordings.start_trial(recording, message.text or "", self._person)
            case "halt" if recording.trial and recording.trial.run:
                recording.trial.run.stop(f"{self._person} stopped it on the wall")


def _facts(recording: Recording, recordings: Recordings) -> Facts:
    recorder, workdir = recording.recorder, recordings.paths.workdir
    document, path = recorder.document, recorder.path
    return {
        "file": safe_text(str(path.relative_to(workdir) if path.is_relative_to(workdir) else path)),
        "table": safe_text(document.table_path.name) if document.columns else None,
        "hosts": safe_text(document.hosts),
        "live": recorder.is_recording,
        "behind": recorder.is_behind,
        "problem": recorder.problem and safe_text(recorder.problem),
        "variables": document.variables,
        "steps": [_step_facts(document, each) for each in document.steps],
        "trial": recording.trial and _trial_facts(recording.trial),
    }


def _step_facts(document: Document, step: Step) -> Facts:
    verb, _, settings = document.action(step).partition(": ")
    return {
        "id": step.id,
        "verb": verb,
        "settings": safe_text(_unbraced(settings)),
        "notes": [safe_text(each) for each in step.notes],
        "expects": [safe_text(_unbraced(document.expect(step, each))) for each in step.expects],
        "expect": step.expects.index(step.expect) if step.expect in step.expects else None,
        "value": None if step.value is None else safe_text(step.value),
        "column": step.column,
        "secret": step.secret is not None,
        "commits": step.commits,
    }


def _unbraced(text: str) -> str:
    return text[1:-1] if text.startswith("{") else text


def _trial_facts(trial: Trial) -> Facts:
    ended = trial.result.hosts if trial.result else trial.run.ended if trial.run else {}
    troubles: list[dict[str, Any]] = []
    for name, host in ended.items():
        if host.error and host.status != "skipped":
            failed = [at for at, step in enumerate(host.steps, 1) if step.error]
            where = f"step {failed[0]}: " if failed else ""
            text = f"{where}{host.error.code}: {host.error.message}"
            troubles.append({"host": safe_text(name), "text": safe_text(text)})
    statuses = [host.status.value for host in ended.values()]
    return {
        "canary": safe_text(trial.hosts[0].name),
        "total": len(trial.hosts),
        "running": trial.is_running,
        "ok": statuses.count("ok"),
        "skipped": statuses.count("skipped"),
        "failed": len(troubles),
        "troubles": troubles[:_MOST_LISTED],
        "problem": trial.problem and safe_text(trial.problem),
        "run": trial.run and trial.run.id,
    }
