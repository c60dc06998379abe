"""Cutting a picture into surfaces: connected areas in which the colour changes only gently.

The inside of a field is one surface, whatever its colour or its border, and its text makes holes
in it. The page behind is another. Everything else in this package starts from these.
"""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Rect
from fleet.screen.tiles import rgb_distance

Picture = npt.NDArray[np.uint8]
"""Rows, columns and three colours."""
Mask = npt.NDArray[np.bool_]

# A gradient on a button changes by less than this from one pixel to the next.
_EDGE = 3
_INK = 48


def picture_of(frame: Frame, area: Rect | None = None) -> Picture:
    pixels = frame.pixels(area)
    return np.ascontiguousarray(pixels.view(np.uint8).reshape(*pixels.shape, 4)[..., :3])


def part(array: npt.NDArray[Any], area: Rect) -> npt.NDArray[Any]:
    return array[max(area.y, 0) : max(area.bottom, 0), max(area.x, 0) : max(area.right, 0)]


def usual_colour(picture: Picture) -> Picture:
    return np.asarray(np.median(picture.reshape(-1, 3), axis=0), np.uint8)


def ink_of(picture: Picture) -> Mask:
    """The pixels that stand out from the usual colour."""
    if not picture.size:
        return np.zeros(picture.shape[:2], bool)
    return rgb_distance(picture, usual_colour(picture)) > _INK


def extent(mask: Mask, origin: Rect) -> Rect | None:
    """The box around all that is set in a mask, whose corner is at that of `origin`."""
    if not mask.any():
        return None
    x, y, w, h = cv2.boundingRect(mask.astype(np.uint8))
    return Rect(origin.x + x, origin.y + y, w, h)


def blobs(mask: Mask) -> list[Rect]:
    """The box around each connected part of a mask."""
    if not mask.size:
        return []
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return [Rect(*each) for each in stats[1:, :4].tolist()]


def filled(mask: Mask) -> Mask:
    """The mask with its holes closed."""
    solid = mask.astype(np.uint8)
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(solid, outlines, -1, (1,), cv2.FILLED)
    return solid > 0


class Surfaces:
    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        height, width = picture.shape[:2]
        self.bounds = Rect(0, 0, width, height)
        # On a grid of twice the size, the cells between pixels say whether those are joined.
        grid = np.zeros((2 * height - 1, 2 * width - 1), np.uint8)
        grid[::2, ::2] = 1
        grid[::2, 1::2] = rgb_distance(picture[:, 1:], picture[:, :-1]) < _EDGE
        grid[1::2, ::2] = rgb_distance(picture[1:], picture[:-1]) < _EDGE
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(grid, connectivity=4)
        self.numbers = np.ascontiguousarray(numbers[::2, ::2], np.int32)
        """For each pixel, the number of its surface."""
        self.boxes = (stats[:, :4] + (0, 0, 1, 1)) // 2
        """For each number, x, y, width and height."""
        self.boxes[0] = 0

    def at_least(self, width: int, height: int) -> list[tuple[int, Rect]]:
        """The number and the box of each surface of that size."""
        large = np.flatnonzero((self.boxes[:, 2] >= width) & (self.boxes[:, 3] >= height))
        return [(number, Rect(*self.boxes[number].tolist())) for number in large.tolist()]

    def mask(self, number: int, box: Rect) -> Mask:
        mask: Mask = part(self.numbers, box) == number
        return mask
