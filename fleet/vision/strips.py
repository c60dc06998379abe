"""Cutting a line's ink from its background, so that it is the same wherever it sits."""

from __future__ import annotations

from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import xxhash

from fleet.screen import Pixels, Rect, to_rgb
from fleet.screen.tiles import colour_distance
from fleet.vision.edges import runs
from fleet.vision.work import Memo

Grey = npt.NDArray[np.uint8]

_RIM = 2
INKED = 96
_SHORTEST = 5
_SMALLEST_BUTTON, _SHORTEST_FRAME = 16, 36
_LEAST_CONTRAST, _LEAST_CONTRAST_ON_TEXTURE = 30, 100


class Cell(NamedTuple):
    """Ink between two blank columns: one letter, or a few that touch."""

    left: int
    right: int
    shape: int


@dataclass(frozen=True, slots=True, eq=False)
class Strip:
    key: bytes
    picture: Grey
    """How much ink each pixel has; or, on a background that is not plain, its colour."""
    cells: tuple[Cell, ...]
    """Empty on a background that is not plain."""


class Line(NamedTuple):
    box: Rect
    strip: Strip


_cuts: Memo[list[Line]] = Memo(12, lambda lines: sum(8 * line.box.area for line in lines))


def cut(pixels: Pixels, box: Rect) -> list[Line]:
    """The lines in `box`: usually one, and none if it holds only a border or a caret."""
    around = box.grown(_RIM, 1).clipped(Rect(0, 0, pixels.shape[1], pixels.shape[0]))
    crop = np.ascontiguousarray(pixels[around.y : around.bottom, around.x : around.right])
    inner = box.moved(-around.x, -around.y)
    key = (xxhash.xxh3_128_digest(crop.data), crop.shape, inner)
    return [
        Line(at.moved(around.x, around.y), strip)
        for at, strip in _cuts.get(key, lambda: _cut(crop, inner))
    ]


def in_colour(pixels: Pixels) -> Strip:
    """A strip that keeps its background."""
    colours = to_rgb(pixels).astype(np.uint8)
    return Strip(_digest(colours), colours, ())


def columns_of(strip: Strip, left: int, right: int) -> Strip:
    picture = strip.picture[:, left:right].copy()
    cells = tuple(
        Cell(cell.left - left, cell.right - left, cell.shape)
        for cell in strip.cells
        if left <= cell.left and cell.right <= right
    )
    return Strip(_digest(picture), picture, cells)


