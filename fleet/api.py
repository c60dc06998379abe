"""`Fleet` and `Group`: how Python programs, the command line and the server reach machines."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import anyio

from fleet.actions import Action, Open
from fleet.actions.paths import Paths
from fleet.errors import bad_request
from fleet.events import Listener
from fleet.inventory.host import Endpoint, Host
from fleet.inventory.inventory import Inventory
from fleet.inventory.loading import load_inventory
from fleet.inventory.secrets import references_of
from fleet.limb.caller import Caller
from fleet.limb.handle import LimbHandle
from fleet.limb.pool import Limbs
from fleet.limb.step import StepContext
from fleet.results import RunResult
from fleet.scheduler.broadcast import broadcast
from fleet.scheduler.engine import ActiveRun, Engine
from fleet.scheduler.fanout import DEFAULT_CONCURRENCY
from fleet.scheduler.resolving import Resolved, resolve
from fleet.scheduler.run import Run
from fleet.store.history import History
from fleet.store.home import state_folder
from fleet.store.presence import Presence

# These are imported on first use, so that one action loads neither playbooks nor numpy.
if TYPE_CHECKING:
    from fleet.playbook.model import Playbook
    from fleet.playbook.plan import Plan
    from fleet.playbook.prepare import Executor
    from fleet.playbook.request import PlayRequest
    from fleet.vision.looks import Look

PathLike = str | os.PathLike[str]


class Fleet:
    """An inventory, and the limbs that are open to its machines. Use it with `async with`.

    `inventory` is what `-i` takes, or a list of those. `home` is the state folder, and `workdir` is
    where relative paths start. `on_event` is called with each run's progress.
    """

    def __init__(
        self,
        inventory: PathLike | Sequence[PathLike] | Inventory | None = None,
        *,
        home: PathLike | None = None,
        workdir: PathLike | None = None,
        on_event: Listener | None = None,
        caller: Caller | None = None,
    ) -> None:
        self.paths = Paths(Path(workdir or Path.cwd()).absolute())
        if not isinstance(inventory, Inventory):
            one = isinstance(inventory, str | os.PathLike)
            sources: Any = [inventory] if one else inventory or []
            inventory = load_inventory([os.fspath(each) for each in sources], self.paths.workdir)
        self.inventory = inventory
        self.caller = caller or Caller()
        self._home = home
        self._on_event = on_event
        self._engine: Engine | None = None
        self._exit = ExitStack()
        self._masked: Inventory | None = None

    async def __aenter__(self) -> Self:
        self._engine = Engine(state_folder(self._home))
        if self._on_event:
            self._exit.enter_context(self.listening(self._on_event))
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._exit:
            await self.engine.aclose()
        self._engine = None

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise bad_request("this Fleet is not open.", "Use it as `async with Fleet(...) as f:`.")
        return self._engine

    @property
    def home(self) -> Path:
        """The state folder."""
        return self.engine.home

    @property
    def runs(self) -> Mapping[str, ActiveRun]:
        """The runs that are under way in this process, by id, whichever caller started them."""
        return self.engine.runs

    @property
    def limbs(self) -> Limbs:
        """The limbs that any caller in this process has open."""
        return self.engine.limbs

    @property
    def handles(self) -> list[LimbHandle]:
        """This caller's handles on the limbs that it has open."""
        return self.limbs.handles_of(self.caller)

    @property
    def presence(self) -> Presence:
        """Tells other processes that this one is alive, until its limbs are closed."""
        return self.engine.presence

    def listening(self, listener: Listener) -> AbstractContextManager[None]:
        """Call `listener` with the events of every run, while the `with` block lasts."""
        return self.engine.events.listening(listener)

    def lease_status(self, machine: str, owner: str = "") -> dict[str, Any]:
        """Who holds a machine's lease, and whether that is `owner`."""
        return self.engine.leases.status(machine, owner)

    @property
    def history(self) -> History:
        """The runs in the journal, those of other processes included. Its methods block."""
        return self.engine.history

    async def flush_journal(self) -> None:
        """Wait until other processes can read all that has been recorded."""
        await self.engine.journal.flush()

    def step_context(self) -> StepContext:
        """The context for an action that belongs to no run, such as a person's input."""
        return StepContext("", self.engine.journal, self.engine.gate)

    def view(
        self, caller: Caller, inventory: Inventory | None = None, paths: Paths | None = None
    ) -> Fleet:
        """A Fleet for another caller that shares these limbs. It is open while this one is."""
        view = Fleet(inventory or self.inventory, caller=caller)
        view.paths, view._engine = paths or self.paths, self.engine
        return view

    def hosts(self, pattern: str = "all") -> list[Host]:
        return self.inventory.select(pattern)

    async def open(self, pattern: str, *, concurrency: int = DEFAULT_CONCURRENCY) -> Group:
        """Connect to the hosts and keep them open. `Group.opened` says how that went for each."""
        group = Group(self, self.hosts(pattern), pattern)
        try:
            group.opened = await self.do(pattern, Open(), concurrency=concurrency)
        except BaseException:
            await group.close()
            raise
        return group

    async def do(
        self,
        pattern: str,
        action: Action,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        connect_within: float = math.inf,
    ) -> RunResult:
        """Perform an action on each host. A host that is not open is connected just for this."""
        hosts = self.hosts(pattern)
        await self._mask_secrets()
        return await self.perform(
            hosts, action, pattern, concurrency=concurrency, connect_within=connect_within
        )

    async def perform(
        self,
        hosts: Sequence[Host],
        action: Action,
        pattern: str,
        *,
        concurrency: int | None = None,
        connect_within: float = math.inf,
        on_ok: Callable[[LimbHandle], None] | None = None,
    ) -> RunResult:
        """Like `do`, for hosts that are already chosen. By default it acts on all at once."""
        if not isinstance(action, Action):
            raise bad_request(f"{action!r} is not an action.", "Give one such as Click(x=1, y=2).")
        action = action.located(self.paths)
        action.check()
        if concurrency is not None and concurrency < 1:
            raise bad_request("the concurrency must be at least 1.")
        return await broadcast(
            self.engine,
            self.caller,
            hosts,
            action,
            pattern=pattern,
            concurrency=concurrency or max(1, len(hosts)),
            connect_within=connect_within,
            on_ok=on_ok,
        )

    async def looks(
        self,
        pattern: str,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        connect_within: float = math.inf,
        against: Sequence[str] = (),
        watch: float = 0.0,
    ) -> tuple[list[Look], RunResult]:
        """Sort the hosts' screens into sets that look alike, odd ones first. Gives the run too.

        `against` names saved looks to sort them by. With `watch`, each screen is first watched for
        that many seconds, to learn what changes by itself.
        """
        from fleet.scheduler.surveying import Surveyed

        hosts, surveyed = self.hosts(pattern), Surveyed(against, watch)
        await self._mask_secrets()
        run = await self.perform(
            hosts, surveyed.action, pattern, concurrency=concurrency,
            connect_within=connect_within, on_ok=surveyed.keep,
        )  # fmt: skip
        return await surveyed.looks(run, self.paths), run

    async def play(
        self,
        playbook: PathLike | Playbook,
        *,
        limit: str | None = None,
        vars: Mapping[str, Any] | None = None,
        check: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        deadline: float | str | None = None,
        timeout: float | str | None = None,
        resume: str | None = None,
        failed: str | None = None,
        on_start: Callable[[Run], None] | None = None,
    ) -> RunResult:
        """Run a playbook. Raises only for bad input, before any machine is touched."""
        from fleet.playbook.play import play_here
        from fleet.playbook.request import PlayRequest

        request = PlayRequest(
            playbook, limit, vars or {}, check, concurrency, deadline, timeout, resume, failed
        )
        return await self.submit(
            request, partial(play_here, on_start=on_start) if on_start else None
        )

    async def submit(self, request: PlayRequest, executor: Executor | None = None) -> RunResult:
        """Like `play`, with the arguments in a request. By default it runs in this process."""
        from fleet.playbook.play import play_here
        from fleet.playbook.prepare import prepare

        engine = self.engine
        await self._mask_secrets()
        prepared = await prepare(request, self.caller, self.inventory, self.paths)
        return await (executor or play_here)(engine, prepared)

    def plan(
        self,
        playbook: PathLike | Playbook,
        *,
        limit: str | None = None,
        vars: Mapping[str, Any] | None = None,
    ) -> tuple[Plan, list[Host], str]:
        """Return a playbook's plan, the hosts that it would run on, and their pattern."""
        from fleet.playbook.prepare import plan_of
        from fleet.playbook.request import PlayRequest

        return plan_of(PlayRequest(playbook, limit, vars or {}), self.inventory, self.paths)

    async def resolve(
        self, run: str, *keys: str, entered: bool | None = None, hosts: str | None = None
    ) -> Resolved:
        """Record what you have checked of a run: whether these items are `entered`, or that the
        `hosts` of this pattern may be used again. It goes into the audit trail."""
        return await resolve(self.engine, self.caller, run, keys, entered, hosts, self.inventory)

    def stop(self, reason: str = "the run was stopped", grace: float = 0.0) -> None:
        """Stop this caller's runs. Each sends nothing new, and returns its result.

        Input whose outcome is not seen within `grace` seconds is `unknown`.
        """
        for run in list(self.runs.values()):
            if run.caller is self.caller:
                run.stop(reason, grace)

    async def _mask_secrets(self) -> None:
        """Learn the secrets of every host, because one host may print another's password."""
        if self._masked is not self.inventory:
            await self.caller.secrets.learn(references_of(self.inventory.hosts.values()))
            self._masked = self.inventory


