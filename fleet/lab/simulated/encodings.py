"""Layers as RFB rectangles: Raw (RFC 6143, 7.7.1), Zlib and lossless Tight.

No rectangle's compression refers to an earlier one, so the same bytes serve every viewer.
"""

from __future__ import annotations

import struct
import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fleet.lab.simulated.layers import Layer, Rgb, paint
from fleet.screen import Rect

RAW, ZLIB, TIGHT = 0, 6, 7
DESKTOP_SIZE, POINTER_POS, CURSOR, LOCK_KEYS = -223, -232, -239, -261

_TIGHT_FILL, _TIGHT_RESET_STREAM = b"\x80", b"\x01"
_TIGHT_WIDEST, _TIGHT_LARGEST, _TIGHT_SMALLEST_COMPRESSED = 2048, 65536, 12
_ZLIB_HEADER = b"\x78\x9c"
_HEADER = struct.Struct(">HHHHi")
_FORMAT = struct.Struct(">BB??HHHBBB3x")


class PixelFormat(NamedTuple):
    """RFC 6143, 7.4."""

    bits: int = 32
    depth: int = 24
    big_endian: bool = False
    true_colour: bool = True
    red_max: int = 255
    green_max: int = 255
    blue_max: int = 255
    red_shift: int = 16
    green_shift: int = 8
    blue_shift: int = 0

    @classmethod
    def read(cls, data: bytes) -> PixelFormat:
        return cls(*_FORMAT.unpack(data))

    def written(self) -> bytes:
        return _FORMAT.pack(*self)

    @property
    def supported(self) -> bool:
        return self.true_colour and self.bits in (8, 16, 32)

    def pack(self, rgb: Rgb) -> bytes:
        value = np.zeros(rgb.shape[:2], np.uint32)
        for channel, (most, shift) in enumerate(zip(self[4:7], self[7:10], strict=True)):
            value |= (rgb[..., channel].astype(np.uint32) * most + 127) // 255 << shift
        return value.astype(f"{'>' if self.big_endian else '<'}u{self.bits // 8}").tobytes()

    def pack_tight(self, rgb: Rgb) -> bytes:
        three_bytes = (self.bits, self.depth, *self[4:7]) == (32, 24, 255, 255, 255)
        return rgb.tobytes() if three_bytes else self.pack(rgb)


def header(area: Rect, encoding: int) -> bytes:
    return _HEADER.pack(*area, encoding)


def encode(layer: Layer, area: Rect, form: PixelFormat, encoding: int) -> tuple[bytes, ...]:
    """Encode a part of a layer as one or more RFB rectangles, each with its header."""
    if layer.noise:
        return _encode(layer, area, form, encoding)
    shared = _large if encoding == RAW and area.area > _TIGHT_LARGEST else _small
    return shared(layer, area, form, encoding)


def opening_zlib_stream(rectangle: bytes) -> bytes:
    """A connection's first Zlib rectangle also carries the stream's header."""
    return rectangle[: _HEADER.size] + counted(_ZLIB_HEADER + rectangle[_HEADER.size + 4 :])


@lru_cache(maxsize=8)
def arrow(form: PixelFormat) -> bytes:
    """The pointer's shape (RFC 6143, 7.8.1)."""
    shown = np.tri(16, dtype=bool)
    black = np.zeros((16, 16, 3), np.uint8)
    return header(Rect(0, 0, 16, 16), CURSOR) + form.pack(black) + np.packbits(shown).tobytes()


def _encode(layer: Layer, area: Rect, form: PixelFormat, encoding: int) -> tuple[bytes, ...]:
    level = 0 if layer.noise else 1
    if encoding == TIGHT:
        parts = _cut(area, area.area if layer.is_flat_in(area) else _TIGHT_LARGEST)
        return tuple(header(part, TIGHT) + _tight(layer, part, form, level) for part in parts)
    pixels = form.pack(paint(layer, area))
    if encoding == ZLIB:
        pixels = counted(_deflate(pixels, level))
    return (header(area, encoding) + pixels,)


_small = lru_cache(maxsize=4096)(_encode)
_large = lru_cache(maxsize=8)(_encode)


def _cut(area: Rect, largest: int) -> list[Rect]:
    width = min(area.w, _TIGHT_WIDEST)
    height = max(1, largest // width)
    return [
        Rect(x, y, width, height).clipped(area)
        for y in range(area.y, area.bottom, height)
        for x in range(area.x, area.right, width)
    ]


def _tight(layer: Layer, area: Rect, form: PixelFormat, level: int) -> bytes:
    if layer.is_flat_in(area):
        return _TIGHT_FILL + form.pack_tight(paint(layer, Rect(area.x, area.y, 1, 1)))
    pixels = form.pack_tight(paint(layer, area))
    if len(pixels) < _TIGHT_SMALLEST_COMPRESSED:
        return b"\0" + pixels
    data = _ZLIB_HEADER + _deflate(pixels, level)
    return _TIGHT_RESET_STREAM + _compact(len(data)) + data


def _deflate(data: bytes, level: int) -> bytes:
    deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
    return deflater.compress(data) + deflater.flush(zlib.Z_SYNC_FLUSH)


def counted(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


def _compact(length: int) -> bytes:
    if length < 1 << 7:
        return bytes([length])
    if length < 1 << 14:
        return bytes([length & 0x7F | 0x80, length >> 7])
    return bytes([length & 0x7F | 0x80, length >> 7 & 0x7F | 0x80, length >> 14])
