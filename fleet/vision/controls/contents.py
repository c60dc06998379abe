"""What shows inside a box: a caret, a selection, the dots of a password, or a list's rows."""

from __future__ import annotations

from collections import Counter
from functools import reduce

import numpy as np

from fleet.screen import Frame, Rect
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.surfaces import (
    Mask,
    blobs,
    extent,
    filled,
    ink_of,
    part,
    picture_of,
    usual_colour,
)
from fleet.vision.edges import runs

_WIDEST_CARET, _SHORTEST_CARET = 4, 9
_WIDEST_RING = 7


def caret_between(before: Frame, after: Frame, box: Rect) -> Rect | None:
    """A caret that came or went in a box. Nothing else may have changed but the box's outline."""
    area = box.grown(2, 0).clipped(after.bounds)
    changed = _changed(before, after, area, 40)
    marks = [each for each in blobs(changed) if each.w < 0.8 * box.w and each.h > 2]
    if any(each.right >= area.w - 5 for each in marks):
        marks = [each for each in marks if each.right > 5 and each.x < area.w - 5]
    # Where a caret lies on a letter of its own colour, only pieces of it change.
    marks = marks and [reduce(Rect.joined, marks)]
    if not marks or marks[0].w > _WIDEST_CARET or marks[0].h < _SHORTEST_CARET:
        return None
    return marks[0]._replace(x=area.x + marks[0].x, y=area.y + marks[0].y)


def steady_caret(frame: Frame, area: Rect) -> Rect | None:
    """A caret that does not blink: a thin upright line that is taller than all the text."""
    ink = ink_of(picture_of(frame, area))
    heights = ink.sum(axis=0)
    tallest = runs(heights == heights.max())
    if heights.max() < _SHORTEST_CARET + 3 or len(tallest) != 1:
        return None
    start, end = tallest[0]
    strokes = runs(ink[:, start])
    rest = np.delete(ink, slice(max(start - 1, 0), end + 1), axis=1).any(axis=1)
    if end - start > _WIDEST_CARET or len(strokes) != 1 or rest.sum() >= heights.max():
        return None
    top, bottom = strokes[0]
    is_near_text = end < area.w - area.h or rest.any()
    return Rect(area.x + start, area.y + top, end - start, bottom - top) if is_near_text else None


def selection_between(before: Frame, after: Frame, area: Rect) -> bool:
    """Whether a block of colour came or went, as it does behind selected text."""
    changed = _changed(before, after, area, 12)
    return any(_is_block(changed, each) for each in blobs(changed))


def coloured_selection(frame: Frame, area: Rect) -> Rect | None:
    """A block of strong colour behind a part of the text, within the area."""
    picture = picture_of(frame, area)
    is_strong = picture.max(axis=2) - picture.min(axis=2) > 40
    block = _block_in(is_strong & (rgb_distance(picture, usual_colour(picture[:, -3:])) > 30))
    return block and block._replace(x=area.x + block.x, y=area.y + block.y)


def selected_segment(frame: Frame, area: Rect) -> Rect | None:
    """A short selection with other text beside it, as one part of a date has."""
    block = coloured_selection(frame, area)
    text = text_extent(frame, area)
    return block if block and text and block.w < 4 * block.h and text.w > 1.5 * block.w else None


def text_extent(frame: Frame, area: Rect, caret: Rect | None = None) -> Rect | None:
    """The box around the ink, leaving out the caret and what round corners cut into the area."""
    marks = [each for each in _marks(frame, area) if not _is_like(each, caret)]
    mask = np.zeros((area.h, area.w), bool)
    for each in marks:
        part(mask, each)[:] = True
    return extent(mask, area)


def is_masked(frame: Frame, area: Rect) -> bool:
    """Whether it shows a row of equal dots or stars."""
    marks = [each for each in _marks(frame, area) if each.h < 2.5 * each.w]
    return bool(marks) and all(
        abs(each.h - marks[0].h) <= 1 and abs(each.y - marks[0].y) <= 1 for each in marks
    ) and all(each.h <= each.w + 1 for each in marks)  # fmt: skip


