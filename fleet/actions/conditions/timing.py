"""Finding the first frame on which a condition held, for a step that is measured.

Reading a frame takes time, so the one that was judged may be later than the first that showed the
same. The frames of the wait are kept, and followed back from it by comparing pixels.
"""

from __future__ import annotations

from collections import deque
from contextlib import suppress

from fleet.actions import searching
from fleet.actions.conditions.check import Sighting
from fleet.actions.conditions.condition import Condition
from fleet.errors import FleetError
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect

_MOST_FRAMES = 300


class Timing:
    def __init__(self, context: ActionContext) -> None:
        self._context = context
        self._frames = deque([context.frame()], maxlen=_MOST_FRAMES)

    async def warm_up(self, condition: Condition) -> None:
        """Load the reader before the input. Loading it later would delay the frames' arrival."""
        for leaf in condition.leaves():
            if leaf.text or leaf.text_gone:
                with suppress(FleetError), self._context.deadline_paused():
                    await searching.shown(self._context, self._context.frame(), leaf)

    def add(self, frame: Frame) -> None:
        if frame is not self._frames[-1]:
            self._frames.append(frame)

    def first_seen(self, frame: Frame, sighting: Sighting) -> float:
        box = sighting.data.get("found") or sighting.data.get("changed")
        area = Rect(*box).clipped(frame.bounds) if box else None
        since, first = self._context.first_input_at or 0.0, frame
        for earlier in reversed(self._frames):
            if earlier.generation >= frame.generation:
                continue
            if earlier.received < since or not self._shows_the_same(earlier, frame, area):
                break
            first = earlier
        return first.received

    def _shows_the_same(self, earlier: Frame, frame: Frame, area: Rect | None) -> bool:
        if earlier.epoch != frame.epoch:
            return False
        if area:
            return earlier.content_key(area) == frame.content_key(area)
        return not self._context.screen.changes(earlier, frame, strict=True)
