"""Tiles, interned by content so that alike screens share their memory."""

from __future__ import annotations

import threading
import weakref
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import xxhash

from fleet.screen._numpy import np

if TYPE_CHECKING:
    import numpy.typing as npt

TILE = 64
Pixels: TypeAlias = "npt.NDArray[np.uint32]"


class Tile:
    """64×64 immutable pixels. Equal content is the same object, so compare with `is`.

    What lies past the edge of the screen is zero.
    """

    __slots__ = ("__weakref__", "data", "digest", "pixels")

    def __init__(self, data: bytes, digest: bytes) -> None:
        self.data = data
        self.digest = digest
        self.pixels: Pixels = np.ndarray((TILE, TILE), np.uint32, data)


_pool: weakref.WeakValueDictionary[bytes, Tile] = weakref.WeakValueDictionary()
_pool_lock = threading.Lock()


def intern(data: bytes) -> Tile:
    digest = xxhash.xxh3_128_digest(data)
    with _pool_lock:
        while (tile := _pool.get(digest)) is not None:
            if tile.data == data:
                return tile
            # xxh3 is not collision-proof, and caches trust a digest to name one content.
            digest = xxhash.xxh3_128_digest(digest + data)
        tile = _pool[digest] = Tile(data, digest)
    return tile


@lru_cache(maxsize=64)
def solid(colour: int, rows: int = TILE) -> Tile:
    """One colour, down to where the screen ends."""
    pixel = int(colour).to_bytes(4, "little")
    return intern((pixel * TILE * rows).ljust(TILE * TILE * len(pixel), b"\0"))


def from_rgb(rgb: npt.NDArray[np.uint8]) -> Pixels:
    """Pack an array whose last axis is red, green, blue."""
    packed = np.zeros((*rgb.shape[:-1], 4), np.uint8)
    for channel in range(3):
        packed[..., channel] = rgb[..., channel]
    return packed.view(np.uint32)[..., 0]


def colour_distance(one: Pixels, other: Pixels) -> npt.NDArray[np.uint8]:
    """For each pair of pixels, the difference in the channel in which they differ most."""
    return rgb_distance(_as_bytes(one), _as_bytes(other))


def rgb_distance(one: npt.NDArray[np.uint8], other: npt.NDArray[np.uint8]) -> npt.NDArray[np.uint8]:
    """The same, for arrays whose last axis starts with red, green, blue."""
    apart = np.maximum(one, other) - np.minimum(one, other)
    # This is many times quicker than `max` along an axis of three.
    return np.asarray(np.maximum(np.maximum(apart[..., 0], apart[..., 1]), apart[..., 2]))


def to_rgb(pixels: Pixels) -> npt.NDArray[np.uint8]:
    """A view whose last axis is red, green, blue."""
    return _as_bytes(pixels)[..., :3]


def _as_bytes(pixels: Pixels) -> npt.NDArray[np.uint8]:
    return np.ascontiguousarray(pixels)[..., np.newaxis].view(np.uint8)
