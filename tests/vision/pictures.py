"""Drawn screens for the vision tests."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fleet.screen import Canvas, Rect, from_rgb

PAPER = "#f0f0f0"


@cache
def font(size=13, face="DejaVuSans"):
    return ImageFont.truetype(face + (".ttf" if face.startswith("DejaVu") else ".otf"), size)


def frame_of(picture):
    """From a Pillow image or from packed pixels."""
    if isinstance(picture, Image.Image):
        picture = from_rgb(np.asarray(picture.convert("RGB")))
    canvas = Canvas()
    canvas.reset(*picture.shape[::-1])
    canvas.paint(0, 0, picture)
    canvas.commit()
    return canvas.frame


def decode(data):
    image = Image.open(io.BytesIO(data))
    assert image.format == "PNG"
    return image.convert("RGB")


class Screen:
    def __init__(self, size=(640, 400), paper=PAPER):
        self.image = Image.new("RGB", size, paper)
        self.pen = ImageDraw.Draw(self.image)

    def write(self, x, y, text, ink="black", size=13, face="DejaVuSans"):
        self.pen.text((x, y), text, ink, font(size, face))
        left, top, right, bottom = self.pen.textbbox((x, y), text, font(size, face))
        return Rect(left, top, right - left, bottom - top)

    def button(self, x, y, text, width=80, ink="black", radius=0):
        self.pen.rounded_rectangle((x, y, x + width - 1, y + 27), radius, "#e1e1e1", "#707070")
        self.write(x + (width - int(font().getlength(text))) // 2, y + 6, text, ink)
        return Rect(x, y, width, 28)

    @property
    def frame(self):
        return frame_of(self.image)


def desktop(number=0, status="Ready"):
    """One of many alike desktops, each with its own name and time."""
    screen = Screen()
    screen.write(20, 20, "Asset register", size=18)
    screen.write(300, 24, f"kiosk-{number:03}")
    screen.write(540, 24, f"{number * 7 % 24:02}:{number * 13 % 60:02}:{number * 17 % 60:02}")
    screen.write(20, 100, "Asset tag:")
    screen.button(100, 160, "Save")
    screen.button(180, 160, "Save as")
    screen.write(280, 220, status)
    return screen


def wallpaper(size, seed=0):
    """Cloudy noise with detail at every scale, as a photograph has."""
    random = np.random.default_rng(seed)
    total = np.full((size[1], size[0], 3), 100.0)
    for grain, strength in ((160, 90), (40, 60), (8, 36), (2, 20), (1, 8)):
        shape = (size[1] // grain + 2, size[0] // grain + 2, 3)
        layer = Image.fromarray(random.integers(0, 256, shape, np.uint8))
        total += (np.asarray(layer.resize(size, Image.Resampling.BICUBIC)) / 255 - 0.5) * strength
    return Image.fromarray(total.clip(0, 255).astype(np.uint8))
