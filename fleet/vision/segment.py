"""Finding where lines of text may be, without a model.

Only changes of colour from left to right count as edges. Letters are full of them, while
rules, underlines and the tops of boxes have none.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from fleet.screen import Pixels, Rect

TALLEST_STROKE = 64
"""A longer upright edge is a border."""
WIDEST_GAP = 40
"""No line of text has a wider gap in it."""

_TALLEST_LINE = 96
_SHORTEST_LINE = 5
_STEP_ON_PLAIN, _STEP_ON_TEXTURE = 30, 72
_BOX_HEIGHT = 14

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
    closed: bool = False

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def reaches(self, blob: _Run) -> bool:
        short, tall = sorted((self.height, blob.height))
        shared = min(self.bottom, blob.bottom) - max(self.top, blob.top)
        gap = blob.left - self.right
        if short < _SHORTEST_LINE:
            return gap <= min(WIDEST_GAP, max(8, 1.3 * tall))
        aligned = min(abs(self.top - blob.top), abs(self.bottom - blob.bottom)) <= 0.3 * tall
        reach = 1.8 * tall if aligned and tall <= 2 * short else short
        return shared >= 0.55 * short and gap <= min(WIDEST_GAP, reach)

    def towers_over(self, other: _Run) -> bool:
        """Whether this is a border or an icon beside the text `other`."""
        height = self.height
        return (
            height >= max(_BOX_HEIGHT, 1.4 * other.height)
            and other.height >= max(_SHORTEST_LINE, height // 8)
            and min(other.top - self.top, self.bottom - other.bottom) >= 2
            and (self.slender or self.right - self.left <= (1.6 if height > 20 else 1.2) * height)
        )

    def take(self, blob: _Run) -> None:
        if self.height < _SHORTEST_LINE:
            self.slender = blob.slender
        elif blob.height >= _SHORTEST_LINE:
            self.slender &= blob.slender
        self.top, self.bottom = min(self.top, blob.top), max(self.bottom, blob.bottom)
        self.right = max(self.right, blob.right)


def line_boxes(pixels: Pixels) -> list[Rect]:
    """A box round each thing that is shaped like a line of text."""
    edges = _edges(pixels)
    return [
        _with_accents(edges, Rect(run.left, run.top, run.right - run.left, run.height))
        for run in _join(_blobs(edges), len(edges))
        if _SHORTEST_LINE <= run.height <= _TALLEST_LINE and run.right - run.left >= 3
    ]


def _edges(pixels: Pixels) -> _Mask:
    import cv2

    height, width = pixels.shape
    step = np.zeros((height, width), np.uint8)
    if width < 2:
        return step
    colours = pixels.view(np.uint8).reshape(height, width, 4)
    red, green, blue, _ = cv2.split(cv2.absdiff(colours[:, 1:], colours[:, :-1]))
    step[:, 1:] = cv2.max(cv2.max(red, green), blue)
    # A photograph has few pixels that equal their neighbour. There only strong edges count.
    plain = cv2.blur((step == 0).view(np.uint8) * np.uint8(255), (21, 21)) > 100
    edges = ((step > _STEP_ON_TEXTURE) | ((step > _STEP_ON_PLAIN) & plain)).view(np.uint8)
    upright = np.ones((TALLEST_STROKE + 1, 1), np.uint8)
    starts = cv2.erode(edges, upright, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    if starts.any():
        edges -= cv2.dilate(starts, upright)
    return edges


def _blobs(edges: _Mask) -> list[_Run]:
    import cv2

    smeared = cv2.dilate(edges, np.ones((1, 2), np.uint8))
    stats = cv2.connectedComponentsWithStats(smeared, connectivity=8)[2][1:, :4]
    # An edge lies one pixel past its stroke, and the smear adds another.
    return [
        _Run(x, y, x + max(1, w - 2), y + h, w - 2 <= 0.5 * h)
        for x, y, w, h in sorted(stats.tolist())
        if h <= _TALLEST_LINE
    ]


def _join(blobs: list[_Run], height: int) -> list[_Run]:
    runs: list[_Run] = []
    latest: list[_Run | None] = [None] * height
    for blob in blobs:
        home = None
        for run in dict.fromkeys(latest[blob.top : blob.bottom]):
            if run is None or run.closed or blob.left - run.right > WIDEST_GAP:
                continue
            if run.towers_over(blob) or (
                (blob.slender or blob.height > 20) and blob.towers_over(run)
            ):
                # Strokes of one large letter overlap or nearly touch; a border stands apart.
                run.closed = blob.left > run.right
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
        if home is None:
            runs.append(home := blob)
        else:
            home.take(blob)
        latest[home.top : home.bottom] = [home] * home.height
    return runs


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
