"""A live VNC connection. It has no task: it runs when bytes arrive or a caller asks."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from fleet.errors import Code, FleetError
from fleet.screen import Canvas, Rect
from fleet.transport.base import Desktop, Route, Signal, Signals, Watcher
from fleet.transport.inputs import Input, only_releases
from fleet.transport.vnc import events, messages
from fleet.transport.vnc.clipboard import Clipboard
from fleet.transport.vnc.controls import Controls
from fleet.transport.vnc.handshake import Opened, open_link
from fleet.transport.vnc.parser import Parser, offered_encodings
from fleet.transport.vnc.picture import Picture
from fleet.transport.vnc.roundtrip import Done, RoundTrips
from fleet.transport.vnc.takeover import Takeover

# How long one connection may decode before the others have their turn.
_TURN = 0.005
# The program that owns the remote clipboard may never answer.
_CLIPBOARD_PATIENCE = 3.0


async def connect(route: Route, canvas: Canvas, watcher: Watcher) -> Desktop:
    opened = await open_link(route, watcher)
    try:
        desktop = VncDesktop(opened, route.endpoint.layout, canvas, watcher)
        await desktop.start(opened.width, opened.height)
    except BaseException:
        opened.link.abort()
        raise
    return desktop


class VncDesktop:
    def __init__(
        self, opened: Opened, layout: str | None, canvas: Canvas, watcher: Watcher
    ) -> None:
        self.signals = Signals()
        self._link = opened.link
        self._watcher = watcher
        self._loop = asyncio.get_running_loop()
        self._parser = Parser(opened.width, opened.height)
        self._picture = Picture(canvas, self._write, self._wake)
        self._trips = RoundTrips(self._write)
        self._clipboard = Clipboard(self._write, self.signals)
        self._takeover = Takeover(
            self.signals, watcher.pointer_moved, self._offer_encodings, self._ask_for_pixels
        )
        self._controls = Controls(layout, self._takeover.on_own_move)
        self._waiters: dict[asyncio.Future[None], Done] = {}
        self._replies: list[bytes] | None = None
        self._next_turn: asyncio.Handle | None = None
        self._caught_up: Done | None = None
        self._update_is_empty = True
        self._started = False
        self._ended: FleetError | None = None

    async def start(self, width: int, height: int) -> None:
        try:
            self._picture.reset(width, height)
            self._takeover.on_resize(width, height)
            self._write(messages.SET_PIXEL_FORMAT)
            self._offer_encodings()
            self._picture.ask()
            self._link.hand_to(self)
            await self._until(lambda: self._picture.shown)
        except BaseException as error:
            cause = self._ended if isinstance(error, FleetError) else None
            self._stop(FleetError(Code.LIMB_GONE, "the connection was given up"))
            if cause and cause.code is Code.LIMB_GONE:
                message = f"{cause.message} before the first picture"
                raise FleetError(Code.UNREACHABLE, message) from None
            if cause:
                raise cause from None
            raise
        self._started = True
        self._takeover.start()
        self._controls.skips_repeated_moves = not (
            self._takeover.like_tigervnc or self._controls.is_qemu
        )
        if self.signals.lock_keys is Signal.UNKNOWN:
            self.signals.lock_keys = Signal.ABSENT
        if self._controls.is_qemu:
            # It announces a clipboard whether or not the guest runs the agent behind it.
            self.signals.clipboard = Signal.UNKNOWN

    @property
    def paints_pointer(self) -> bool:
        return self._takeover.paints_pointer

    def check(self, inputs: Sequence[Input]) -> list[str]:
        return self._controls.check(inputs)

    def send(self, inputs: Sequence[Input]) -> None:
        self._require_open()
        if not (self._picture.shown or only_releases(inputs)):
            # The fence cannot know yet: the frame of the new size is still on its way.
            raise FleetError(Code.GEOMETRY_CHANGED, "the screen is changing its size")
        self._link.write(self._controls.encode(inputs))
        if not only_releases(inputs):
            self._takeover.on_own_input()

    async def sync(self) -> None:
        self._require_open()
        await self._until(self._trips.start())
        if (backlog := self._controls.busy_until - time.monotonic()) > 0:
            await asyncio.sleep(backlog)

    def idle(self) -> None:
        self._picture.idle()

    async def refresh(self, *, doubt: bool = False) -> None:
        if self._picture.wake() or doubt:
            self._caught_up = self._trips.start_with_pixels()
        if self._caught_up:
            await self._until(self._caught_up)
        await self._until(lambda: self._picture.shown)

    async def get_clipboard(self) -> str | None:
        await self.sync()
        if self._clipboard.announced:
            self._clipboard.request()
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLIPBOARD_PATIENCE):
                    await self._until(lambda: not self._clipboard.announced)
        return self._clipboard.text

    async def offer_clipboard(self, text: str) -> None:
        self._require_open()
        self._clipboard.offer(text)
        await self.sync()

    async def aclose(self) -> None:
        self._stop(FleetError(Code.LIMB_GONE, "the connection was closed"))
        await self._link.aclose()

    def on_data(self, data: bytes) -> None:
        self._parser.feed(data)
        if self._next_turn is None:
            self._take_turn()

    def on_closed(self, reason: str) -> None:
        self._lose(FleetError(Code.LIMB_GONE, reason))

    def _take_turn(self) -> None:
        """Apply events until the bytes or the time run out. Replies leave in one write."""
        paused, self._next_turn = self._next_turn is not None, None
        replies: list[bytes] = []
        self._replies = replies
        deadline = time.perf_counter() + _TURN
        try:
            while self._ended is None and (event := self._parser.next_event()):
                self._apply(event)
                if time.perf_counter() > deadline:
                    self._link.pause()
                    self._next_turn = self._loop.call_soon(self._take_turn)
                    break
        except FleetError as error:
            self._lose(error)
        except Exception as error:
            self._lose(FleetError(Code.INTERNAL, f"the VNC client failed: {error!r}"))
            raise
        finally:
            self._replies = None
        if replies:
            self._link.write(b"".join(replies))
        if paused and self._next_turn is None:
            self._link.resume()
        self._wake()

    def _apply(self, event: events.Event) -> None:
        match event:
            case events.Paint() | events.Fill() | events.Copy():
                self._picture.draw(event)
                self._trips.on_drawn(event.area)
                self._takeover.painted.on_drawn(event.area)
            case events.Fence():
                self._trips.on_fence(event)
                if self._trips.has_fence:
                    self._takeover.like_tigervnc = True
                    self._controls.keyboard.server_adds_modifiers = True
            case events.UpdateBegan():
                self._picture.begin()
                self._trips.on_update_began()
            case events.UpdateEnded():
                self._takeover.on_update(event.last)
                self._picture.end(empty=self._update_is_empty)
                self._trips.on_update_ended()
            case events.Size():
                self._on_size(event)
            case events.PointerShape():
                self._takeover.on_shape(event)
            case events.PointerAt():
                self._takeover.on_position(event)
                self._controls.keyboard.server_adds_modifiers |= not event.warp
            case events.PointerMode():
                self._controls.on_qemu(absolute=event.absolute)
            case events.LockKeys():
                self.signals.lock_keys = Signal.LIVE
                self._controls.keyboard.caps_lock = event.caps
            case events.CutText():
                self._clipboard.on_cut_text(event.data)
            case events.ClipboardMessage():
                self._clipboard.on_message(event.flags, event.payload)
        self._update_is_empty = isinstance(event, events.UpdateBegan)

    def _on_size(self, size: events.Size) -> None:
        self.signals.resize = Signal.LIVE
        if (size.width, size.height) != self._picture.size:
            self._picture.reset(size.width, size.height)
            self._takeover.on_resize(size.width, size.height)
            self._trips.on_resize()
        elif size.extended:
            self._trips.on_size_repeated()

    def _offer_encodings(self) -> None:
        self._write(messages.set_encodings(offered_encodings()))

    def _ask_for_pixels(self, area: Rect) -> None:
        self._write(messages.update_request(area, incremental=False))

    def _write(self, data: bytes) -> None:
        if self._replies is None:
            self._link.write(data)
        else:
            self._replies.append(data)

    async def _until(self, done: Done) -> None:
        if self._ended is None and not done():
            waiter = self._loop.create_future()
            self._waiters[waiter] = done
            try:
                await waiter
            finally:
                del self._waiters[waiter]
            if self._started and done():
                return
        if self._ended:
            raise FleetError(Code.LIMB_GONE, self._ended.message)

    def _wake(self) -> None:
        for waiter, done in self._waiters.items():
            if not waiter.done() and (self._ended or done()):
                waiter.set_result(None)

    def _require_open(self) -> None:
        if self._ended or not self._link.is_open:
            reason = self._ended.message if self._ended else "the connection broke"
            raise FleetError(Code.LIMB_GONE, reason)

    def _lose(self, error: FleetError) -> None:
        if self._ended is None:
            self._stop(error)
            self._link.abort()
            if self._started:
                self._watcher.lost("dropped", error)

    def _stop(self, error: FleetError) -> None:
        self._ended = self._ended or error
        if self._next_turn:
            self._next_turn.cancel()
        self._picture.stop()
        self._takeover.stop()
        self._parser.close()
        self._wake()
