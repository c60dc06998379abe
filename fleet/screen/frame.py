"""One immutable picture of a screen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from operator import is_not
from typing import TYPE_CHECKING

import xxhash

from fleet.screen._numpy import np
from fleet.screen.geometry import Rect
from fleet.screen.tiles import TILE, Pixels, Tile

if TYPE_CHECKING:
    from PIL.Image import Image

Window = tuple[slice, slice]


def tiles_across(length: int) -> int:
    return -(-length // TILE)


def pieces(area: Rect, columns: int) -> Iterator[tuple[int, Window, Window]]:
    """Each tile under `area`: its index, the part of it covered, and where that is in `area`."""
    across = spans(area.x, area.w)
    for row, tile_rows, area_rows in spans(area.y, area.h):
        for column, tile_columns, area_columns in across:
            yield row * columns + column, (tile_rows, tile_columns), (area_rows, area_columns)


@lru_cache(maxsize=2048)
def spans(start: int, length: int) -> tuple[tuple[int, slice, slice], ...]:
    """`pieces`, along one axis."""
    at, end, found = start, start + length, []
    while at < end:
        index, offset = divmod(at, TILE)
        step = min(TILE - offset, end - at)
        found.append((index, slice(offset, offset + step), slice(at - start, at - start + step)))
        at += step
    return tuple(found)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Frame:
    generation: int
    width: int
    height: int
    tiles: tuple[Tile, ...]
    """Row by row."""
    epoch: int = 0
    """Rises when the size changes or the link is re-made: positions do not carry across."""
    received: float = 0.0
    """On the clock of `time.monotonic`."""

    def __repr__(self) -> str:
        return f"<Frame {self.generation}, {self.width}x{self.height}>"

    @property
    def bounds(self) -> Rect:
        return Rect(0, 0, self.width, self.height)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def columns(self) -> int:
        return tiles_across(self.width)

    def tile_rect(self, index: int) -> Rect:
        row, column = divmod(index, self.columns)
        return Rect(column * TILE, row * TILE, TILE, TILE).clipped(self.bounds)

    def changed_tiles(self, other: Frame) -> list[int]:
        """The indexes of the tiles that differ from those of a frame of the same size."""
        return list(compress(range(len(self.tiles)), map(is_not, self.tiles, other.tiles)))

    def pixels(self, area: Rect | None = None) -> Pixels:
        """A copy of an area that lies inside the frame, by default all of it."""
        area = area or self.bounds
        pixels = np.empty((area.h, area.w), np.uint32)
        for index, in_tile, in_area in pieces(area, self.columns):
            pixels[in_area] = self.tiles[index].pixels[in_tile]
        return pixels

    def image(self, area: Rect | None = None) -> Image:
        from PIL import Image

        area = area or self.bounds
        return Image.frombytes("RGB", (area.w, area.h), self.pixels(area).data, "raw", "RGBX")

    def tiles_key(self, area: Rect) -> bytes:
        """Names the tiles under `area`. It is coarser than `content_key`, but reads no pixels."""
        left, right, columns = area.x // TILE, tiles_across(area.right), self.columns
        rows = range(area.y // TILE * columns, tiles_across(area.bottom) * columns, columns)
        digests = [tile.digest for row in rows for tile in self.tiles[row + left : row + right]]
        return xxhash.xxh3_128_digest(b"".join(digests))

    def content_key(self, area: Rect | None = None) -> bytes:
        """A cache key that is equal only where the pixels of `area` are."""
        area = area or self.bounds
        key = xxhash.xxh3_128(repr(area).encode())
        if area == self.bounds:
            key.update(b"".join([tile.digest for tile in self.tiles]))
            return key.digest()
        for index, in_tile, _ in pieces(area, self.columns):
            tile = self.tiles[index]
            part = tile.pixels[in_tile]
            key.update(tile.digest if part.size == TILE * TILE else part.tobytes())
        return key.digest()
