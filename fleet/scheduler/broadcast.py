"""One action on many hosts, as a run."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

from fleet.actions.base import Action
from fleet.actions.control import Control
from fleet.actions.perform import perform
from fleet.inventory.host import Host
from fleet.limb.caller import Caller
from fleet.limb.handle import LimbHandle
from fleet.results import RunResult, Status
from fleet.scheduler.coordinator import LocalCoordinator
from fleet.scheduler.engine import Engine
from fleet.scheduler.fanout import Outcome, Slot, fan_out
from fleet.scheduler.rollout import Rollout
from fleet.scheduler.run import Run
from fleet.scheduler.stopping import StopObserver


async def broadcast(
    engine: Engine,
    caller: Caller,
    hosts: Sequence[Host],
    action: Action,
    *,
    pattern: str,
    concurrency: int,
    connect_within: float = math.inf,
    on_ok: Callable[[LimbHandle], None] | None = None,
) -> RunResult:
    """`on_ok` is called with the handle of each host that succeeds, before it is released."""
    # A takeover must not wait for the journal, which a stopped process may have locked.
    if not isinstance(action, Control):
        await engine.journal.ready()
    run = Run(engine, caller, hosts, kind="action", name=action.label, pattern=pattern)

    async def work(host: Host, slot: Slot) -> Outcome:
        own = action.for_one_of_many(host.name) if len(hosts) > 1 else action
        observer = StopObserver(run.stopping)
        step = run.step_context(engine.gate, connect_within, observer)
        record = partial(run.step_ended, host.name, step.key)
        async with engine.limbs.using(host, caller) as handle:
            async with handle.exclusive_to_run(run.id) if own.is_input else nullcontext():
                performed = await observer.watch(perform(own, handle, step, record))
            record(performed)
            if on_ok and performed.result.status is Status.OK:
                on_ok(handle)
        return performed.result.status, performed.result.error

    run.begin()
    try:
        coordinator = LocalCoordinator(engine.gate, Rollout([host.name for host in hosts]))
        await fan_out(run, coordinator, work, concurrency)
    finally:
        result = run.end()
    return result
