"""What a change looks like: a window, new colours, a focus ring, or text that is typed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fleet.screen._numpy import np
from fleet.screen.changes.differences import Change, Mask, changed_mask, remembered
from fleet.screen.frame import Frame, pieces
from fleet.screen.geometry import Rect, merge_near
from fleet.screen.tiles import colour_distance, intern

DIALOG_PIXELS = 10_000
NARROWEST_WINDOW, LOWEST_WINDOW = 96, 48
_LINE_HEIGHT = 48
_MOST_SPECK_PIXELS = 100
_RING_WIDTH, _SHORTEST_RING = 6, 20
# Steps in brightness from one pixel to the next: the edge of a letter, and the least trace of one.
_STROKE, _TRACE = 64, 8


def with_echo(seen: Frame, start: Frame, end: Frame) -> Frame:
    """A seen frame, updated only where our typing showed between `start` and `end`."""
    if not seen.epoch == start.epoch == end.epoch:
        return seen
    tiles = list(seen.tiles)
    for index in end.changed_tiles(start):
        tiles[index] = end.tiles[index]
    return replace(seen, tiles=tuple(tiles))


def with_areas_of(frame: Frame, other: Frame, areas: Sequence[Rect]) -> Frame:
    """`frame`, with the pixels of another frame of its size in some areas."""
    tiles = list(frame.tiles)
    for area in areas:
        for index, in_tile, _ in pieces(area.clipped(frame.bounds), frame.columns):
            pixels = tiles[index].pixels.copy()
            pixels[in_tile] = other.tiles[index].pixels[in_tile]
            tiles[index] = intern(pixels.tobytes())
    return replace(frame, tiles=tuple(tiles)) if areas else frame


def dialog_among(before: Frame, after: Frame, changed: list[Change]) -> Change | None:
    """A window's outline counts by its area, however few of its pixels differ from those below."""
    for change in changed:
        if change.box.area >= DIALOG_PIXELS and is_outline(before, after, change.box):
            return change
    return None


