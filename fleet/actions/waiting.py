"""Waiting for the next frame, or for the screen to settle."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable

from fleet.limb.context import ActionContext
from fleet.screen import Frame
from fleet.screen.changes.causes import DELAYS_SETTLING

FIRST_CHANGE_SECONDS = 0.5
# Input that starts a video must not hold up its step until the timeout.
_LONGEST_SETTLING = 5.0
_FIRST_WATCH_SECONDS = 0.3


async def get_to_know_screen(context: ActionContext) -> None:
    """On a new connection, watch long enough to notice what is moving before our input."""
    watched = context.screen.causes.ambient.seconds_watched(time.monotonic())
    await context.sleep(_FIRST_WATCH_SECONDS - max(watched, 0.0))


async def handled_interruption(context: ActionContext) -> bool:
    if context.step.on_waiting is None:
        return False
    with context.deadline_paused():
        handled = await context.step.on_waiting()
    if handled and context.repaints:
        context.repaints.forget_passing()
    return handled


async def settled(
    context: ActionContext,
    since: Frame,
    quiet: float,
    *,
    reacting: bool = True,
    is_done: Callable[[Frame], Awaitable[bool]] | None = None,
) -> Frame:
    """Wait until the screen has reacted to input and then been still for `quiet` seconds.

    `is_done` is asked about each new frame, and can end the wait at once.
    """
    now = time.monotonic()
    give_up = now + min(max(context.remaining, 0.0), _LONGEST_SETTLING + quiet)
    rest_at = now + (FIRST_CHANGE_SECONDS if reacting and quiet else quiet)
    reacted = asked = False
    while True:
        frame = context.frame()
        now = time.monotonic()
        if frame is not since and (
            frame.epoch != since.epoch
            or context.screen.causes.having(DELAYS_SETTLING, since, frame)
        ):
            rest_at, reacted = now + quiet, True
        if frame is not since and is_done:
            since = frame
            if await is_done(frame):
                return frame
            continue  # Another frame may have come meanwhile.
        since = frame
        if now < min(rest_at, give_up):
            await context.pause(min(rest_at, give_up) - now)
        elif quiet and not asked and (not reacted or context.screen.causes.ambient_areas()):
            # The reaction may be stuck on the link, or queued behind the frames of a video.
            asked = True
            await context.catch_up(silence=0)
            if time.monotonic() - now > quiet:
                rest_at = time.monotonic() + quiet
        else:
            return frame
