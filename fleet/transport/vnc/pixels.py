"""What the decoders share: cutting a rectangle up, and turning bytes into pixels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from fleet.screen import Pixels, Rect
from fleet.screen.frame import spans
from fleet.transport.vnc.reader import protocol_error

Data = bytes | bytearray
COLOUR_BITS = 0xFFFFFF


def bands(area: Rect) -> list[Rect]:
    """Cut `area` along the rows of tiles, so that no rectangle is ever held whole."""
    return [
        Rect(area.x, area.y + rows.start, area.w, rows.stop - rows.start)
        for _, _, rows in spans(area.y, area.h)
        if area.w
    ]


def squares(area: Rect, side: int) -> Iterator[Rect]:
    for y in range(area.y, area.bottom, side):
        for x in range(area.x, area.right, side):
            yield Rect(x, y, min(side, area.right - x), min(side, area.bottom - y))


def colour(data: Data) -> int:
    return int.from_bytes(data[:3], "little")


def from_four_bytes(data: Data) -> Pixels:
    padded: Pixels = np.frombuffer(data, "<u4")
    return padded & np.uint32(COLOUR_BITS)


def from_three_bytes(data: Data) -> Pixels:
    # Read four bytes at every third byte, then mask out the one that belongs to the next pixel.
    overlapping: Pixels = np.ndarray((len(data) // 3,), "<u4", data + b"\0", strides=(3,))
    return overlapping & np.uint32(COLOUR_BITS)


def row_length(width: int, bits: int) -> int:
    return (width * bits + 7) // 8


def from_packed(data: Data, palette: Pixels, bits: int, area: Rect) -> Pixels:
    """Palette indexes of 1, 2, 4 or 8 bits, leftmost highest, each row padded to a byte."""
    indexes = np.frombuffer(data, np.uint8).reshape(area.h, -1)
    if bits == 1:
        indexes = np.unpackbits(indexes, axis=1)
    elif bits < 8:
        shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        indexes = (indexes[..., np.newaxis] >> shifts & np.uint8(2**bits - 1)).reshape(area.h, -1)
    return look_up(palette, indexes[:, : area.w])


def look_up(palette: Pixels, indexes: npt.NDArray[np.uint8]) -> Pixels:
    try:
        return palette.take(indexes)
    except IndexError:
        raise protocol_error("a colour that is not in its palette") from None
