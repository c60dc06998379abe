"""Notices that someone else moved the pointer. docs/reference/vnc.md has each server's signs."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Callable

from fleet.screen import Rect
from fleet.transport.base import Signal, Signals
from fleet.transport.vnc.events import PointerAt, PointerShape
from fleet.transport.vnc.painted import PaintedPointer

# After our move, TigerVNC reports no other move until its clock reaches the next second.
_TIGERVNC_BLIND_TIME = 1.05
# If that second begins just as it applies our move, it briefly reports our move as another's.
_FALSE_ALARM_TIME = 0.15
# A shrinking screen can push the pointer. That move is reported just before the new size.
_BEFORE_RESIZE = 0.02
_ECHO_TIME = 1.0
# A program may hide the pointer this long after our input.
_HIDING_TIME = 3.0


class TakeoverDetector:
    """Some servers report the pointer's position. TigerVNC does not: when the pointer leaves the
    place where we put it, it sends a shape of 0×0 and paints the pointer into the picture.

    A program that hides the pointer while we type causes a shape of 0×0 too, but nothing is
    painted. So after our keys, a person is known by the painted pointer, or by a further 0×0 shape
    when their move makes the program show the pointer again.
    """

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
        self._send_shape_request = ask_for_shape
        self._loop = asyncio.get_running_loop()
        self._position: tuple[int, int] | None = None
        self._own: deque[tuple[float, int, int]] = deque(maxlen=64)
        self._moved_at = self._may_hide_at = -math.inf
        self._may_be_hidden = False
        self._shapes_due = 0
        self._started = self._pushed_by_resize = False
        self._has_shape = False
        self._person_has_pointer = False
        self._recheck: asyncio.TimerHandle | None = None
        self._false_alarm: asyncio.TimerHandle | None = None
        self._pending: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Start reporting. Events before the first picture only described the initial state."""
        self._started = True
        if not (self.reports_positions or self.like_tigervnc):
            self._signals.takeover = Signal.ABSENT

    def stop(self) -> None:
        self._started = False
        for timer in (self._recheck, self._false_alarm, self._pending):
            if timer:
                timer.cancel()

    def on_own_input(self, *, keys: bool = False) -> None:
        """Called after input, other than a release, has been written."""
        # A text area that we typed in keeps the pointer hidden until it moves there. So a later
        # click hides it too, if it closes a menu over that area.
        if keys or self._may_hide_at > -math.inf:
            self._may_hide_at = self._loop.time()
        self._person_has_pointer = False
        if (
            self._detects_by_shape
            and not self._has_shape
            and self._loop.time() < self._moved_at + _FALSE_ALARM_TIME
        ):
            # We detect a person by losing the shape, so we need one first. TigerVNC sends none if
            # the pointer was already at our target.
            self._ask_for_shape()

    def on_own_move(self, x: int, y: int) -> None:
        self._position, self._moved_at = (x, y), self._loop.time()
        self._pushed_by_resize = False
        self._may_be_hidden = False
        self.painted.forget()
        if self._detects_by_shape:
            if self._recheck is None:
                self._recheck = self._loop.call_later(_TIGERVNC_BLIND_TIME, self._recheck_shape)
        else:
            self._own.append((self._moved_at, x, y))

    def on_resize(self, width: int, height: int) -> None:
        """A smaller screen pushes the pointer to its edge, which must not count as a person."""
        self.painted.on_resize(width, height)
        if self._position:
            inside = min(self._position[0], width - 1), min(self._position[1], height - 1)
            self._pushed_by_resize |= self._detects_by_shape and inside != self._position
            self._position = inside

    def on_position(self, at: PointerAt) -> None:
        known, self._position = self._position, (at.x, at.y)
        if not at.warp:
            self.reports_positions = True
            self._signals.takeover = Signal.LIVE
        if known == self._position or (known is None and not self._detects_by_shape):
            return
        recently = self._loop.time() - _ECHO_TIME
        if not any(when > recently and (x, y) == self._position for when, x, y in self._own):
            self._report_person()

    def on_shape(self, shape: PointerShape) -> None:
        had_shape, self._has_shape = self._has_shape, (shape.width, shape.height) != (0, 0)
        asked, self._shapes_due = self._shapes_due > 0, max(0, self._shapes_due - 1)
        if not self._detects_by_shape:
            self._has_shape = True
        elif self._has_shape:
            self._may_be_hidden, self._shapes_due = False, 0
            self.painted.forget()
            self._signals.takeover = Signal.UNKNOWN if self._pushed_by_resize else Signal.LIVE
            if self._false_alarm:
                self._false_alarm.cancel()
        else:
            self.paints_pointer = True
            self.painted.on_new_shape()
            self._signals.takeover = Signal.UNKNOWN
            if had_shape and self._loop.time() < self._may_hide_at + _HIDING_TIME:
                self._may_be_hidden = True
                # If only our request has brought the news, the server has no reason to paint yet.
                self.painted.search(everywhere=asked)
            elif self._may_be_hidden and not asked:
                self._pending = self._loop.call_later(_BEFORE_RESIZE, self._report_person)
            elif had_shape and self._loop.time() < self._moved_at + _FALSE_ALARM_TIME:
                self._false_alarm = self._loop.call_later(_FALSE_ALARM_TIME, self._report_person)
            elif had_shape:
                self._pending = self._loop.call_later(_BEFORE_RESIZE, self._report_person)
            elif self._person_has_pointer:
                # Further 0×0 shapes come as the person's pointer crosses from widget to widget.
                self._report_person()

    def on_update(self, last: Rect | None) -> None:
        """After a real shape arrives, the next pixels erase the painted pointer."""
        if last:
            self.paints_pointer = not self._has_shape
        if self._detects_by_shape and not self._has_shape:
            moved = self.painted.has_moved(last)
            settled = self._loop.time() > self._moved_at + _FALSE_ALARM_TIME
            if self._may_be_hidden and self.painted.in_sight and settled:
                # The server paints the pointer only where we did not put it.
                moved, self._may_be_hidden = True, False
            self._signals.takeover = (
                Signal.LIVE if self.painted.in_sight or self._may_be_hidden else Signal.UNKNOWN
            )
            if moved:
                self._pushed_by_resize = False
                self._report_person()

    @property
    def _detects_by_shape(self) -> bool:
        return self.like_tigervnc and not self.reports_positions

    def _ask_for_shape(self) -> None:
        self._shapes_due += 1
        self._send_shape_request()

    def _recheck_shape(self) -> None:
        """After TigerVNC's blind time, ask for the shape to learn whether the pointer moved."""
        since = self._loop.time() - self._moved_at
        self._recheck = None
        if self._person_has_pointer and not self._has_shape:
            return
        if since >= _TIGERVNC_BLIND_TIME:
            self._ask_for_shape()
        # Ask twice, because a busy server may have read our move late.
        if since < 2 * _TIGERVNC_BLIND_TIME:
            self._recheck = self._loop.call_later(
                _TIGERVNC_BLIND_TIME - since % _TIGERVNC_BLIND_TIME, self._recheck_shape
            )

    def _report_person(self) -> None:
        if self._started and not self._pushed_by_resize:
            self._person_has_pointer = True
            self._report()
