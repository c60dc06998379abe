"""Finding where lines of text may be, without a model.

Only changes of colour from left to right count as edges. Letters are full of them, while
rules, underlines and the tops of boxes have none.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import numpy.typing as npt

from fleet.screen import Pixels, Rect
from fleet.vision.edges import shapes_in, steps

TALLEST_STROKE = 64
"""A longer upright edge is a border."""
WIDEST_GAP = 40
"""No line of text has a wider gap in it."""

_TALLEST_LINE = 96
_SHORTEST_LINE = 5
_STEP_ON_PLAIN, _STEP_ON_TEXTURE = 30, 72
_BOX_HEIGHT = 14
_SMALLEST_BUTTON = 18
_FAINTEST_RULE = 5
_CORNER = 7
_LONGEST_ARM = 32
_UPRIGHT = re.compile(b"\x01{%d,}" % (_BOX_HEIGHT + 1))

_Mask = npt.NDArray[np.uint8]


@dataclass(slots=True, eq=False)
class _Run:
    """Blobs of edges joined from left to right."""

    left: int
    top: int
    right: int
    bottom: int
    slender: bool
    """Made of nothing but upright strokes, as the sides of buttons are."""
    wall: bool = False
    """The side of a box, which no line crosses."""
    pierced: bool = False
    """Only a thin stroke reaches its top and its bottom, as a caret's does."""
    patched: bool = False
    """No one blob is as tall as the whole, as when one letter rises and another hangs."""
    closed: bool = False

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def reaches(self, blob: _Run) -> bool:
        short, tall = sorted((self.height, blob.height))
        shared = min(self.bottom, blob.bottom) - max(self.top, blob.top)
        gap = blob.left - self.right
        if short < _SHORTEST_LINE:
            tallest = max(20, 12 * short)
        else:
            tallest = short * (30 if self.pierced or blob.pierced else 24) // 10
        # A bare edge level with the top of what follows: the stem of a bold E, the arm of a T.
        level = self.right - self.left <= 2 and abs(self.top - blob.top) <= tall / 4
        if gap > max(2, tall / 8) and tall > tallest and not (level and gap <= tall / 2):
            return False  # Too small to belong with letters of that size.
        if short < _SHORTEST_LINE:
            return gap <= min(WIDEST_GAP, max(8, 1.3 * tall))
        aligned = min(abs(self.top - blob.top), abs(self.bottom - blob.bottom)) <= 0.3 * tall
        reach = 1.8 * tall if aligned and tall <= 2 * short else min(tall, 1.5 * short)
        return shared >= 0.55 * short and gap <= min(WIDEST_GAP, reach)

    def towers_over(self, other: _Run) -> bool:
        """Whether this is a border or an icon beside the text `other`."""
        height = self.height
        if self.pierced and height <= 3 * other.height:
            return False
        if other.right - other.left <= max(3, height // 5) and other.height < height / 3:
            return False  # The end of a large letter's arm.
        return (
            height >= max(_BOX_HEIGHT, (2.1 if self.patched else 1.4) * other.height)
            and other.height >= max(_SHORTEST_LINE, height // 8)
            and min(other.top - self.top, self.bottom - other.bottom) >= 2
            and (self.slender or self.right - self.left <= (1.6 if height > 20 else 1.2) * height)
        )

    def take(self, blob: _Run) -> None:
        if self.height < _SHORTEST_LINE:
            self.slender = blob.slender
        elif blob.height >= _SHORTEST_LINE:
            self.slender &= blob.slender
        tallest = max(self.height, blob.height)
        if blob.height > self.height:
            self.pierced, self.patched = blob.pierced, blob.patched
        self.top, self.bottom = min(self.top, blob.top), max(self.bottom, blob.bottom)
        self.patched |= self.height > tallest + 1
        self.right = max(self.right, blob.right)


def line_boxes(pixels: Pixels) -> list[Rect]:
    """A box round each thing that is shaped like a line of text."""
    _confine_opencv()
    edges = _edges(pixels)
    walls = _take_walls(edges, pixels)
    runs = _blobs(edges)
    for blob in runs:
        blob.wall = _is_end_of_button(blob, edges, pixels)
    # A large letter comes in pieces that may not look like a line until they have been joined.
    for _ in range(2):
        runs = _join(sorted(runs + walls, key=lambda run: (run.left, run.top)), len(edges))
    boxes = [
        Rect(run.left, run.top, run.right - run.left, run.height)
        for run in runs
        if _SHORTEST_LINE <= run.height <= _TALLEST_LINE and run.right - run.left >= 3
    ]
    headings = [box for box in boxes if box.h > _SMALLEST_BUTTON]
    return [
        _with_accents(edges, box)
        for box in boxes
        # A stray piece of a heading's letter is no line of its own.
        if not any(2 * max(box.w, box.h) < each.h and each.contains(box) for each in headings)
    ]


@cache
def _confine_opencv() -> None:
    import cv2

    # On pieces this small its own threads cost more than they save, and ours are bounded.
    cv2.setNumThreads(0)


def _edges(pixels: Pixels) -> _Mask:
    import cv2

    step = steps(pixels, axis=1)
    # A photograph has few pixels that equal their neighbour. There only strong edges count.
    plain = cv2.blur((step == 0).view(np.uint8) * np.uint8(255), (21, 21)) > 100
    return np.asarray((step > _STEP_ON_TEXTURE) | ((step > _STEP_ON_PLAIN) & plain), np.uint8)


def _take_walls(edges: _Mask, pixels: Pixels) -> list[_Run]:
    """Erase borders and the sides of boxes from `edges`, since text may all but touch them."""
    import cv2

    stroke = np.ones((_BOX_HEIGHT + 1, 1), np.uint8)
    starts = cv2.erode(edges, stroke, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    walls = []
    for x in np.flatnonzero(starts.max(axis=0)).tolist():
        for upright in _UPRIGHT.finditer(edges[:, x].tobytes()):
            top, bottom = upright.span()
            if bottom - top > TALLEST_STROKE or _is_side_of_box(pixels, x, top, bottom):
                walls.append(_Run(x - 1, top, x, bottom, slender=True, wall=True))
    for wall in walls:
        edges[wall.top : wall.bottom, wall.right] = 0
    return walls


def _is_side_of_box(pixels: Pixels, x: int, top: int, bottom: int) -> bool:
    """Whether rules leave both ends of an upright edge, and run further than a letter's arms."""
    row = pixels[(top + bottom) // 2]
    thin = not set(row[max(0, x - 3) : x].tolist()).isdisjoint(row[x : x + 3].tolist())
    # The inside of a large E is a box too, but a short one with a thick side.
    length = max(16 if thin else _LONGEST_ARM, bottom - top - _CORNER)
    starts = (x + _CORNER, x - _CORNER - length)
    if not _between_rules(pixels, starts, length, top, bottom, _CORNER):
        return False
    # In a table, the rules of a row pass over a tall letter and under it, and do not touch it.
    over, under = (
        pixels[max(0, y) : max(0, y + _CORNER), max(0, x - 3) : x + 3]
        for y in (top - _CORNER, bottom)
    )
    return not (_has_rule(over) and _has_rule(under)) or _is_curved(pixels, x, top, bottom)


def _is_curved(pixels: Pixels, x: int, top: int, bottom: int) -> bool:
    """Whether both ends of an upright edge go on to the same side, as round corners do."""
    above, below = pixels[top - 1], pixels[bottom]
    return any(
        all(len(set(row[max(0, start) : start + 5].tolist())) > 1 for row in (above, below))
        for start in (x - 5, x)
    )


def _is_end_of_button(blob: _Run, edges: _Mask, pixels: Pixels) -> bool:
    """Whether a thin stroke, round or straight, joins two rules."""
    if blob.height < _SMALLEST_BUTTON or blob.right - blob.left > 1.2 * blob.height:
        return False
    if edges[blob.top + blob.height // 2, blob.left : blob.right + 1].sum() > 6:
        return False
    length, curve = max(14, blob.height * 3 // 5), 2 + blob.height // 5
    starts = (blob.right + curve, blob.left - curve - length)
    return _between_rules(pixels, starts, length, blob.top, blob.bottom, 2)


def _between_rules(
    pixels: Pixels, starts: tuple[int, int], length: int, top: int, bottom: int, reach: int
) -> bool:
    for start in starts:
        if start < 0 or start + length > pixels.shape[1]:
            continue
        ends = (
            pixels[max(0, y - above) : y + below, start : start + length]
            for y, above, below in ((top, reach, 3), (bottom, 3, reach))
        )
        if all(map(_has_rule, ends)):
            return True
    return False


def _has_rule(patch: Pixels) -> bool:
    """Whether two rows that are each of one colour meet."""
    data, width, above = patch.tobytes(), 4 * patch.shape[1], None
    # A patch is so small that numpy would take several times as long as bytes do.
    for start in range(0, len(data), width or 1):
        colour = data[start : start + 4]
        is_even = data.startswith(colour * patch.shape[1], start)
        # The rows of a shaded button differ too, but only by a level or two.
        if is_even and above and above != colour and _step(above, colour) >= _FAINTEST_RULE:
            return True
        above = colour if is_even else None
    return False


def _step(colour: bytes, other: bytes) -> int:
    return max(abs(colour[0] - other[0]), abs(colour[1] - other[1]), abs(colour[2] - other[2]))


def _blobs(edges: _Mask) -> list[_Run]:
    import cv2

    smeared = cv2.dilate(edges, np.ones((1, 2), np.uint8))
    # An edge lies one pixel past its stroke, and the smear adds another.
    blobs = []
    for (x, y, w, h), _ in shapes_in(smeared):
        if h <= _TALLEST_LINE:
            blob = _Run(x, y, x + max(1, w - 2), y + h, slender=w - 2 <= 0.5 * h)
            if h >= _BOX_HEIGHT:
                first, last = (edges[row, x : x + w].tobytes() for row in (y, y + h - 1))
                blob.pierced = first == last and len(first.strip(b"\0")) <= 3
            blobs.append(blob)
    return blobs


def _join(blobs: list[_Run], height: int) -> list[_Run]:
    runs: list[_Run] = []
    latest: list[_Run | None] = [None] * height
    for blob in blobs:
        home, blob.closed = None, False
        for run in dict.fromkeys(latest[blob.top : blob.bottom]):
            if run is None or run.closed or blob.left - run.right > WIDEST_GAP:
                continue
            if blob.wall:
                run.closed = blob.height >= 0.8 * run.height
                continue
            if run.towers_over(blob) or (
                (blob.slender or blob.height > 20) and blob.towers_over(run)
            ):
                # Strokes of one large letter overlap or nearly touch; a border stands apart.
                run.closed = blob.left - run.right > max(2, 0.4 * min(run.height, blob.height))
                if run.closed:
                    continue
            if not run.reaches(blob):
                continue
            if home is None:
                home = run
            elif min(run.height, home.height) * 2 <= blob.height:
                # The loose ends of a letter such as 3 come before the stroke that joins them.
                home.take(run)
                home.left = min(home.left, run.left)
                run.closed, run.right = True, run.left
        if blob.wall:
            continue
        if home is None:
            runs.append(home := blob)
        else:
            home.take(blob)
        latest[home.top : home.bottom] = [home] * home.height
    return [run for run in runs if run.right > run.left]


def _with_accents(edges: _Mask, box: Rect) -> Rect:
    """Take in dots and accents above the letters, and underscores below, but no other line."""
    reach = max(5, box.h // 2)
    columns = edges[:, box.x : box.right + 1]
    above = _mark_depth(columns[max(0, box.y - reach) : box.y][::-1], max(2, box.h // 5))
    below = _mark_depth(columns[box.bottom : box.bottom + reach], max(1, box.h // 5))
    return Rect(box.x, box.y - above, box.w, box.h + above + below)


def _mark_depth(rows: _Mask, widest_gap: int) -> int:
    inked = rows.any(axis=1).tobytes()
    start = inked.find(1)
    return max(0, inked.find(0, start)) if 0 <= start <= widest_gap else 0
