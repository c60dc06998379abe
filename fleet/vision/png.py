"""PNG pictures of frames.

A picture is compressed in separate bands, so after a change only that band is compressed again.
"""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fleet.errors import bad_request
from fleet.screen import TILE, Frame, Rect
from fleet.vision.outlines import MARK_COLOUR, outline
from fleet.vision.work import Memo, Workers

MAX_PIXELS = 2**28

_ADLER_BASE = 65521
_FILTER_UP = 2
_ZLIB_HEADER = b"\x78\x01"
_LAST_BLOCK = b"\x03\x00"


class _Band(NamedTuple):
    deflated: bytes
    adler: int
    length: int


_workers = Workers("png", 4)
_bands: Memo[_Band] = Memo(16, lambda band: len(band.deflated))


def scaled_size(area: Rect, scale: float) -> tuple[int, int]:
    """The width and height of the picture of `area`."""
    return max(1, round(area.w * scale)), max(1, round(area.h * scale))


async def png(
    frame: Frame, region: Rect | None = None, scale: float = 1.0, marks: Sequence[Rect] = ()
) -> bytes:
    """`marks` are in the frame's coordinates, and get outlines that cover nothing."""
    area = region or frame.bounds
    if not area.area:
        raise bad_request(f"there is nothing to picture in {list(area)}")
    if not (scale > 0 and area.area * scale * scale <= MAX_PIXELS):
        raise bad_request(f"a picture cannot be made at scale {scale}", "Use a scale such as 0.5.")
    return await _workers.run(_encode, frame, area, scaled_size(area, scale), marks)


def forget() -> None:
    _bands.clear()


def _encode(frame: Frame, area: Rect, size: tuple[int, int], marks: Sequence[Rect]) -> bytes:
    width, height = size
    outlines = [stroke for mark in marks for stroke in outline(frame, mark, area, size)]
    step = max(1, round(TILE * height / area.h))
    stream, adler = [_ZLIB_HEADER], 1
    for top in range(0, height, step):
        rows = Rect(0, top, width, min(step, height - top))
        start, end = top * area.h / height, rows.bottom * area.h / height
        source = Rect(area.x, area.y + int(start), area.w, math.ceil(end) - int(start))
        span = (start - int(start), end - int(start))
        drawn = tuple(each for each in outlines if each.overlaps(rows))
        key = (frame.tiles_key(source), source, span, rows, drawn)
        band = _bands.get(key, partial(_compress, frame, source, span, rows, drawn))
        stream.append(band.deflated)
        adler = _adler_with(adler, band)
    stream += [_LAST_BLOCK, struct.pack(">I", adler)]
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)),
            _chunk(b"IDAT", b"".join(stream)),
            _chunk(b"IEND", b""),
        ]
    )


def _compress(
    frame: Frame, source: Rect, span: tuple[float, float], rows: Rect, outlines: Sequence[Rect]
) -> _Band:
    from PIL import Image

    image = frame.image(source)
    factor = source.w // rows.w
    if factor and image.size == (rows.w * factor, rows.h * factor) and span == (0, source.h):
        image = image.reduce(factor)
    else:
        box = (0, span[0], source.w, span[1])
        image = image.resize((rows.w, rows.h), Image.Resampling.BOX, box)
    for each in outlines:
        image.paste(MARK_COLOUR, (each.x, each.y - rows.y, each.right, each.bottom - rows.y))
    plain = np.frombuffer(image.tobytes(), np.uint8).reshape(rows.h, -1)
    filtered = np.empty((rows.h, 1 + rows.w * 3), np.uint8)
    # The first row is unfiltered: it may not depend on the band above.
    filtered[0, 0], filtered[0, 1:] = 0, plain[0]
    filtered[1:, 0] = _FILTER_UP
    np.subtract(plain[1:], plain[:-1], out=filtered[1:, 1:])
    packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    deflated = packer.compress(filtered.data) + packer.flush(zlib.Z_SYNC_FLUSH)
    return _Band(deflated, zlib.adler32(filtered.data), filtered.size)


def _adler_with(adler: int, band: _Band) -> int:
    """The Adler-32 of a stream once a band is appended (RFC 1950, 8.2)."""
    carried = (adler & 0xFFFF) - 1
    low = (carried + (band.adler & 0xFFFF)) % _ADLER_BASE
    high = ((adler >> 16) + (band.adler >> 16) + band.length * carried) % _ADLER_BASE
    return high << 16 | low


def _chunk(kind: bytes, body: bytes) -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(kind))
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)
