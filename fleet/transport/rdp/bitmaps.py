"""Bitmap updates (2.2.9.1.1.3.1.2), and their pixels."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fleet.errors import FleetError
from fleet.screen import Pixels, Rect, from_rgb
from fleet.transport.rdp.interleaved import expand_interleaved
from fleet.transport.rdp.libraries.codecs import expand_planes
from fleet.transport.rdp.wire import Reader, malformed

_COMPRESSED, _NO_HEADER = 0x0001, 0x0400
_FRAME_MARKER, _EXTRA_HEADER = 4, 0x01
_PIXEL_SIZES = {15: 2, 16: 2, 24: 3, 32: 4}
# Servers send tiles or strips. This bounds what a few bytes can make us allocate.
_MOST_PIXELS = 1 << 21
_LOSSY, _RUN_LENGTH, _NO_ALPHA = 0x0F, 0x10, 0x20
_CACHED_PIXELS, _CACHED_BYTES = 4096, 4096


class Bitmap(NamedTuple):
    area: Rect
    """The area on the screen. The bitmap itself may be padded beyond that."""
    width: int
    height: int
    depth: int
    compressed: bool
    data: bytes


def read_bitmaps(update: bytes) -> Iterator[Bitmap]:
    reader = Reader(update, "a bitmap update")
    for _ in range(reader.numbers("<2xH")[0]):
        left, top, right, bottom, width, height, depth, flags, size = reader.numbers("<9H")
        data = reader.take(size)
        if flags & _COMPRESSED and not flags & _NO_HEADER:
            data = data[8:]
        area = Rect(left, top, min(right - left + 1, width), min(bottom - top + 1, height))
        if area.w > 0 and area.h > 0:
            yield Bitmap(area, width, height, depth, bool(flags & _COMPRESSED), data)


def read_surface_bits(update: bytes) -> Iterator[Bitmap]:
    """Read surface commands (2.2.9.2), whose plain pixels are laid out as a bitmap's."""
    reader = Reader(update, "a surface command")
    while reader.left:
        if reader.u16() == _FRAME_MARKER:
            reader.take(6)
            continue
        left, top, depth, flags, codec, width, height, size = reader.numbers("<HH4xBBxBHHI")
        if codec:
            raise malformed("a surface in a codec that was not offered")
        reader.take(24 if flags & _EXTRA_HEADER else 0)
        yield Bitmap(Rect(left, top, width, height), width, height, depth, False, reader.take(size))


class Undecodable(FleetError):
    """One bitmap is spoilt. The server may do better if it is asked again."""


def decode(bitmap: Bitmap) -> Pixels:
    """Return the pixels, top row first. Do not change them: they may be cached."""
    _, width, height, depth, compressed, data = bitmap
    if depth not in _PIXEL_SIZES:
        raise malformed(f"a bitmap of {depth} bits a pixel; fleet reads 15, 16, 24 and 32")
    if width * height > _MOST_PIXELS:
        raise malformed(f"a single bitmap of {width}x{height} pixels")
    small = width * height <= _CACHED_PIXELS and len(data) <= _CACHED_BYTES
    try:
        return (_decode_cached if small else _decode)(width, height, depth, compressed, data)
    except FleetError as error:
        raise Undecodable(error.code, error.message) from None


def _decode(width: int, height: int, depth: int, compressed: bool, data: bytes) -> Pixels:
    if compressed and depth == 32:
        return _planar(data, width, height)
    size = _PIXEL_SIZES[depth]
    stride = width * size
    if compressed:
        data = expand_interleaved(data, width, height, size)
    else:
        stride += -stride % 4
    rows = np.frombuffer(Reader(data, "a bitmap").take(stride * height), np.uint8)
    rows = rows.reshape(height, stride)[::-1, : width * size]
    if size == 2:
        return _from_high_colour(np.ascontiguousarray(rows).view("<u2").astype(np.uint32), depth)
    return from_rgb(rows.reshape(height, width, size)[..., 2::-1])


# The same bitmaps recur within a screen and on similar desktops. The cache takes at most 10 MB.
_decode_cached = lru_cache(maxsize=512)(_decode)


def _from_high_colour(values: Pixels, depth: int) -> Pixels:
    pixels = np.zeros_like(values)
    for place, bits in ((16, 5), (8, depth - 10), (0, 5)):
        level = values & (1 << bits) - 1
        pixels |= (level << 8 - bits | level >> 2 * bits - 8) << place
        values >>= bits
    return pixels


def _planar(data: bytes, width: int, height: int) -> Pixels:
    """Decode a planar bitmap (MS-RDPEGDI 2.2.2.5.1)."""
    reader = Reader(data, "a planar bitmap")
    header = reader.u8()
    if header & _LOSSY:
        raise malformed("a lossy bitmap, which was not offered")
    count = 3 if header & _NO_ALPHA else 4
    if not header & _RUN_LENGTH:
        planes = np.frombuffer(reader.take(count * width * height), np.uint8)
        return from_rgb(planes.reshape(count, height, width)[-3:, ::-1].transpose(1, 2, 0))
    runs = reader.rest()
    _check_runs(runs, width, height, count)
    if header & _NO_ALPHA:
        runs = _blank_row(width) * height + runs
    blue_first = np.frombuffer(expand_planes(runs, width, height), ">u4")
    pixels: Pixels = (blue_first >> 8).astype(np.uint32, copy=False).reshape(height, width)
    return pixels


def _segment(control: int) -> tuple[int, int]:
    """Return the length of a control byte's segment, in bytes and in pixels."""
    raw, run = divmod(control, 16)
    return (1, run * 16 + raw) if run in (1, 2) else (1 + raw, raw + run)


_SEGMENTS = tuple(map(_segment, range(256)))


def _check_runs(runs: bytes, width: int, height: int, planes: int) -> None:
    at, checked = 0, b""
    for _ in range(planes):
        # Grey pixels have the same three planes.
        if not (checked and runs.startswith(checked, at)):
            checked = runs[at : _end_of_plane(runs, at, width, height)]
        at += len(checked)


def _end_of_plane(runs: bytes, at: int, width: int, rows: int) -> int:
    segments = _SEGMENTS
    try:
        for _ in range(rows):
            left = width
            while left > 0:
                size, pixels = segments[runs[at]]
                at += size
                left -= pixels
            if left:
                raise malformed("a planar bitmap with a run past the end of its row")
    except IndexError:
        at = len(runs) + 1
    if at > len(runs):
        raise malformed("a planar bitmap that is cut short")
    return at


def _blank_row(width: int) -> bytes:
    """Build an alpha plane, because aardwolf's decoder requires one."""
    long_runs, rest = divmod(width, 47)
    return b"\xf2" * long_runs + b"\x10\x00" * rest
