"""Finding hosts, opening and closing limbs, and their state and lease."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import field_validator
from pydantic.json_schema import SkipJsonSchema

from fleet import actions
from fleet.actions.status import describe
from fleet.serve.mcp.agent import Agent
from fleet.serve.mcp.reply import Reply, lease_of, of_one, row_of
from fleet.serve.mcp.tools.base import ActingTool, LimbChoice, LimbTool, Milliseconds, Row, Tool


class Hosts(Tool):
    """List the machines that you can open, what each allows, and their groups."""

    tool = "dvv_hosts"
    effect = "reads"

    pattern: str | None = None
    """Hosts, groups and globs, comma separated; !x excludes."""
    discovered: SkipJsonSchema[bool] = False
    """DeskVNC lists what it found on the network. fleet searches no network."""

    async def call(self, agent: Agent) -> Reply:
        if self.discovered:
            hint = "fleet discovers no machines. Call dvv_hosts without `discovered`."
            return Reply({"hosts": [], "groups": [], "hint": hint})
        inventory = agent.fleet.inventory
        hosts = inventory.select(self.pattern) if self.pattern else inventory.hosts.values()
        # `vars` are left out, because people keep secrets in them.
        rows = [
            {
                "hostId": host.name,
                "protocol": host.endpoint.protocol,
                "address": host.endpoint.address,
                "port": host.endpoint.port,
                "ssh": host.ssh is not None,
                "groups": list(host.groups),
                "allow": sorted(each.value for each in host.allow & agent.caller.allow),
            }
            for host in hosts
        ]
        names = {host.name for host in hosts}
        groups = [
            {"name": group, "count": count}
            for group, members in inventory.groups.items()
            if (count := len(names.intersection(members)))
        ]
        document: dict[str, object] = {"hosts": rows, "groups": groups}
        if agent.policy.plugin_actions:
            document["pluginActions"] = sorted(agent.policy.plugin_actions)
        return Reply(document)


class Limbs(Tool):
    """List your open limbs."""

    tool = "dvv_limbs"
    effect = "reads"

    pattern: str | None = None

    async def call(self, agent: Agent) -> Reply:
        chosen = {host.name for host in agent.fleet.hosts(self.pattern)} if self.pattern else None
        names = [name for name in agent.limbs if chosen is None or name in chosen]
        rows = [{"limbId": name, **describe(agent.limbs[name].handle)} for name in names]
        return Reply({"limbs": [{**row, "lease": lease_of(row["lease"])} for row in rows]})


class Open(Tool):
    """Connect to a host, which makes it a limb. On RDP this is a logon."""

    tool = "dvv_open"
    effect = "connects"

    host_id: str
    perceive: bool = True
    slot: SkipJsonSchema[int] = 0

    @field_validator("slot")
    @classmethod
    def _one_session(cls, slot: int) -> int:
        if slot:
            raise ValueError("must be 0: a second session is a second host in the inventory")
        return slot

    async def call(self, agent: Agent) -> Reply:
        name = self.host_id
        async with agent.opening([agent.host(name)]) as results:
            if not (result := results[name]).error:
                agent.opened_alone.add(name)
        return of_one(row_of(name, result, self.tool))


class Close(LimbChoice):
    """Disconnect from a limb. Its session stays."""

    tool = "dvv_close"
    effect = "connects"

    async def call(self, agent: Agent) -> Reply:
        name = self.limb(agent)
        await agent.make_closable([name])
        await agent.close([name])
        return Reply({"limbId": name, "state": "closed"})


class Reconnect(ActingTool):
    """Connect to a limb afresh."""

    tool = "dvv_reconnect"
    performs = actions.Reconnect
    effect = "connects"


class Status(LimbTool):
    """Report a limb's channels, size and lease."""

    tool = "dvv_status"
    performs = actions.Status
    effect = "reads"
    returns_machine_text = True


class Signals(LimbTool):
    """Say whether takeover detection, clipboard, resize and lock keys work."""

    tool = "dvv_signals"
    effect = "reads"

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        rows = await self.perform(agent, names, actions.Status)
        return [{**row, "data": {"signals": row["data"].get("signals")}} for row in rows]


class Control(LimbTool):
    """Hold, release or ask about a limb's lease. Acting tools take it themselves.

    While `humanTookOver`, a person has the machine.
    """

    tool = "dvv_control"
    effect = "connects"

    action: Literal["acquire", "release", "status", "yield", "yield_status"]
    reason: str | None = None
    wait_ms: Milliseconds = 0

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        verb = {"yield": "release", "yield_status": "status"}.get(self.action, self.action)
        if self.action == "yield":
            plans = [plan for plan in agent.running_plans if any(map(plan.is_driving, names))]
            for plan in plans:
                plan.stop("the agent yielded")
            for plan in plans:
                await plan.ended.wait()
        rows = await self.perform(
            agent, names, actions.Control, action=verb, reason=self.reason, wait=self.wait_ms / 1000
        )
        return [row if row["error"] else {**row, "data": lease_of(row["data"])} for row in rows]
