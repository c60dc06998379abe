"""Finding a picture on a screen, in its own colours."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

import numpy as np

from fleet.screen import Frame, Rect, from_rgb, to_rgb
from fleet.screen.tiles import colour_distance, rgb_distance
from fleet.vision.match import Match, in_reading_order, without_repeats
from fleet.vision.rescaled import find_rescaled
from fleet.vision.template import Template, check_template
from fleet.vision.work import Memo, Workers

# How far a colour may be off: at one pixel, over any 3×3 patch, and over the whole image.
_PIXEL_SLACK, _PATCH_SLACK, _MEAN_SLACK = 64, 24, 10
_BLOCK = 256

_Place = tuple[float, int, int]


_workers = Workers("images", 4)
_blocks: Memo[list[_Place]] = Memo(8, lambda places: 120 * len(places))
_found: Memo[list[Match]] = Memo(4, lambda matches: 200 * len(matches))


async def load_template(path: str | os.PathLike[str]) -> Template:
    return await _workers.run(check_template, path)


async def find_image(frame: Frame, template: Template, region: Rect | None = None) -> list[Match]:
    """Every place where the image shows wholly inside `region`, in reading order."""
    area = region or frame.bounds
    if area.w < template.size[0] or area.h < template.size[1]:
        return []
    key = (frame.tiles_key(area), area, template.key)
    return list(await _workers.cached(_found, key, partial(_search, frame, template, area)))


async def find_any_image(
    frame: Frame, templates: Sequence[Template], region: Rect | None = None
) -> list[Match]:
    """Every place that shows one of these alternatives, once, in reading order.

    Other display scales are tried only if no alternative shows at its own size.
    """
    found = [match for each in templates for match in await find_image(frame, each, region)]
    for each in () if found else templates:
        found += await find_rescaled(frame, each, region or frame.bounds)
    return in_reading_order(without_repeats(found, _is_same))


def _is_same(one: Match, other: Match) -> bool:
    return 2 * one.box.clipped(other.box).area > min(one.box.area, other.box.area)


def _search(frame: Frame, template: Template, area: Rect) -> list[Match]:
    width, height = template.size
    places: list[_Place] = []
    step_x, step_y = (_BLOCK * (1 + side // _BLOCK) for side in template.size)
    for y in range(area.y, area.bottom - height + 1, step_y):
        for x in range(area.x, area.right - width + 1, step_x):
            block = Rect(x, y, step_x + width - 1, step_y + height - 1).clipped(area)
            key = (frame.tiles_key(block), block, template.key)
            places += _blocks.get(key, partial(_search_block, frame, template, block))
    # The best fit claims its place, so that its near misses are not further matches.
    claimed = np.zeros((frame.height, frame.width), np.bool_)
    matches = []
    for _, x, y in sorted(places):
        if not claimed[y, x]:
            box = Rect(x, y, width, height)
            matches.append(Match(box))
            near = Rect(x, y, 1, 1).grown(width // 2, height // 2).clipped(frame.bounds)
            claimed[near.y : near.bottom, near.x : near.right] = True
    return in_reading_order(matches)


def _search_block(frame: Frame, template: Template, block: Rect) -> list[_Place]:
    import cv2

    width, height = template.size
    pixels = frame.pixels(block)
    slack = min(_PIXEL_SLACK, template.contrast // 3)
    row, column = template.probes[0]
    shifted = pixels[row : row + block.h - height + 1, column : column + block.w - width + 1]
    colour = from_rgb(template.rgb[row, column])
    ys, xs = np.nonzero(colour_distance(shifted, np.full_like(shifted, colour)) <= slack)
    screen = to_rgb(pixels)
    for row, column in template.probes[1:]:
        if not len(ys):
            return []
        keep = rgb_distance(screen[ys + row, xs + column], template.rgb[row, column]) <= slack
        ys, xs = ys[keep], xs[keep]
    places = []
    for y, x in zip(ys.tolist(), xs.tolist(), strict=True):
        error = rgb_distance(screen[y : y + height, x : x + width], template.rgb) * template.opaque
        mean = float(error[template.opaque].mean())
        patch = cv2.blur(error, (3, 3)).max()
        if mean <= _MEAN_SLACK and patch <= min(_PATCH_SLACK, slack) and error.max() <= slack:
            places.append((mean, block.x + x, block.y + y))
    return places
