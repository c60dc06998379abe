"""Recording what an operator has checked of a run that has ended: `fleet resolve`."""

from __future__ import annotations

import secrets
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio

from fleet.errors import Code, FleetError, bad_request, did_you_mean
from fleet.inventory.inventory import Inventory
from fleet.limb.caller import Caller
from fleet.redact import scrub
from fleet.results import ItemResult, Status
from fleet.scheduler.engine import Engine
from fleet.store.job import Job, WorkLeft
from fleet.store.recorded import RecordedRun
from fleet.store.schema import AuditRow, HostRow, ItemRow, Row, RunRow


@dataclass(frozen=True, slots=True)
class Resolved:
    """The rows and hosts that were recorded as checked, and what is left to do now."""

    items: list[str]
    hosts: list[str]
    left: WorkLeft


@asynccontextmanager
async def locked_run(engine: Engine, run_id: str) -> AsyncIterator[tuple[RecordedRun, Job]]:
    """Read a playbook's run and its retries, which nobody else can take up until the block ends."""
    history = engine.history
    await engine.journal.flush()
    found = await anyio.to_thread.run_sync(history.run, run_id, "play")
    job = await anyio.to_thread.run_sync(history.job, found)
    # Retries share their rows. Without rows, they have different hosts and may run side by side.
    locked = job.runs[0] if job.items else found
    busy = bad_request(f"run {found.row.id} is still going.", "Wait for it, or stop it first.")
    try:
        grant = engine.leases.acquire(f"run {locked.row.id}", str(id(job)), "another process")
    except FleetError as error:
        raise busy if error.code is Code.LEASE_NOT_HELD else error from None
    try:
        # Read it again: another process may have changed it before we had the lease.
        recorded = await anyio.to_thread.run_sync(history.run, found.row.id)
        job = await anyio.to_thread.run_sync(history.job, recorded)
        for run in (recorded, job.newest) if job.items else (recorded,):
            if run.running:
                raise busy
            _refuse_if_elsewhere(run.row)
        yield recorded, job
    finally:
        engine.leases.release(grant)


def _refuse_if_elsewhere(row: RunRow) -> None:
    if row.cluster == "foreign":
        message = f"run {row.id} was submitted elsewhere, and can be taken up only there."
        raise bad_request(message, "Or name the hosts to start over with `limit=`.")
    if row.cluster == "pending":
        raise bad_request(
            f"run {row.id} went on without this machine, on a cluster.",
            f"Where it was submitted, collect it: fleet play --cluster ADDRESS --resume {row.id}",
        )


async def resolve(
    engine: Engine,
    caller: Caller,
    run: str,
    keys: Sequence[str],
    entered: bool | None,
    pattern: str | None,
    inventory: Inventory,
) -> Resolved:
    """`pattern` may name any of the run's hosts, and the groups of `inventory`."""
    if bool(keys) != (entered is not None) or not (keys or pattern):
        raise bad_request(
            "name rows and say whether they are entered, or name hosts.",
            "As in: fleet resolve RUN KEY --as entered, or: fleet resolve RUN --host NAME",
        )
    async with locked_run(engine, run) as (recorded, job):
        if recorded.row.kind != "play":
            raise bad_request(f"run {run} was not of a playbook.", "`fleet runs` lists the runs.")
        items = [_checked_item(job, key, bool(entered)) for key in dict.fromkeys(keys)]
        hosts = list(_checked_hosts(job, pattern, inventory)) if pattern else []
        said = "entered" if entered else "not entered"
        remarks = [
            (item.run, job.items[item.item].host or "", f"item {item.item} is {said}")
            for item in items
        ]
        remarks += [(host.run, host.host, "the host may be used again") for host in hosts]
        rows: list[Row] = [*items, *hosts, *(_audited(caller, *each) for each in remarks)]
        await engine.journal.commit(*rows)
        now = await anyio.to_thread.run_sync(engine.history.run, recorded.row.id)
        left = (await anyio.to_thread.run_sync(engine.history.job, now)).work_left()
    return Resolved([item.item for item in items], [host.host for host in hosts], left)


def _checked_item(job: Job, key: str, entered: bool) -> ItemRow:
    if key not in job.items:
        message = f"run {job.newest.row.id} has no item {key!r}.{did_you_mean(key, job.items)}"
        raise bad_request(message, "`fleet report RUN --csv FILE` lists its items.")
    was, row = job.items[key], job.run_of_item[key].items[key]
    if entered:
        result = was.model_copy(update={"status": Status.OK, "error": None, "entered": "yes"})
    elif was.entered == "yes" and not was.resolved:
        raise bad_request(
            f"item {key!r} was seen to be entered, so it is not entered again.",
            "If it is missing all the same, play a table that has only this row.",
        )
    else:
        result = ItemResult(status=Status.SKIPPED, entered="no")
    as_json = result.model_copy(update={"resolved": True}).model_dump_json()
    return row._replace(host=result.host, result=as_json, entered=entered)


def _checked_hosts(job: Job, pattern: str, inventory: Inventory) -> Iterator[HostRow]:
    """Hosts that need no check are left as they are, so `all` is a safe pattern."""
    standings = job.standings()
    chosen = inventory.select_names(pattern, standings)
    if not (found := [standings[name] for name in chosen if name in standings]):
        raise bad_request(f"{pattern!r} selects no host of run {job.newest.row.id}.")
    for standing in found:
        if standing.needs_check or not (standing.may_retry or standing.may_resume):
            result = standing.host.result.model_dump_json(exclude={"steps"})
            yield standing.host.row._replace(result=result, checked=True)


def _audited(caller: Caller, run: str, host: str, detail: str) -> AuditRow:
    return AuditRow(
        run, secrets.token_hex(8), time.time(), "", caller.name, caller.surface, host, "resolve",
        scrub(detail), status=Status.OK.value, sent=False,
    )  # fmt: skip
