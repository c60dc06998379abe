"""One agent's state: who it is, and its open limbs, groups, looks and plans."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import anyio
from cachetools import FIFOCache

from fleet.actions import Action, Open
from fleet.api import Fleet, Group
from fleet.errors import Code, FleetError, bad_request, did_you_mean
from fleet.inventory.host import Host
from fleet.inventory.inventory import Inventory
from fleet.inventory.secrets import references_of
from fleet.limb.caller import Caller
from fleet.limb.handle import LimbHandle
from fleet.playbook.model import Playbook
from fleet.results import HostResult, Problem, Status
from fleet.scheduler.fanout import DEFAULT_CONCURRENCY
from fleet.screen import Frame
from fleet.serve.mcp.client import CLIENT, Question
from fleet.serve.mcp.marks import Marks
from fleet.serve.mcp.open_limb import OpenLimb
from fleet.serve.mcp.plans import RunningPlan
from fleet.serve.mcp.policy import AgentPolicy, narrowed
from fleet.serve.mcp.workdir import agent_paths

if TYPE_CHECKING:
    from fleet.recorder.recorder import Recorder

LINGER_SECONDS = 30.0
_ENDED_PLANS_KEPT = 20
_MOST_OPEN_QUESTIONS = 64

Results = dict[str, HostResult]


@dataclass(frozen=True, slots=True)
class NamedLook:
    members: tuple[str, ...]
    pictures: dict[str, Frame]
    """The frame that each member's input is fenced against. Empty if no picture was shown."""


