"""Where a transport paints a server's updates, and frames come from."""

from __future__ import annotations

import time
from collections.abc import Callable

from fleet.errors import Code, FleetError
from fleet.screen._numpy import np
from fleet.screen.frame import Frame, pieces, spans, tiles_across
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
        self._columns = 0
        # A tile that is covered whole is interned at once, so that a thousand first
        # pictures arriving together do not each hold a flat buffer.
        self._tiles: list[Tile] = []
        self._partial: dict[int, Pixels] = {}
        self._touched: set[int] = set()

    def reset(self, width: int, height: int) -> None:
        """Start a black picture, for a new link or a new size. It shows at the next commit."""
        if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
            raise FleetError(
                Code.WRONG_PROTOCOL,
                f"the server claims a {width}x{height} screen; the limit is {MAX_SIDE} a side",
            )
        self.width, self.height = width, height
        self._epoch += 1
        self._columns = tiles_across(width)
        self._tiles = [solid(0)] * (self._columns * tiles_across(height))
        self._partial.clear()
        self._touched.clear()

    def paint(self, x: int, y: int, pixels: Pixels) -> None:
        area = self.inside(Rect(x, y, pixels.shape[1], pixels.shape[0]))
        for index, in_tile, in_area in pieces(area, self._columns):
            if in_tile == _WHOLE:
                self._replace(index, 1, intern(pixels[in_area].tobytes()))
            else:
                self._writable(index)[in_tile] = pixels[in_area]

    def fill(self, area: Rect, colour: int) -> None:
        columns = spans(self.inside(area).x, area.w)
        whole = [column for column, across, _ in columns if across == _WHOLE[1]]
        for row, down, _ in spans(area.y, area.h):
            first = row * self._columns
            covered = whole and down.start == 0 and down.stop == min(TILE, self.height - row * TILE)
            if covered:
                self._replace(first + whole[0], len(whole), solid(colour, down.stop))
            for column, across, _ in (columns[0], columns[-1]) if covered else columns:
                if not covered or across != _WHOLE[1]:
                    self._writable(first + column)[down, across] = colour

    def copy(self, source: Rect, x: int, y: int) -> None:
        """Copy pixels, those painted earlier in this update included."""
        self.inside(source)
        pixels = np.empty((source.h, source.w), np.uint32)
        for index, in_tile, in_area in pieces(source, self._columns):
            pixels[in_area] = self._partial.get(index, self._tiles[index].pixels)[in_tile]
        self.paint(x, y, pixels)

    def commit(self) -> None:
        """End an update. Pixels that were only sent again make no new frame."""
        tiles, before = self._tiles, self.frame
        for index, pixels in self._partial.items():
            tiles[index] = intern(pixels.tobytes())
        touched, self._touched, self._partial = self._touched, set(), {}
        if before.epoch == self._epoch and all(tiles[at] is before.tiles[at] for at in touched):
            return
        size = self.width, self.height
        self.frame = Frame(
            before.generation + 1, *size, tuple(tiles), self._epoch, time.monotonic()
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

    def _replace(self, first: int, count: int, tile: Tile) -> None:
        indexes = range(first, first + count)
        self._tiles[first : first + count] = [tile] * count
        self._touched.update(indexes)
        for index in self._partial.keys() & indexes if self._partial else ():
            del self._partial[index]

    def _writable(self, index: int) -> Pixels:
        if (pixels := self._partial.get(index)) is None:
            pixels = self._partial[index] = self._tiles[index].pixels.copy()
            self._touched.add(index)
        return pixels


def frame_of(pixels: Pixels) -> Frame:
    """A picture that came from somewhere other than a server."""
    canvas = Canvas()
    canvas.reset(pixels.shape[1], pixels.shape[0])
    canvas.paint(0, 0, pixels)
    canvas.commit()
    return canvas.frame