class Group:
    """Hosts that are held open. Their leases, once taken, last until it closes."""

    opened: RunResult
    """How connecting went. A host that failed stays a member, and is tried again on each use."""

    def __init__(self, fleet: Fleet, hosts: Sequence[Host] = (), pattern: str = "") -> None:
        self._fleet = fleet
        self._pattern = pattern
        # Not by name: the server's clients have inventories of their own, whose names may clash.
        self._handles: dict[tuple[Endpoint, Endpoint | None], LimbHandle] = {}
        self.add(hosts)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __len__(self) -> int:
        return len(self._handles)

    def holds(self, host: Host) -> bool:
        return (host.endpoint, host.ssh) in self._handles

    @property
    def handles(self) -> list[LimbHandle]:
        """The caller's handle on each member's limb."""
        return list(self._handles.values())

    @property
    def members(self) -> list[str]:
        return [handle.host.name for handle in self.handles]

    def add(self, hosts: Iterable[Host]) -> list[LimbHandle]:
        """Make these hosts members, and return the new handles. Each connects on its first use."""
        added = []
        for host in hosts:
            if not self.holds(host):
                added.append(self._fleet.limbs.handle(host, self._fleet.caller))
                self._handles[host.endpoint, host.ssh] = added[-1]
        return added

    async def remove(self, hosts: Iterable[Host]) -> None:
        """Take these hosts out. A limb closes if nothing else is using it."""
        handles = [self._handles.pop((each.endpoint, each.ssh), None) for each in hosts]
        with anyio.CancelScope(shield=True):
            async with anyio.create_task_group() as closing:
                for handle in handles:
                    if handle and handle.users:  # It has none if the Fleet was closed first.
                        closing.start_soon(self._fleet.limbs.release, handle)

    async def do(self, action: Action, *, members: Iterable[str] | None = None) -> RunResult:
        """Perform an action on every member at once, or on those named."""
        hosts = {handle.host.name: handle.host for handle in self.handles}
        members = [members] if isinstance(members, str) else members
        names = list(hosts if members is None else dict.fromkeys(members))
        if not hosts:
            raise bad_request("this group is closed.", "Open it again.")
        if strangers := [name for name in names if name not in hosts]:
            raise bad_request(f"{strangers[0]!r} is not a member of this group.")
        return await self._fleet.perform([hosts[name] for name in names], action, self._pattern)

    async def close(self) -> None:
        await self.remove(handle.host for handle in self.handles)
