"""Where to draw an outline around part of a screen, so that it covers nothing.

A region often ends in the middle of a word. So each side first moves outwards to a clear place,
and is then broken wherever it would still touch something.
"""

from __future__ import annotations

import math

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Rect
from fleet.screen.tiles import colour_distance
from fleet.vision.edges import Mask, runs

MARK_COLOUR = (255, 0, 144)
MARK_WIDTH = 2

# The line itself, and one clear pixel on each side of it.
_LANE = MARK_WIDTH + 2
_REACH_ACROSS, _REACH_DOWN = 160, 12
_CONTRAST = 24


def outline(frame: Frame, mark: Rect, area: Rect, size: tuple[int, int]) -> list[Rect]:
    """The strokes of a mark's outline, in a picture of `area` that has the given size."""
    across, down = size[0] / area.w, size[1] / area.h
    x, y = math.floor((mark.x - area.x) * across), math.floor((mark.y - area.y) * down)
    right = math.ceil((mark.right - area.x) * across)
    bottom = math.ceil((mark.bottom - area.y) * down)
    box = Rect(x, y, right - x, bottom - y).clipped(Rect(0, 0, *size))
    if not box.area:
        return []
    window = box.grown(round(_REACH_ACROSS * across) + _LANE, round(_REACH_DOWN * down) + _LANE)
    window = window.clipped(Rect(0, 0, *size))
    ink = _ink(frame, area, window, across, down)

    left, top = box.x - window.x, box.y - window.y
    left, right = _widened(ink[top : top + box.h].sum(axis=0), left, left + box.w)
    top, bottom = _widened(ink[:, left:right].sum(axis=1), top, top + box.h)
    inner = Rect(left, top, right - left, bottom - top).grown(1, 1)
    outer = inner.grown(MARK_WIDTH, MARK_WIDTH)
    sides = (
        Rect(outer.x, outer.y, outer.w, MARK_WIDTH),
        Rect(outer.x, inner.bottom, outer.w, MARK_WIDTH),
        Rect(outer.x, inner.y, MARK_WIDTH, inner.h),
        Rect(inner.right, inner.y, MARK_WIDTH, inner.h),
    )
    return [
        stroke.moved(window.x, window.y)
        for side in sides
        for stroke in _clear_parts(ink, side.clipped(Rect(0, 0, window.w, window.h)))
    ]


def _ink(frame: Frame, area: Rect, window: Rect, across: float, down: float) -> Mask:
    """For each pixel of a window of the picture, whether the screen has an edge under it."""
    columns = area.x + (np.arange(window.x, window.right + 1) / across).astype(int)
    rows = area.y + (np.arange(window.y, window.bottom + 1) / down).astype(int)
    x, y = int(columns[0]), int(rows[0])
    source = Rect(x, y, int(columns[-1]) - x, int(rows[-1]) - y).grown(1, 1).clipped(frame.bounds)
    pixels = frame.pixels(source)
    beside = colour_distance(pixels[:, 1:], pixels[:, :-1]) > _CONTRAST
    beneath = colour_distance(pixels[1:], pixels[:-1]) > _CONTRAST
    edges = np.zeros((source.h, source.w), bool)
    edges[:, 1:] |= beside
    edges[:, :-1] |= beside
    edges[1:] |= beneath
    edges[:-1] |= beneath
    edges = np.logical_or.reduceat(edges, rows[:-1] - source.y, axis=0)
    return np.logical_or.reduceat(edges, columns[:-1] - source.x, axis=1)


def _widened(ink: npt.NDArray[np.int_], start: int, end: int) -> tuple[int, int]:
    """Move both ends of a range outwards, to the nearest lanes that hold the least ink."""
    return start - _clearest(ink[:start][::-1]), end + _clearest(ink[end:])


def _clearest(ink: npt.NDArray[np.int_]) -> int:
    if len(ink) < _LANE:
        return 0
    return int(np.convolve(ink, np.ones(_LANE, int), "valid").argmin())


def _clear_parts(ink: Mask, side: Rect) -> list[Rect]:
    if not side.area:
        return []
    lies = side.w > side.h
    blocked = ink[side.y : side.bottom, side.x : side.right].max(axis=0 if lies else 1)
    return [
        side._replace(x=side.x + start, w=end - start)
        if lies
        else side._replace(y=side.y + start, h=end - start)
        for start, end in runs(~blocked)
    ]
