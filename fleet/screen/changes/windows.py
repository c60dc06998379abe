"""Finding a window in a picture that also changes for other reasons.

Over a video every pixel differs from one frame to the next, so the difference shows no outline.
But a window has what a video lacks: long straight edges of one colour that meet in a corner.
"""

from __future__ import annotations

from typing import NamedTuple

from fleet.screen._numpy import np
from fleet.screen.changes.differences import remembered
from fleet.screen.frame import Frame
from fleet.screen.geometry import Rect, merge_near
from fleet.screen.tiles import Pixels, colour_distance

# Only every fourth pixel along an edge is compared.
_STEP = 4
# These are a little less than the smallest dialog's, because corners may be round.
_SHORTEST_ACROSS, _SHORTEST_DOWN, _SMALLEST_AREA = 80, 40, 7000
_CORNER = 24
# The blocks of a compressed video have straight edges too, but faint ones.
_LEAST_CONTRAST = 6
_MOST_EDGES = 48


class _Edge(NamedTuple):
    at: int
    start: int
    end: int


def new_windows(before: Frame, after: Frame, area: Rect) -> list[Rect]:
    """The windows in `area` that `after` has and `before` has not."""
    area = area.clipped(after.bounds)
    old, new = before.pixels(area), after.pixels(area)
    across = _new_edges(old, new, _SHORTEST_ACROSS)
    down = _new_edges(old.T, new.T, _SHORTEST_DOWN) if across else []
    boxes = [
        Rect(area.x + top.start, area.y + side.start, top.end - top.start, side.end - side.start)
        for top in across
        for side in down
        if _ends_at(top, side.at) and _ends_at(side, top.at)
    ]
    large = (box for box in set(boxes) if box.area >= _SMALLEST_AREA)
    return merge_near(sorted(box for box in large if _has_plain_margin(after, box)), 0, 0)


@remembered
def came_and_went(before: Frame, after: Frame, area: Rect) -> tuple[list[Rect], list[Rect]]:
    """The windows that opened and those that closed. A box that only moved is neither."""
    came, went = new_windows(before, after, area), new_windows(after, before, area)
    return (
        [box for box in came if not any(_same_size(box, other) for other in went)],
        [box for box in went if not any(_same_size(box, other) for other in came)],
    )


def has_closed(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether a change is a window that closed, and not one that opened."""
    came, went = came_and_went(before, after, box.grown(2, 2))
    return sum(each.area for each in went) > 2 * sum(each.area for each in came)


def _new_edges(old: Pixels, new: Pixels, shortest: int) -> list[_Edge]:
    """The longest edges between two rows, of which at least one row is of one colour."""
    old, new = old[:, ::_STEP], new[:, ::_STEP]
    flat = new[:, 1:] == new[:, :-1]
    on_edge = (new[1:, 1:] != new[:-1, 1:]) & (flat[1:] | flat[:-1])
    rows = (on_edge.sum(axis=1) >= shortest // _STEP).nonzero()[0]
    steps = np.diff(on_edge[rows].astype(np.int8), axis=1, prepend=0, append=0)
    (which, starts), ends = (steps > 0).nonzero(), (steps < 0).nonzero()[1]
    long = (ends - starts >= shortest // _STEP).nonzero()[0]
    edges = []
    for each in long[np.argsort((starts - ends)[long])][: 4 * _MOST_EDGES]:
        row, start, end = int(rows[which[each]]), int(starts[each]), int(ends[each]) + 1
        pair = slice(row, row + 2), slice(start + 1, end)
        contrast = _contrast(new[pair])
        if contrast >= _LEAST_CONTRAST and not _was_an_edge(old[pair], contrast):
            edges.append(_Edge(row + 1, start * _STEP, end * _STEP))
    return edges[:_MOST_EDGES]


def _has_plain_margin(frame: Frame, box: Rect) -> bool:
    """A picture on a plain page has straight edges too, but it is not plain inside them."""
    inner = frame.pixels(box.clipped(frame.bounds).grown(-_STEP, -_STEP))
    sides = inner[0], inner[-1], inner[:, 0], inner[:, -1]
    return sum((side[1:] == side[:-1]).mean() > 0.8 for side in sides) >= 2


def _contrast(pair: Pixels) -> float:
    return float(colour_distance(pair[0], pair[1]).mean())


def _was_an_edge(pair: Pixels, contrast: float) -> bool:
    flat = (pair[:, 1:] == pair[:, :-1]).mean(axis=1).max()
    differs = (pair[0] != pair[1]).mean()
    return bool(flat > 0.7 and differs > 0.7) and _contrast(pair) >= min(contrast / 8, 4)


def _ends_at(edge: _Edge, place: int) -> bool:
    return min(abs(edge.start - place), abs(edge.end - place)) <= _CORNER


def _same_size(one: Rect, other: Rect) -> bool:
    return abs(one.w - other.w) <= 2 * _STEP and abs(one.h - other.h) <= 2 * _STEP
