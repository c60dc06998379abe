"""Finding a picture on a screen, in its own colours."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
import xxhash

from fleet.errors import bad_request
from fleet.screen import Frame, Rect, from_rgb, to_rgb
from fleet.screen.tiles import colour_distance, rgb_distance
from fleet.vision.match import Match, in_reading_order, without_repeats
from fleet.vision.rescaled import Sought, find_rescaled
from fleet.vision.work import Memo, Workers

MAX_FILE_BYTES = 32 * 2**20
MAX_PIXELS = 3840 * 2160

_FORMATS = ("PNG", "BMP", "JPEG", "GIF", "WEBP", "TIFF")
_HINT = "Cut the image from a screenshot, tightly round what to find, and save it as PNG."
_OPAQUE = 240
_LEAST_CONTRAST = 16
# How far a colour may be off: at one pixel, over any 3×3 patch, and over the whole image.
_PIXEL_SLACK, _PATCH_SLACK, _MEAN_SLACK = 64, 24, 10
_PROBES = 96
_BLOCK = 256

_Place = tuple[float, int, int]


@dataclass(frozen=True, slots=True, eq=False)
class Template:
    key: bytes
    rgb: npt.NDArray[np.uint8]
    opaque: npt.NDArray[np.bool_]
    contrast: int
    probes: tuple[tuple[int, int], ...]
    """Rows and columns of the pixels that rule a place out soonest."""

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]


_workers = Workers("images", 4)
_templates: Memo[Template] = Memo(64, lambda template: 4 * template.opaque.size)
_blocks: Memo[list[_Place]] = Memo(8, lambda places: 120 * len(places))
_found: Memo[list[Match]] = Memo(4, lambda matches: 200 * len(matches))


async def load_template(path: str | os.PathLike[str]) -> Template:
    return await _workers.run(check_template, path)


def check_template(path: str | os.PathLike[str]) -> Template:
    """Read an image to search for, or raise BAD_REQUEST with what is wrong with it."""
    file = Path(path)
    try:
        if file.exists() and not file.is_file():
            raise bad_request(f"the image {file} is not a file", _HINT)
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise bad_request(f"cannot read the image {file}: {reason}", "Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise bad_request(f"the image {file} is larger than {MAX_FILE_BYTES >> 20} MB", _HINT)
    return template_of(data, file)


def template_of(data: bytes, file: Path = Path("in memory")) -> Template:
    """`file` is what an error calls it."""
    key = xxhash.xxh3_128_digest(data)
    return _templates.get(key, lambda: _prepare(key, _decode(data, file), file))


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
        sought = Sought(each.key, each.rgb, each.opaque)
        found += await find_rescaled(frame, sought, region or frame.bounds)
    return in_reading_order(without_repeats(found, _is_same))


def _is_same(one: Match, other: Match) -> bool:
    return 2 * one.box.clipped(other.box).area > min(one.box.area, other.box.area)


def _decode(data: bytes, file: Path) -> npt.NDArray[np.uint8]:
    from PIL import Image

    too_large = bad_request(f"the image {file} has more pixels than a 3840x2160 screen", _HINT)
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if image.mode.startswith("I;16"):
                # Pillow clips 16-bit grey instead of scaling it.
                grey = (np.asarray(image) >> 8).astype(np.uint8)
                return np.asarray(Image.fromarray(grey).convert("RGBA"))
            return np.asarray(image.convert("RGBA"))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise bad_request(f"{file} is not an image, or is damaged", _HINT) from None


def _prepare(key: bytes, rgba: npt.NDArray[np.uint8], file: Path) -> Template:
    rgb, opaque = np.ascontiguousarray(rgba[..., :3]), rgba[..., 3] >= _OPAQUE
    colours = rgb[opaque].astype(np.int16)
    if not len(colours):
        raise bad_request(f"the image {file} is transparent all over", _HINT)
    contrast = int(np.ptp(colours, axis=0).max())
    if contrast < _LEAST_CONTRAST:
        raise bad_request(
            f"the image {file} is flat: one colour would match any plain area",
            "Include an edge, a symbol or some text, and some of the background round it.",
        )
    oddness = np.abs(colours - np.median(colours, axis=0).astype(np.int16)).max(axis=1)
    odd = np.flatnonzero(oddness * 2 >= oddness.max())
    random = np.random.default_rng(0)
    pairs = [random.choice(among, _PROBES // 2) for among in (odd, np.arange(len(colours)))]
    chosen = [oddness.argmax(), oddness.argmin(), *np.column_stack(pairs).ravel()]
    indexes = dict.fromkeys(np.flatnonzero(opaque)[chosen].tolist())
    probes = tuple(divmod(index, rgb.shape[1]) for index in indexes)
    return Template(key, rgb, opaque, contrast, probes)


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
