"""Finding a picture that was cut from a screen of another display scale.

A program draws itself anew at each scale. Lines snap to other pixels and letters change shape, so
the two pictures never agree pixel for pixel. A place is therefore found by rough likeness, and
must then pass three tests: each stroke has a stroke near it in the other picture, the ink has the
same colour and strength, and any text reads the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from fleet.screen import Frame, Rect, from_rgb, to_rgb
from fleet.screen.canvas import frame_of
from fleet.vision.match import Match, without_repeats
from fleet.vision.phrase import is_same_text
from fleet.vision.template import Template
from fleet.vision.text import labels
from fleet.vision.work import Memo, Workers

_Picture = npt.NDArray[np.uint8]
_Floats = npt.NDArray[np.float32]

_SCALES = (100, 125, 150, 175, 200)
_RATIOS = sorted({new / old for old, new in permutations(_SCALES, 2)})
_SMALLEST_SIDE = 8
_ROUGH_SIDE = 12
_ROUGH_LIKENESS = 0.66
_BLOCK = 512
_MOST_PLACES = 60
# Text and padding are rounded to whole pixels, so a side may be this much off its exact size.
_STRETCHES = (0.94, 0.97, 1.0, 1.03, 1.06)
_LEAST_LIKENESS = 0.8
# No reading checks an icon, so its shape must fit well, and about as well as the best one does.
_LEAST_LIKENESS_OF_AN_ICON, _RUNNER_UP = 0.935, 0.04
_STROKE_SLACK = 0.25
_PAPER_SLACK = 14
_LEAST_INK_SHARE = 0.72
_HUE_SLACK = 0.16


class _Place(NamedTuple):
    likeness: float
    box: Rect


_workers = Workers("rescaled", 2)
_blocks: Memo[list[_Place]] = Memo(4, lambda places: 150 * len(places))
_fits: Memo[list[_Place]] = Memo(2, lambda places: 150 * len(places))


async def find_rescaled(frame: Frame, template: Template, area: Rect) -> list[Match]:
    places = await _workers.run(_places, frame, template, area)
    if not places:
        return []
    texts = await _texts_of(template.rgb)
    worded = [each.box for each in _words_among(texts)]
    matches = []
    least = 0 if worded else max(_LEAST_LIKENESS_OF_AN_ICON, places[0].likeness - _RUNNER_UP)
    for box in (each.box for each in places if each.likeness >= least):
        seen = to_rgb(frame.pixels(box))
        alike = await _workers.run(_looks_alike, template, seen, worded)
        if alike and _read_alike(texts, await _texts_of(seen)):
            matches.append(Match(box))
    return matches


def _words_among(texts: list[Match]) -> list[Match]:
    """An icon or a round corner may be read as one letter, and as another at the next scale."""
    return [each for each in texts if sum(map(str.isalnum, each.text)) > 1]


def _read_alike(wanted: list[Match], shown: list[Match]) -> bool:
    if len(wanted) == len(shown) == 1 and (wanted[0].text + shown[0].text).isdigit():
        return wanted[0].text == shown[0].text
    return is_same_text(*(" ".join(w.text for w in _words_among(each)) for each in (wanted, shown)))


async def _texts_of(rgb: _Picture) -> list[Match]:
    margin = 16
    padded = np.pad(rgb, ((margin, margin), (margin, margin), (0, 0)), "edge")
    return [
        Match(each.box.moved(-margin, -margin), each.text)
        for each in await labels(frame_of(from_rgb(padded)))
    ]


def _places(frame: Frame, template: Template, area: Rect) -> list[_Place]:
    """Where the picture's shape is, each place at the size that fits it best."""
    reach = round(max(template.size) * _RATIOS[-1])
    step, rough = _BLOCK * (1 + reach // _BLOCK), list[_Place]()
    for y, x in product(range(area.y, area.bottom, step), range(area.x, area.right, step)):
        block = Rect(x, y, step + reach, step + reach).clipped(area)
        key = (frame.tiles_key(block), block, template.key)
        rough += _blocks.get(key, partial(_rough_places, frame, template, block))
    fitted: list[_Place] = []
    for _, box in _best_of_each(rough)[:_MOST_PLACES]:
        around = box.grown(4 + box.w // 8, 4 + box.h // 8).clipped(area)
        key = (frame.tiles_key(around), around, template.key)
        fitted += _fits.get(key, partial(_fit, frame, template, box, around))
    return _best_of_each(fitted)


def _best_of_each(places: Sequence[_Place]) -> list[_Place]:
    return without_repeats(
        sorted(places, reverse=True),
        lambda a, b: 2 * a.box.clipped(b.box).area >= max(a.box.area, b.box.area),
    )


def _rough_places(frame: Frame, template: Template, block: Rect) -> list[_Place]:
    import cv2

    grey, wanted = _grey(to_rgb(frame.pixels(block))), _grey(template.rgb)
    shrunk: dict[int, _Floats] = {}
    places = []
    for ratio in _RATIOS:
        height, width = (round(side * ratio) for side in wanted.shape)
        if min(width, height) < _SMALLEST_SIDE or width > block.w or height > block.h:
            continue
        factor = max(1, min(width, height) // _ROUGH_SIDE)
        if factor not in shrunk:
            whole = grey[: block.h // factor * factor, : block.w // factor * factor]
            shrunk[factor] = _blurred(_resized(whole, block.w // factor, block.h // factor), 0.8)
        small = _blurred(_resized(wanted, width // factor, height // factor), 0.8)
        likeness = cv2.matchTemplate(shrunk[factor], small, cv2.TM_CCOEFF_NORMED)
        peaks = (likeness >= _ROUGH_LIKENESS) & (likeness == cv2.dilate(likeness, np.ones((5, 5))))
        found = [
            _Place(
                float(likeness[y, x]),
                Rect(block.x + x * factor, block.y + y * factor, width, height),
            )
            for y, x in np.argwhere(peaks).tolist()
        ]
        places += sorted(found, reverse=True)[:_MOST_PLACES]
    return _best_of_each(places)


def _fit(frame: Frame, template: Template, box: Rect, around: Rect) -> list[_Place]:
    import cv2

    blur = 0.8 * max(1, box.h / len(template.rgb))
    screen, wanted = _blurred(_grey(to_rgb(frame.pixels(around))), blur), _grey(template.rgb)
    widths, heights = ({round(side * each) for each in _STRETCHES} for side in (box.w, box.h))
    fits = []
    for width, height in product(widths, heights):
        if width <= around.w and height <= around.h:
            resized = _blurred(_resized(wanted, width, height), 0.8)
            likeness = cv2.matchTemplate(screen, resized, cv2.TM_CCOEFF_NORMED)
            _, best, _, (x, y) = cv2.minMaxLoc(likeness)
            fits.append(_Place(best, Rect(around.x + x, around.y + y, width, height)))
    return [each for each in sorted(fits)[-1:] if each.likeness >= _LEAST_LIKENESS]


def _looks_alike(template: Template, seen: _Picture, texts: Sequence[Rect]) -> bool:
    """Compares the two at twice the size of the smaller, so that half a pixel can be allowed."""
    import cv2

    height, width = (
        2 * min(sides) for sides in zip(template.opaque.shape, seen.shape, strict=False)
    )
    one, other = (_blurred(_resized(each, width, height), 1.2) for each in (template.rgb, seen))
    opaque = _resized(template.opaque.astype(np.float32), width, height) > 0.99
    zoom, pictorial = width / template.size[0], opaque.copy()
    for text in texts:
        x, y, w, h = (
            round(each * zoom) for each in text.grown(3, 3).clipped(Rect(0, 0, *template.size))
        )
        pictorial[y : y + h, x : x + w] = False
        if not _has_same_ink(
            one[y : y + h, x : x + w].reshape(-1, 3), other[y : y + h, x : x + w].reshape(-1, 3)
        ):
            return False
    if not (opaque.any() and (texts or _has_same_ink(one[opaque], other[opaque]))):
        return False
    # A line of one pixel is thinner at one scale than at another, so each has its own contrast.
    one, other = (
        (each - np.median(each[opaque], axis=0)) / max(1, np.ptp(each[opaque], axis=0).max())
        for each in (one, other)
    )
    other += (one - other)[opaque].mean(axis=0)
    near = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    for first, second in ((one, other), (other, one)):
        beyond = np.maximum(first - cv2.dilate(second, near), cv2.erode(second, near) - first)
        if (beyond[pictorial] > _STROKE_SLACK).any():
            return False
    return True


def _has_same_ink(one: _Floats, other: _Floats) -> bool:
    """Whether two lists of colours have one background, and as much ink of one colour on it."""
    papers = [np.median(each, axis=0) for each in (one, other)]
    paper = (papers[0] + papers[1]) / 2
    inks = [np.abs(each - paper).mean(axis=0) for each in (one, other)]
    weak, strong = sorted(float(ink.sum()) + 1e-6 for ink in inks)
    hues = [ink / (ink.max() + 1e-6) for ink in inks]
    return bool(
        np.abs(one.mean(axis=0) - other.mean(axis=0)).max() <= _PAPER_SLACK
        and weak >= _LEAST_INK_SHARE * strong
        and np.abs(hues[0] - hues[1]).max() <= _HUE_SLACK
    )


def _grey(rgb: _Picture) -> _Floats:
    return np.asarray(rgb @ np.array([0.3, 0.5, 0.2], np.float32), np.float32)


def _resized(picture: _Picture | _Floats, width: int, height: int) -> _Floats:
    import cv2

    method = cv2.INTER_AREA if height < len(picture) else cv2.INTER_LINEAR
    resized = cv2.resize(picture.astype(np.float32), (width, height), interpolation=method)
    return np.asarray(resized, np.float32)


def _blurred(picture: _Floats, radius: float) -> _Floats:
    import cv2

    return np.asarray(cv2.GaussianBlur(picture, (0, 0), radius), np.float32)
