"""The executor that hands a run to a cluster, and keeps the run's journal here."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

import anyio
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from fleet.cluster import bundle, messages
from fleet.cluster.client import CONVERTER, RPC_TIMEOUT, connect, failure, start_of
from fleet.cluster.follow import HistoryReader, end_as_unknown
from fleet.cluster.messages import Job, Progress, RunState, Start
from fleet.cluster.secrets import refuse_leaks, secret_references
from fleet.cluster.settings import DEFAULT_SITE, ClusterSettings
from fleet.cluster.workflows import RunWorkflow, task_timeout
from fleet.errors import FleetError, bad_request
from fleet.inventory.secrets import references_of
from fleet.playbook.model import Playbook
from fleet.playbook.prepare import PreparedPlay, RunSetup, set_up_run
from fleet.playbook.resume import replay_steps, same_run
from fleet.report.elsewhere import note_keepers
from fleet.results import HostResult, Problem, RunResult, Status
from fleet.scheduler.engine import Engine
from fleet.scheduler.run import Run
from fleet.store.journal import keeps_screens, screenshots
from fleet.store.recorded import RecordedRun
from fleet.store.schema import AuditRow
from fleet.telemetry import joined

# Temporal's limit is 2 MB.
_MOST_BYTES = 1_900_000


async def cluster_executor(
    settings: ClusterSettings, engine: Engine, prepared: PreparedPlay
) -> RunResult:
    """With `settings` bound, this is the `Executor` that runs a playbook on a cluster."""
    if prepared.plan.playbook.settings.rollout.ramp:
        hint = "Run the load test from one controller, or use `batches`."
        raise bad_request("a cluster cannot keep to `rollout.ramp`.", hint)
    job, resume = await _job(prepared), prepared.request.resume
    await engine.journal.ready()
    client = await connect(settings)
    try:
        if resume and (result := await _collect(engine, prepared, client, resume)):
            return result
        async with set_up_run(engine, prepared, on_cluster=True) as setup:
            run = setup.run
            sites = [host.site or DEFAULT_SITE for host in run.hosts]
            ended = {name: result.status for name, result in run.ended.items()}
            state = RunState(
                hosts=[host.name for host in run.hosts],
                sites=sites,
                statuses=[ended.get(host.name) for host in run.hosts],
                batches=list(setup.rollout.batches),
                max_failures=setup.rollout.max_failures,
                items=list(setup.unclaimed_items),
                concurrency=prepared.request.concurrency,
                workers={site: await _workers_at(client, site) for site in sorted(set(sites))},
                site_wait=settings.site_wait,
                worker_timeout=settings.worker_timeout,
                deadline=prepared.deadline,
                stop_after_failed_batch=setup.rollout.stop_after_failed_batch,
                waits_for_items=True,
            )
            job.pattern, job.items, job.earlier = run.row.pattern, list(run.items), _progress(setup)
            start = Start(state, job)
            await _refuse_if_large(start)
            notices = [*setup.notices, *prepared.plan.warnings()]
            return await _follow(client, run, start, None, notices)
    except RPCError as error:
        raise failure(settings, error) from None


async def _job(prepared: PreparedPlay) -> Job:
    """Pack the playbook for the workers. Raises if it would carry a secret."""
    plan, hosts, caller, request = prepared.plan, prepared.hosts, prepared.caller, prepared.request
    if isinstance(request.playbook, Playbook):
        raise bad_request("a cluster needs the playbook's file.", "Give its path.")
    references = references_of(hosts).union(each for _, each in secret_references(plan.playbook))
    known = await caller.secrets.learn(references)
    packed = await anyio.to_thread.run_sync(bundle.pack, os.fspath(request.playbook), plan, hosts)
    variables = bundle.pack_variables(plan.extra)
    await anyio.to_thread.run_sync(refuse_leaks, packed, variables, known)
    return Job(
        packed, variables, plan.timeout, request.check, plan.playbook.name, prepared.pattern,
        caller.name, traceparent="", items=[], earlier={}, keeps_screens=keeps_screens(),
        traces_only_failures=screenshots() == "failures",
    )  # fmt: skip


def _progress(setup: RunSetup) -> dict[str, Progress]:
    """What each resumed host had done. Frames stay on the worker that saw them."""
    progress = {}
    for name, state in setup.resume_states.items():
        if state.steps or state.item or state.left_mid_item:
            seen, digest = state.seen_frame, setup.run.vars_digests[name]
            unfenced = Problem.of(seen) if isinstance(seen, FleetError) else None
            progress[name] = Progress(
                dict(state.steps),
                state.item,
                unfenced,
                digest,
                dict(state.unfinished),
                state.attempt,
                state.entered,
                state.left_mid_item,
            )
    return progress


async def _collect(
    engine: Engine, prepared: PreparedPlay, client: Client, wanted: str
) -> RunResult | None:
    """Follow a run whose outcome this journal lacks. Return None for any other run."""
    await engine.journal.flush()
    recorded, name = None, prepared.plan.playbook.name
    with suppress(FleetError):
        recorded = await anyio.to_thread.run_sync(engine.history.run, wanted, "play")
    if recorded and (recorded.running or not recorded.row.cluster):
        return None
    if recorded is None and wanted == "last":
        hint = "To follow a run that was submitted elsewhere, give its id."
        raise bad_request("the journal has no run yet.", hint)
    run_id = recorded.row.id if recorded else wanted
    if recorded and recorded.row.cluster == "foreign":
        recorded = None
    try:
        found = await client.get_workflow_handle(run_id).describe(rpc_timeout=RPC_TIMEOUT)
        first = found.raw_info.first_run_id
        start = await start_of(client, run_id, first)
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        message = f"the cluster has no run {run_id!r}."
        raise bad_request(message, "Check `address=` and `namespace=`.") from None
    state, job, known = start.state, start.job, prepared.inventory.hosts
    if job is None or job.name != name:
        raise bad_request(f"run {run_id} was not of {name!r}.")
    if missing := [host for host in state.hosts if host not in known]:
        raise bad_request(f"run {run_id} has hosts that the inventory lacks, such as {missing[0]}.")
    hosts, caller = [known[host] for host in state.hosts], prepared.caller
    if recorded:
        run = same_run(engine, caller, hosts, recorded)
    else:
        kind = "check" if job.check else "play"
        run = Run(engine, caller, hosts, kind=kind, name=name, pattern=job.pattern, run_id=run_id)
        run.row = run.row._replace(cluster="foreign")
    _copy_earlier_results(run, state, job, recorded)
    notices = []
    if recorded is None and (run.ended or len(run.items) < len(job.items)):
        notices.append("this run was resumed: only its submitter has what ended before that")
    with joined(job.traceparent):
        return await _follow(client, run, start, first, notices)


def _copy_earlier_results(
    run: Run, state: RunState, job: Job, recorded: RecordedRun | None
) -> None:
    """If the workflow is itself a resume, its history lacks what ended before it began."""
    unclaimed = set(state.items)
    left = unclaimed | {progress.item for progress in job.earlier.values()}
    run.expect_items([key for key in job.items if recorded or key in left])
    before = recorded.result if recorded else RunResult(run=run.id, trace_id="", hosts={})
    run.items.update({key: item for key, item in before.items.items() if key not in unclaimed})
    for name, status in zip(state.hosts, state.statuses, strict=True):
        if status:
            run.ended[name] = before.hosts.get(name) or HostResult(status=status)
    for name, progress in job.earlier.items():
        replay_steps(run, name, progress.steps, progress.unfinished)


async def _follow(
    client: Client, run: Run, start: Start, first: str | None, notices: Sequence[str]
) -> RunResult:
    """Start the workflow, unless its `first` execution is given, and follow it to its end."""
    engine, once_settled, settled = run.engine, run.row.cluster, False
    run.row, run.relayed = run.row._replace(cluster=once_settled or "pending"), True
    # If this process dies, these intents make the journal say `unknown` instead of `skipped`.
    intents = [
        AuditRow(
            run.id, f"cluster-{at}", time.time(), "cluster", run.caller.name, run.caller.surface,
            host.name, "play", f"by a worker of the site {host.site or DEFAULT_SITE}",
        )
        for at, host in enumerate(run.hosts)
        if host.name not in run.ended
    ]  # fmt: skip
    run.begin()
    try:
        for notice in notices:
            run.notice(notice)
        await engine.journal.commit(*intents)
        reader = HistoryReader(client, run, start, first or await _submit(client, run, start))
        try:
            settled = await reader.follow()
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True), suppress(RPCError):
                await reader.stop("the run was cancelled")
            raise
    finally:
        if settled:
            run.row = run.row._replace(cluster=once_settled)
        else:
            end_as_unknown(run)
        result = run.end()
    for row in intents if settled else ():
        status = result.hosts[row.host].status
        sent = status is Status.UNKNOWN or row.host in reader.touched
        engine.journal.put(row._replace(status=status.value, sent=sent))
    await run.save()
    try:
        await anyio.to_thread.run_sync(note_keepers, engine.history, run.id, reader.keepers)
    except OSError as error:
        run.notice(f"the workers that have this run's screens cannot be noted: {error.strerror}")
    return result


async def _submit(client: Client, run: Run, start: Start) -> str:
    if start.job:
        # Workers that trace share the run's trace even if the submitter does not trace.
        unseen_parent = f"00-{run.row.trace_id}-{secrets.token_hex(8)}-01"
        start.job.traceparent = run.engine.traceparent_of(run.id) or unseen_parent
    handle = await client.start_workflow(
        RunWorkflow.run,
        start,
        id=run.id,
        task_queue=messages.WORKFLOW_QUEUE,
        task_timeout=task_timeout(start.state.worker_timeout),
        id_conflict_policy=WorkflowIDConflictPolicy.FAIL,
        rpc_timeout=RPC_TIMEOUT,
    )
    return handle.first_execution_run_id or ""


async def _workers_at(client: Client, site: str) -> int:
    """An estimate, because the server lists a worker for some minutes after its last poll."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=messages.site_queue(site)),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    found = await client.workflow_service.describe_task_queue(
        request, retry=True, timeout=RPC_TIMEOUT
    )
    return len(found.pollers)


async def _refuse_if_large(start: Start) -> None:
    [payload] = await CONVERTER.encode([start])
    if (size := len(payload.data)) > _MOST_BYTES:
        raise bad_request(
            f"the playbook with its files, items and hosts is {size / 1e6:.1f} MB when compressed, "
            f"and a cluster takes {_MOST_BYTES / 1e6:.1f} MB.",
            bundle.TOO_LARGE_HINT,
        )
