"""Judging whether the screen has a saved look."""

from __future__ import annotations

import time

from fleet.actions import named_looks
from fleet.actions.conditions.check import Check, Sighting
from fleet.actions.model import area_of
from fleet.errors import FleetError
from fleet.screen import Frame, Rect
from fleet.vision.named.drift import what_changed
from fleet.vision.named.matching import first_match, matches


class HasLook(Check):
    def __post_init__(self) -> None:
        self._look = self.condition.saved_look()
        self._judged: Frame | None = None
        self._held_before: bool | None = None
        self._was_left = False
        self._stopped: tuple[Rect, bytes] | None = None
        """The area that did not tick, and what it showed."""

    async def holds(self) -> Sighting | None:
        context, frame = self.context, self.context.frame()
        if frame is self._judged and not self.is_last_chance:
            return None
        region = area_of(self.condition.region, frame)
        with context.deadline_paused(uses_up_timeout=True):
            self._judged = frame
            if not await self._matches(frame, region):
                self._was_left, self._stopped = True, None
                context.data.pop("frozen", None)
                if self.is_last_chance:
                    await self._explain(frame, region)
                return None
            if self._stopped and self._stopped[1] == frame.content_key(self._stopped[0]):
                return None  # It has been waited for once.
            if not await self._proves(region) and not self._has_had_time():
                self._judged = None
                return None
            if stopped := await named_looks.stopped_area(context, self._look, frame, region):
                self.why_not = f"the screen is frozen: the area {list(stopped)} does not tick"
                context.data.update(look=None, frozen=self._look.name)
                self._stopped = stopped, frame.content_key(stopped)
                return None
            context.data.pop("frozen", None)
            # Waiting for a tick took time, in which a window may have opened.
            latest = context.frame()
            if latest is not frame and not await self._matches(latest, region):
                return None
            return Sighting(frame, await self._proves(region), {"look": self._look.name}, latest)

    async def _matches(self, frame: Frame, region: Rect | None) -> bool:
        expected = named_looks.expected_of(self.context, frame)
        return await matches(self._look, frame, expected, region)

    async def _proves(self, region: Rect | None) -> bool:
        """A look that the screen had before the input, and never left, proves nothing."""
        if self.before is None or self._was_left:
            return True
        if self._held_before is None:
            self._held_before = await self._matches(self.before, region)
        return not self._held_before

    def _has_had_time(self) -> bool:
        """Whether the screen has had its chance to react to the input, and leave the look."""
        self.poll_seconds = 0.1
        waited = time.monotonic() - (self.context.input_at or 0.0)
        return self.is_last_chance or waited >= max(self.settle, 0.5)

    async def _explain(self, frame: Frame, region: Rect | None) -> None:
        context, expected = self.context, named_looks.expected_of(self.context, frame)
        others = await named_looks.readable_looks(context, self.condition.look_files)
        other = await first_match([it for it in others if it is not self._look], frame, expected)
        context.data["look"] = other.name if other else None
        try:
            self.why_not = (
                f"the screen has the look {other.name}"
                if other
                else await what_changed(self._look, frame, expected, region)
            )
        except FleetError:
            self.why_not = "the screen differs from it"
