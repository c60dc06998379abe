"""Telling a clock from other small changes, by reading it."""

from __future__ import annotations

from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.screen.changes.differences import Change
from fleet.screen.changes.shapes import is_blank

_MOST_CLOCKS = 3


async def clocks_among(
    context: ActionContext, before: Frame, after: Frame, changed: list[Change]
) -> list[Rect]:
    """The changes in which one time of day became another, as a clock without seconds does."""
    digits = [each.box for each in changed if each.is_small and 5 <= each.box.h <= 48]
    if len(digits) > _MOST_CLOCKS:
        return []
    # Text that comes or goes on an empty ground is no tick, and needs no model to say so.
    digits = [box for box in digits if _has_ink_near(before, box) and _has_ink_near(after, box)]
    if not digits:
        return []
    from fleet.vision.text import reads_as_time

    with context.deadline_paused():
        return [
            box
            for box in digits
            if await reads_as_time(after, box) and await reads_as_time(before, box)
        ]


def _has_ink_near(frame: Frame, box: Rect) -> bool:
    """The box itself may be empty, if one stroke of a digit was added."""
    return not is_blank(frame, box.grown(box.h, box.h).clipped(frame.bounds))
