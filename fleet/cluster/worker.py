"""A worker runs one site's shards. Every worker also helps to run the workflows."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import anyio
from cachetools import LRUCache
from temporalio import activity
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from fleet.cluster import messages
from fleet.cluster.client import connect, failure, identity, retrying, start_of
from fleet.cluster.heartbeat import HeartbeatLease
from fleet.cluster.labels import Labels, gate_key
from fleet.cluster.messages import Assignment, Job, ShardEnd
from fleet.cluster.secrets import parse_reference
from fleet.cluster.settings import DEFAULT_SITE, ClusterSettings
from fleet.cluster.shard import DROPPED, ShardRunner, WorkerContext
from fleet.cluster.workflows import LockService, RunWorkflow, ShardWorkflow, shard_options
from fleet.errors import bad_request, did_you_mean
from fleet.faults import internal_error
from fleet.inventory.inventory import Inventory
from fleet.inventory.secrets import Secrets, references_of
from fleet.redact import Secret
from fleet.scheduler.engine import Engine
from fleet.store.home import state_folder
from fleet.wording import counted

# This is high because a barrier needs all of a batch's shards at once. The run limits the work.
_MOST_SHARDS = 100_000
_JOBS_KEPT = 8
_SHUTDOWN_TIMEOUT = timedelta(seconds=15)
_SIGNAL_SECONDS = 3.0


async def serve_site(
    inventory: Inventory,
    settings: ClusterSettings,
    site: str,
    *,
    secrets: Sequence[str],
    workdir: Path | None,
    shared_key: Secret | None,
    say: Callable[[str], None],
) -> None:
    """Serve until SIGINT or SIGTERM. Started hosts then stop, and the rest go to other workers."""
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    hosts = {name: host for name, host in inventory.hosts.items() if host.site in (None, site)}
    if not hosts:
        sites = sorted({host.site or DEFAULT_SITE for host in inventory.hosts.values()})
        message = f"the inventory has no host at the site {site!r}.{did_you_mean(site, sites)}"
        raise bad_request(message, f"Its sites are: {', '.join(sites)}.")
    offered = [parse_reference(each) for each in secrets]
    async with aclosing(Engine(state_folder())) as engine:
        await engine.journal.ready()
        key = await anyio.to_thread.run_sync(gate_key, engine.home, shared_key)
        labels = Labels(key, site, hosts.values())
        await Secrets().learn(references_of(inventory.hosts.values()))
        client = await connect(settings)
        shards = _Shards(WorkerContext(site, engine, client, hosts, offered, workdir, labels), say)
        # Keep few polls open: each poll of a frozen worker holds one task until that times out.
        worker = partial(Worker, client, max_concurrent_activity_task_polls=1)
        for_shards = worker(
            task_queue=messages.site_queue(site),
            activities=[shards.play],
            max_concurrent_activities=_MOST_SHARDS,
            graceful_shutdown_timeout=_SHUTDOWN_TIMEOUT,
        )
        for_workflows = worker(
            task_queue=messages.WORKFLOW_QUEUE,
            activities=[shards.start],
            workflows=[RunWorkflow, ShardWorkflow, LockService],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_workflow_task_polls=2,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        )
        count = f"{counted(len(hosts), 'host', commas=False)} of the site {site}"
        try:
            # The workflows stop last, because the shards' last reports may need them.
            async with for_workflows, for_shards:
                say(f"worker {identity()}: serving {count} for {settings.address}")
                await stopping.wait()
                shards.stop()
        except RuntimeError as error:
            raise failure(settings, error) from None


class _Shards:
    def __init__(self, worker: WorkerContext, say: Callable[[str], None]) -> None:
        self._worker = worker
        self._client = worker.client
        self._say = say
        self._jobs = LRUCache[str, Job](_JOBS_KEPT)
        self._playing: set[ShardRunner] = set()
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        for play in self._playing:
            play.stop("its worker was shut down")

    @activity.defn(name=messages.START_SHARDS)
    async def start(self, shards: list[Assignment]) -> None:
        """Start each shard's workflow. A retry is safe, because an id can be used only once."""
        once = WorkflowIDReusePolicy.REJECT_DUPLICATE
        for shard in shards:
            with suppress(WorkflowAlreadyStartedError):
                await self._client.start_workflow(
                    ShardWorkflow.run, shard, id_reuse_policy=once, **shard_options(shard)
                )

    @activity.defn(name=messages.PLAY_SHARD)
    async def play(self, assignment: Assignment) -> None:
        """Run one shard. Temporal never retries this, and no input is sent after it ends."""
        lease, reported = HeartbeatLease(assignment.worker_timeout), False
        why = DROPPED
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep, lease, tasks.cancel_scope)
                await lease.granted.wait()
                reported = await self._play(assignment, lease)
                tasks.cancel_scope.cancel()
        except* Exception as raised:
            first: Exception = raised
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            why = internal_error(first).message
        finally:
            if not reported:
                self._say(f"shard {assignment.shard}: given up: {why}")
        if not reported:
            # The shard's workflow reports this too, unless someone has terminated it.
            run = self._client.get_workflow_handle(assignment.run)
            with anyio.move_on_after(_SIGNAL_SECONDS), suppress(RPCError):
                await run.signal(RunWorkflow.closed, ShardEnd(assignment.shard, "lost"))
            raise ApplicationError(why, non_retryable=True) from None

    async def _keep(self, lease: HeartbeatLease, scope: anyio.CancelScope) -> None:
        handle = self._client.get_async_activity_handle(task_token=activity.info().task_token)

        async def heartbeat(timeout: timedelta) -> None:
            # The SDK's heartbeat resets its local timer, but does not say whether it arrived.
            activity.heartbeat()
            await handle.heartbeat(rpc_timeout=timeout)

        await lease.keep(heartbeat)
        scope.cancel()

    async def _play(self, assignment: Assignment, lease: HeartbeatLease) -> bool:
        play = ShardRunner(self._worker, assignment, await self._job(assignment), lease)
        if self._stopped:
            return True
        self._playing.add(play)
        try:
            reported = await play.play()
        finally:
            self._playing.discard(play)
        if reported:
            why = play.run.stopped
            self._say(f"shard {assignment.shard}: {f'stopped: {why}' if why else 'ended'}")
        return reported

    async def _job(self, assignment: Assignment) -> Job:
        run, first = assignment.run, assignment.first_execution
        if (job := self._jobs.get(first)) is None:
            start = await retrying(lambda: start_of(self._client, run, first))
            if (job := start.job) is None:
                raise bad_request(f"run {run} has no playbook")
            self._jobs[first] = job
        return job
