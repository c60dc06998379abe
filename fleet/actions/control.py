"""The lease, by hand. Not a step: a playbook holds its own, and may not end a person's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from fleet.actions.base import Action
from fleet.actions.model import shortened
from fleet.documents.fields import Duration, Text
from fleet.errors import Code, FleetError

if TYPE_CHECKING:
    from fleet.limb.turn import Turn

# An explicit hold ends after this long without an action, so that a forgotten one blocks nobody.
HOLD_SECONDS = 300.0


class Control(Action):
    """Hold or release the lease, or take a machine as a person and give it back."""

    verb = "control"
    short = ("action",)

    action: Literal["acquire", "release", "status", "take", "give"]
    """`take` stops every program at once, until `give`."""
    reason: Text | None = None
    """Why, for the audit trail."""
    wait: Duration = 0.0
    """How long `acquire` waits for another program."""

    def detail(self) -> str:
        return shortened(f"{self.action} {self.reason or ''}", 200)

    async def perform(self, turn: Turn) -> None:
        from fleet.events import LeaseChanged, TakenOver

        grip, machine, name = turn.grip, turn.limb.machine, turn.caller.name
        where = turn.occasion.run, turn.host.name
        if self.action in ("take", "give") and turn.caller.agent:
            raise FleetError(Code.POLICY_DENIED, "only a person can take or give a machine")
        if self.action == "acquire":
            grip.forget_lost_lease()
            with turn.unhurried():
                await grip.need_lease(self.wait)
            grip.linger = None if turn.caller.linger is None else HOLD_SECONDS
            grip.done_with_lease()
        elif self.action == "release":
            grip.release_lease(now=True)
        elif self.action == "take":
            grip.leases.take(machine, name)
            grip.events.emit(TakenOver(*where, f"{name} took it"))
        elif self.action == "give" and (record := grip.leases.give(machine)):
            grip.events.emit(LeaseChanged(*where, "given", name, record.token))
        turn.data.update(grip.leases.status(machine, grip.owner))
