"""Sending pointer gestures through the fence."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

import anyio

from fleet.actions.clocks import clocks_among
from fleet.actions.fenced import until_allowed
from fleet.actions.waiting import get_to_know_screen, settled
from fleet.errors import Code, FleetError
from fleet.limb import fence
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.screen.changes import shapes
from fleet.screen.changes.causes import Cause
from fleet.screen.changes.differences import Change
from fleet.screen.changes.proof import Aim
from fleet.screen.changes.windows import came_and_went
from fleet.transport.inputs import Input, Move, Wheel

_DRAG_PAUSE = 0.02
_UNCOVER_SECONDS = 0.5
_HOVER_SECONDS, _LONGEST_HOVER = 0.3, 1.0
_HOVER_CAUSES = frozenset({Cause.HOVER, Cause.OTHER})
_BESIDE = 12


async def send_gesture(
    context: ActionContext,
    writes: Sequence[list[Input]],
    seen: Frame,
    points: Sequence[tuple[int, int]],
    target: Rect,
    *,
    fenced: bool = True,
) -> None:
    """Send a gesture that was planned on `seen`. It aims at `points`, having found `target`."""
    fence.check_geometry(seen, context.frame())
    for x, y in points:
        if not (0 <= x < seen.width and 0 <= y < seen.height):
            size = f"{seen.width}x{seen.height}"
            raise FleetError(Code.OUT_OF_BOUNDS, f"{x},{y} is outside the {size} screen")
    first, *rest = writes
    desktop = await context.desktop()
    context.warn(desktop.check([each for write in writes for each in write]))
    areas = [fence.target_area(*point) for point in points] + ([target] if target.area else [])
    await context.commit()
    scrolls = any(isinstance(each, Wheel) for each in first)
    if scrolls and context.handle.scrolled_at == points[0]:
        seen = _with_scrolling(context, seen, points[0])
    was_found, unhovered = bool(target.area), None
    proving = context.proves_by_change and not context.sent
    if proving:
        await get_to_know_screen(context)
    moves_pointer = context.screen.causes.pointer != points[0]
    # Hovering first makes the proof surer, but slower. A search has taken time already.
    hovers_first = proving and moves_pointer and len(first) > 1 and was_found
    if hovers_first:
        if fenced:
            await _through_fence(context, seen, areas, was_found, None)
        unhovered = context.frame()
        await _hover(context, Move(*points[0]))
        seen = _with_hover(context, seen, unhovered, points[0])
    if fenced:
        await _through_fence(context, seen, areas, was_found, first)
    else:
        context.send(first)
    unhovered = unhovered or (context.frame() if moves_pointer else None)
    context.aim, context.handle.typed = Aim(points[-1], unhovered), ""
    context.handle.scrolled_at = points[0] if scrolls else None
    for write in rest:
        await context.sleep(_DRAG_PAUSE)
        context.send(write, lambda: fence.check_geometry(seen, context.frame()))


async def _through_fence(
    context: ActionContext,
    seen: Frame,
    areas: list[Rect],
    was_found: bool,
    inputs: list[Input] | None,
) -> None:
    """Send `inputs` if the fence allows it. With None, only raise if it does not."""
    clocks: list[Rect] = []

    def attempt() -> None:
        check = partial(fence.check, context.screen, seen, areas, clocks)
        if inputs:
            context.send(inputs, check)
        else:
            check()

    try:
        # A target that was found can be found again, which is quicker than watching.
        await until_allowed(context, attempt, can_search_again=was_found)
    except fence.MovedOn as refusal:
        near = fence.changes_at(context.screen, seen, areas) if refusal.at_target else []
        clocks += await clocks_among(context, seen, context.frame(), near)
        if not clocks:
            raise
        attempt()


async def _hover(context: ActionContext, move: Move) -> None:
    """Move, and give the hover time to show."""
    last = context.frame()
    context.move_aside(move)
    await context.catch_up(silence=0)
    now = time.monotonic()
    rest_at, give_up = now + _HOVER_SECONDS, now + _LONGEST_HOVER
    while (now := time.monotonic()) < min(rest_at, give_up):
        await context.pause(rest_at - now)
        frame = context.frame()
        if frame.epoch == last.epoch and context.screen.causes.having(
            _HOVER_CAUSES, last, frame, fence.target_area(move.x, move.y)
        ):
            rest_at = max(rest_at, frame.received + _HOVER_SECONDS / 2)
        last = frame


def _with_hover(context: ActionContext, seen: Frame, start: Frame, at: tuple[int, int]) -> Frame:
    """A seen frame with what hovering did at the target, such as showing a row's buttons."""
    now = context.frame()
    if not seen.epoch == start.epoch == now.epoch:
        return seen
    changed = context.screen.causes.having(_HOVER_CAUSES, start, now, fence.target_area(*at))
    return shapes.with_areas_of(
        seen, now, [each.box for each in changed if not _covers(start, now, each)]
    )