def _cut(crop: Pixels, inner: Rect) -> list[Line]:
    rim = np.concatenate([crop[0], crop[-1], crop[:, 0], crop[:, -1]])
    # The rim is background unless a rule runs along it; then most of the inside is.
    inside = crop[inner.y : inner.bottom]
    papers = dict.fromkeys(int(np.sort(each, axis=None)[each.size // 2]) for each in (rim, inside))
    blank, distance = max((_against(paper, crop, inner) for paper in papers), key=itemgetter(0))
    if blank < max(2, inner.w // 25):
        if np.ptp(to_rgb(inside), axis=(0, 1)).max() < _LEAST_CONTRAST_ON_TEXTURE:
            return []
        return [Line(Rect(0, 0, *crop.shape[::-1]), in_colour(crop))]
    distance[: inner.y] = distance[inner.bottom :] = 0
    distance[:, : max(0, inner.x - 1)] = distance[:, inner.right + 1 :] = 0
    _erase_bars(distance, crop, inner)
    _erase_underline(distance, inner)
    return lines_of_ink(distance)


def lines_of_ink(distance: npt.NDArray[np.int16]) -> list[Line]:
    """The lines in a picture that says how far each pixel is from the background's colour."""
    contrast = int(distance.max())
    if contrast < _LEAST_CONTRAST:
        return []
    ink = (distance * np.float32(255 / contrast)).astype(np.uint8)
    return [line for top, bottom in _bands(ink) if (line := _line(ink, top, bottom))]


def _against(paper: int, crop: Pixels, inner: Rect) -> tuple[int, npt.NDArray[np.int16]]:
    """With `paper` as background: the count of blank columns, and each pixel's distance."""
    distance = colour_distance(crop, np.full_like(crop, paper)).astype(np.int16)
    inside = distance[inner.y : inner.bottom]
    if inner.h >= _SMALLEST_BUTTON:
        _erase_outline(inside, inner)
    columns = inside.max(axis=0)
    return int((columns <= max(10, columns.max() // 8)).sum()), distance


def _erase_outline(distance: npt.NDArray[np.int16], inner: Rect) -> None:
    """Remove the thin outline of a small or round button, or the corner of a frame."""
    import cv2

    inked = distance > max(10, distance.max() // 8)
    _, parts, stats, _ = cv2.connectedComponentsWithStats(inked.view(np.uint8), connectivity=8)
    if len(stats) < 3 or np.sort(stats[1:, 3])[-2] < _SHORTEST:
        return
    usual_height = np.median(stats[1:, 3])
    for part, (_, _, width, height, area) in enumerate(stats[1:].tolist(), 1):
        if height >= max(_SHORTEST_FRAME, 3 * usual_height) and area <= 3 * (width + height):
            distance[parts == part] = 0
        elif width >= 0.9 * inner.w and height >= inner.h - 2 and area <= 5 * (width + height):
            outline = parts == part
            # A letter that touches the outline stays.
            outline[height // 5 : -(height // 5), _RIM + height // 6 : -(_RIM + height // 6)] = (
                False
            )
            distance[outline] = 0


def _erase_bars(distance: npt.NDArray[np.int16], crop: Pixels, inner: Rect) -> None:
    """Remove carets and borders: even strokes that rise above all letters and pass the baseline."""
    inked = distance[inner.y : inner.bottom] > distance.max() // 5
    colours = crop[inner.y + 1 : inner.bottom - 1]
    bars = inked.all(axis=0) & (colours == colours[0]).all(axis=0)
    if inner.h < 10 or not bars.any():
        return
    rest = inked[:, ~bars]
    rows = rest.sum(axis=1)
    if not rows.any():
        if inner.h >= 13 and (bars.sum() <= 2 or bars.sum() * 4 < inner.w):
            distance[:] = 0
        return
    baseline = np.flatnonzero(rows * 3 >= rows.max())[-1]
    if not rows[0] and baseline < inner.h - 2:
        distance[:, bars] = 0


def _erase_underline(distance: npt.NDArray[np.int16], inner: Rect) -> None:
    """Remove a link's underline, which reads as underscores where descenders break it."""
    if inner.w < 2 * inner.h:
        return
    inked = distance > distance.max() // 3
    filled = inked.sum(axis=1) / inner.w
    for y in range(inner.bottom - inner.h // 3, inner.bottom):
        # The feet of "5.25" fill their row too, but in short pieces.
        if (
            filled[y] > 0.7
            and filled[y - 1] < 0.25
            and max(end - start for start, end in runs(inked[y])) > inner.h
        ):
            distance[y] = 0


def _bands(ink: Grey) -> list[tuple[int, int]]:
    """Rows of ink. Lines that an icon or a border had joined come apart; accents stay."""
    bands: list[tuple[int, int]] = []
    for top, bottom in runs(ink.max(axis=1) >= INKED // 2):
        if bands:
            short, tall = sorted((bottom - top, bands[-1][1] - bands[-1][0]))
            if short < max(_SHORTEST + 1, tall // 2):
                top = bands.pop()[0]
        bands.append((top, bottom))
    return bands


def _line(ink: Grey, top: int, bottom: int) -> Line | None:
    strongest = ink[top:bottom].max(axis=0)
    columns = np.flatnonzero(strongest >= INKED // 2)
    if bottom - top < _SHORTEST or not len(columns):
        return None
    left, right = int(columns[0]), int(columns[-1]) + 1
    picture = ink[top:bottom, left:right].copy()
    cells = tuple(
        Cell(start, end, xxhash.xxh3_64_intdigest(picture.T[start:end].tobytes(), bottom - top))
        for start, end in runs(strongest[left:right] >= INKED)
    )
    return Line(
        Rect(left, top, right - left, bottom - top), Strip(_digest(picture), picture, cells)
    )


def _digest(picture: Grey) -> bytes:
    return xxhash.xxh3_128_digest(repr(picture.shape).encode() + picture.tobytes())
