"""Where the wheel may be turned, and whether turning it scrolled anything.

Over a drop-down list, a number field or a slider, the wheel changes a value. So it is turned only
over a pane's background: a tall plain area with text on it, or the rows of a ruled list. If that
scrolls nothing, it is turned over a scroll bar.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from statistics import median
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Pixels, Rect
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.surfaces import Surfaces, picture_of
from fleet.vision.edges import Mask, edges_of, runs
from fleet.vision.text import labels
from fleet.vision.work import Workers

# In heights of the screen's usual text.
_TALLEST_CONTROL = 4.5
_WIDEST_CONTROL = 30
_FEWEST_ROWS = 3
_STRIP = 32
_FEWEST_VOTES = 10
_SMALL_PANE = 200
_LEAST_GROUND = 0.25
_FAINTEST_THUMB = 16

_workers = Workers("panes", 2)


class Pane(NamedTuple):
    box: Rect
    point: tuple[int, int]
    """Where to turn the wheel."""
    clear: int
    """How far the pane can scroll before anything else comes under that point."""


class Scrolled(NamedTuple):
    area: Rect
    pixels: int


async def panes_of(
    frame: Frame, area: Rect, *, down: bool, languages: Sequence[str], known: Rect | None = None
) -> list[Pane]:
    """The parts of `area` that might scroll, the smallest first. `known` has scrolled before."""
    texts = [each.box for each in await labels(frame, languages=languages)]
    return await _workers.run(_panes, frame, area, texts, down, known)


async def scrolled(before: Frame, after: Frame, pane: Rect, *, down: bool) -> Scrolled | None:
    """What moved up or down in the columns of `pane`, and how far."""
    if before is after or before.size != after.size:
        return None
    moved = await _workers.run(_scrolled, before, after, pane, down)
    if moved or before.content_key(pane) == after.content_key(pane):
        return moved
    # At a scale such as 150%, a program may draw a row anew for each place that it is in.
    old, new = await labels(before, pane), await labels(after, pane)
    counts = Counter(each.text for each in old)
    shifts = [
        (was.box.y - now.box.y) * (1 if down else -1)
        for was in old
        for now in new
        if was.text == now.text and counts[was.text] == 1 and abs(was.box.x - now.box.x) <= 3
    ]
    shift = round(median(shifts)) if shifts else 0
    is_shared = sum(abs(each - shift) <= 3 for each in shifts) >= _FEWEST_ROWS
    return Scrolled(pane, shift) if is_shared and shift > 3 else None


def is_same_pane(one: Rect, other: Rect) -> bool:
    """A pane's plain area changes a little with what it shows."""
    return one.clipped(other).area > max(one.area, other.area) / 2


def _panes(
    frame: Frame, area: Rect, texts: list[Rect], down: bool, known: Rect | None
) -> list[Pane]:
    import cv2

    edges = edges_of(frame)
    size = round(median(each.h for each in texts)) if texts else 12
    # The outline of a control may be faint, or have gaps at its round corners.
    faint = (edges.upright | edges.level).view(np.uint8)
    plain = 1 - cv2.dilate(faint, np.ones((3, 3), np.uint8))
    _, numbered, stats, _ = cv2.connectedComponentsWithStats(plain, connectivity=4)
    numbers = np.asarray(numbered, np.int32)
    boxes = [Rect(*each[:4]) for each in stats.tolist()]
    patches = {n: box for n, box in enumerate(boxes) if n and box.w >= 3 * size and box.h >= size}
    held: dict[int, list[Rect]] = {}
    for text in texts:
        held.setdefault(_patch_under(numbers, text), []).append(text)
    low = {
        number: box
        for number, box in patches.items()
        if box.h <= _TALLEST_CONTROL * size and not _ends_in_a_button(numbers, boxes, number, size)
    }
    stripes = [number for number, box in low.items() if box.w > _WIDEST_CONTROL * size]
    likely: list[tuple[Rect, list[int]]] = [
        (reduce(Rect.joined, (patches[each] for each in stack)), stack)
        for stack in _stacks(low, size)
        if sum(each in held for each in stack) >= 2
    ]
    empty: list[tuple[Rect, list[int]]] = []
    for number, box in patches.items():
        # Over a bar of tabs, the wheel changes the tab.
        if box.h <= _TALLEST_CONTROL * size or _is_a_bar(box, size):
            continue
        if len(own := held.get(number, [])) >= 2:
            # A list without a border shares its background with the page round it.
            likely += [(each.clipped(box), [number, *stripes]) for each in _lists(own, size)]
            # A thin frame round other things is a window's bars, where the wheel switches tabs.
            if stats[number, cv2.CC_STAT_AREA] >= _LEAST_GROUND * box.area:
                likely.append((box, [number]))
        elif known and _patch_under(numbers, known) == number:
            likely.append((box, [number]))
        # A plain area at the screen's edge may be the desktop, where the wheel changes workspace.
        elif box.w > 6 * size and (area != frame.bounds or area.grown(-1, -1).contains(box)):
            empty.append((box, [number]))
    panes = []
    for candidates in (likely, empty):
        for whole, members in sorted(candidates, key=lambda each: each[0].area):
            box = whole.clipped(area)
            ground = np.isin(numbers[box.y : box.bottom, box.x : box.right], members)
            if ground.any():
                panes.append(_pane(box, ground, size, down))
        if candidates is likely:
            panes += _scroll_bars(frame, area, texts, size)
    return panes


