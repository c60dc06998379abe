"""Reporting on a machine's connections."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from fleet.actions.base import Action
from fleet.errors import FleetError
from fleet.limb.channels import Channel
from fleet.limb.context import ActionContext
from fleet.limb.handle import LimbHandle
from fleet.results import Problem
from fleet.transport.base import Signal, Signals


class Status(Action):
    """Report each channel, the lease and the server's signals.

    A dead channel is no failure, and no RDP logon is made.
    """

    verb = "status"

    async def perform(self, context: ActionContext) -> None:
        channels = {
            channel.endpoint.protocol: await _channel_state(context, channel)
            for channel in context.limb.channels
        }
        context.data.update(describe(context.handle), channels=channels)


async def _channel_state(context: ActionContext, channel: Channel[Any]) -> dict[str, Any]:
    try:
        await context.reach(channel)
    except FleetError as error:
        return {"state": channel.state, "error": Problem.of(error).model_dump(mode="json")}
    if not channel.link:
        return {"state": "lost" if channel.opened else "reachable", "error": None}
    return {"state": "connected" if await channel.answers() else "silent", "error": None}


def describe(handle: LimbHandle) -> dict[str, Any]:
    """What is known of a limb without asking the machine."""
    limb = handle.limb
    desktop = limb.desktop.link if limb.desktop else None
    frame = limb.desktop.screen.frame if limb.desktop and desktop else None
    unseen = Signals() if limb.desktop else Signals(*[Signal.ABSENT] * 4)
    signals = desktop.signals if desktop else unseen
    return {
        "protocol": limb.protocol,
        "state": limb.state,
        "size": list(frame.size) if frame else None,
        "generation": frame.generation if frame else None,
        "lease": handle.leases.status(limb.machine, handle.owner),
        "signals": {name: signal.value for name, signal in asdict(signals).items()},
    }
