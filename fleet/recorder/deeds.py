"""What was done on a screen, before anything is known of its meaning."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from fleet.screen import Frame, Rect
from fleet.transport.inputs import ButtonName, Direction

Settings = dict[str, Any]

EDITING_KEYS = frozenset({
    "BackSpace", "Delete", "Home", "End", "Left", "Right", "Up", "Down",
    "ctrl+a", "ctrl+v", "ctrl+BackSpace", "ctrl+Left", "ctrl+Right",
    "shift+Home", "shift+End", "shift+Left", "shift+Right", "shift+Insert",
})  # fmt: skip
"""The keys that may be a part of entering one value."""

_STILL_SECONDS = 0.4


@dataclass(slots=True, eq=False)
class Shot:
    frame: Frame
    pointer: Rect | None
    """Where the pointer was when the frame arrived."""
    since: float = 0.0
    """When this picture first showed, which a blinking caret does not change."""
    seconds: float = float("inf")
    """How long the frame stayed."""


@dataclass(slots=True, eq=False, kw_only=True)
class Deed:
    before: Frame
    id: int = 0
    at: float = 0.0
    """When it was last added to, on the clock of `Frame.received`."""
    pointer: Rect | None = None
    """Where the pointer was when it began."""
    earlier: list[Frame] = field(default_factory=list)
    """Frames from a little before, the newest first. They may be free of hover and selection."""
    shots: list[Shot] = field(default_factory=list)
    """The frames that came after it began, until the next deed."""
    expect: Settings | None = None
    """What an agent expected of it, and saw."""
    note: str = ""
    drafted: Any = None
    """Its steps as a deed on its own, kept once its shots are complete."""

    @property
    def after(self) -> Frame:
        return self.shots[-1].frame if self.shots else self.before

    @property
    def stills(self) -> list[Shot]:
        """The shots that stayed long enough to be more than a half-painted screen."""
        passed = [each for each in self.shots[:-1] if each.seconds >= _STILL_SECONDS]
        return passed + self.shots[-1:]


@dataclass(slots=True, eq=False, kw_only=True)
class Press(Deed):
    point: Rect
    button: ButtonName = "left"
    count: int = 1
    """0 if the pointer only moved there."""
    modifiers: tuple[str, ...] = ()
    to: tuple[int, int] | None = None
    """Where a drag ended."""
    seek: bool = False
    """Whether an agent had its target scrolled into view."""

    @property
    def is_plain(self) -> bool:
        return self.button == "left" and self.count > 0 and not self.modifiers


@dataclass(slots=True, eq=False, kw_only=True)
class Scroll(Deed):
    point: Rect
    direction: Direction
    notches: int = 1
    modifiers: tuple[str, ...] = ()


@dataclass(slots=True, eq=False, kw_only=True)
class Typing(Deed):
    strokes: list[str] = field(repr=False)
    """Characters, and the longer names of `EDITING_KEYS`."""


@dataclass(slots=True, eq=False, kw_only=True)
class Chord(Deed):
    keys: str


@dataclass(slots=True, eq=False, kw_only=True)
class Given(Deed):
    """A step that came ready made, such as an agent's `choose`, or a text that was picked."""

    verb: str
    settings: Settings = field(repr=False)
    verified: bool = False
    timeout: int | None = None


def is_key(deed: Deed, *keys: str) -> bool:
    return isinstance(deed, Chord) and deed.keys in keys


def is_tab(deed: Deed) -> bool:
    return is_key(deed, "Tab", "shift+Tab")


def dot(x: int, y: int) -> Rect:
    return Rect(x, y, 1, 1)