def _scroll_bars(frame: Frame, area: Rect, texts: list[Rect], size: int) -> Iterator[Pane]:
    """A thumb is a thin upright bar on a plain track, at the right edge of a pane with texts."""
    surfaces, upright = Surfaces(picture_of(frame)), edges_of(frame).upright
    for number, bar in surfaces.at_least(3, 3 * size):
        (x, y), rows = bar.centre, slice(bar.y + 2, bar.bottom - 2)
        if bar.w > 2 * size or bar.x < 2 or not area.contains(bar):
            continue
        own, left = surfaces.picture[y, x], surfaces.picture[rows, bar.x - 2]
        edge = upright[rows, bar.right + 2 : bar.right + 2 * size].all(axis=0).any()
        beside = Rect(bar.x - _WIDEST_CONTROL * size, area.y, _WIDEST_CONTROL * size, area.h)
        if (
            surfaces.mask(number, bar).mean() > 0.9
            and rgb_distance(left, own).min() >= _FAINTEST_THUMB
            and np.ptp(left, axis=0).max() < _FAINTEST_THUMB
            and (edge or bar.right + 2 * size >= frame.width)
            and sum(map(beside._replace(y=bar.y, h=bar.h).overlaps, texts)) >= 2
        ):
            yield Pane(beside.clipped(area), (x, y), area.h)


def _lists(texts: list[Rect], size: int) -> list[Rect]:
    """Where texts stand one below the other. Columns that begin at one height are one list."""
    columns: list[list[Rect]] = []
    for text in sorted(texts, key=lambda each: each.y):
        for column in columns:
            if abs(column[-1].x - text.x) <= 3 and text.y - column[-1].bottom <= 7 * size:
                column.append(text)
                break
        else:
            columns.append([text])
    lists: list[Rect] = []
    for box in (reduce(Rect.joined, each) for each in columns if len(each) > _FEWEST_ROWS):
        level = [at for at, each in enumerate(lists) if abs(each.y - box.y) <= size / 2]
        if level:
            lists[level[0]] = lists[level[0]].joined(box)
        else:
            lists.append(box)
    return [each.grown(3 * size, 0) for each in lists]


def _is_a_bar(box: Rect, size: int) -> bool:
    return box.h < 10 * size and box.w > 8 * box.h


def _patch_under(numbers: npt.NDArray[np.int32], text: Rect) -> int:
    around = text.grown(4, 4).clipped(Rect(0, 0, *numbers.shape[::-1]))
    found = numbers[around.y : around.bottom, around.x : around.right]
    return int(np.bincount(found[found > 0], minlength=1).argmax())


