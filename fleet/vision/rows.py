"""Whether two things are in one row of one table.

Things at the same height are in one row, unless the side of a window or a pane lies between them.
Things at different heights are in one row only if the table's rules, or its spacing, put them in
one band, and that band does not look like several rows. In doubt they are not, because the button
of the next row is the worst thing to press.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from fleet.screen import Rect, to_rgb
from fleet.vision.edges import Edges, runs

# Lengths are in heights of the anchor's text, so that they hold at any display scale.
_TALLEST_ROW = 14
_SMALLEST_WINDOW = 6
_WIDEST_LEADING = 1.3

_Band = tuple[int, int]


def is_level(one: Rect, other: Rect) -> bool:
    """Whether the middle of the lower one lies within the height of the taller one."""
    return abs(one.centre[1] - other.centre[1]) <= max(one.h, other.h) / 2 + 1


def share_columns(one: Rect, other: Rect) -> bool:
    return one.x < other.right and other.x < one.right


def in_row(
    edges: Edges, labels: Sequence[Rect], anchor: Rect, box: Rect, alike: Sequence[Rect]
) -> bool:
    """`alike` are all the matches of which `box` is one. Their spacing shows the table's rows."""
    both = anchor.joined(box)
    if both.h > max(box.h, _TALLEST_ROW * anchor.h):
        return False
    rules = edges.rules(both.x, both.right)
    upper, lower = sorted((anchor.centre[1], box.centre[1]))
    if not is_level(anchor, box):
        if any(upper < y <= lower for y in rules):
            return False
        column = [each for each in alike if each != box and share_columns(each, box)]
        rivals = [
            each
            for each in labels
            if share_columns(each, anchor) and not each.overlaps(anchor) and not each.overlaps(box)
        ]
        bands = _bands(edges, anchor, box, rules)
        if not any(_is_one_row(band, tight, box, column, rivals) for band, tight in bands):
            return False
    return not _is_walled_off(edges, anchor, box, rules)


def _bands(edges: Edges, anchor: Rect, box: Rect, rules: list[int]) -> Iterator[tuple[_Band, bool]]:
    """The band between rules, and the band between gaps. True means that it has no gap inside."""
    both, tallest = anchor.joined(box), _TALLEST_ROW * anchor.h
    upper, lower = sorted((anchor.centre[1], box.centre[1]))
    top = max((y for y in rules if y <= upper), default=0)
    bottom = min((y for y in rules if y > lower), default=len(edges.level))
    if top in rules and bottom in rules and bottom - top <= tallest:
        yield (top, bottom), False
    # An upright line has no level edges, so the table's grid leaves these gaps blank.
    inked = edges.level[top + 1 : bottom, both.x : both.right].sum(axis=1) > 1
    lines = [(top + 1 + start, top + 1 + end) for start, end in runs(inked)]
    inside = [at for at, (start, end) in enumerate(lines) if start < both.bottom and end > both.y]
    if not inside:
        return
    gaps = [after[0] - before[1] for before, after in pairwise(lines)]
    first, last = inside[0], inside[-1]
    widest = max(gaps[first:last], default=0)
    if widest > _WIDEST_LEADING * anchor.h:
        return
    while first > 0 and gaps[first - 1] <= 1.25 * widest + 1:
        first -= 1
    while last < len(gaps) and gaps[last] <= 1.25 * widest + 1:
        last += 1
    if lines[last][1] - lines[first][0] <= tallest:
        yield (lines[first][0], lines[last][1]), widest == 0


def _is_one_row(
    band: _Band, tight: bool, box: Rect, column: Sequence[Rect], rivals: Sequence[Rect]
) -> bool:
    """`rivals` are the other texts in the anchor's column. Each may name a row of its own."""
    top, bottom = band
    if any(top <= each.centre[1] < bottom for each in column):
        return False
    inside = [each for each in rivals if top <= each.centre[1] < bottom]
    if not inside:
        return True
    if tight and len(inside) == 1 and abs(inside[0].centre[1] - box.centre[1]) > box.h / 3:
        return True  # The box stands beside the middle of a cell that has two lines.
    # The next band has its own match, so the matches come once for each band.
    return any(abs(each.centre[1] - box.centre[1]) <= 1.8 * (bottom - top) for each in column)


def _is_walled_off(edges: Edges, anchor: Rect, box: Rect, rules: list[int]) -> bool:
    """Whether the side of a window or a pane stands between the two."""
    left, right = min(anchor.right, box.right), max(anchor.x, box.x)
    y, least = anchor.centre[1], _SMALLEST_WINDOW * anchor.h
    near = [each - y for each in rules if abs(each - y) <= 2.5 * anchor.h]
    if near and min(near) < 0 < max(near):
        return False  # The row's own rules run through to the box.
    for x in (left + np.flatnonzero(edges.upright[y, left:right])).tolist():
        top, bottom = next(run for run in runs(edges.upright[:, x]) if run[0] <= y < run[1])
        if bottom - top < least:
            continue
        # A list or a text area that begins beside its label is no other window.
        if y - top <= 2 * anchor.h and _turns(edges, x, top, anchor.h) == (False, True):
            return False
        if (
            top == 0
            or bottom == len(edges.upright)
            or any(sum(_turns(edges, x, end, anchor.h)) == 1 for end in (top, bottom))
            or _parts_colours(edges, x, top, bottom)
        ):
            return True
    return False


def _turns(edges: Edges, x: int, y: int, size: int) -> tuple[bool, bool]:
    """Whether a level edge leaves the end of an upright one to the left, and to the right.

    A box's corner turns one way. A line between two columns turns both ways, or neither.
    """
    rows = edges.level[max(0, y - size) : y + size]
    left, right = rows[:, max(0, x - 3 * size) : max(0, x - size)], rows[:, x + size : x + 3 * size]
    return tuple(bool(arm.size and arm.all(axis=1).any()) for arm in (left, right))  # type: ignore[return-value]


def _parts_colours(edges: Edges, x: int, top: int, bottom: int) -> bool:
    sides = (max(0, x - 4), min(edges.pixels.shape[1] - 1, x + 3))
    left, right = (np.median(to_rgb(edges.pixels[top:bottom, at]), axis=0) for at in sides)
    return bool(np.abs(left - right).max() >= 4)
