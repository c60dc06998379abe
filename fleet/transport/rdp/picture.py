"""Deciding when painted bitmaps make a frame. Bitmap updates have no end-of-frame mark."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fleet.screen import Canvas, Rect
from fleet.transport.rdp.band import Band
from fleet.transport.rdp.bitmaps import Bitmap, decode

# A repaint is over after this much silence, and a busy screen is committed this often.
_GAP = 0.003
_LONGEST_HOLD = 0.1
# How long a new picture may stay blank, or make no progress, before that is taken as meant.
_PATIENCE = 1.0


class Picture:
    """Times are in seconds on any one clock. Call `settle` at `due`."""

    def __init__(self, canvas: Canvas, ask_for_all: Callable[[], None]) -> None:
        self.current = False
        """Whether the canvas's frame is of the present session and size."""
        self._canvas = canvas
        self._band = Band(canvas)
        self._ask_for_all = ask_for_all
        self._active = False
        self._unpainted: dict[int, int] = {}
        """For each row that a new picture still lacks, a bit for each pixel."""
        self._colour: int | None = None
        self._varied = False
        self._asked = False
        self._progress = 0.0
        self._first_paint: float | None = None
        self._last_paint = 0.0

    def begin(self, width: int, height: int, now: float) -> None:
        self._canvas.reset(width, height)
        self._band = Band(self._canvas)
        self.current = self._varied = self._asked = False
        self._active = True
        self._uncover()
        self._colour = self._first_paint = None
        self._progress = now

    def suspend(self) -> None:
        self.current = self._active = False

    def paint(self, bitmap: Bitmap, now: float) -> None:
        # Servers round tiles up past the edge, and updates for an old size may still arrive.
        area = bitmap.area.clipped(Rect(0, 0, self._canvas.width, self._canvas.height))
        if not (self._active and area.area):
            return
        pixels = decode(bitmap)[: area.h, : area.w]
        self._band.add(area, pixels)
        self._last_paint = now
        if self._first_paint is None:
            self._first_paint = now
        if self.current:
            return
        if self._colour is None:
            self._colour = int(pixels[0, 0])
        if not self._varied and np.any(pixels != self._colour):
            self._varied = True
            if not self._unpainted:
                # A blank picture is being replaced: wait for all of the real one.
                self._uncover()
                self._first_paint = now
        if self._cover(area):
            self._progress = now

    def due(self, *, silent: bool) -> float:
        """When to settle: if nothing more arrives, or even while more does."""
        if not self._active:
            return math.inf
        if not self.current and (self._unpainted or not self._varied):
            nothing_yet = self._asked and self._first_paint is None
            return math.inf if nothing_yet else self._progress + _PATIENCE
        if self._first_paint is None:
            return math.inf
        latest = self._first_paint + (_LONGEST_HOLD if self.current else _PATIENCE)
        return min(self._last_paint + _GAP, latest) if silent else latest

    def settle(self, now: float) -> None:
        if self._unpainted and not self._asked:
            self._asked = True
            self._progress = now
            self._ask_for_all()
            return
        self._unpainted.clear()
        self._first_paint = None
        self.current = True
        self._band.flush()
        self._canvas.commit()

    def _uncover(self) -> None:
        self._unpainted = dict.fromkeys(range(self._canvas.height), (1 << self._canvas.width) - 1)

    def _cover(self, area: Rect) -> bool:
        """Whether any of the area was unpainted."""
        span, fresh = (1 << area.w) - 1 << area.x, False
        for row in range(area.y, area.bottom):
            lacking = self._unpainted.get(row, 0)
            if lacking & span:
                fresh = True
                if lacking := lacking & ~span:
                    self._unpainted[row] = lacking
                else:
                    del self._unpainted[row]
        return fresh
