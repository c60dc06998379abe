"""Controlling the lease by hand. It is not a step, as a playbook may not end a person's hold."""

from __future__ import annotations

from typing import Literal

from fleet.actions.base import Action
from fleet.actions.model import shortened
from fleet.documents.fields import Duration, Text
from fleet.errors import Code, FleetError
from fleet.events import LeaseChanged, TakenOver
from fleet.limb.context import ActionContext

# An explicit hold ends after this long without an action, so that a forgotten one blocks nobody.
HOLD_SECONDS = 300.0


class Control(Action):
    """Hold or release the lease, or take a machine as a person and give it back."""

    verb = "control"
    is_step = False
    short = ("action",)

    action: Literal["acquire", "release", "status", "take", "give"]
    """`take` stops every program at once, until `give`."""
    reason: Text | None = None
    """Why, for the audit trail."""
    wait: Duration = 0.0
    """How long `acquire` waits for another program."""

    def detail(self) -> str:
        return shortened(f"{self.action} {self.reason or ''}", 200)

    async def perform(self, context: ActionContext) -> None:
        handle, machine, name = context.handle, context.limb.machine, context.caller.name
        where = context.step.run, context.host.name
        if self.action in ("take", "give") and context.caller.agent:
            raise FleetError(Code.POLICY_DENIED, "only a person can take or give a machine")
        if self.action == "acquire":
            handle.forget_lost_lease()
            with context.deadline_paused():
                await handle.need_lease(self.wait)
            handle.linger = None if context.caller.linger is None else HOLD_SECONDS
            handle.done_with_lease()
        elif self.action == "release":
            handle.release_lease(now=True)
        elif self.action == "take":
            handle.leases.take(machine, name)
            handle.events.emit(TakenOver(*where, f"{name} took it"))
        elif self.action == "give" and (record := handle.leases.give(machine)):
            handle.events.emit(LeaseChanged(*where, "given", name, record.token))
        context.data.update(handle.leases.status(machine, handle.owner))