def _ends_in_a_button(
    numbers: npt.NDArray[np.int32], boxes: list[Rect], number: int, size: int
) -> bool:
    """Whether it has a drop-down's arrow at its right end, or a number field's buttons."""
    box = boxes[number]
    beyond = numbers[box.y : box.bottom, box.right : box.right + size]
    # A scroll bar is as narrow as a button, but taller.
    if any(
        size / 2 <= boxes[other].w <= 3.5 * size and boxes[other].h <= box.h + 3
        for other in np.unique(beyond[beyond > 0]).tolist()
    ):
        return True
    middle = numbers[box.y + box.h // 4 : box.bottom - box.h // 4, box.x : box.right]
    marks = runs((middle[:, -3 * size : -2] != number).any(axis=0))
    return box.w < _WIDEST_CONTROL * size and bool(marks) and marks[0][0] > 0


def _stacks(patches: dict[int, Rect], size: int) -> list[list[int]]:
    """Patches of one width, each directly on the next, as the rows of a ruled list are."""
    stacks: list[list[int]] = []
    for number, box in sorted(patches.items(), key=lambda each: each[1].y):
        for stack in stacks:
            last = patches[stack[-1]]
            if abs(last.x - box.x) + abs(last.w - box.w) <= 4 and box.y - last.bottom <= max(
                6, size / 2
            ):
                stack.append(number)
                break
        else:
            stacks.append([number])
    return [stack for stack in stacks if len(stack) >= _FEWEST_ROWS]


def _pane(box: Rect, ground: Mask, size: int, down: bool) -> Pane:
    """Choose the point that has the longest stretch of background coming towards it."""
    import cv2

    ground = ground if down else ground[::-1]
    # A rule may pass under the pointer. It is thinner than anything that the wheel could change.
    passable = cv2.morphologyEx(ground.view(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 1), np.uint8))
    room = cv2.distanceTransform(np.pad(passable, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    roomy = room >= min(size, room.max())
    rows = np.arange(box.h)[:, np.newaxis]
    blocked_at = np.minimum.accumulate(np.where(roomy, box.h, rows)[::-1], axis=0)[::-1]
    clear = (blocked_at - rows) * ground
    # A heading may share the background of the list beneath it, but does not scroll with it.
    if clear[box.h // 4 :].any():
        clear[: box.h // 4] = 0
    y, x = divmod(int((clear if clear.any() else ground).argmax()), box.w)
    return Pane(box, (box.x + x, box.y + y if down else box.bottom - 1 - y), int(clear[y, x]))


def _scrolled(before: Frame, after: Frame, pane: Rect, down: bool) -> Scrolled | None:
    columns = Rect(pane.x, 0, pane.w, before.height)
    old, new = before.pixels(columns), after.pixels(columns)
    votes: dict[int, list[Rect]] = {}
    for x in range(0, pane.w, _STRIP):
        was, now = (_unique_rows(each[:, x : x + _STRIP]) for each in (old, new))
        for row in was.keys() & now.keys():
            if (shift := was[row] - now[row] if down else now[row] - was[row]) > 0:
                place = Rect(pane.x + x, min(was[row], now[row]), _STRIP, shift + 1)
                votes.setdefault(shift, []).append(place)
    shift = max(votes, key=lambda each: len(votes[each]), default=0)
    if len(votes.get(shift, ())) >= _FEWEST_VOTES:
        area = reduce(Rect.joined, votes[shift])
        if area.overlaps(pane):
            return Scrolled(area, shift)
    # One notch may replace all that a small pane shows. Its scroll bar is left out of the count.
    changed = (old != new)[pane.y : pane.bottom, : pane.w * 3 // 4].any(axis=1)
    if pane.h < _SMALL_PANE and len(runs(changed)) > 1 and changed.mean() > 0.25:
        return Scrolled(pane, pane.h)
    return Scrolled(pane, 0) if _passed_a_blank(before, after, pane) else None


def _passed_a_blank(before: Frame, after: Frame, pane: Rect) -> bool:
    """In an empty stretch of a page, only the scroll bar shows that anything moved."""
    inner = pane.grown(-_STRIP, -4)
    bar = Rect(pane.right - _STRIP, pane.y, 2 * _STRIP, pane.h).clipped(after.bounds)
    is_blank = min(inner.w, inner.h) > 0 and any(
        not np.ptp(each.pixels(inner)) for each in (before, after)
    )
    return is_blank and bar.area > 0 and bool((before.pixels(bar) != after.pixels(bar)).any())


def _unique_rows(strip: Pixels) -> dict[bytes, int]:
    rows = [row.tobytes() for row in strip]
    counts = Counter(rows)
    return {row: y for y, row in enumerate(rows) if counts[row] == 1}
