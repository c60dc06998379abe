"""Rectangles on a screen."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Rect(NamedTuple):
    x: int
    y: int
    w: int
    h: int

    @property
    def right(self) -> int:
        return self.x + self.w

    @property
    def bottom(self) -> int:
        return self.y + self.h

    @property
    def area(self) -> int:
        return self.w * self.h

    @property
    def centre(self) -> tuple[int, int]:
        return self.x + self.w // 2, self.y + self.h // 2

    def overlaps(self, other: Rect) -> bool:
        return (
            self.x < other.x + other.w
            and other.x < self.x + self.w
            and self.y < other.y + other.h
            and other.y < self.y + self.h
        )

    def contains(self, other: Rect) -> bool:
        return (
            self.x <= other.x
            and self.y <= other.y
            and other.x + other.w <= self.x + self.w
            and other.y + other.h <= self.y + self.h
        )

    def has_point(self, x: int, y: int) -> bool:
        return self.x <= x < self.x + self.w and self.y <= y < self.y + self.h

    def clipped(self, bounds: Rect) -> Rect:
        """The part inside `bounds`, which has no area if there is none."""
        x, y = max(self.x, bounds.x), max(self.y, bounds.y)
        right, bottom = min(self.right, bounds.right), min(self.bottom, bounds.bottom)
        return Rect(x, y, max(0, right - x), max(0, bottom - y))

    def grown(self, dx: int, dy: int) -> Rect:
        return Rect(self.x - dx, self.y - dy, self.w + 2 * dx, self.h + 2 * dy)

    def moved(self, dx: int, dy: int) -> Rect:
        return Rect(self.x + dx, self.y + dy, self.w, self.h)

    def joined(self, other: Rect) -> Rect:
        x, y = min(self.x, other.x), min(self.y, other.y)
        return Rect(x, y, max(self.right, other.right) - x, max(self.bottom, other.bottom) - y)


def merge_near(rects: Iterable[Rect], dx: int, dy: int) -> list[Rect]:
    """Join rectangles that are less than `dx` across and `dy` down from each other."""
    merged: list[Rect] = []
    for x, y, w, h in rects:
        right, bottom, joined = x + w, y + h, True
        while joined:
            joined = False
            for other in merged:
                ox, oy, ow, oh = other
                if x - dx < ox + ow and ox < right + dx and y - dy < oy + oh and oy < bottom + dy:
                    merged.remove(other)
                    x, y = min(x, ox), min(y, oy)
                    right, bottom, joined = max(right, ox + ow), max(bottom, oy + oh), True
                    break
        merged.append(Rect(x, y, right - x, bottom - y))
    return merged