def rows_of_text(frame: Frame, area: Rect) -> list[Rect]:
    """The lines of text in an area, whatever the colour behind each."""
    inner = area._replace(w=max(area.w * 2 // 3, 2))
    edges = _edges(frame, inner, 48)
    has_edges = edges[:, edges.mean(axis=0) < 0.95].sum(axis=1) > 2
    return [
        Rect(area.x, area.y + start, area.w, end - start)
        for start, end in runs(has_edges)
        if end - start >= 6
    ]


def is_highlighted(frame: Frame, area: Rect, entry: Rect) -> bool:
    """Whether this entry, and no other in the list, has its own colour behind it."""
    ground = usual_colour(picture_of(frame, area))
    marked = [
        row
        for row in rows_of_text(frame, area)
        if rgb_distance(usual_colour(picture_of(frame, row))[None], ground)[0] > 20
    ]
    return len(marked) == 1 and marked[0].overlaps(entry)


def unlikeness(one: Frame, other: Frame, area: Rect) -> int:
    """How many pixels clearly differ."""
    return int(_changed(one, other, area, 12).sum())


def usual_span(before: Frame, after: Frame, area: Rect) -> tuple[int, int] | None:
    """Where the change starts and ends from left to right, in most of an area's rows."""
    rows = _changed(before, after, area, 2)
    rows = rows[rows.any(axis=1)]
    if not len(rows):
        return None
    left, right = (int(np.median(each.argmax(axis=1))) for each in (rows, rows[:, ::-1]))
    return area.x + left, area.right - right


def still_shows(before: Frame, after: Frame, area: Rect, share: float = 0.7) -> bool:
    """Whether the text in an area is still there, in whatever colours."""
    old, new = (_edges(each, area, 32) for each in (before, after))
    return bool((old & new).sum() >= share * old.sum())


def rings_between(before: Frame, after: Frame, area: Rect) -> list[Rect]:
    """The large boxes whose outline has changed, while they show the same things as before."""
    changed, rings = _changed(before, after, area, 0), []
    for blob in blobs(changed):
        if min(blob.w, blob.h) < 6 * _WIDEST_RING:
            continue
        mask, box = part(changed, blob), blob._replace(x=area.x + blob.x, y=area.y + blob.y)
        sides = (each[:_WIDEST_RING] for each in (mask, mask[::-1], mask.T, mask.T[::-1]))
        if (
            all(side.any(axis=0).mean() > 0.9 for side in sides)
            and part(changed, blob.grown(-_WIDEST_RING, -_WIDEST_RING)).mean() < 0.25
            and holds_the_same(before, after, box)
        ):
            rings.append(box.grown(1, 1))
    return rings


def holds_the_same(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether a box has lost little of what it showed, and shows nothing new."""
    inside = box.grown(-_WIDEST_RING, -_WIDEST_RING)
    return still_shows(before, after, inside) and still_shows(after, before, inside, 0.97)


def rim_change(before: Frame, after: Frame, box: Rect) -> int:
    """How much the colour of a box's bottom border has changed, from 0 to 255."""
    rim = Rect(box.centre[0], box.bottom - 1, 1, 5).clipped(after.bounds)
    return int(rgb_distance(picture_of(before, rim), picture_of(after, rim)).max())


def sides_of(frame: Frame, area: Rect) -> float:
    """How much of an area's height has a straight edge near both its sides, as a window has."""
    straight = _edges(frame, area.grown(2, 0).clipped(frame.bounds), 3).mean(axis=0)
    return float(min(straight[:40].max(), straight[-40:].max()))


def distance_scrolled(before: Frame, after: Frame, area: Rect) -> int | None:
    """How far the content moved up or down. None if nothing of it is still in view."""
    strip = area._replace(w=max(area.w * 2 // 3, 1))
    old, new = ([row.tobytes() for row in each.pixels(strip)] for each in (before, after))
    counts = Counter(old)
    places = {row: at for at, row in enumerate(old) if counts[row] == 1}
    moves = Counter(abs(places[row] - at) for at, row in enumerate(new) if row in places)
    del moves[0]
    return next((move for move, rows in moves.most_common(1) if rows >= 5), None)


def _edges(frame: Frame, area: Rect, least: int) -> Mask:
    picture = picture_of(frame, area)
    return rgb_distance(picture[:, 1:], picture[:, :-1]) > least


def _changed(before: Frame, after: Frame, area: Rect, least: int) -> Mask:
    return rgb_distance(picture_of(before, area), picture_of(after, area)) > least


def _block_in(mask: Mask) -> Rect | None:
    blocks = (each for each in blobs(mask) if _is_block(mask, each))
    return next((each for each in blocks if filled(part(mask, each)).mean() > 0.85), None)


def _is_block(mask: Mask, blob: Rect) -> bool:
    return blob.w > _WIDEST_CARET and blob.h > _SHORTEST_CARET and part(mask, blob).mean() > 0.5


def _marks(frame: Frame, area: Rect) -> list[Rect]:
    def is_outline(mark: Rect) -> bool:
        at_side = mark.x == 0 or mark.right == area.w
        return (at_side and (mark.y == 0 or mark.bottom == area.h)) or mark.w > 0.9 * area.w

    return [each for each in blobs(ink_of(picture_of(frame, area))) if not is_outline(each)]


def _is_like(mark: Rect, caret: Rect | None) -> bool:
    return caret is not None and mark.w <= _WIDEST_CARET and abs(mark.h - caret.h) <= 1
