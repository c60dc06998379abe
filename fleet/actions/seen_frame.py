"""Choosing, after an action, the frame that its caller's next input is fenced against."""

from __future__ import annotations

import time
from contextlib import suppress

from fleet.actions.base import Action
from fleet.actions.familiar import settled_after, where_it_shows
from fleet.errors import Code, FleetError
from fleet.limb import fence
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.screen.changes import shapes
from fleet.screen.changes.causes import STOPS_INPUT, Cause
from fleet.screen.changes.windows import came_and_went

_PAINTING_PAUSE = 0.25
_LONGEST_PAINTING = 2.0
# A list of suggestions hangs this near to its field.
_ATTACHED = 40


async def renew_after_input(action: Action, context: ActionContext, before: Frame) -> None:
    agent = context.caller.agent
    if action.expect:
        context.handle.focused_field = None
    # An agent has seen nothing new. But the echo of its own typing must not stop its next input.
    if agent and not (action.echoes and context.desktop_channel.link):
        return
    if action.expect and not agent:
        return
    end = context.frame() if action.expect else await settled_after(action, context, before)
    typed = context.typed
    if typed is not None and "\n" not in typed and action.fence and not action.expect:
        end = await _without_intruder(context, before, end, typed)
    if agent:
        with suppress(FleetError):
            fence.TypingFence(context.screen, before).check(context.data.get("characters", 0))
            context.handle.amend_seen_frames(lambda seen: shapes.with_echo(seen, before, end))
    else:
        context.handle.saw(end)
        context.data["generation"] = context.screen.frame.generation


async def let_window_finish(context: ActionContext, before: Frame | None) -> None:
    """A condition often holds while the window that it came or went with is still being painted.

    The rest of that painting counts as seen too. A smaller window that opens meanwhile does not.
    """
    seen, screen = context.handle.seen_frame, context.screen
    if not (seen and before and before.epoch == seen.epoch == screen.frame.epoch):
        return
    window = shapes.dialog_among(before, seen, screen.changes(before, seen))
    if window is None or not context.desktop_channel.link:
        return
    middle = window.box.grown(-window.box.w // 20, -window.box.h // 8)
    give_up = seen.received + _LONGEST_PAINTING
    quiet_at, last = screen.frame.received + _PAINTING_PAUSE, screen.frame
    while (now := time.monotonic()) < give_up and last.epoch == seen.epoch:
        if now >= quiet_at and not _is_unpainted(before, last, window.box, middle):
            break
        await context.pause(_PAINTING_PAUSE)
        frame = screen.frame
        if frame.epoch == last.epoch and screen.changes(last, frame):
            quiet_at = frame.received + _PAINTING_PAUSE
        last = frame
    if last.epoch == seen.epoch and all(
        window.box.grown(8, 8).contains(each) and each.w > 0.8 * window.box.w
        for each in _windows_opened(context, seen, last)
    ):
        context.handle.saw(last)
        context.data["generation"] = last.generation


def _is_unpainted(before: Frame, frame: Frame, window: Rect, middle: Rect) -> bool:
    """Whether a new window is still empty, or still shows what was behind it."""
    top = Rect(middle.x, window.y + 32, middle.w, middle.bottom - window.y - 32)
    if top.h <= 0 or not came_and_went(before, frame, window.grown(2, 2))[0]:
        return False
    return shapes.is_blank(frame, top) or before.content_key(top) == frame.content_key(top)


def _windows_opened(context: ActionContext, before: Frame, after: Frame) -> list[Rect]:
    found = []
    for change, cause in context.screen.causes.account(before, after):
        if cause is Cause.OPENED or (
            cause is Cause.OTHER
            and shapes.dialog_among(before, after, [change])
            and came_and_went(before, after, change.box.grown(2, 2))[0]
        ):
            found.append(change.box)
    return found


async def _without_intruder(context: ActionContext, before: Frame, end: Frame, typed: str) -> Frame:
    """Deal with a window that opened while the last keys were on their way.

    It may have taken some of them, so the typing fails unless its end can be read on the screen.
    A list of suggestions takes no keys, and is known by its place at the field.
    """
    if before.epoch != end.epoch or not (windows := _windows_opened(context, before, end)):
        return end
    changed = context.screen.causes.having(STOPS_INPUT, before, end)
    echoes = [each.box for each in changed if each.box.h <= shapes.LOWEST_WINDOW]
    windows = [each for each in windows if not any(_hangs_from(each, line) for line in echoes)]
    if not windows:
        return end
    read_at = await where_it_shows(context, before, end, typed.rpartition("\t")[2])
    if not read_at:
        raise FleetError(
            Code.SCREEN_CHANGED,
            f"a window opened at {list(windows[0])} while typing, and may have taken some keys",
            "Look at the field before typing again. If typing opens that window, add an `expect`.",
            data={"changed": list(windows[0])},
        )
    # The field itself may be part of the window, as a browser's address bar is.
    unseen = [each for each in windows if not any(map(each.overlaps, read_at))]
    return shapes.with_areas_of(end, before, unseen)


def _hangs_from(window: Rect, line: Rect) -> bool:
    gap = max(window.y - line.bottom, line.y - window.bottom)
    return -4 <= gap <= _ATTACHED and -8 <= line.x - window.x <= 2 * _ATTACHED
