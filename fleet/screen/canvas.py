"""Where a transport paints a server's updates, and frames come from."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from fleet.errors import Code, FleetError
from fleet.screen.frame import Frame, pieces, tiles_across
from fleet.screen.geometry import Rect
from fleet.screen.tiles import TILE, Pixels, Tile, intern, solid

MAX_SIDE = 16384

_WHOLE = (slice(0, TILE), slice(0, TILE))


class Canvas:
    """Stages the rectangles of one update; `commit` makes them the next frame.

    One canvas outlives a machine's connections, so that its generation never falls.
    """

    def __init__(self, on_frame: Callable[[Frame], None] | None = None) -> None:
        self.frame = Frame(0, 0, 0, ())
        self.width = self.height = 0
        self._on_frame = on_frame
        self._epoch = 0
        # A tile that is covered whole is interned at once, so that a thousand first
        # pictures arriving together do not each hold a flat buffer.
        self._staged: dict[int, Tile | Pixels] = {}
        self._base: tuple[Tile, ...] = ()

    def reset(self, width: int, height: int) -> None:
        """Start a black picture, for a new link or a new size. It shows at the next commit."""
        if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
            raise FleetError(
                Code.WRONG_PROTOCOL,
                f"the server claims a {width}x{height} screen; the limit is {MAX_SIDE} a side",
            )
        self.width, self.height = width, height
        self._epoch += 1
        self._staged.clear()
        self._base = (solid(0),) * (tiles_across(width) * tiles_across(height))

    def paint(self, x: int, y: int, pixels: Pixels) -> None:
        area = self.inside(Rect(x, y, pixels.shape[1], pixels.shape[0]))
        for index, in_tile, in_area in pieces(area, tiles_across(self.width)):
            if in_tile == _WHOLE:
                self._staged[index] = intern(pixels[in_area].tobytes())
            else:
                self._writable(index)[in_tile] = pixels[in_area]

    def fill(self, area: Rect, colour: int) -> None:
        whole = solid(colour) if min(area.w, area.h) >= TILE else None
        for index, in_tile, _ in pieces(self.inside(area), tiles_across(self.width)):
            if whole is not None and in_tile == _WHOLE:
                self._staged[index] = whole
            else:
                self._writable(index)[in_tile] = colour

    def copy(self, source: Rect, x: int, y: int) -> None:
        """Copy pixels, those painted earlier in this update included."""
        self.inside(source)
        pixels = np.empty((source.h, source.w), np.uint32)
        for index, in_tile, in_area in pieces(source, tiles_across(self.width)):
            tile = self._staged.get(index, self._base[index])
            pixels[in_area] = (tile.pixels if isinstance(tile, Tile) else tile)[in_tile]
        self.paint(x, y, pixels)

    def commit(self) -> None:
        """End an update. Pixels that were only sent again make no new frame."""
        changed = self._epoch != self.frame.epoch
        if not (changed or self._staged):
            return
        tiles = list(self._base)
        for index, staged in self._staged.items():
            tile = staged if isinstance(staged, Tile) else intern(staged.tobytes())
            if tile is not tiles[index]:
                tiles[index] = tile
                changed = True
        self._staged.clear()
        if changed:
            self._base = tuple(tiles)
            generation = self.frame.generation + 1
            self.frame = Frame(
                generation, self.width, self.height, self._base, self._epoch, time.monotonic()
            )
            if self._on_frame:
                self._on_frame(self.frame)

    def inside(self, area: Rect) -> Rect:
        """Refuse a rectangle that leaves the screen. Decoders ask before they allocate."""
        if min(area) < 0 or area.right > self.width or area.bottom > self.height:
            raise FleetError(
                Code.WRONG_PROTOCOL,
                f"the server painted {list(area)} outside its {self.width}x{self.height} screen",
            )
        return area

    def _writable(self, index: int) -> Pixels:
        staged = self._staged.get(index, self._base[index])
        if isinstance(staged, Tile):
            staged = self._staged[index] = staged.pixels.copy()
        return staged
