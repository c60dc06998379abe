"""What the lab's form looks like. The real form and the simulated one are both drawn from this."""

from __future__ import annotations

from fleet.errors import bad_request, did_you_mean
from fleet.screen import Rect

Box = tuple[int, int, int, int]
"""x, y, width and height on the screen."""

FONT_PIXELS = 15
TITLE_PIXELS = 20

COLOURS = {
    "wallpaper": "#3b5b7a",
    "card": "#f4f5f7",
    "ink": "#14181d",
    "border": "#7b8591",
    "entry": "#ffffff",
    "button": "#dde2e8",
    "hover": "#cfdcec",
    "status": "#0b5d24",
    "dialog": "#fff6d9",
}

BOXES: dict[str, Box] = {
    "card": (40, 40, 580, 264),
    "title": (75, 60, 180, 32),
    "name": (300, 64, 190, 24),
    "clock": (520, 64, 80, 24),
    "tag_label": (75, 115, 80, 30),
    "tag": (180, 115, 260, 30),
    "owner_label": (75, 160, 80, 30),
    "owner": (180, 160, 260, 30),
    "save": (180, 212, 90, 34),
    "save_as": (310, 212, 100, 34),
    "clear": (450, 212, 90, 34),
    "status": (75, 266, 500, 24),
    "blank": (40, 400, 100, 60),
    "dialog": (190, 320, 420, 200),
    "dialog_title": (220, 345, 300, 32),
    "dialog_text": (220, 390, 360, 24),
    "later": (350, 456, 90, 34),
    "install": (480, 456, 100, 34),
}

TEXTS = {
    "title": "Asset register",
    "tag_label": "Asset tag",
    "owner_label": "Owner",
    "save": "Save",
    "save_as": "Save as",
    "clear": "Clear",
    "dialog_title": "Update available",
    "dialog_text": "A new version is ready.",
    "later": "Later",
    "install": "Install",
}


def where(widget: str) -> tuple[int, int]:
    """The centre of a part of the form."""
    if widget not in BOXES:
        raise bad_request(f"the form has no {widget!r}.{did_you_mean(widget, BOXES)}")
    return Rect(*BOXES[widget]).centre
