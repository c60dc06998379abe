"""Sending keys a few at a time, with the lease and the fence checked before each write."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import anyio

from fleet.actions import fenced
from fleet.actions.base import InputAction
from fleet.actions.waiting import get_to_know_screen
from fleet.errors import Code, FleetError
from fleet.limb import fence
from fleet.limb.context import ActionContext
from fleet.transport.inputs import Input, Key

_CHORD_PAUSE = 0.05


async def press(action: InputAction, context: ActionContext, chords: list[list[str]]) -> None:
    writes: list[list[Input]] = [
        [*(Key(name, True) for name in chord), *(Key(name, False) for name in reversed(chord))]
        for chord in chords
    ]
    progress = KeysSent()
    try:
        await send_keys(action, context, writes, _CHORD_PAUSE, progress, may_close=True)
    except FleetError as error:
        if not progress.writes:
            raise
        message = f"{error.message}; {progress.writes} of {len(chords)} keys went"
        hint = error.hint
        if error.code is Code.SCREEN_CHANGED:
            hint = "Look again. If a key opens that window, press the rest in a step of their own."
        raise FleetError(error.code, message, hint, data=error.data) from None
    for chord in chords:
        if chord[-1] in ("Return", "KP_Enter"):
            context.handle.note_typed("\n")


async def offer_clipboard(context: ActionContext, text: str) -> None:
    desktop = await context.desktop()
    await context.commit()
    count_as_unsent = context.checkpoint()
    context.sending()
    try:
        context.warn(await desktop.offer_clipboard(text) or [])
    except FleetError as error:
        if error.code is Code.NOT_EXPRESSIBLE:
            count_as_unsent()
        raise
    await context.confirm()


class KeysSent:
    """How many inputs `send_keys` has sent. The count is still there if it fails part-way."""

    inputs = writes = 0


async def send_keys(
    action: InputAction,
    context: ActionContext,
    writes: Sequence[Sequence[Input]],
    interval: float,
    progress: KeysSent,
    *,
    may_close: bool = False,
    check: Callable[[], None] | None = None,
) -> None:
    """`check` runs before each write, in place of the usual fence.

    After a stop, `data.keys_sent` says how many inputs have arrived, so that a resume skips them.
    """
    desktop = await context.desktop()
    context.warn(desktop.check([each for write in writes for each in write]))
    progress.inputs = context.step.keys_sent
    if not (writes := _without_first(progress.inputs, writes)):
        return
    await context.commit()
    if context.proves_by_change and not context.sent:
        await get_to_know_screen(context)
    # A secret is typed to its end, because the count would tell how long it is.
    may_stop = action.stops_between_keys and getattr(action, "secret", None) is None
    observer = context.step.observer if may_stop else None
    during, due = None, anyio.current_time()
    try:
        for write in writes:
            if during is None:
                allowed = partial(check_fence, action, context)
            else:
                await context.sleep(due - anyio.current_time())
                await context.catch_up(math.inf)
                if context.remaining <= 0:
                    raise FleetError(Code.TIMEOUT, f"typing took more than {action.timeout:g} s")
                allowed = partial(during.check, progress.inputs)
            if observer and context.sent:
                observer.check_stop()
            send = partial(context.send, write, (check or allowed) if action.fence else None)
            if await fenced.until_allowed(context, send):
                due = anyio.current_time()
            if during is None:
                during = fence.TypingFence(context.screen, context.frame(), may_close=may_close)
            progress.inputs += len(write)
            progress.writes += 1
            # This keeps the pace on average, but does not catch up after a stall in one burst.
            due = max(due + interval, anyio.current_time())
            await context.confirm()
    except FleetError as error:
        if observer and error.code in (Code.STOPPED, Code.LEASE_NOT_HELD) and not context.in_doubt:
            context.data["keys_sent"] = progress.inputs
        raise


def _without_first(count: int, writes: Sequence[Sequence[Input]]) -> list[Sequence[Input]]:
    remaining = []
    for write in writes:
        if len(write) > count:
            remaining.append(write[count:])
        count = max(0, count - len(write))
    return remaining


def check_fence(action: InputAction, context: ActionContext) -> None:
    if action.fence:
        fence.check(context.screen, context.handle.planned_on(action.generation))
