"""Cleaning a small area for a careful reading: no selection, caret, border, squiggle or underline.

The first reading cannot afford this for every line of a screen.
"""

from __future__ import annotations

from itertools import product

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Pixels, Rect, to_rgb
from fleet.screen.tiles import colour_distance
from fleet.vision import strips
from fleet.vision.edges import runs
from fleet.vision.strips import Line
from fleet.vision.work import Memo

_Levels = npt.NDArray[np.int16]

_LEAST_PLAIN_SHARE = 0.3
_SAME_COLOUR, _LEAST_SPECK = 16, 60
_SHADE = 8
_SHORTEST_SELECTION = 10
_TALLEST_SQUIGGLE = 5

_isolated: Memo[list[Line]] = Memo(4, lambda lines: sum(8 * line.box.area for line in lines))


def isolate(frame: Frame, area: Rect) -> list[Line]:
    """The lines of ink in `area`, from the top. Each reaches from its first ink to its last."""
    lines = _isolated.get(frame.content_key(area), lambda: _isolate(frame.pixels(area)))
    return [Line(box.moved(area.x, area.y), strip) for box, strip in lines]


def _isolate(pixels: Pixels) -> list[Line]:
    rgb = to_rgb(pixels).astype(np.int16)
    colours, counts = np.unique(pixels, return_counts=True)
    common = colours[np.argsort(-counts)[:3]]
    off = np.abs(rgb - to_rgb(common[:1]))
    # A band of a shaded ground is a block too, but of nearly the same colour.
    for colour in common[1:][colour_distance(common[1:], common[:1]) > _SHADE]:
        if (block := _block_of(pixels == colour)) is not None:
            _repaint(off, rgb, block, to_rgb(np.array([colour], np.uint32)))
    if (off.max(axis=2) <= _SAME_COLOUR).mean() < _LEAST_PLAIN_SHARE:
        return [_as_it_is(pixels)]
    distance = (off.sum(axis=2) // 3).astype(np.int16)
    _erase_squiggle(distance, off, rgb)
    _erase_borders(distance)
    distance[distance <= distance.max() // 10] = 0
    _erase_caret(distance)
    _erase_access_key(distance)
    lines = strips.lines_of_ink(distance)
    return lines or _specks(distance, pixels)


def _specks(distance: _Levels, pixels: Pixels) -> list[Line]:
    """Ink that is too low to be a line, such as a lone dash, is still not nothing."""
    return [_as_it_is(pixels)] if distance.max() >= _LEAST_SPECK else []


def _as_it_is(pixels: Pixels) -> Line:
    return Line(Rect(0, 0, *pixels.shape[::-1]), strips.in_colour(pixels))


def _block_of(same: npt.NDArray[np.bool_]) -> Rect | None:
    """The rectangle that one colour fills behind some letters, as a selection does."""
    wide = np.flatnonzero(same.sum(axis=1) >= 0.9 * same.sum(axis=1).max())
    top, bottom = int(wide[0]), int(wide[-1]) + 1
    columns = np.flatnonzero(same[top] & same[bottom - 1])
    if bottom - top < _SHORTEST_SELECTION or len(columns) < 5:
        return None
    block = Rect(int(columns[0]), top, int(columns[-1] + 1 - columns[0]), bottom - top)
    inside = same[top:bottom, block.x : block.right]
    # The ink of a bold E has a full top and bottom too, but its right side is open.
    closed = min(inside[:, :2].mean(), inside[:, -2:].mean()) >= 0.5
    return block if closed and len(columns) >= 0.9 * block.w and inside.mean() > 0.5 else None


def _repaint(off: _Levels, rgb: _Levels, block: Rect, paper: npt.NDArray[np.uint8]) -> None:
    """Measure a selection's letters against its own colour, as strong as the other letters."""
    inside = np.s_[block.y : block.bottom, block.x : block.right]
    selected = np.abs(rgb[inside] - paper)
    if selected.max() <= _SAME_COLOUR:
        return
    # The rows next to it may hold a dotted outline, which shows the focus.
    off[max(0, block.y - 1) : block.bottom + 1, block.x : block.right] = 0
    strength = max(off.mean(axis=2).max(), 160) / selected.mean(axis=2).max()
    off[inside] = selected * strength


def _erase_squiggle(distance: _Levels, off: _Levels, rgb: _Levels) -> None:
    """Remove a spelling checker's red wave. In one colour channel it is close to the paper."""
    red, green, blue = rgb.transpose(2, 0, 1)
    is_red = (red > 150) & (red - green > 70) & (np.abs(green - blue) < 20) & (distance > 0)
    rows = np.flatnonzero(is_red.sum(axis=1) >= 4)
    if len(rows) and rows[-1] - rows[0] < _TALLEST_SQUIGGLE and rows[0] > len(rgb) // 2:
        wave = slice(rows[0] - 1, rows[-1] + 2)
        distance[wave] = off[wave].min(axis=2)


def _erase_borders(distance: _Levels) -> None:
    """Remove rules that cross the area, and what reaches into it from outside."""
    import cv2

    inked = distance > _SAME_COLOUR
    distance[inked.mean(axis=1) > 0.9] = 0
    distance[:, inked.all(axis=0)] = 0
    height, width = distance.shape
    _, parts, stats, _ = cv2.connectedComponentsWithStats(inked.view(np.uint8))
    for part, (x, _, w, h, pixels) in enumerate(stats[1:].tolist(), 1):
        # The end of a slider's track or of a rule. A minus sign is nearer to its number.
        around = inked[:, max(0, x - height // 2) : x + w + height // 2]
        if x in (0, width - w) and h < height / 3 and w > 0.6 * height and around.sum() == pixels:
            distance[parts == part] = 0
    inked = distance > distance.max() // 4
    for rows, columns in product((slice(2), slice(-2, None)), repeat=2):
        distance[rows, columns] *= inked[rows, columns]  # The faint rim of a round corner.
    _, parts, stats, _ = cv2.connectedComponentsWithStats(inked.view(np.uint8))
    for part, (x, y, w, h, _) in enumerate(stats[1:].tolist(), 1):
        from_above = y == 0 and (h < height / 5 or (h < height / 3 and x in (0, width - w)))
        if from_above or (y + h == height and h < height / 3):
            distance[cv2.dilate((parts == part).view(np.uint8), np.ones((3, 3))) > 0] = 0


def _baseline(inked: npt.NDArray[np.bool_]) -> int:
    """The first row beneath the bodies of the letters."""
    import cv2

    _, _, stats, _ = cv2.connectedComponentsWithStats(inked.view(np.uint8))
    tops, heights = stats[1:, 1], stats[1:, 3]
    return int((tops + heights)[heights * 2 >= heights.max()].min())


def _erase_caret(distance: _Levels) -> None:
    """Remove one even stroke that is as high as any letter and also passes the baseline."""
    inked = distance > distance.max() // 4
    heights = inked.sum(axis=0)
    caret = np.flatnonzero(heights == heights.max())
    rows = np.flatnonzero(inked[:, caret[0]])
    if len(rows) < 11 or np.ptp(caret) > 2 or np.ptp(distance[rows[1:-1], caret[0]]) > _SAME_COLOUR:
        return
    sides = inked[:, [max(0, caret[0] - 2), min(caret[-1] + 2, inked.shape[1] - 1)]]
    if len(runs(sides.all(axis=1))) == 3:
        return  # It is the bar of a $.
    inked[:, caret] = False
    if inked.any():
        top = inked.any(axis=1).argmax()
        apart = not inked[:, max(0, caret[0] - 1) : caret[-1] + 2].any()
        if rows[0] >= top + apart or rows[-1] <= _baseline(inked) or np.ptp(rows) >= len(rows):
            return
    elif len(rows) < len(distance) / 2:
        return
    distance[:, caret] = 0


def _erase_access_key(distance: _Levels) -> None:
    """Remove a short line beneath a letter. An underscore has no letter above it, and stays."""
    import cv2

    inked = distance > distance.max() // 3
    if not inked.any():
        return
    baseline = _baseline(inked)
    _, _, stats, _ = cv2.connectedComponentsWithStats(inked.view(np.uint8))
    for x, y, w, h, _ in stats[1:].tolist():
        covered = inked[:baseline, x : x + w].any(axis=0).mean()
        if y >= baseline and h <= 2 and w >= 3 * h and covered >= 0.6:
            distance[y : y + h + 1, x : x + w] = 0
