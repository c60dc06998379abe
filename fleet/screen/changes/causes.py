"""Giving each change one cause, and what each cause means.

    Cause                    Stops input                 Proves an effect   Delays settling
    TICK, POINTER, IGNORED   no                          no                 no
    MOTION                   at the target               no                 no
    NEW_MOTION               at the target               see `proof`        yes
    HOVER                    no                          see `proof`        no
    OPENED                   yes                         if it stays        yes
    CLOSED                   yes                         no                 yes
    OTHER                    if large, or at the target  yes                yes

The echo of typing is OTHER here, because only its sender knows what was typed. `TypingFence` lets
it through, and `actions/conditions/echo.py` keeps it from proving more than the typing.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from fleet.screen.changes import shapes
from fleet.screen.changes.ambient import Ambient, Trail
from fleet.screen.changes.differences import Change, changes, changes_by_area
from fleet.screen.changes.windows import came_and_went
from fleet.screen.frame import Frame
from fleet.screen.geometry import Rect, merge_near

_POINTER_SIDE = 40
_TALLEST_HOVER = 128
# A window over the edge of a video has its corner this near to the video, or else it is large
# enough outside the video to count there.
_WINDOW_REACH = 128
_PLACES_KEPT = 8


class Cause(Enum):
    TICK = auto()
    """Ambient: a caret, a clock's digit or a block cursor."""
    MOTION = auto()
    """Ambient: something that was already moving, such as a spinner, a banner or a video."""
    NEW_MOTION = auto()
    """Ambient: something that keeps moving, but started since, perhaps because of our input."""
    POINTER = auto()
    """Ours: the pointer's image."""
    HOVER = auto()
    """Ours: the same content in other colours, where we put the pointer or took it from."""
    IGNORED = auto()
    """The author said so."""
    OPENED = auto()
    """A window that opened over something that moves."""
    CLOSED = auto()
    """A window that closed over something that moves."""
    OTHER = auto()


WINDOWS = frozenset({Cause.OPENED, Cause.CLOSED})
STOPS_INPUT = WINDOWS | {Cause.OTHER}
STOPS_INPUT_AT_TARGET = STOPS_INPUT | {Cause.MOTION, Cause.NEW_MOTION}
DELAYS_SETTLING = STOPS_INPUT | {Cause.NEW_MOTION}
MAY_PROVE = frozenset({Cause.OTHER, Cause.OPENED, Cause.NEW_MOTION, Cause.HOVER})
WORTH_SHOWING = STOPS_INPUT_AT_TARGET | {Cause.HOVER}


class Explained(NamedTuple):
    change: Change
    cause: Cause


