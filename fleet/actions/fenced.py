"""Sending through the fence, and watching for a moment before its refusal is final.

A new connection has not yet seen what moves by itself, an idle one gets few updates, and a video
may have started only now. So when a large area has just changed, we watch whether it goes on
changing. Nothing is sent meanwhile, and the fence decides again each time.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from fleet.limb.context import ActionContext
from fleet.limb.fence import MovedOn
from fleet.screen.changes.ambient import LONGEST_TICK

LONGEST_WATCH = 5.0
_LONGEST_REST_OF_A_BANNER = 3.5
_CHECK_SECONDS = 0.05


async def until_allowed(
    context: ActionContext, attempt: Callable[[], None], *, can_search_again: bool = False
) -> bool:
    """Repeat `attempt` while it is refused for something that may turn out to be ambient.

    Returns whether it had to wait. A caller that `can_search_again` waits only while things move.
    """
    give_up = time.monotonic() + min(LONGEST_WATCH, context.remaining)
    waited = False
    while True:
        try:
            attempt()
        except MovedOn as refusal:
            now = time.monotonic()
            if now >= give_up or not _may_go_on_moving(context, refusal, now, can_search_again):
                raise
        else:
            return waited
        waited = True
        await context.sleep(_CHECK_SECONDS)
        await context.catch_up(LONGEST_TICK)


def _may_go_on_moving(
    context: ActionContext, refusal: MovedOn, now: float, can_search_again: bool
) -> bool:
    if refusal.at_target:
        return False
    ambient = context.screen.causes.ambient
    trails = ambient.stirred(refusal.box, now)
    if can_search_again:
        return any(trail.beats > 1 and trail.is_moving(now) for trail in trails)
    # What changed just after our input has no trail yet.
    return now - ambient.last_input < LONGEST_TICK / 2 or any(
        now - trail.last < (_LONGEST_REST_OF_A_BANNER if trail.beats > 2 else LONGEST_TICK)
        for trail in trails
    )
