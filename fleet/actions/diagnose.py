"""Finding the stage at which connecting fails."""

from __future__ import annotations

from typing import Any

from fleet.actions.base import Action
from fleet.actions.status import describe
from fleet.errors import FleetError
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.results import Problem
from fleet.transport import stages


class Diagnose(Action):
    """Go through each stage of each channel, and say which fails. This is `fleet doctor`."""

    verb = "doctor"
    is_step = False

    logon: bool = True
    """Without it, stop short of an RDP logon."""

    async def perform(self, context: ActionContext) -> None:
        logon = self.logon and context.handle.may(Capability.LOGON)
        errors = []
        channels = context.data["channels"] = {}
        for channel in context.limb.channels:
            report: dict[str, Any] = {"failed_stage": None, "error": None}
            channels[channel.endpoint.protocol] = report
            try:
                with stages.recording() as report["stages"]:
                    await (context.open(channel) if logon else context.reach(channel))
            except FleetError as error:
                # The error's data is left out. A run drops a step whose data names a stage.
                errors.append(FleetError(error.code, error.message, error.hint))
                report.update(
                    failed_stage=error.data.get("stage", "settings"),
                    error=Problem.of(error).model_dump(mode="json"),
                )
            report["signed_in"] = channel.link is not None
            # Only a transport whose servers may keep a refusal to themselves has this.
            report["logon_unconfirmed"] = getattr(channel.link, "logon_unconfirmed", False)
        context.data.update(describe(context.handle))
        if errors:
            raise errors[0]
