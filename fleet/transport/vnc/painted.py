"""Following a pointer that TigerVNC paints into the picture, without touching it.

Whatever an update repaints of the pointer's image comes last, in rectangles of its own. So the
answer to a request for a little more than a rectangle ends with that very rectangle only if it is
the pointer's.
"""

from __future__ import annotations

from collections.abc import Callable

from fleet.screen import Rect

_LARGEST_SIDE = 128
# A pointer on the move is gone before each answer, but leaves a trail of rectangles of one size.
_STRIDES = 2
# With no pointer painted, whatever else changes comes last, and must not be chased for ever.
_MOST_MISSES = 4


class PaintedPointer:
    def __init__(self, ask_for: Callable[[Rect], None]) -> None:
        self._ask_for = ask_for
        self._screen = self._asked = Rect(0, 0, 0, 0)
        self._place: Rect | None = None
        """Where its image last proved to be."""
        self._suspect: Rect | None = None
        self._last: Rect | None = None
        self._answered = self._strides = self._misses = 0
        self._touched = self._reshaped = False

    @property
    def in_sight(self) -> bool:
        return self._place is not None and not self._reshaped

    def forget(self) -> None:
        self._place = self._suspect = self._last = None
        self._touched = self._reshaped = False

    def on_resize(self, width: int, height: int) -> None:
        self._screen = Rect(0, 0, width, height)
        self.forget()
        self.on_new_shape()

    def on_new_shape(self) -> None:
        """It may have another size now. A transparent one is still painted, as one pixel."""
        self._touched = self._reshaped = True

    def on_drawn(self, area: Rect) -> None:
        if self._suspect:
            self._answered += area.clipped(self._asked).area
        if self._place and area.overlaps(self._place):
            self._touched = True

    def has_moved(self, last: Rect | None) -> bool:
        """Judge an update by its last rectangle, if it had any."""
        # The news of a shape may come by itself, after its pixels.
        last = self._last = last or self._last
        answered, self._answered = self._answered >= self._asked.area, 0
        if last is None or (self._suspect and not answered):
            return False
        suspect, touched = self._suspect, self._touched
        self._suspect, self._touched = None, False
        if last == suspect:
            return self._found(last)
        if suspect is None:
            if touched and (self._reshaped or not (self._place and self._place.contains(last))):
                self._strides = self._misses = 0
                self._ask_about(last)
        elif (last.w, last.h) == (suspect.w, suspect.h):
            self._strides += 1
            self._ask_about(last)
            return self._strides >= _STRIDES
        elif last != self._asked and self._misses < _MOST_MISSES:
            self._strides, self._misses = 0, self._misses + 1
            self._ask_about(last)
        return False

    def _found(self, place: Rect) -> bool:
        before, reshaped = self._place, self._reshaped
        self._place, self._reshaped = place, False
        # Two shapes at one position share their hot spot.
        return before is not None and not (place.overlaps(before) if reshaped else place == before)

    def _ask_about(self, suspect: Rect) -> None:
        self._asked = suspect.grown(1, 1).clipped(self._screen)
        if max(suspect.w, suspect.h) <= _LARGEST_SIDE and self._asked != suspect:
            self._suspect = suspect
            self._ask_for(self._asked)
