"""Judging an `expect` whose input was sent before a crash, a stop or a lost link.

Nobody watched the screen in between, so repaints prove nothing. Only a difference between the
screen from before the input and the screen now does.
"""

from __future__ import annotations

from fleet.actions import searching
from fleet.actions.base import Action
from fleet.actions.conditions import echo
from fleet.actions.conditions.condition import Condition
from fleet.actions.conditions.watch import Watch, named_leaves
from fleet.errors import Code, FleetError
from fleet.limb.context import ActionContext
from fleet.screen import Frame


async def judge_afterwards(
    context: ActionContext, action: Action, expect: Condition, before: Frame | None
) -> None:
    context.note("not sent again: only its `expect` was judged")
    if expect.until in ("screen-changed", "disconnected"):
        raise FleetError(Code.NOT_VERIFIED, f"{expect.until} cannot be judged afterwards")
    await (await Watch.begin(context, expect, action)).wait()
    matched = context.data.get("matched")
    leaves = [leaf for name, leaf in named_leaves(expect) if name == matched]
    proven = len(leaves) == 1 and await _is_news(context, action, leaves[0], before)
    context.mark_verified(proven)
    # These may hold without proof in any step.
    needs_no_proof = ("text_gone", "image_gone", "screen-stable", "connected")
    if not proven and not all(leaf.kind in needs_no_proof for leaf in leaves):
        message = f"{expect.wanted()} is there, but may have been before the input too"
        raise FleetError(Code.NOT_VERIFIED, message)


async def _is_news(
    context: ActionContext, action: Action, leaf: Condition, before: Frame | None
) -> bool:
    if before is None or leaf.until or leaf.element:
        return False
    typed = getattr(action, "text", None) if action.echoes else None
    if typed and leaf.text and echo.typed_around(typed, leaf.text):
        return False
    try:
        old = await searching.shown(context, before, leaf, thorough=True)
        if leaf.text_gone or leaf.image_gone:
            return bool(old)
        now = await searching.shown(context, context.frame(), leaf, thorough=True)
    except searching.CannotTell:
        return False
    return not old or len(now) > len(old)
