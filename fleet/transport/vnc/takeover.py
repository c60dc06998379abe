"""Noticing that somebody else moved the pointer. docs/vnc.md says what each server reveals."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Callable

from fleet.screen import Rect
from fleet.transport.base import Signal, Signals
from fleet.transport.vnc.events import PointerAt, PointerShape
from fleet.transport.vnc.painted import PaintedPointer

# TigerVNC takes any position for ours until its clock's second has changed since our move.
_BLIND = 1.05
# If that second changes just as it applies our move, it calls the position foreign for a moment.
_DOUBT = 0.15
# When a shrinking screen pushes the pointer, its sign comes just ahead of the new size.
_BEFORE_RESIZE = 0.02
_ECHO = 1.0


class Takeover:
    """Some servers report positions. TigerVNC, when the pointer is not where this client left it,
    sends a shape of 0×0 and paints the pointer into the picture, where it can be followed."""

    def __init__(
        self,
        signals: Signals,
        report: Callable[[], None],
        ask_for_shape: Callable[[], None],
        ask_for_pixels: Callable[[Rect], None],
    ) -> None:
        self.painted = PaintedPointer(ask_for_pixels)
        self.paints_pointer = True
        self.reports_positions = False
        self.like_tigervnc = False
        self._signals = signals
        self._report = report
        self._ask_for_shape = ask_for_shape
        self._loop = asyncio.get_running_loop()
        self._position: tuple[int, int] | None = None
        self._own: deque[tuple[float, int, int]] = deque(maxlen=64)
        self._moved_at = -math.inf
        self._started = self._pushed = False
        self._has_shape = False
        self._person_has_it = False
        self._recheck: asyncio.TimerHandle | None = None
        self._doubt: asyncio.TimerHandle | None = None
        self._pending: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """The first picture is in. What came before it only said where things stood."""
        self._started = True
        if not (self.reports_positions or self.like_tigervnc):
            self._signals.takeover = Signal.ABSENT

    def stop(self) -> None:
        self._started = False
        for timer in (self._recheck, self._doubt, self._pending):
            if timer:
                timer.cancel()

    def on_own_input(self) -> None:
        """Called after input, other than a release, has been written."""
        self._person_has_it = False
        if self._by_shape and not self._has_shape and self._loop.time() < self._moved_at + _DOUBT:
            # A move to where the pointer already was would bring no shape to arm us.
            self._ask_for_shape()

    def on_own_move(self, x: int, y: int) -> None:
        self._position, self._moved_at = (x, y), self._loop.time()
        self._pushed = False
        self.painted.forget()
        if self._by_shape:
            if self._recheck is None:
                self._recheck = self._loop.call_later(_BLIND, self._look_again)
        else:
            self._own.append((self._moved_at, x, y))

    def on_resize(self, width: int, height: int) -> None:
        """A pointer left outside the new screen is pushed to its edge, and not by a person."""
        self.painted.on_resize(width, height)
        if self._position:
            inside = min(self._position[0], width - 1), min(self._position[1], height - 1)
            self._pushed |= self._by_shape and inside != self._position
            self._position = inside

    def on_position(self, at: PointerAt) -> None:
        known, self._position = self._position, (at.x, at.y)
        if not at.warp:
            self.reports_positions = True
            self._signals.takeover = Signal.LIVE
        if known == self._position or (known is None and not self._by_shape):
            return
        recently = self._loop.time() - _ECHO
        if not any(when > recently and (x, y) == self._position for when, x, y in self._own):
            self._sign()

    def on_shape(self, shape: PointerShape) -> None:
        had_shape, self._has_shape = self._has_shape, (shape.width, shape.height) != (0, 0)
        if not self._by_shape:
            self._has_shape = True
        elif self._has_shape:
            self.painted.forget()
            self._signals.takeover = Signal.UNKNOWN if self._pushed else Signal.LIVE
            if self._doubt:
                self._doubt.cancel()
        else:
            self.paints_pointer = True
            self.painted.on_new_shape()
            self._signals.takeover = Signal.UNKNOWN
            if had_shape and self._loop.time() < self._moved_at + _DOUBT:
                self._doubt = self._loop.call_later(_DOUBT, self._sign)
            elif had_shape:
                self._pending = self._loop.call_later(_BEFORE_RESIZE, self._sign)
            elif self._person_has_it:
                # Further 0×0 shapes come as the person's pointer crosses from widget to widget.
                self._sign()

    def on_update(self, last: Rect | None) -> None:
        """A painted pointer is wiped by the first pixels to follow its shape."""
        if last:
            self.paints_pointer = not self._has_shape
        if self._by_shape and not self._has_shape:
            moved = self.painted.has_moved(last)
            self._signals.takeover = Signal.LIVE if self.painted.in_sight else Signal.UNKNOWN
            if moved:
                self._pushed = False
                self._sign()

    @property
    def _by_shape(self) -> bool:
        return self.like_tigervnc and not self.reports_positions

    def _look_again(self) -> None:
        """Once TigerVNC is no longer blind, have it say whether the pointer is still ours."""
        since = self._loop.time() - self._moved_at
        self._recheck = None
        if self._person_has_it and not self._has_shape:
            return
        if since >= _BLIND:
            self._ask_for_shape()
        # Twice, since a busy server may have read our move late.
        if since < 2 * _BLIND:
            self._recheck = self._loop.call_later(_BLIND - since % _BLIND, self._look_again)

    def _sign(self) -> None:
        if self._started and not self._pushed:
            self._person_has_it = True
            self._report()
