"""One agent's state: who it is, and the limbs, groups, looks and plans that it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import anyio

from fleet.actions import Action
from fleet.actions.link import Open
from fleet.api import Fleet
from fleet.errors import Code, FleetError, bad_request, did_you_mean
from fleet.inventory.host import Host
from fleet.inventory.inventory import Inventory
from fleet.inventory.secrets import Secrets
from fleet.limb.caller import Caller
from fleet.limb.grip import Grip
from fleet.results import HostResult, Problem, Status
from fleet.scheduler.fanout import DEFAULT_CONCURRENCY
from fleet.serve.mcp.policy import AgentPolicy, secret_references

if TYPE_CHECKING:
    from fleet.screen import Frame
    from fleet.serve.mcp.plans import RunningPlan

LINGER_SECONDS = 30.0

Results = dict[str, HostResult]


@dataclass(slots=True)
class OpenLimb:
    grip: Grip
    shown: Frame | None = None
    """The screen as the agent knows it from pictures alone, without the echo of its typing."""
    crop_scale: float | None = None
    """The scale of the last picture, if that was of a part of the screen."""
    answer: str = ""
    """What the terminal showed when it was last sent to, less the echo."""

    def forget_screen(self) -> None:
        self.grip.start_afresh()
        self.shown = None


@dataclass(frozen=True, slots=True)
class NamedLook:
    members: tuple[str, ...]
    pictures: dict[str, Frame]
    """What each member is fenced against. Empty if the look was named but not shown."""


class Agent:
    """Use it with `async with`. Leaving ends its calls and plans, and lets go of every limb."""

    def __init__(
        self, fleet: Fleet, policy: AgentPolicy, name: str, secrets: Secrets | None = None
    ) -> None:
        self.policy = policy
        self.caller = Caller(
            name,
            surface="mcp",
            allow=policy.allow,
            agent=True,
            linger=LINGER_SECONDS,
            secrets=secrets or Secrets(),
        )
        self._whole = fleet.inventory
        paths = policy.paths(fleet.inventory, fleet.engine.home)
        self.fleet = fleet.view(self.caller, policy.visible(fleet.inventory), paths)
        self.limbs: dict[str, OpenLimb] = {}
        self.groups: dict[str, list[str]] = {}
        self.looks: dict[str, NamedLook] = {}
        self.plans: dict[str, RunningPlan] = {}
        self.opened_alone: set[str] = set()
        """The limbs that stay open when their groups close."""
        self._issued: Counter[str] = Counter()
        self._calls: dict[anyio.CancelScope, anyio.Event] = {}

    async def __aenter__(self) -> Self:
        for reference in secret_references(self._whole):
            if reference.source in ("env", "file", "literal"):
                with suppress(FleetError):  # The host that needs it will say so.
                    await self.caller.secrets.resolve(reference)
        # Again, now that a var which repeats a password can be told.
        self.fleet.inventory = self.policy.visible(self._whole)
        return self

    async def __aexit__(self, *exception: object) -> None:
        with anyio.CancelScope(shield=True):
            calls, plans = dict(self._calls), list(self.plans.values())
            for scope in calls:
                scope.cancel()
            for plan in plans:
                plan.stop("the agent left")
            for ended in (*calls.values(), *(plan.ended for plan in plans)):
                await ended.wait()
            self.groups.clear()
            self.looks.clear()
            await self.close(list(self.limbs))

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around each call, so that none outlasts the agent."""
        with anyio.CancelScope() as scope:
            self._calls[scope] = anyio.Event()
            try:
                yield
            finally:
                self._calls.pop(scope).set()

    @contextmanager
    def releasing_if_cancelled(self, names: Sequence[str]) -> Iterator[None]:
        """A client that gave up in the middle of acting may never come back to let go."""
        try:
            yield
        except anyio.get_cancelled_exc_class():
            for name in self.limbs.keys() & names:
                self.limbs[name].grip.release_lease()
            raise

    def new_id(self, kind: str) -> str:
        """Never given twice, so that a stale one cannot mean other machines."""
        self._issued[kind] += 1
        return f"{kind}-{self._issued[kind]}"

    def apart(self, inventory: Inventory | None = None) -> Fleet:
        """A view that shares the agent's leases, but whose looks are not the agent's."""
        return self.fleet.view(replace(self.caller, grips={}, linger=0), inventory)

    def host(self, name: str) -> Host:
        hosts = self.fleet.inventory.hosts
        if name in hosts:
            return hosts[name]
        hint = "Call dvv_hosts for the hosts that you can reach."
        if name in self._whole.hosts:
            raise FleetError(Code.POLICY_DENIED, f"{name!r} is outside this server's limit", hint)
        raise bad_request(f"there is no host {name!r}.{did_you_mean(name, hosts)}", hint)

    def group(self, group_id: str) -> list[str]:
        if group_id not in self.groups:
            raise bad_request(
                f"there is no open group {group_id!r}.",
                "Call dvv_group_list, or dvv_group_open with a pattern.",
            )
        return self.groups[group_id]

    async def open(self, hosts: Sequence[Host]) -> Results:
        """Connect. Call `close_unwanted` once those to keep are in a group or `opened_alone`."""
        for host in hosts:
            if host.name not in self.limbs:
                self.limbs[host.name] = OpenLimb(self.fleet.engine.limbs.grip(host, self.caller))
        names = _label([host.name for host in hosts])
        run = await self.fleet.perform(hosts, Open(), names, concurrency=DEFAULT_CONCURRENCY)
        return run.hosts

    async def close_unwanted(self, names: Iterable[str]) -> None:
        wanted = self.opened_alone.union(*self.groups.values())
        await self.close([name for name in names if name not in wanted])

    async def close(self, names: Sequence[str]) -> None:
        """A closed limb keeps its place in its groups, so that no index changes its meaning."""
        self.opened_alone.difference_update(names)
        grips = [limb.grip for name in names if (limb := self.limbs.pop(name, None))]
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as closing:
                for grip in grips:
                    if grip.users:  # Or the Fleet has closed it already.
                        closing.start_soon(self.fleet.engine.limbs.let_go, grip)

    def obstacle(self, name: str, *, acting: bool) -> FleetError | None:
        """Why a limb cannot be used now, if it cannot."""
        if name not in self.limbs:
            return FleetError(Code.LIMB_GONE, "the limb is not open", "Call dvv_open first.")
        for run, plan in self.plans.items() if acting else ():
            if plan.is_driving(name):
                return FleetError(
                    Code.LEASE_NOT_HELD,
                    f"your plan {run} is still running there",
                    "Call dvv_plan with that `run` to wait for it, or with `cancel` too.",
                )
        return None

    async def perform(
        self,
        names: Sequence[str],
        action: Action,
        *,
        on_ok: Callable[[Grip], None] | None = None,
        view: Fleet | None = None,
    ) -> Results:
        """One action on open limbs, all at once. Each failure is that limb's result."""
        results: Results = {}
        for name in names:
            if error := self.obstacle(name, acting=action.changes_machine):
                results[name] = refused(error)
        if hosts := [self.host(name) for name in names if name not in results]:
            run = await (view or self.fleet).perform(hosts, action, _label(names), on_ok=on_ok)
            results |= run.hosts
        return {name: results[name] for name in names}


def refused(error: FleetError) -> HostResult:
    return HostResult(status=Status.of(error.code), error=Problem.of(error))


def _label(names: Sequence[str]) -> str:
    """What the journal has in place of a pattern."""
    return ",".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
