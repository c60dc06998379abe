"""Finding lines of text with the detection model, which is slower than edges but misses less."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Pixels, Rect, to_rgb
from fleet.vision.edges import steps
from fleet.vision.models import detector
from fleet.vision.work import Memo

# The screen is examined in bands, so that a clock that ticks costs one band and not the screen.
_BAND, _OVERLAP = 256, 32
_MODEL_GRID = 32
_FAINTEST_EDGE = 12
# How many blank rows, and how many blank columns, stay on each side of an edge.
_BLANK_KEPT = (8, 20)
_LIKELY, _LEAST_SCORE = 0.3, 0.5
# The model marks only the core of a line. This is PaddleOCR's "unclip ratio", which undoes that.
_GROWTH = 1.5

_boxes: Memo[list[Rect]] = Memo(2, lambda boxes: 100 * len(boxes))


def bands(frame: Frame, area: Rect) -> list[Rect]:
    """The bands that hold the lines of `area`. They are the same for any area, to share work."""
    every = (Rect(0, top, frame.bounds.w, _BAND) for top in range(0, frame.bounds.h, _BAND))
    return [band for band in every if band.overlaps(area)]


def boxes_in(frame: Frame, band: Rect) -> list[Rect]:
    """A box, with some margin, round each line whose middle is in the band."""
    window = band.grown(0, _OVERLAP).clipped(frame.bounds)
    found = _boxes.get(frame.content_key(window), lambda: _detect(frame, window))
    placed = (box.moved(0, window.y).clipped(frame.bounds) for box in found)
    # The slack keeps a line that lies on the seam, where two bands may each give it to the other.
    return [box for box in placed if band.y - 2 <= box.centre[1] < band.bottom + 2]


def _detect(frame: Frame, window: Rect) -> list[Rect]:
    import cv2

    pixels = frame.pixels(window)
    rows, columns = (_worth_seeing(pixels, axis) for axis in (0, 1))
    if not (len(rows) and len(columns)):
        return []
    # The last row and column are repeated, to fill the model's grid.
    rows, columns = (
        np.pad(each, (0, -len(each) % _MODEL_GRID), "edge") for each in (rows, columns)
    )
    chances = detector().run(to_rgb(pixels[rows][:, columns])[..., ::-1])[0]
    _, parts, stats, _ = cv2.connectedComponentsWithStats((chances > _LIKELY).view(np.uint8))
    boxes = []
    for part, (x, y, w, h, _) in enumerate(stats[1:].tolist(), 1):
        core = np.s_[y : y + h, x : x + w]
        if min(w, h) >= 3 and chances[core][parts[core] == part].mean() >= _LEAST_SCORE:
            margin = round(_GROWTH * w * h / (2 * (w + h)))
            left, right = columns[[x, x + w - 1]].tolist()
            top, bottom = rows[[y, y + h - 1]].tolist()
            boxes.append(Rect(left, top, right + 1 - left, bottom + 1 - top).grown(margin, margin))
    return boxes


def _worth_seeing(pixels: Pixels, axis: int) -> npt.NDArray[np.intp]:
    """The rows or columns near an edge. The model's time goes by area, and most of it is blank."""
    strongest = steps(pixels, axis).max(axis=1 - axis)[1:]
    reach = np.ones(2 * _BLANK_KEPT[axis] + 1)
    near = np.convolve(np.append(strongest >= _FAINTEST_EDGE, False), reach)
    return np.flatnonzero(near[_BLANK_KEPT[axis] : -_BLANK_KEPT[axis]])
