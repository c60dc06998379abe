"""Keeps the canvas current: decides when to ask for updates and when to commit a frame."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from fleet.screen import Canvas, Rect
from fleet.transport.vnc.events import Drawing, Fill, Paint
from fleet.transport.vnc.messages import update_request

# If a new picture is black or incomplete, wait this long for a better one.
_GRACE = 1.0
# Wait this long instead if the server has so far sent only its pointer or its size.
_LONG_GRACE = 5.0
# The pause between updates while nobody watches. A takeover can be noticed this much later.
_IDLE_PAUSE = 0.9
# The pause after an empty update. Some servers answer every request at once with one.
_EMPTY_PAUSE = 0.02


class Picture:
    def __init__(
        self, canvas: Canvas, write: Callable[[bytes], None], on_shown: Callable[[], None]
    ) -> None:
        self.shown = False
        """False after connecting or resizing, until the first frame is committed."""
        self._drawn = False
        self._canvas = canvas
        self._write = write
        self._on_shown = on_shown
        self._loop = asyncio.get_running_loop()
        self._updating = self._idle = self._held_back = False
        self._ask_whole = self._asked_twice = False
        self._missing = 0
        self._not_black = self._overdue = False
        self._grace: asyncio.TimerHandle | None = None
        self._pause: asyncio.TimerHandle | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self._canvas.width, self._canvas.height

    @property
    def is_live(self) -> bool:
        """Whether it is shown, and every update is asked for."""
        return self.shown and not self._idle

    def idle(self) -> None:
        self._idle = True

    def wake(self) -> bool:
        """Ask for every update again. True if the canvas may have fallen behind meanwhile."""
        behind = self._idle and (self._held_back or self._updating)
        self._idle = self._held_back = False
        if behind:
            self.ask()
        return behind

    def reset(self, width: int, height: int) -> None:
        self._canvas.reset(width, height)
        self.stop()
        self.shown = self._not_black = self._overdue = self._asked_twice = False
        self._missing, self._ask_whole = width * height, True

    def stop(self) -> None:
        for timer in (self._grace, self._pause):
            if timer:
                timer.cancel()
        self._grace = self._pause = None

    def ask(self) -> None:
        if self._pause:
            self._pause.cancel()
            self._pause = None
        self._write(update_request(Rect(0, 0, *self.size), incremental=not self._ask_whole))
        self._ask_whole = False

    def begin(self) -> None:
        self._updating, self._drawn = True, False

    def draw(self, drawing: Drawing) -> None:
        self._drawn, area = True, drawing.area
        if isinstance(drawing, Paint):
            self._canvas.paint(area.x, area.y, drawing.pixels)
            self._not_black = self._not_black or bool(drawing.pixels.any())
        elif isinstance(drawing, Fill):
            self._canvas.fill(area, drawing.colour)
            self._not_black = self._not_black or drawing.colour != 0
        else:
            self._canvas.copy(drawing.source, area.x, area.y)
            return
        if not self.shown:
            self._missing -= area.area

    def end(self, *, empty: bool) -> None:
        self._updating = False
        if self.shown:
            self._canvas.commit()
        elif self._overdue or (self._missing <= 0 and self._not_black and self.size != (1, 1)):
            self._show()
        else:
            self._await_the_rest(answered=empty or self._drawn)

        if self._ask_whole or not (empty or (self._idle and self.shown and self._drawn)):
            self.ask()
        elif self._pause is None:
            self._held_back = self._idle
            self._pause = self._loop.call_later(
                _IDLE_PAUSE if self._idle else _EMPTY_PAUSE, self.ask
            )

    def _await_the_rest(self, *, answered: bool) -> None:
        deadline = self._loop.time() + (_GRACE if answered else _LONG_GRACE)
        if self._grace is None or deadline < self._grace.when():
            if self._grace:
                self._grace.cancel()
            self._grace = self._loop.call_at(deadline, self._stop_waiting)
        if answered and self._missing > 0 and not self._asked_twice:
            self._ask_whole = self._asked_twice = True

    def _stop_waiting(self) -> None:
        self._overdue = True
        if not self._updating:
            self._show()

    def _show(self) -> None:
        if self._grace:
            self._grace.cancel()
        self.shown = self._not_black = True
        self._canvas.commit()
        self._on_shown()
