"""The edges in a frame, and the rules, boxes and marks that they form."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Pixels, Rect
from fleet.vision.work import Memo

Mask = npt.NDArray[np.bool_]

# The stripes of a table may differ by as little as this, of 255 levels.
_FAINTEST_RULE = 4
_FAINTEST_MARK = 10


class Shape(NamedTuple):
    """Edges that touch each other: a letter, an icon, a button's outline or a table's grid."""

    box: Rect
    holes: list[Rect]


class Edges:
    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        across, down = steps(pixels, axis=1), steps(pixels, axis=0)
        self.upright: Mask = across >= _FAINTEST_RULE
        """Where a pixel differs from the one on its left."""
        self.level: Mask = down >= _FAINTEST_RULE
        """Where a pixel differs from the one above it."""
        self.marks: Mask = np.maximum(across, down) >= _FAINTEST_MARK

    @cached_property
    def shapes(self) -> list[Shape]:
        import cv2

        square = np.ones((3, 3), np.uint8)
        return shapes_in(cv2.morphologyEx(self.marks.view(np.uint8), cv2.MORPH_CLOSE, square))

    def rules(self, left: int, right: int) -> list[int]:
        """The rows in which a line, or the edge of a stripe, runs from `left` to `right`."""
        return np.flatnonzero(self.level[:, left:right].mean(axis=1) >= 0.92).tolist()


_edges: Memo[Edges] = Memo(32, lambda edges: 7 * edges.pixels.size)


def edges_of(frame: Frame) -> Edges:
    """This blocks."""
    return _edges.get(frame.content_key(), lambda: Edges(frame.pixels()))


def runs(flags: Mask) -> list[tuple[int, int]]:
    """The start and the end of each stretch that is true."""
    padded = np.zeros(len(flags) + 2, np.bool_)
    padded[1:-1] = flags
    ends = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return list(zip(ends[::2], ends[1::2], strict=True))


def shapes_in(mask: npt.NDArray[Any]) -> list[Shape]:
    """The connected parts of a picture of zeros and ones, one byte each."""
    import cv2

    # Tracing outlines skips blank space, and so is far quicker than labelling every pixel.
    contours, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parents = family[0, :, 3].tolist() if contours else []
    boxes = [Rect(*cv2.boundingRect(each)) for each in contours]
    shapes = {at: Shape(boxes[at], []) for at, parent in enumerate(parents) if parent < 0}
    for box, parent in zip(boxes, parents, strict=True):
        if parent >= 0:
            shapes[parent].holes.append(box)
    return list(shapes.values())


def steps(pixels: Pixels, axis: int) -> npt.NDArray[np.uint8]:
    """How far each pixel's colour is from the one above it (axis 0), or on its left (axis 1)."""
    import cv2

    colours = np.ascontiguousarray(pixels).view(np.uint8).reshape(*pixels.shape, 4)
    shifted = cv2.copyMakeBorder(colours, 1 - axis, 0, axis, 0, cv2.BORDER_REPLICATE)
    red, green, blue, _ = cv2.split(cv2.absdiff(colours, shifted[: len(pixels), : pixels.shape[1]]))
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)