def _with_scrolling(context: ActionContext, seen: Frame, at: tuple[int, int]) -> Frame:
    """A seen frame with what our last scroll did to its pane, which must not stop the next."""
    now = context.frame()
    if seen.epoch != now.epoch:
        return seen
    panes = [
        change.box
        for change in context.screen.changes(seen, now, fence.target_area(*at))
        if change.box.h > shapes.LOWEST_WINDOW
        and not came_and_went(seen, now, change.box.grown(2, 2))[0]
    ]
    return shapes.with_areas_of(seen, now, panes)


def _covers(before: Frame, after: Frame, change: Change) -> bool:
    """Whether it is as large as a dialog, and hides what was there."""
    return bool(shapes.dialog_among(before, after, [change])) and not shapes.is_recoloured(
        before, after, change.box
    )


async def frame_without_hover(context: ActionContext, box: Rect, at: tuple[int, int]) -> Frame:
    """The screen with the pointer away from what it hovers. It is put back afterwards."""
    frame, (x, y) = context.frame(), at
    # Not far from the control, so that a menu that it belongs to stays open.
    control = box if box.y <= y < box.bottom else fence.target_area(x, y)
    above = control.y - _BESIDE
    await _hover(
        context, Move(x, above if above >= 0 else min(control.bottom + _BESIDE, frame.height - 1))
    )
    if not box.has_point(x, y):
        await context.sleep(_LONGEST_HOVER / 2)  # A tip lingers.
    left = await settled(context, context.frame(), _HOVER_SECONDS / 2, reacting=False)
    await _hover(context, Move(x, y))
    return left


async def park(context: ActionContext) -> None:
    """Move the pointer away, if the server paints it into the picture where it may hide text.

    TigerVNC does that until we first move it, and the pointer often lies on the button that was
    clicked last. If it hid one of two matches, fleet would click the other one.
    """
    desktop, frame = await context.desktop(), context.frame()
    if context.screen.causes.pointer is not None or not desktop.paints_pointer:
        return
    aside = Move(max(0, frame.width - 16), frame.height // 2)
    desktop.check([aside])
    await context.commit()
    context.move_aside(aside)
    with anyio.move_on_after(_UNCOVER_SECONDS):
        while desktop.paints_pointer:
            await context.pause(_UNCOVER_SECONDS)


def warn_of_dialog(context: ActionContext, frame: Frame, target: Rect) -> None:
    """Warn of a dialog beside the target. The fence only checks the frame just searched."""
    seen = context.handle.seen_frame
    if (
        seen
        and seen.epoch == frame.epoch
        and seen.size == frame.size
        and "warnings" not in context.data
    ):
        dialog = shapes.dialog_among(seen, frame, context.screen.changes(seen, frame))
        if dialog and not dialog.box.overlaps(target):
            context.warn([f"a window came or went at {list(dialog.box)} since the last look"])
