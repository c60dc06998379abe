"""Judging whether a text or an image is on the screen, or gone from it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

from fleet.actions import searching
from fleet.actions.conditions import echo
from fleet.actions.conditions.check import Check, Sighting
from fleet.screen import Frame, Rect
from fleet.screen.changes.causes import Cause
from fleet.screen.changes.differences import Repaints

# A frame that has been still for this long is read thoroughly. Beside a video, which is never
# still, the screen is read only this often.
_MOMENT = 0.5
_PASSING_SECONDS = 0.2
_MOST_PASSED = 12
_ECHO_SECONDS = 0.25
_NO_REPAINT = frozenset({Cause.HOVER, Cause.MOTION, Cause.IGNORED, Cause.POINTER})


@dataclass(frozen=True, slots=True)
class _Moment:
    frame: Frame
    repaints: Repaints | None
    """What had been repainted up to that frame."""


class Shown(Check):
    """A text or an image is there, or gone."""

    def __post_init__(self) -> None:
        self._judged: Frame | None = None
        self._judged_at = self._changed_at = 0.0
        self._was_thorough = False
        self._fewest = math.inf
        self._latest: _Moment | None = None
        self._passed: list[_Moment] = []
        """Frames that came and went while an earlier one was being read."""

    def on_frame(self, frame: Frame) -> None:
        if self._wants_gone:
            return
        previous, self._latest = self._latest, self._now()
        since = self._passed[-1].frame.received if self._passed else self._judged_at
        if previous and frame.received - max(since, self._judged_at) >= _PASSING_SECONDS:
            self._passed.append(previous)
            if len(self._passed) > _MOST_PASSED:
                # Drop the one that leaves the shortest time unseen.
                times = [each.frame.received for each in self._passed]
                del self._passed[
                    min(range(1, _MOST_PASSED), key=lambda n: times[n + 1] - times[n - 1])
                ]

    async def holds(self) -> Sighting | None:
        frame, now = self.context.frame(), time.monotonic()
        if self._judged is None or self.context.screen.differs(self._judged, frame):
            self._changed_at, self._was_thorough = now, False
            due = True
        else:
            due = frame is not self._judged and now - self._judged_at >= _MOMENT
        still = now - self._changed_at >= _MOMENT and not self._was_thorough
        try:
            if due or still or self.is_last_chance:
                thorough = still or self.is_last_chance
                self._was_thorough |= thorough
                self._judged, self._judged_at, self._latest = frame, now, None
                self.error_code = None
                if sighting := await self._judge(self._now(), thorough):
                    return sighting
            return await self._judge_passed()
        except searching.CannotTell as error:
            self.why_not, self.error_code = error.message, error.code
            return None

    @property
    def _wants_gone(self) -> bool:
        return bool(self.condition.text_gone or self.condition.image_gone)

    def _now(self) -> _Moment:
        repaints = self.context.repaints
        return _Moment(self.context.screen.frame, repaints.so_far() if repaints else None)

    async def _judge_passed(self) -> Sighting | None:
        """Read one of the frames that passed, or all of them if there is no later chance."""
        waiting, self._passed = self._passed, []
        last = self._judged
        while waiting:
            moment = waiting.pop(0)
            if last is None or self.context.screen.differs(last, moment.frame):
                if sighting := await self._judge(moment, thorough=False):
                    return replace(sighting, seen=self._without_what_passed(moment.frame))
                if not self.is_last_chance:
                    break
            last = moment.frame
        self._passed[:0] = waiting
        return None

    def _without_what_passed(self, passed: Frame) -> Frame:
        """A toast that has gone again must not stop the next input."""
        before, now = self.before or self.context.handle.seen_frame, self.context.screen.frame
        if before is None or not before.epoch == passed.epoch == now.epoch:
            return passed
        tiles = zip(before.tiles, passed.tiles, now.tiles, strict=True)
        return replace(passed, tiles=tuple(new if new is old else was for old, was, new in tiles))

    async def _judge(self, moment: _Moment, thorough: bool) -> Sighting | None:
        frame = moment.frame
        boxes = await self._boxes(frame, thorough)
        if self._wants_gone:
            if boxes or (not thorough and await self._boxes(frame, thorough=True)):
                self.why_not = "it is still there"
                return None
            return Sighting(frame, self.before is None or await self._was_there(self.before))
        fresh = [box for box in boxes if moment.repaints is None or moment.repaints.touched(box)]
        if self.before and fresh and (self._fewest or thorough):
            fresh = await self._not_old(self.before, frame, boxes, fresh, thorough)
        self._fewest = min(self._fewest, len(boxes))
        if boxes and not fresh:
            self.why_not = "it was there before the input, and has not been repainted since"
        if fresh and not (fresh := await self._not_echo(frame, fresh)):
            self.why_not = "it shows only in the echo of what was typed"
        return Sighting(frame, data={"found": list(fresh[0])}) if fresh else None

    async def _was_there(self, before: Frame) -> bool:
        try:
            return bool(await self._boxes(before) or await self._boxes(before, thorough=True))
        except searching.CannotTell:
            return False

    async def _not_old(
        self, before: Frame, frame: Frame, boxes: list[Rect], fresh: list[Rect], thorough: bool
    ) -> list[Rect]:
        """An old text is repainted too when it is hovered, or a banner pushes the page down."""
        if before.epoch != frame.epoch:
            return fresh
        try:
            old = await self._boxes(before, thorough)
        except searching.CannotTell:
            old = []  # Its anchor came with the input, so it was not in its place before.
        if len(boxes) > len(old) or self._fewest < len(old):
            return [box for box in fresh if not any(map(box.overlaps, old))] or (
                fresh if self._fewest < len(old) or len(fresh) > len(old) else []
            )
        left = {_picture(before, box) for box in old if box not in boxes}
        repainted = self.context.screen.causes.having(_NO_REPAINT, before, frame)
        return [
            box
            for box in fresh
            if (box in old or _picture(frame, box) not in left)
            and not any(change.box.overlaps(box) for change in repainted)
        ]

    async def _not_echo(self, frame: Frame, boxes: list[Rect]) -> list[Rect]:
        context, wanted = self.context, self.condition.text
        around = echo.typed_around(context.handle.typed, wanted) if wanted and context.sent else []
        if not (wanted and around):
            return boxes
        # The rest of the echo may be on its way.
        await context.sleep(frame.received + _ECHO_SECONDS - time.monotonic())
        now = context.frame()
        return [
            box
            for box in boxes
            if not await echo.is_echo(context, frame, box, wanted, around)
            and not (
                now.epoch == frame.epoch
                and _picture(now, box) == _picture(frame, box)
                and await echo.is_echo(context, now, box, wanted, around)
            )
        ]

    async def _boxes(self, frame: Frame, thorough: bool = False) -> list[Rect]:
        found = await searching.shown(self.context, frame, self.condition, thorough=thorough)
        return [match.box for match in found]


def _picture(frame: Frame, box: Rect) -> bytes:
    return frame.pixels(box.clipped(frame.bounds)).tobytes()
