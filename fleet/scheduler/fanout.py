"""Running hosts' work independently, with a limit on how many run at once."""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext

import anyio

from fleet.actions.perform import status_of
from fleet.errors import Code, FleetError
from fleet.faults import as_fleet_error
from fleet.inventory.host import Host
from fleet.results import Problem, Status
from fleet.scheduler.coordinator import Coordinator
from fleet.scheduler.rollout import BATCH_FAILED
from fleet.scheduler.run import Run

DEFAULT_CONCURRENCY = 100
RETRY_HINT = "Mend the cause, then start these hosts with `fleet play --failed`."

Outcome = tuple[Status, Problem | None]


def held_back(reason: str) -> FleetError:
    """The error of a host that the rollout lets go no further."""
    if not reason.startswith(BATCH_FAILED):
        return FleetError(Code.STOPPED, reason, RETRY_HINT)
    return FleetError(
        Code.STOPPED,
        f"{reason}, which stops a rollout whatever max_failures permits",
        f"{RETRY_HINT} To go on past such a batch, set `stop_after_failed_batch: false` in "
        "the playbook's `rollout`.",
    )


class Slot:
    """One of the `concurrency` places. A host holds it while it works."""

    def __init__(self, free_slots: asyncio.Semaphore) -> None:
        self._free_slots = free_slots
        self._held = True

    @asynccontextmanager
    async def given_up(self) -> AsyncIterator[None]:
        self.release()
        yield
        await self._free_slots.acquire()
        self._held = True

    def release(self) -> None:
        if self._held:
            self._held = False
            self._free_slots.release()


Work = Callable[[Host, Slot], Awaitable[Outcome]]


async def fan_out(
    run: Run, coordinator: Coordinator, work: Work, concurrency: int, gap: float = 0.0
) -> None:
    """Do the work for each of the run's hosts that has not ended, until `run.stop`.

    Hosts start `gap` seconds apart.
    """
    next_start = -math.inf
    free_slots = asyncio.Semaphore(concurrency)

    async def run_host(host: Host, slot: Slot) -> None:
        try:
            run.host_started(host)
            try:
                status, error = await work(host, slot)
            except Exception as raised:
                known = as_fleet_error(raised)
                status, error = status_of(known), Problem.of(known)
            await coordinator.host_ended(host.name, run.host_ended(host.name, status, error))
        finally:
            slot.release()

    with run.stopping.scope:
        # For a single host, a task of its own would only add to its latency.
        async with anyio.create_task_group() if len(run.hosts) > 1 else nullcontext() as hosts:
            for host in run.hosts:
                if host.name in run.ended:
                    continue
                await coordinator.wait_for_batch(host.name)
                await free_slots.acquire()
                if (reason := await coordinator.admit(host.name)) is None and gap:
                    await anyio.sleep_until(next_start)
                    # A little lateness is made up for, but a wait for a batch causes no burst.
                    now = anyio.current_time()
                    next_start = (next_start if now - next_start < gap / 2 else now) + gap
                    reason = await coordinator.admit(host.name)
                if reason is None:
                    if hosts:
                        hosts.start_soon(run_host, host, Slot(free_slots))
                    else:
                        await run_host(host, Slot(free_slots))
                    continue
                free_slots.release()
                result = run.host_ended(host.name, Status.SKIPPED, Problem.of(held_back(reason)))
                await coordinator.host_ended(host.name, result)
