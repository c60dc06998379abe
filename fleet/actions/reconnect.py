"""Connecting to a machine again."""

from __future__ import annotations

from fleet.actions.base import Action
from fleet.actions.status import describe
from fleet.limb.context import ActionContext


class Reconnect(Action):
    """Drop the links and make them again, even after a logoff."""

    verb = "reconnect"
    may_change_machine = True

    async def perform(self, context: ActionContext) -> None:
        own, *side = context.limb.channels
        context.require_logon_permission(own)
        for channel in (own, *side):
            await channel.close()
        context.handle.terminal_cursors = {}
        await context.open(own, explicit=True)
        context.mark_verified()
        context.data.update(describe(context.handle))
