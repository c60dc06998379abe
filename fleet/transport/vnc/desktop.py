"""An open VNC desktop. It has no task of its own: it runs when bytes arrive or it is called."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from fleet.errors import Code, FleetError
from fleet.screen import Canvas, Rect
from fleet.transport.base import Desktop, Route, Signal, Signals, Watcher, on_failure
from fleet.transport.inputs import Character, Input, Key, only_releases
from fleet.transport.vnc import events, messages
from fleet.transport.vnc.clipboard import Clipboard
from fleet.transport.vnc.encoder import InputEncoder
from fleet.transport.vnc.handshake import Handshake, open_connection
from fleet.transport.vnc.parser import Parser, offered_encodings
from fleet.transport.vnc.picture import Picture
from fleet.transport.vnc.roundtrip import Done, RoundTrips
from fleet.transport.vnc.takeover import TakeoverDetector

# How long one connection may decode before it lets the others run.
_TIME_SLICE = 0.005
# The program that owns the remote clipboard may never answer.
_CLIPBOARD_TIMEOUT = 3.0
_LAST_INPUT_TIMEOUT = 0.5


async def connect(route: Route, canvas: Canvas, watcher: Watcher) -> Desktop:
    handshake = await open_connection(route, watcher)
    with on_failure(handshake.connection.abort):
        desktop = VncDesktop(handshake, route.endpoint.layout, canvas, watcher)
        await desktop.start(handshake.width, handshake.height)
    return desktop


class VncDesktop:
    def __init__(
        self, handshake: Handshake, layout: str | None, canvas: Canvas, watcher: Watcher
    ) -> None:
        self.signals = Signals()
        self._connection = handshake.connection
        self._watcher = watcher
        self._loop = asyncio.get_running_loop()
        self._parser = Parser(handshake.width, handshake.height)
        self._picture = Picture(canvas, self._write, self._wake)
        self._round_trips = RoundTrips(self._write)
        self._clipboard = Clipboard(self._write, self.signals)
        self._takeover = TakeoverDetector(
            self.signals, watcher.pointer_moved, self._offer_encodings, self._ask_for_pixels
        )
        self._encoder = InputEncoder(layout, self._takeover.on_own_move)
        self._waiters: dict[asyncio.Future[None], Done] = {}
        self._replies: list[bytes] | None = None
        self._next_slice: asyncio.Handle | None = None
        self._caught_up: Done | None = None
        self._update_is_empty = True
        self._started = self._closing = self._input_unconfirmed = False
        self._ended: FleetError | None = None

    async def start(self, width: int, height: int) -> None:
        try:
            self._picture.reset(width, height)
            self._takeover.on_resize(width, height)
            self._write(messages.SET_PIXEL_FORMAT)
            self._offer_encodings()
            self._picture.ask()
            self._connection.set_listener(self)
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
        self._encoder.server_ignores_repeated_moves = not (
            self._takeover.like_tigervnc or self._encoder.is_qemu
        )
        if self.signals.lock_keys is Signal.UNKNOWN:
            self.signals.lock_keys = Signal.ABSENT
        if self._encoder.is_qemu:
            # QEMU announces a clipboard even if the guest lacks the agent that provides it.
            self.signals.clipboard = Signal.UNKNOWN

    @property
    def paints_pointer(self) -> bool:
        return self._takeover.paints_pointer

    def check(self, inputs: Sequence[Input]) -> list[str]:
        return self._encoder.check(inputs)

    def send(self, inputs: Sequence[Input]) -> None:
        self._require_open()
        if not (self._picture.shown or only_releases(inputs)):
            # The fence cannot catch this, because the frame of the new size has not arrived yet.
            raise FleetError(Code.GEOMETRY_CHANGED, "the screen is changing its size")
        self._connection.write(self._encoder.encode(inputs))
        self._input_unconfirmed = True
        if not only_releases(inputs):
            self._takeover.on_own_input(
                keys=any(isinstance(each, Key | Character) for each in inputs)
            )

    async def sync(self) -> None:
        self._require_open()
        self._input_unconfirmed = False
        await self._until(self._round_trips.start())
        if (backlog := self._encoder.busy_until - time.monotonic()) > 0:
            await asyncio.sleep(backlog)

    def idle(self) -> None:
        self._picture.idle()

    @property
    def is_current(self) -> bool:
        waiting = self._caught_up and not self._caught_up()
        return self._picture.is_live and not (waiting or self._ended)

    async def refresh(self, *, doubt: bool = False) -> None:
        if self._picture.wake() or doubt:
            self._caught_up = self._round_trips.start_with_pixels()
        if self._caught_up:
            await self._until(self._caught_up)
        await self._until(lambda: self._picture.shown)

    async def get_clipboard(self) -> str | None:
        await self.sync()
        if self._clipboard.announced:
            self._clipboard.request()
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLIPBOARD_TIMEOUT):
                    await self._until(lambda: not self._clipboard.announced)
        return self._clipboard.text

    async def offer_clipboard(self, text: str) -> list[str]:
        self._require_open()
        warnings = self._clipboard.offer(text)
        await self.sync()
        return warnings

    async def aclose(self) -> None:
        self._closing = True
        try:
            # websockify drops what it has not yet passed on when its client leaves.
            if self._input_unconfirmed:
                with suppress(FleetError, TimeoutError):
                    async with asyncio.timeout(_LAST_INPUT_TIMEOUT):
                        await self.sync()
        finally:
            self._stop(FleetError(Code.LIMB_GONE, "the connection was closed"))
            await self._connection.aclose()

    def on_data(self, data: bytes) -> None:
        self._parser.feed(data)
        if self._next_slice is None:
            self._process_events()

    def on_closed(self, reason: str) -> None:
        self._on_lost(FleetError(Code.LIMB_GONE, reason))

    def _process_events(self) -> None:
        """Apply events until the bytes or the time slice run out. Send all replies in one write."""
        paused, self._next_slice = self._next_slice is not None, None
        replies: list[bytes] = []
        self._replies = replies
        deadline = time.perf_counter() + _TIME_SLICE
        try:
            while self._ended is None and (event := self._parser.next_event()):
                self._apply(event)
                if time.perf_counter() > deadline:
                    self._connection.pause()
                    self._next_slice = self._loop.call_soon(self._process_events)
                    break
        except FleetError as error:
            self._on_lost(error)
        except Exception as error:
            self._on_lost(FleetError(Code.INTERNAL, f"the VNC client failed: {error!r}"))
            raise
        finally:
            self._replies = None
        if replies:
            self._connection.write(b"".join(replies))
        if paused and self._next_slice is None:
            self._connection.resume()
        self._wake()

    def _apply(self, event: events.Event) -> None:
        match event:
            case events.Paint() | events.Fill() | events.Copy():
                self._picture.draw(event)
                self._round_trips.on_drawn(event.area)
                self._takeover.painted.on_drawn(event.area)
            case events.RfbFence():
                self._round_trips.on_fence(event)
                if self._round_trips.supports_rfb_fence:
                    self._takeover.like_tigervnc = True
                    self._encoder.keyboard.server_adds_modifiers = True
            case events.UpdateBegan():
                self._picture.begin()
                self._round_trips.on_update_began()
            case events.UpdateEnded():
                self._takeover.on_update(event.last)
                self._picture.end(empty=self._update_is_empty)
                self._round_trips.on_update_ended()
            case events.Size():
                self._on_size(event)
            case events.PointerShape():
                self._takeover.on_shape(event)
            case events.PointerAt():
                self._takeover.on_position(event)
                self._encoder.keyboard.server_adds_modifiers |= not event.warp
            case events.PointerMode():
                self._encoder.on_qemu(absolute=event.absolute)
            case events.LockKeys():
                self.signals.lock_keys = Signal.LIVE
                self._encoder.keyboard.caps_lock = event.caps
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
            self._round_trips.on_resize()
        elif size.extended:
            self._round_trips.on_size_repeated()

    def _offer_encodings(self) -> None:
        self._write(messages.set_encodings(offered_encodings()))

    def _ask_for_pixels(self, area: Rect) -> None:
        self._write(messages.update_request(area, incremental=False))

    def _write(self, data: bytes) -> None:
        if self._replies is None:
            self._connection.write(data)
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
        if self._ended or not self._connection.writable:
            reason = self._ended.message if self._ended else "the connection broke"
            raise FleetError(Code.LIMB_GONE, reason)

    def _on_lost(self, error: FleetError) -> None:
        if self._ended is None:
            self._stop(error)
            self._connection.abort()
            if self._started and not self._closing:
                self._watcher.lost("dropped", error)

    def _stop(self, error: FleetError) -> None:
        self._ended = self._ended or error
        if self._next_slice:
            self._next_slice.cancel()
        self._picture.stop()
        self._takeover.stop()
        self._parser.close()
        self._wake()
