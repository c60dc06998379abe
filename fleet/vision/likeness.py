"""Picking the lines that may show a label by their outline, so that the others need not be read.

The label is drawn in a plain font, in each usual case. Every piece of a line that could be a label,
and has about that drawing's proportions, is shrunk to the same size and compared with it column by
column. The columns may shift a little, as letters are wider in one font than in another.

This only chooses what to read first. Every match comes from the model, and if these lines hold
none, all lines are read. The test is generous, because it must not hide one of two equal labels.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise, product
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from fleet.vision.strips import INKED, Grey, Strip
from fleet.vision.work import Memo

_Floats = npt.NDArray[np.float32]

WORTH_READING = 0.9
"""A line that is more unlike a label than this is taken not to show it."""
CLEARLY_ALIKE = 0.6
"""If a label was found on a line this alike, any twin in its font was worth reading too."""

_ROWS = 10
_FONT_SIZE = 24
_FEWEST_LETTERS, _LONGEST_LABEL = 3, 40
# A piece's proportions against the drawing's, from a condensed font to one of fixed pitch.
_NARROWEST, _WIDEST = 0.62, 1.7
_SHIFT_COST = 0.2
# In pixels.
_SPACE, _NARROWEST_LETTER = 3, 3


class _Piece(NamedTuple):
    ink: Grey
    cells: int


_pieces_of: Memo[list[_Piece]] = Memo(2, lambda pieces: 200 * len(pieces))
_scores: Memo[float] = Memo(2, lambda _: 0)


def can_be_drawn(label: str) -> bool:
    """The font has only ASCII. Digits, or one or two letters, have too little outline to go by."""
    letters = sum(map(str.isalpha, label))
    return label.isascii() and letters >= _FEWEST_LETTERS and len(label) <= _LONGEST_LABEL


def unlikeness(strips: Sequence[Strip], label: str) -> list[float]:
    """For each strip, how unlike the label its likest piece is. It is 0 if there is no telling."""
    known = {strip: _scores.peek((strip.key, label)) for strip in strips}
    new = [strip for strip, score in known.items() if score is None]
    for strip, score in zip(new, _judged(new, label) if new else (), strict=True):
        known[strip] = score
        _scores.put((strip.key, label), score)
    return [known[strip] or 0.0 for strip in strips]


def _judged(strips: Sequence[Strip], label: str) -> list[float]:
    roomy = [each.picture.shape[1] >= _NARROWEST_LETTER * len(label) for each in strips]
    scores = np.full(len(strips), np.inf)
    scores[[at for at, each in enumerate(strips) if roomy[at] and not _has_outline(each)]] = 0
    pieces = [
        (at, piece.ink)
        for at, strip in enumerate(strips)
        if roomy[at] and scores[at]
        for piece in _pieces_of.get(strip.key, lambda: list(_pieces(strip)))  # noqa: B023
        # A thin letter may fall apart into two cells.
        if piece.cells <= 1.3 * len(label) + 2
    ]
    for text in {label, label.lower(), label.upper(), label.title(), label.capitalize()}:
        drawing = _drawn(text)
        shape = _shape(drawing)
        if fitting := [each for each in pieces if _NARROWEST <= _shape(each[1]) / shape <= _WIDEST]:
            owners, inks = zip(*fitting, strict=True)
            small = _shrunk([drawing, *inks], max(4, round(_ROWS * shape)))
            np.minimum.at(scores, list(owners), _distances(small[0], small[1:]))
    return [float(each) for each in scores]


def _has_outline(strip: Strip) -> bool:
    """Text has none on a photograph, in a shadow, in italics, on a rule, or when it is faint."""
    picture, height = strip.picture, len(strip.picture)
    if not strip.cells or np.count_nonzero(picture > INKED // 3) > 0.7 * picture.size:
        return False
    if _is_italic(picture):
        return False
    columns = picture.max(axis=0)
    faint = np.count_nonzero((columns > INKED // 3) & (columns < INKED))
    return int(faint) < max(height, len(columns) / 4) and not any(
        (picture[:, left:right] >= INKED).mean(axis=1).max() > 0.9
        for left, right, _ in strip.cells
        if right - left > 2 * height
    )


def _is_italic(picture: Grey) -> bool:
    upper, lower = picture[:-4], picture[4:]
    slanting, upright = np.minimum(upper[:, 1:], lower[:, :-1]), np.minimum(upper, lower)
    return bool(slanting.sum() > upright.sum())


def _pieces(strip: Strip) -> Iterator[_Piece]:
    """Each stretch of a line that could be a label."""
    cells, picture = strip.cells, strip.picture
    inked = np.logical_or.reduceat(picture >= INKED, [cell.left for cell in cells], axis=1)
    tops, below = inked.argmax(axis=0).tolist(), inked[::-1].argmax(axis=0).tolist()
    for start, end in _spans(strip):
        rows = slice(min(tops[start:end]), len(picture) - min(below[start:end]))
        ink = picture[rows, cells[start].left : cells[end - 1].right]
        yield _Piece(ink, end - start)
        if len(ink) >= _ROWS and (height := _above_underline(ink)):
            yield _Piece(ink[:height], end - start)


def _spans(strip: Strip) -> Iterator[tuple[int, int]]:
    """The cells between wide gaps, with and without an icon or a colon at either end."""
    cells, height = strip.cells, len(strip.picture)
    widths = [cell.right - cell.left for cell in cells]
    gaps = [0, *(after.left - before.right for before, after in pairwise(cells))]
    wide = min(0.55 * height, max(5, 1.1 * median(widths)))
    cuts = [0, *(at for at, gap in enumerate(gaps) if gap >= wide), len(cells)]

    def is_ornament(start: int, end: int, gap: int) -> bool:
        is_short = cells[end - 1].right - cells[start].left <= 1.6 * height
        return is_short and (gap >= _SPACE or max(widths[start:end]) <= 0.35 * height)

    starts, ends = set(cuts[:-1]), set(cuts[1:])
    for start, end in pairwise(cuts):
        inner = range(start + 1, end)
        starts.update(at for at in inner[:2] if is_ornament(start, at, gaps[at]))
        ends.update(at for at in inner[-4:] if is_ornament(at, end, gaps[at]))
    for start, end in product(starts, ends):
        # In a font of fixed pitch, even the spaces within a label are wide.
        if start < end and sum(start < cut < end for cut in cuts) <= 4:
            yield start, end


def _above_underline(ink: Grey) -> int | None:
    """The height of the letters, if a gap parts them from more ink below."""
    rows = ink.sum(axis=1).tolist()
    gap = min(range(len(rows) * 3 // 5, len(rows)), key=rows.__getitem__)
    if max(rows[gap:]) <= 2 * rows[gap] + 255:
        return None
    return next(y for y in range(gap, 0, -1) if rows[y - 1] >= 0.3 * max(rows[:gap]))


def _shape(ink: Grey) -> float:
    return float(ink.shape[1] / len(ink))


@cache
def _font() -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(_FONT_SIZE)


@lru_cache(maxsize=256)
def _drawn(text: str) -> Grey:
    from PIL import Image, ImageDraw

    image = Image.new("L", (_FONT_SIZE * (len(text) + 1), 2 * _FONT_SIZE))
    ImageDraw.Draw(image).text((8, 8), text, 255, _font())
    return np.asarray(image.crop(image.point(lambda ink: ink >= INKED).getbbox()))


def _shrunk(inks: Sequence[Grey], width: int) -> _Floats:
    """Blurred pictures of one size and contrast, so that a font's weight does not count."""
    import cv2

    sized = [cv2.resize(ink, (width, _ROWS), interpolation=cv2.INTER_AREA) for ink in inks]
    small = _blur(_ROWS, 0.8) @ np.array(sized, np.float32) @ _blur(width, 0.6).T
    # All text has a band of small letters, so what each row has in common counts for less.
    small -= small.mean(axis=2, keepdims=True) / 2
    small -= small.mean(axis=(1, 2), keepdims=True)
    return np.asarray(small / (small.std(axis=(1, 2), keepdims=True) + 1e-3), np.float32)


def _blur(length: int, radius: float) -> _Floats:
    places = np.arange(length, dtype=np.float32)
    weights = np.exp(-((places[:, None] - places) ** 2) / (2 * radius**2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _distances(wanted: _Floats, seen: _Floats) -> _Floats:
    """Dynamic time warping of one picture's columns against those of many pictures at once."""
    count, _, width = seen.shape
    reach, squares = 2 + width // 8, (seen**2).sum(axis=1)
    best = np.full((count, width + 1), np.inf, np.float32)
    best[:, 0] = 0
    for at, column in enumerate(wanted.T):
        first, last = max(0, at - reach), min(width, at + reach + 1)
        differs = squares[:, first:last] + column @ column - 2 * column @ seen[:, :, first:last]
        cost = differs / _ROWS + _SHIFT_COST
        arrive = np.minimum(best[:, first + 1 : last + 1], best[:, first:last] - _SHIFT_COST)
        along = np.cumsum(cost, axis=1)
        best[:] = np.inf
        best[:, first + 1 : last + 1] = along + np.minimum.accumulate(arrive + cost - along, axis=1)
    return np.asarray(best[:, -1] / width, np.float32)
