"""Judging whether the screen has changed, or come to rest."""

from __future__ import annotations

import time
from functools import partial

from fleet.actions import pointer
from fleet.actions.clocks import clocks_among
from fleet.actions.conditions.check import Check, Sighting
from fleet.actions.model import area_of
from fleet.limb import fence
from fleet.screen import Frame
from fleet.screen.changes.causes import DELAYS_SETTLING
from fleet.screen.changes.proof import ChangeProof, Evidence

_DOUBT_POLL_SECONDS = 0.1


class _ByChange(Check):
    """A check whose proof is that something changed."""

    def __post_init__(self) -> None:
        self._proof = ChangeProof(self.context.screen.causes, partial(clocks_among, self.context))

    async def prepare(self) -> None:
        self.context.proves_by_change = True

    async def _evidence(self, before: Frame, frame: Frame) -> Evidence | None:
        context = self.context
        area = area_of(self.condition.region, frame)
        found = await self._proof.find(before, frame, area, context.aim)
        if found and found.may_be_hover and (aim := context.aim):
            plain = await pointer.frame_without_hover(context, found.box, aim.point)
            if not self._proof.outlasts_hover(plain, found.box, aim):
                self._proof.dismiss(found.box)
                # Another change may still prove.
                return await self._evidence(before, frame)
        return found


class ScreenChanged(_ByChange):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._seen = self.context.handle.seen_frame or self.context.frame()

    async def holds(self) -> Sighting | None:
        frame, before = self.context.frame(), self.before or self._seen
        if frame.epoch != before.epoch:
            return Sighting(frame)
        if frame is before:
            return None
        found = await self._evidence(before, frame)
        self.poll_seconds = _DOUBT_POLL_SECONDS if self._proof.is_undecided else 1.0
        if found is None:
            self.why_not = "what changed moves by itself, or is only hover or focus"
            return None
        # Testing for hover moved the pointer. What that repainted must not stop the next input.
        repainted_by_us = found.may_be_hover and not fence.has_moved_on(self.context.screen, frame)
        seen = self.context.frame() if repainted_by_us else frame
        return Sighting(found.frame, data={"changed": list(found.box)}, seen=seen)


class ScreenStable(_ByChange):
    _last: Frame | None = None
    _rest_at = 0.0

    async def holds(self) -> Sighting | None:
        frame, now, before = self.context.frame(), time.monotonic(), self.before
        if self._last is None:
            # After input, the screen first has its chance to react.
            self._last = before or frame
            self._rest_at = now + max(self.settle, 0.5 if before else 0.0)
        area = area_of(self.condition.region, frame)
        if frame.epoch != self._last.epoch or self.context.screen.causes.having(
            DELAYS_SETTLING, self._last, frame, area
        ):
            self._rest_at = now + self.settle
            self.why_not = "the screen kept changing"
        self._last, self.poll_seconds = frame, self._rest_at - now
        if now < self._rest_at:
            return None
        if before is None or before.epoch != frame.epoch or await self._evidence(before, frame):
            return Sighting(frame)
        if self._proof.is_undecided and not self.is_last_chance:
            self.poll_seconds = _DOUBT_POLL_SECONDS
            return None
        return Sighting(frame, proves=False)
