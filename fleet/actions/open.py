"""Connecting to a machine."""

from __future__ import annotations

from fleet.actions.base import Action
from fleet.actions.status import describe
from fleet.limb.context import ActionContext


class Open(Action):
    """Open the host's own channel. Groups and playbooks do this by themselves."""

    verb = "open"
    is_step = False

    logon: bool = True
    """Without it, reach every channel but stop short of an RDP logon."""

    async def perform(self, context: ActionContext) -> None:
        if not self.logon:
            for channel in context.limb.channels:
                await context.reach(channel)
        elif context.limb.desktop:
            await context.desktop()
        else:
            await context.shell()
        context.data.update(describe(context.handle))
