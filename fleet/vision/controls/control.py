"""A control on the screen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from fleet.screen import Rect

Kind = Literal["box", "checkbox", "radio", "switch", "slider", "group"]
"""A box is anything that holds text: an entry, a text area, a drop-down or a list.
A group is a set of radio buttons."""
KINDS: tuple[Kind, ...] = ("box", "checkbox", "radio", "switch", "slider")
"""The kinds that are one thing to click."""


@dataclass(frozen=True, slots=True)
class Control:
    kind: Kind
    box: Rect
    text_area: Rect
    """Where its value shows: the box without its arrow, and without a label inside it."""
    label: Rect = Rect(0, 0, 0, 0)  # noqa: RUF009 (a Rect cannot change)
    arrow: Rect | None = None
    """The icon or button at its right end, such as the one that opens a list."""
    paper: tuple[int, ...] | None = None
    """For a checkbox, the colour behind the mark of a checked one like it."""
    members: tuple[Control, ...] = ()
    """The buttons of a group."""
