"""The lines of a frame. One that resembles a recent frame is examined only where it differs."""

from __future__ import annotations

import threading
import weakref
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Rect, Tile
from fleet.screen.changes.differences import extent
from fleet.screen.geometry import merge_near
from fleet.vision import strips
from fleet.vision.segment import TALLEST_STROKE, WIDEST_GAP, line_boxes
from fleet.vision.strips import Line
from fleet.vision.work import Memo

_RECENT = 128
_ACCENT = 12
_FEW_TILES = 8


class _Layout(NamedTuple):
    size: tuple[int, int]
    tiles: npt.NDArray[np.uint64]
    sources: list[weakref.ref[Tile]]
    """Weak, so that remembering a layout keeps no pixels alive."""
    lines: list[Line]


_layouts: Memo[list[Line]] = Memo(6, lambda lines: 2000 + 200 * len(lines))
_windows: Memo[list[Line]] = Memo(1, lambda lines: 200 * len(lines))
_recent: deque[_Layout] = deque(maxlen=_RECENT)
# One at a time: alike frames that arrive together then all start from the first one's layout.
_turn = threading.Lock()


def lines_of(frame: Frame) -> list[Line]:
    """From the top."""
    return _layouts.get(frame.content_key(), lambda: _lay_out(frame))


def lines_through(frame: Frame, zone: Rect) -> list[Line]:
    """The lines that cross a small zone, each to its full length."""
    return _examine(frame, zone, ())[1]


def lines_below(lines: Sequence[Line], box: Rect) -> Sequence[Line]:
    """The lines that begin within three of its heights below `box`."""
    return lines[
        slice(*(bisect_left(lines, y, key=_top) for y in (box.bottom, box.bottom + 3 * box.h)))
    ]


def forget_recent() -> None:
    with _turn:
        _recent.clear()


def _lay_out(frame: Frame) -> list[Line]:
    if not frame.tiles:
        return []
    tiles = np.frombuffer(b"".join([tile.digest for tile in frame.tiles]), np.uint64)[::2]
    with _turn:
        alike = [layout for layout in _recent if layout.size == frame.size]
        apart = [np.count_nonzero(layout.tiles != tiles) for layout in alike]
        if not alike or min(apart) > len(tiles) // 4:
            lines = _lines_in(frame, frame.bounds)
        else:
            nearest = alike[apart.index(min(apart))]
            lines = nearest.lines
            changed = [
                _damage(frame, index, nearest.sources[index]())
                for index in np.flatnonzero(nearest.tiles != tiles).tolist()
            ]
            # Changes whose windows would overlap are cheaper to examine together.
            for damage in merge_near(changed, 5 * WIDEST_GAP, _ACCENT):
                zone, fresh = _examine(frame, damage.grown(WIDEST_GAP, _ACCENT), lines)
                lines = [line for line in lines if not line.box.overlaps(zone)] + fresh
        lines = sorted(lines, key=_top)
        # A frame that differs only by its clock would crowd out those that are worth keeping.
        if not alike or min(apart) > _FEW_TILES:
            _recent.append(_Layout(frame.size, tiles, list(map(weakref.ref, frame.tiles)), lines))
    return lines


def _top(line: Line) -> int:
    return line.box.y


def _damage(frame: Frame, index: int, before: Tile | None) -> Rect:
    place = frame.tile_rect(index)
    if before is None:
        return place
    box, _ = extent(before.pixels != frame.tiles[index].pixels)
    return box.moved(place.x, place.y)


def _examine(frame: Frame, zone: Rect, earlier: Sequence[Line]) -> tuple[Rect, list[Line]]:
    """Widen `zone` until it cuts no line, earlier or present, and give the lines now in it."""
    window, lines = Rect(0, 0, 0, 0), list[Line]()
    while True:
        crossing = [line.box for line in (*earlier, *lines) if line.box.overlaps(zone)]
        if (wider := reduce(Rect.joined, crossing, zone)) != zone:
            zone = wider
            continue
        needed = zone.grown(WIDEST_GAP + 4, TALLEST_STROKE - _ACCENT).clipped(frame.bounds)
        if window.contains(needed):
            return zone, [line for line in lines if line.box.overlaps(zone)]
        spare = (needed.w // 2, _ACCENT) if window.area else (_ACCENT, 0)
        window = needed.grown(*spare).clipped(frame.bounds)
        lines = _windows.get(frame.content_key(window), partial(_lines_in, frame, window))


def _lines_in(frame: Frame, window: Rect) -> list[Line]:
    pixels = frame.pixels(window)
    return [
        Line(at.moved(window.x, window.y), strip)
        for box in line_boxes(pixels)
        for at, strip in strips.cut(pixels, box)
    ]
