"""Whether a change proves that input had an effect.

A change proves at once if it is in a place that was known to be still. Anywhere else it may be a
clock, a banner that we have not yet learnt, or the flash of a pressed button, so it must first
stay as it is for a moment. What moves by itself does not, and is learnt meanwhile. The marks of
the keyboard focus prove nothing about a click, because a dead button takes the focus too. What
may be hover proves only if it stays when the pointer leaves, which the caller must try.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from fleet.screen.changes import shapes
from fleet.screen.changes.ambient import LONGEST_TICK
from fleet.screen.changes.causes import MAY_PROVE, Cause, Causes, Explained
from fleet.screen.changes.differences import Change
from fleet.screen.changes.windows import came_and_went
from fleet.screen.frame import Frame
from fleet.screen.geometry import Rect

FindClocks = Callable[[Frame, Frame, list[Change]], Awaitable[list[Rect]]]

_LONGEST_FLASH = 0.5
_TALLEST_CONTROL = 100
_MORE_THAN_A_SHADE = 80
# This is longer than most banners rest.
_WATCHED_ENOUGH = 2 * LONGEST_TICK


@dataclass(frozen=True, slots=True)
class Aim:
    """Where a gesture pointed."""

    point: tuple[int, int]
    unhovered: Frame | None
    """The screen before the pointer came there. None if it was there already."""

    def is_in(self, box: Rect) -> bool:
        return box.grown(8, 8).has_point(*self.point)


@dataclass(frozen=True, slots=True)
class Evidence:
    frame: Frame
    """The frame on which it was first seen."""
    box: Rect
    may_be_hover: bool = False
    """It proves only if it stays when the pointer leaves."""


@dataclass(frozen=True, slots=True)
class _Doubt:
    box: Rect
    frame: Frame
    since: float


class ChangeProof:
    def __init__(self, causes: Causes, find_clocks: FindClocks) -> None:
        self._causes = causes
        self._find_clocks = find_clocks
        self._dismissed: list[Rect] = []
        self._doubts: list[_Doubt] = []

    @property
    def is_undecided(self) -> bool:
        """Whether some change will prove if it only stays."""
        return bool(self._doubts)

    def dismiss(self, box: Rect) -> None:
        self._dismissed.append(box)

    async def find(
        self, before: Frame, frame: Frame, area: Rect | None, aim: Aim | None
    ) -> Evidence | None:
        earlier, self._doubts, now = self._doubts, [], time.monotonic()
        for change, cause in self._candidates(before, frame, area, aim):
            box = change.box
            if self._is_dismissed(box) or shapes.is_speck(before, frame, change):
                continue
            under_pointer = aim is not None and aim.is_in(box)
            hover = aim is not None and _may_be_hover(before, frame, box, aim, under_pointer)
            stay = self._seconds_to_stay(before, frame, box, cause, under_pointer)
            stay = max(stay, _LONGEST_FLASH * hover)
            doubt = next((each for each in earlier if each.box.overlaps(box)), None)
            if doubt is None or self._has_changed(doubt.frame, frame, box, cause):
                doubt = _Doubt(box, frame, now)
            if now - doubt.since < stay:
                self._doubts.append(doubt)
            elif under_pointer:
                return Evidence(doubt.frame, box, hover)
            # A clock without seconds is still for a minute, so only reading it tells.
            elif clocks := await self._find_clocks(before, frame, [change]):
                self._dismissed += [each.grown(6 * each.h, 4) for each in clocks]
            else:
                return Evidence(doubt.frame, box, hover)
        return None

    def outlasts_hover(self, frame: Frame, box: Rect, aim: Aim) -> bool:
        """Whether some of a change is left on a frame on which the pointer is elsewhere."""
        plain = aim.unhovered
        if plain is None or plain.epoch != frame.epoch:
            return True
        # A focused button often keeps its hover colour, or takes another shade.
        return any(
            not shapes.is_recoloured(plain, frame, left)
            or left.w >= 8 * left.h
            or shapes.colour_step(plain, frame, left) >= _MORE_THAN_A_SHADE
            for (left, _), _ in self._candidates(plain, frame, box, aim)
            if left.overlaps(box)
        )

    def _candidates(
        self, before: Frame, frame: Frame, area: Rect | None, aim: Aim | None
    ) -> Iterator[Explained]:
        """The changes that may prove, without those that a click on a dead control makes too."""
        for change, cause in self._causes.account(before, frame, area):
            box = change.box
            if cause not in MAY_PROVE:
                continue
            if aim is None:
                yield Explained(change, cause)
            elif _is_solid(change) or not shapes.is_focus_mark(before, frame, box):
                joined = box.h <= _TALLEST_CONTROL and (aim.is_in(box) or self._was_at(box))
                parts = shapes.apart_from_rings(before, frame, box) if joined else [box]
                yield from (
                    Explained(Change(part, min(change.pixels, part.area)), cause)
                    for part in parts
                    if aim.is_in(part) or not self._follows_pointer(before, frame, part, cause)
                )

    def _was_at(self, box: Rect) -> bool:
        return any(box.grown(8, 8).has_point(*at) for at in self._causes.places_left())

    def _follows_pointer(self, before: Frame, frame: Frame, box: Rect, cause: Cause) -> bool:
        """Whether a control or a title bar has only lost or gained the hover or the focus."""
        if cause is Cause.HOVER:
            return True
        if self._was_at(box) and box.h <= _TALLEST_CONTROL:
            return shapes.is_recoloured(before, frame, box) or shapes.is_label_box(
                before, frame, box
            )
        return shapes.is_bar(box) and shapes.is_recoloured(before, frame, box)

    def _is_dismissed(self, box: Rect) -> bool:
        return any(each.contains(box) for each in self._dismissed)

    def _has_changed(self, since: Frame, frame: Frame, box: Rect, cause: Cause) -> bool:
        inner = box.grown(-box.w // 4, -box.h // 4) if cause is Cause.OPENED else box
        return any(
            each.cause not in (Cause.TICK, Cause.POINTER)
            for each in self._causes.account(since, frame, inner)
        )

    def _seconds_to_stay(
        self, before: Frame, frame: Frame, box: Rect, cause: Cause, under_pointer: bool
    ) -> float:
        ambient, now = self._causes.ambient, time.monotonic()
        if cause is Cause.OPENED:
            return _LONGEST_FLASH
        if any(trail.beats > 1 for trail in ambient.stirred(box, now, before=before.received)):
            return LONGEST_TICK
        if under_pointer:
            return _LONGEST_FLASH if box.h <= _TALLEST_CONTROL else 0.0
        if ambient.seconds_watched(now) > _WATCHED_ENOUGH or _is_window(before, frame, box):
            return 0.0
        return LONGEST_TICK


def _is_solid(change: Change) -> bool:
    """Whether nearly every pixel of an area changed, which rules out a ring without a look."""
    return change.box.h > _TALLEST_CONTROL and change.pixels > 0.9 * change.box.area


def _may_be_hover(before: Frame, frame: Frame, box: Rect, aim: Aim, under_pointer: bool) -> bool:
    """Hover changes a control or its row, or shows a tip."""
    if aim.unhovered is None:
        return False
    if box.h <= _TALLEST_CONTROL:
        in_row = box.y - 8 <= aim.point[1] < box.bottom + 8
        return in_row or shapes.is_label_box(before, frame, box)
    is_card = under_pointer and 4 * box.area < frame.bounds.area
    return is_card and not (shapes.is_blank(frame, box) or _is_window(before, frame, box))


def _is_window(before: Frame, frame: Frame, box: Rect) -> bool:
    if box.h <= _TALLEST_CONTROL or shapes.is_recoloured(before, frame, box):
        return False
    return any(came_and_went(before, frame, box.grown(2, 2)))