class Causes:
    """What is known to change one screen: what moves by itself, and our own input."""

    def __init__(self, paints_pointer: Callable[[], bool]) -> None:
        self.ambient = Ambient()
        self.pointer: tuple[int, int] | None = None
        """Where we last put it."""
        self.ignore: Sequence[tuple[int, int, int, int]] = ()
        """The `ignore` setting of the host that is being driven."""
        self._paints_pointer = paints_pointer
        self._painted = True
        self._pointer_images: list[tuple[int, Rect]] = []
        self._places_left: list[tuple[int, tuple[int, int]]] = []

    def learn(self, before: Frame, frame: Frame) -> None:
        painted, self._painted = self._painted, self._paints_pointer()
        if painted and not self._painted and before.epoch == frame.epoch:
            # The server has taken its pointer out of the picture, from wherever it was.
            for change in changes(before, frame):
                if _is_pointer_sized(change):
                    self._note_pointer_image(change.box, frame.generation)
        self.ambient.learn(before, frame)

    def note_input(self, *, only_moves: bool = False) -> None:
        if not only_moves:
            self.ambient.note_input(time.monotonic())
        self._painted = self._paints_pointer()

    def note_pointer(self, x: int, y: int, generation: int) -> None:
        if self.pointer and self._paints_pointer():
            self._note_pointer_image(_around(self.pointer), generation + 1)
        if self.pointer and self.pointer != (x, y):
            self._places_left = [*self._places_left[1 - _PLACES_KEPT :], (generation, self.pointer)]
        self.pointer = x, y

    def places_left(self, since: Frame | None = None) -> list[tuple[int, int]]:
        """The last few places from which we moved the pointer, or those since a frame."""
        first = since.generation if since else 0
        return [place for generation, place in self._places_left if generation >= first]

    def ambient_areas(self) -> list[Rect]:
        trails = self.ambient.trails(time.monotonic())
        return merge_near((box for trail in trails for box in trail.boxes), 0, 0)

    def account(self, before: Frame, after: Frame, area: Rect | None = None) -> list[Explained]:
        """Each change between two frames of one size, or each that is in `area`, with its cause."""
        if before is after:
            return []
        now = time.monotonic()
        trails = self.ambient.trails(now)
        known = [(box, Cause.IGNORED) for box in ignored_areas(self.ignore, after)]
        for trail in trails:
            if not trail.is_glyph and (cause := self._cause_of_trail(trail, before, now)):
                known += [(box.grown(2, 2), cause) for box in trail.boxes]
        *inside, rest = changes_by_area(before, after, [box for box, _ in known])
        found = self._outside_known_areas(before, after, rest, trails)
        for (box, cause), changed in zip(known, inside, strict=True):
            found += [Explained(change, cause) for change in changed]
            if changed and cause is not Cause.IGNORED:
                found += self._windows_over(before, after, box)
        if area is None:
            return found
        return [each for each in found if _changed_within(each.change, area, before, after)]

    def having(
        self, causes: frozenset[Cause], before: Frame, after: Frame, area: Rect | None = None
    ) -> list[Change]:
        return [each.change for each in self.account(before, after, area) if each.cause in causes]

    def shows_pointer_moving(self, before: Frame, after: Frame) -> bool:
        """Whether a pointer that is painted into the picture seems to have moved."""
        # A pointer that a person keeps moving leaves a trail too, so new motion counts.
        causes = frozenset({Cause.OTHER, Cause.POINTER, Cause.HOVER, Cause.NEW_MOTION})
        return self._paints_pointer() and any(
            _is_pointer_sized(change)
            and (cause in causes or (cause is Cause.MOTION and not self._stays_put(change)))
            for change, cause in self.account(before, after)
        )

    def _stays_put(self, change: Change) -> bool:
        """Whether it is part of something that is larger than a pointer, or does not travel."""
        return any(
            not _is_pointer_sized(Change(trail.latest, 0))
            or all(max(box.w, box.h) <= _POINTER_SIDE for box in trail.boxes)
            for trail in self.ambient.stirred(change.box, time.monotonic())
        )

    def _cause_of_trail(self, trail: Trail, before: Frame, now: float) -> Cause | None:
        if self.ambient.began_before(trail, before):
            ours = trail.after_input == self.ambient.last_input
            return Cause.NEW_MOTION if ours else Cause.MOTION
        # What has come to rest has changed the screen. What fills it is a screen saver, or worse.
        fills_screen = 2 * sum(box.area for box in trail.boxes) > before.bounds.area
        return Cause.NEW_MOTION if trail.is_moving(now) and not fills_screen else None

    def _windows_over(self, before: Frame, after: Frame, box: Rect) -> list[Explained]:
        if box.w < shapes.NARROWEST_WINDOW or box.h < shapes.LOWEST_WINDOW:
            return []
        came, went = came_and_went(before, after, box.grown(_WINDOW_REACH, _WINDOW_REACH))
        ignored = ignored_areas(self.ignore, after)
        return [
            Explained(Change(window, window.area), cause)
            for windows, cause in ((came, Cause.OPENED), (went, Cause.CLOSED))
            for window in windows
            if window.overlaps(box)
            and not any(each.grown(4, 4).contains(window) for each in ignored)
        ]

    def _outside_known_areas(
        self, before: Frame, after: Frame, changed: list[Change], trails: list[Trail]
    ) -> list[Explained]:
        # When the seconds roll over, the digits to their left change too.
        clocks = [
            box.grown(min(6 * box.h, 120), 4)
            for trail in trails
            if trail.is_glyph
            for box in trail.boxes
        ]
        places = self.places_left(before) + ([self.pointer] if self.pointer else [])
        hovered = [
            box
            for box, _ in changed
            if any(box.grown(2, 2).has_point(*place) for place in places)
            and _is_hover(before, after, box)
        ]

        def cause_of(change: Change) -> Cause:
            box = change.box
            if change.is_caret or (change.is_small and any(c.contains(box) for c in clocks)):
                return Cause.TICK
            if self._is_pointer(change, before):
                return Cause.POINTER
            # After scrolling, the highlight leaves a row that is no longer under the pointer.
            is_twin = any((box.x, box.w) == (each.x, each.w) for each in hovered)
            if box in hovered or (is_twin and _is_hover(before, after, box)):
                return Cause.HOVER
            return Cause.OTHER

        return [Explained(change, cause_of(change)) for change in changed]

    def _is_pointer(self, change: Change, before: Frame) -> bool:
        if not _is_pointer_sized(change):
            return False
        if self.pointer and self._paints_pointer() and _around(self.pointer).contains(change.box):
            return True
        return any(
            before.generation < generation and box.contains(change.box)
            for generation, box in self._pointer_images
        )

    def _note_pointer_image(self, box: Rect, generation: int) -> None:
        self._pointer_images = [*self._pointer_images[1 - _PLACES_KEPT :], (generation, box)]


def ignored_areas(ignore: Sequence[tuple[int, int, int, int]], frame: Frame) -> list[Rect]:
    """An `ignore` setting on one frame. A negative x or y is measured from the far edge."""
    boxes = (
        Rect(x + frame.width * (x < 0), y + frame.height * (y < 0), w, h).clipped(frame.bounds)
        for x, y, w, h in ignore
    )
    return [box for box in boxes if box.area]


def _is_hover(before: Frame, after: Frame, box: Rect) -> bool:
    return box.h <= _TALLEST_HOVER and shapes.is_recoloured(before, after, box)


def _changed_within(change: Change, area: Rect, before: Frame, after: Frame) -> bool:
    common = change.box.clipped(area)
    if common == change.box or not common.area:
        return bool(common.area)
    return before.content_key(common) != after.content_key(common)


def _is_pointer_sized(change: Change) -> bool:
    return max(change.box.w, change.box.h) <= _POINTER_SIDE and change.pixels <= 600


def _around(point: tuple[int, int]) -> Rect:
    return Rect(*point, 0, 0).grown(_POINTER_SIDE, _POINTER_SIDE)
