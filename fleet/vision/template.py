"""Reading and checking a picture that is to be found on a screen."""

from __future__ import annotations

import io
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import xxhash

from fleet.errors import bad_request
from fleet.vision.work import Memo

MAX_FILE_BYTES = 32 * 2**20
MAX_PIXELS = 3840 * 2160

_FORMATS = ("PNG", "BMP", "JPEG", "GIF", "WEBP", "TIFF")
_HINT = "Cut the image from a screenshot, tightly round what to find, and save it as PNG."
_OPAQUE = 240
_LEAST_CONTRAST = 16
_PROBES = 96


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


_templates: Memo[Template] = Memo(64, lambda template: 4 * template.opaque.size)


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
