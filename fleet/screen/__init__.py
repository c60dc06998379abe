"""A screen as a grid of shared tiles.

A pixel is a `uint32` holding `red | green << 8 | blue << 16`; its top byte is zero.
"""

from fleet.screen.canvas import MAX_SIDE, Canvas
from fleet.screen.frame import Frame
from fleet.screen.geometry import Rect
from fleet.screen.tiles import TILE, Pixels, Tile, from_rgb, to_rgb

__all__ = ["MAX_SIDE", "TILE", "Canvas", "Frame", "Pixels", "Rect", "Tile", "from_rgb", "to_rgb"]
