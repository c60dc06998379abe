"""The hosts that shell commands keep open. All of those commands act as one lasting caller."""

from __future__ import annotations

from typing import Any

from fleet.actions import Action, Control, Open
from fleet.api import Fleet, Group
from fleet.inventory.secrets import references_of
from fleet.limb.caller import Caller
from fleet.limb.handle import LimbHandle
from fleet.limb.limb import Limb
from fleet.results import RunResult, Status
from fleet.serve.daemon.closing import Close
from fleet.serve.daemon.request import KeptSecrets, Request


class HeldHosts:
    """A host is held from `fleet open` to `fleet close`, or while an acquired lease lasts."""

    def __init__(self, fleet: Fleet) -> None:
        self._secrets = KeptSecrets()
        # With no linger, a lease ends with its action, and a playbook is not kept waiting.
        self._fleet = fleet.view(Caller(surface="cli", linger=0, secrets=self._secrets))
        self._held = Group(self._fleet)
        self._leased: set[Limb] = set()
        """Those that are held only because of `fleet control acquire`."""

    def __len__(self) -> int:
        return len(self._held)

    async def do(self, request: Request, pattern: str, action: Action, **limits: Any) -> RunResult:
        fleet = request.fleet(self._fleet.caller)
        acquires = isinstance(action, Control) and action.action == "acquire"
        wanted = fleet.hosts(pattern) if acquires or isinstance(action, Open) else []
        # This group keeps the connections until we know which of them to hold.
        async with Group(fleet, wanted):
            run = await fleet.do(pattern, action, **limits)
            reached = [host for host in wanted if run.hosts[host.name].status is Status.OK]
            self._secrets.keep(references_of(reached), request.secrets)
            added = self._held.add(reached)
            if acquires:
                self._leased.update(handle.limb for handle in added)
            else:
                self._leased.difference_update(map(fleet.limbs.find, reached))
        if isinstance(action, Close):
            machines = {host.endpoint.machine for host in fleet.hosts(pattern)}
            await self._drop([h for h in self._held.handles if h.host.endpoint.machine in machines])
        await self.drop_ended_leases()
        return run

    async def drop_ended_leases(self) -> None:
        """Close the hosts that were held only for a lease which has now ended."""
        leased = [handle for handle in self._held.handles if handle.limb in self._leased]
        for handle in leased:
            handle.forget_lost_lease()
        if ended := [handle for handle in leased if not handle.holds_lease]:
            await self._drop(ended)

    def listing(self) -> list[dict[str, Any]]:
        """Every limb in the server, whoever has it open."""
        rows: list[dict[str, Any]] = []
        own = {handle.limb: handle for handle in self._fleet.handles}
        for limb in self._fleet.limbs:
            handle = own.get(limb)
            link = limb.desktop if limb.desktop and limb.desktop.link else None
            rows.append(
                {
                    "name": handle.host.name if handle else limb.name,
                    "protocol": limb.protocol,
                    "address": limb.channels[0].endpoint.place,
                    "state": limb.state,
                    "size": link.screen.frame.size if link else None,
                    "lease": self._fleet.lease_status(limb.machine, handle.owner if handle else ""),
                    "held": handle is not None and self._held.holds(handle.host),
                    "run": limb.run or None,
                }
            )
        return sorted(rows, key=lambda row: row["name"])

    async def _drop(self, handles: list[LimbHandle]) -> None:
        self._leased.difference_update(handle.limb for handle in handles)
        await self._held.remove(handle.host for handle in handles)
        self._secrets.keep_only(references_of(handle.host for handle in self._held.handles))
