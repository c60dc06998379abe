"""Turning a request to play into a run, for either executor, before any machine is touched.

`prepare` checks the playbook and chooses its hosts. The executor then calls `set_up_run`, which
makes the `Run`: afresh, as a check, resumed or retried.
"""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import anyio

from fleet.actions.paths import Paths
from fleet.actions.secret import UsesSecrets
from fleet.documents.fields import parse_duration
from fleet.errors import bad_request
from fleet.inventory.host import Host
from fleet.inventory.inventory import Inventory
from fleet.inventory.references import to_ref
from fleet.inventory.secrets import references_of
from fleet.limb.caller import Caller
from fleet.playbook import resume
from fleet.playbook.model import RolloutSettings
from fleet.playbook.outputs import cells_of
from fleet.playbook.parse import load_playbook, placed
from fleet.playbook.plan import Plan
from fleet.playbook.request import PlayRequest
from fleet.playbook.retry import retry_of
from fleet.playbook.state import ResumeState
from fleet.results import RunResult
from fleet.scheduler.engine import Engine
from fleet.scheduler.resolving import locked_run
from fleet.scheduler.run import Run
from fleet.store.history import KeptFrames
from fleet.store.schema import BEFORE_INPUT, SEEN_FRAME


@dataclass(frozen=True, slots=True)
class PreparedPlay:
    """A request whose playbook is loaded and checked, and whose hosts are chosen."""

    request: PlayRequest
    caller: Caller
    inventory: Inventory
    plan: Plan
    hosts: list[Host]
    pattern: str
    deadline: float | None


Executor = Callable[[Engine, PreparedPlay], Awaitable[RunResult]]
"""Runs a prepared play: in this process, or on a cluster."""


async def prepare(
    request: PlayRequest, caller: Caller, inventory: Inventory, paths: Paths
) -> PreparedPlay:
    plan, hosts, pattern = plan_of(request, inventory, paths)
    if request.timeout is not None:
        plan = replace(plan, timeout=parse_duration(request.timeout))
    plan.validate(hosts)
    deadline = None if request.deadline is None else parse_duration(request.deadline)
    references = references_of(hosts)
    for step in () if caller.agent else plan.playbook.every_step():
        settings = step.fixed.secret_settings() if isinstance(step.fixed, UsesSecrets) else []
        references |= {to_ref(each, step.folder) for each in settings if isinstance(each, dict)}
    await caller.secrets.learn(references)
    return PreparedPlay(request, caller, inventory, plan, hosts, pattern, deadline)


def plan_of(
    request: PlayRequest, inventory: Inventory, paths: Paths
) -> tuple[Plan, list[Host], str]:
    """The playbook's plan, the hosts that it would run on, and their pattern."""
    playbook, limit = request.playbook, request.limit
    if isinstance(playbook, str | os.PathLike):
        playbook = load_playbook(os.fspath(playbook), paths)
    plan = Plan.of(playbook, request.vars, paths)
    with placed(playbook.place):
        if not (pattern := plan.pattern or limit):
            raise bad_request("the playbook has no `hosts`.", "Add it, or give `limit=`.")
        hosts = inventory.select(pattern)
    if limit and limit != pattern:
        chosen = {host.name for host in inventory.select(limit)}
        if not (hosts := [host for host in hosts if host.name in chosen]):
            raise bad_request(f"`limit=` {limit!r} leaves none of the hosts in {pattern!r}.")
    return plan, hosts, pattern


@dataclass(frozen=True, slots=True)
class RunSetup:
    """A run that has not begun, and what an executor needs to carry it out."""

    run: Run
    rollout: RolloutSettings
    unclaimed_items: Sequence[str] = ()
    resume_states: dict[str, ResumeState] = field(default_factory=dict)
    notices: Sequence[str] = ()


@asynccontextmanager
async def set_up_run(
    engine: Engine, prepared: PreparedPlay, *, on_cluster: bool = False
) -> AsyncIterator[RunSetup]:
    """Carry out the run inside this block, so that no other process resumes or retries it too."""
    request, plan, hosts = prepared.request, prepared.plan, prepared.hosts
    rollout = plan.playbook.settings.rollout
    if request.check:
        name, pattern = plan.playbook.name, prepared.pattern
        run = Run(engine, prepared.caller, hosts, kind="check", name=name, pattern=pattern)
        yield RunSetup(run, RolloutSettings())
    elif request.resume:
        async with locked_run(engine, request.resume) as (recorded, job):
            resume.refuse_mismatch(recorded, plan)
            resume.refuse_if_retried(recorded, job)
            hosts = resume.same_hosts(recorded, plan, hosts)
            run = resume.same_run(engine, prepared.caller, hosts, recorded)
            seen: KeptFrames = {}
            before: KeptFrames = {}
            # On a cluster, the workers have the hosts' vars and frames.
            if not on_cluster:
                run.vars_digests = plan.vars_digests(hosts, run.id)
                screens = partial(engine.history.screens, run.id)
                seen = await anyio.to_thread.run_sync(screens, SEEN_FRAME)
                before = await anyio.to_thread.run_sync(screens, BEFORE_INPUT)
            states, keys = resume.restore(run, recorded, seen, before)
            yield RunSetup(run, rollout, keys, states)
    elif request.failed:
        async with locked_run(engine, request.failed) as (recorded, job):
            resume.refuse_mismatch(recorded, plan)
            retry = retry_of(recorded, job, plan, hosts)
            run = _new_run(engine, prepared, retry.hosts, retry.items)
            run.row = run.row._replace(pattern=recorded.row.pattern, retry_of=recorded.row.id)
            yield RunSetup(run, rollout, retry.items, retry.states, retry.notices)
    else:
        keys = list(plan.items or ())
        yield RunSetup(_new_run(engine, prepared, hosts, keys), rollout, keys)


def _new_run(engine: Engine, prepared: PreparedPlay, hosts: list[Host], items: list[str]) -> Run:
    plan, caller = prepared.plan, prepared.caller
    run = Run(engine, caller, hosts, kind="play", name=plan.playbook.name, pattern=prepared.pattern)
    run.row = run.row._replace(digest=plan.digest(run.id), recovers=bool(plan.playbook.recover))
    run.vars_digests = plan.vars_digests(hosts, run.id)
    run.expect_items(items)
    run.cells = cells_of(plan)
    return run