class Agent:
    """Use it with `async with`. Leaving ends its calls and plans, and closes its limbs."""

    def __init__(self, fleet: Fleet, policy: AgentPolicy, name: str) -> None:
        self.policy = policy
        self.caller = Caller(
            name,
            surface="mcp",
            allow=policy.allow,
            agent=True,
            linger=LINGER_SECONDS,
            secrets=fleet.caller.secrets,
        )
        self._full_inventory = fleet.inventory
        paths = agent_paths(policy.workdir, {fleet.home, *policy.forbidden}, self._full_inventory)
        self.fleet = fleet.view(self.caller, policy.visible(fleet.inventory), paths)
        self._open = Group(self.fleet)
        self.limbs: dict[str, OpenLimb] = {}
        self.groups: dict[str, list[str]] = {}
        self.looks: dict[str, NamedLook] = {}
        self.marks = Marks()
        self.plans: list[RunningPlan] = []
        """Those under way, and the newest of those that have ended."""
        self.recordings: dict[str, Recorder] = {}
        self.opened_alone: set[str] = set()
        """The limbs that stay open when their groups close."""
        self.open_questions: FIFOCache[str, Question] = FIFOCache(_MOST_OPEN_QUESTIONS)
        self._opening: Counter[str] = Counter()
        self._issued: Counter[str] = Counter()
        self._calls: dict[anyio.CancelScope, anyio.Event] = {}

    async def __aenter__(self) -> Self:
        await self.caller.secrets.learn(references_of(self._full_inventory.hosts.values()))
        # Filter again: now that the passwords are known, a var that repeats one can be found.
        self.fleet.inventory = self.policy.visible(self._full_inventory)
        return self

    async def __aexit__(self, *exception: object) -> None:
        with anyio.CancelScope(shield=True):
            calls, plans = dict(self._calls), self.running_plans
            for scope in calls:
                scope.cancel()
            for plan in plans:
                plan.stop("the agent left")
            for ended in (*calls.values(), *(plan.ended for plan in plans)):
                await ended.wait()
            self.groups.clear()
            await self.close(list(self.limbs))

    @property
    def running_plans(self) -> list[RunningPlan]:
        return [plan for plan in self.plans if not plan.ended.is_set()]

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Wrap a tool call, so that it is cancelled when the agent leaves."""
        with anyio.CancelScope() as scope:
            self._calls[scope] = anyio.Event()
            try:
                yield
            finally:
                self._calls.pop(scope).set()

    @contextmanager
    def releasing_if_cancelled(self, names: Sequence[str]) -> Iterator[None]:
        """Release these leases if the call is cancelled, because its client may not come back."""
        try:
            yield
        except anyio.get_cancelled_exc_class():
            for name in self.limbs.keys() & names:
                self.limbs[name].handle.release_lease()
            raise

    @contextmanager
    def fenced_against(self, look: NamedLook | None, names: Sequence[str]) -> Iterator[None]:
        """Fence input against the look's picture, or else against the seen frame as it is now."""
        with ExitStack() as pins:
            for name in self.limbs.keys() & names:
                pins.enter_context(
                    self.limbs[name].pinned(look.pictures.get(name) if look else None)
                )
            yield

    async def wait_for_calls(self, names: Sequence[str]) -> None:
        """Wait until no earlier call is changing any of these machines."""
        while acting := [e for name in self.limbs.keys() & names for e in self.limbs[name].acting]:
            for ended in acting:
                await ended.wait()

    async def make_closable(self, names: Sequence[str]) -> None:
        """Wait for the calls that are acting on these limbs. Raise if a plan is running on one."""
        await self.wait_for_calls(names)
        for name in names:
            if error := self._plan_in_the_way(name):
                raise error

    def new_id(self, kind: str) -> str:
        """A new id for a group or a look. None is reused, so an old id cannot name other hosts."""
        self._issued[kind] += 1
        return f"{kind}-{self._issued[kind]}"

    def separate_view(self, inventory: Inventory | None = None) -> Fleet:
        """A Fleet that shares the agent's leases, but has seen frames of its own."""
        return self.fleet.view(replace(self.caller, linger=0), inventory)

    def start_plan(
        self, playbook: Playbook, names: list[str], group_id: str | None, values: Mapping[str, Any]
    ) -> RunningPlan:
        inventory = narrowed(self.fleet.inventory, names)
        if group_id:
            inventory.groups[group_id] = tuple(names)
        handles = [self.limbs[name].handle for name in names]
        plan = RunningPlan(self.separate_view(inventory), handles, playbook, group_id, values)
        ended = [each for each in self.plans if each.ended.is_set() and each.run]
        self.plans = [*ended[-_ENDED_PLANS_KEPT:], *self.running_plans, plan]
        return plan

    def host(self, name: str) -> Host:
        hosts = self.fleet.inventory.hosts
        if name in hosts:
            return hosts[name]
        hint = "Call dvv_hosts for the hosts that you can reach."
        if name in self._full_inventory.hosts:
            raise FleetError(Code.POLICY_DENIED, f"{name!r} is outside this server's limit", hint)
        raise bad_request(f"there is no host {name!r}.{did_you_mean(name, hosts)}", hint)

    def group(self, group_id: str) -> list[str]:
        if group_id not in self.groups:
            raise bad_request(
                f"there is no open group {group_id!r}.",
                "Call dvv_group_list, or dvv_group_open with a pattern.",
            )
        return self.groups[group_id]

    @asynccontextmanager
    async def opening(self, hosts: Sequence[Host]) -> AsyncIterator[Results]:
        """Connect to the hosts, and give the results.

        Afterwards they close again, unless the block has put them in a group or in `opened_alone`.
        """
        self.limbs |= {handle.host.name: OpenLimb(handle) for handle in self._open.add(hosts)}
        names = [host.name for host in hosts]
        self._opening.update(names)
        try:
            label = _label(names)
            run = await self.fleet.perform(hosts, Open(), label, concurrency=DEFAULT_CONCURRENCY)
            yield run.hosts
        finally:
            self._opening -= Counter(names)
            await self.close_unwanted(names)

    async def close_unwanted(self, names: Iterable[str]) -> list[str]:
        wanted = self.opened_alone.union(self._opening, *self.groups.values())
        unwanted = [name for name in names if name not in wanted]
        await self.close(unwanted)
        return unwanted

    async def close(self, names: Sequence[str]) -> None:
        """Close these limbs. They stay in their groups, so that members keep their indexes."""
        for recorder in [self.recordings.pop(name) for name in self.recordings.keys() & names]:
            await recorder.stop()
        self.opened_alone.difference_update(names)
        hosts = [limb.handle.host for name in names if (limb := self.limbs.pop(name, None))]
        for key, look in list(self.looks.items()):
            if self.limbs.keys().isdisjoint(look.members):
                del self.looks[key]
        await self._open.remove(hosts)

    def obstacle(self, name: str, *, acting: bool) -> FleetError | None:
        """Why a limb cannot be used now, if it cannot."""
        if name not in self.limbs:
            return FleetError(Code.LIMB_GONE, "the limb is not open", "Call dvv_open first.")
        return self._plan_in_the_way(name) if acting else None

    def _plan_in_the_way(self, name: str) -> FleetError | None:
        for plan in self.running_plans:
            if plan.is_driving(name):
                return FleetError(
                    Code.LEASE_NOT_HELD,
                    f"your plan{f' {plan.run.id}' if plan.run else ''} is still running there",
                    "Call dvv_plan with its `run` to wait for it, or with `cancel` too.",
                )
        return None

    async def perform(
        self,
        names: Sequence[str],
        action: Action,
        *,
        on_ok: Callable[[LimbHandle], None] | None = None,
        view: Fleet | None = None,
    ) -> Results:
        """Perform an action on open limbs, all at once. A failure is only that limb's result."""
        if action.changes_machine:
            await CLIENT.get().confirm(names)
        results: Results = {}
        for name in names:
            if error := self.obstacle(name, acting=action.changes_machine):
                results[name] = refused(error)
        if hosts := [self.host(name) for name in names if name not in results]:
            with ExitStack() as marks:
                for host in hosts if action.changes_machine else ():
                    marks.enter_context(self.limbs[host.name].acted_on())
                run = await (view or self.fleet).perform(hosts, action, _label(names), on_ok=on_ok)
            results |= run.hosts
        return {name: results[name] for name in names}


def refused(error: FleetError) -> HostResult:
    return HostResult(status=Status.of(error.code), error=Problem.of(error))


def _label(names: Sequence[str]) -> str:
    """A short text for these hosts, which the journal records in place of a pattern."""
    return ",".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