def is_text_moving(before: Frame, after: Frame, changed: list[Change]) -> bool:
    blocks = merge_near((change.box for change in changed), after.width, _LINE_HEIGHT // 2)
    return all(block.h <= _LINE_HEIGHT or is_scroll(before, after, block) for block in blocks)


@remembered
def is_outline(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether long straight edges changed both across and down, as text never makes them."""
    if box.w < NARROWEST_WINDOW or box.h < LOWEST_WINDOW:
        return False
    mask = changed_mask(before, after, box)
    return _has_run(mask.T, NARROWEST_WINDOW) and _has_run(mask, LOWEST_WINDOW)


@remembered
def is_recoloured(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether `box` shows the same letters and signs as before, in other colours."""
    inner = box.grown(-2, -2)
    if min(inner.w, inner.h) < 4:
        return False
    if is_blank(after, inner):
        return False
    pictures = before.pixels(inner), after.pixels(inner)
    old, new = (colour_distance(each[:, 1:], each[:, :-1]) for each in pictures)
    strokes = np.maximum(old, new) > _STROKE
    # A round corner shows an edge only where the control differs from what is behind it.
    corner = min(inner.h // 4, 10)
    for rows in (slice(corner), slice(inner.h - corner, None)):
        strokes[rows, :corner] = strokes[rows, inner.w - 1 - corner :] = False
    count, lost = int(strokes.sum()), int((strokes & (np.minimum(old, new) < _TRACE)).sum())
    return count >= 12 and lost <= min(3 + count // 50, 12)


@remembered
def is_focus_mark(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether a change is a ring around a control, or a line under one, perhaps with a caret."""
    if box.h <= 3:
        return box.w >= 24
    ring = min(_RING_WIDTH, min(box.w, box.h) // 4)
    if min(box.w, box.h) < 12:
        return False
    mask = changed_mask(before, after, box)
    sides = mask[:ring], mask[-ring:], mask.T[:ring], mask.T[-ring:]
    if min(side.any(axis=0).mean() for side in sides) < 0.4:
        return False
    # A round corner reaches further in than the ring's sides do.
    corner = min(box.w, box.h, 48) // 3
    across, down = mask[corner:-corner, ring:-ring], mask[ring:-ring, corner:-corner]
    return max(int(each.any(axis=0).sum()) for each in (across, down)) <= 3 * (box.w > 2 * box.h)


def is_ring_with_new_caret(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether a text field has taken the focus. One that has lost it had the caret before."""
    if box.w <= 2 * box.h or box.h < 12 or not is_focus_mark(before, after, box):
        return False
    middle = box.grown(0, -(box.h // 3))
    columns = np.flatnonzero(changed_mask(before, after, middle).all(axis=0))
    strokes = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    if len(strokes) != 3:  # The ring's two sides, and the caret.
        return False
    caret = strokes[1]
    return is_blank(before, Rect(box.x + int(caret[0]), middle.y, len(caret) + 1, middle.h))


@remembered
def apart_from_rings(before: Frame, after: Frame, box: Rect) -> list[Rect]:
    """The separate parts of a change, without focus rings, which join neighbouring controls."""
    mask = changed_mask(before, after, box)
    thick = _runs(_runs(mask, _RING_WIDTH).T, _RING_WIDTH).T
    thin = mask & ~thick
    lines = _runs(thin, _SHORTEST_RING) | _runs(thin.T, _SHORTEST_RING).T
    # A round corner lies beside the ends of its lines.
    near_lines = _spread(_spread(lines, _RING_WIDTH).T, _RING_WIDTH).T
    return _parts(mask & (thick | ~near_lines), box)


def separate_parts(before: Frame, after: Frame, box: Rect) -> list[Rect]:
    """Changes that share a tile count as one, such as the rings of two fields."""
    return _parts(changed_mask(before, after, box), box)


def _parts(mask: Mask, box: Rect) -> list[Rect]:
    return [
        Rect(box.x + left, box.y + top + first, right - left, last - first)
        for top, bottom in _stretches(mask.any(axis=1))
        for left, right in _stretches(mask[top:bottom].any(axis=0))
        for first, last in _stretches(mask[top:bottom, left:right].any(axis=1))
        if right - left > 3 and last - first > 3
    ]


@remembered
def is_label_box(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether a change is one line of text on a ground of its own, as a tip is."""
    return box.h <= _LINE_HEIGHT and _has_run(changed_mask(before, after, box).T, box.w * 3 // 4)


def colour_step(before: Frame, after: Frame, box: Rect) -> int:
    """How far most pixels have moved, in the channel in which they moved most."""
    return int(np.median(colour_distance(before.pixels(box), after.pixels(box))))


def is_speck(before: Frame, after: Frame, change: Change) -> bool:
    """Whether it is too small and faint to see, as when a browser draws a round corner again."""
    if change.pixels > _MOST_SPECK_PIXELS:
        return False
    moved = colour_distance(before.pixels(change.box), after.pixels(change.box))
    return bool(moved.max() < 2 * _TRACE)


def is_bar(box: Rect) -> bool:
    """Whether it has the shape of a title bar."""
    return box.h <= _LINE_HEIGHT and box.w >= max(200, 8 * box.h)


def is_blank(frame: Frame, box: Rect) -> bool:
    pixels = frame.pixels(box)
    return pixels.tobytes() == pixels[:1, :1].tobytes() * box.area


def has_lost_its_text(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether next to nothing is left of a line. The ink of a clock's digit falls by less."""
    if box.w > 8:
        box = box.grown(-3, 0)  # An empty field may have a caret at its edge.

    def ink(frame: Frame) -> int:
        _, counts = np.unique(frame.pixels(box), return_counts=True)
        return int(counts.sum() - counts.max())

    return box.h <= _LINE_HEIGHT and 5 * ink(after) < ink(before)


def is_scroll(before: Frame, after: Frame, box: Rect) -> bool:
    """Whether most rows of pixels in `box` were already there, higher or lower."""
    old = {row.tobytes() for row in before.pixels(box)}
    new = {row.tobytes() for row in after.pixels(box)}
    return len(new) >= 8 and 2 * len(new & old) > len(new)


def _has_run(mask: Mask, length: int) -> bool:
    """Whether some column has `length` set pixels in a row."""
    return bool(_starts_of_runs(mask, length).any())


def _starts_of_runs(mask: Mask, length: int) -> Mask:
    covered = 1
    while covered < length:
        shift = min(covered, length - covered)
        mask = mask[shift:] & mask[:-shift]
        covered += shift
    return mask


def _runs(mask: Mask, length: int) -> Mask:
    """The pixels that are among `length` set ones in a row of their column."""
    starts, found = _starts_of_runs(mask, length), np.zeros_like(mask)
    for shift in range(length if len(starts) else 0):
        found[shift : shift + len(starts)] |= starts
    return found


def _spread(mask: Mask, reach: int) -> Mask:
    """The pixels that have a set one within `reach` in their column."""
    return ~_starts_of_runs(~np.pad(mask, ((reach, reach), (0, 0))), 2 * reach + 1)


def _stretches(line: Any) -> list[tuple[int, int]]:
    """Where each stretch of set pixels starts and ends. A gap of one or two does not end it."""
    places = np.flatnonzero(line)
    groups = np.split(places, np.flatnonzero(np.diff(places) > 3) + 1)
    return [(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]
