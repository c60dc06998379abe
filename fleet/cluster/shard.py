"""Runs one shard on a worker, with the same scheduler and playbook runner as a local run."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from temporalio.client import Client
from temporalio.service import RPCError

from fleet.actions.paths import safe_name
from fleet.cluster import bundle
from fleet.cluster.client import identity
from fleet.cluster.coordinator import RunWideSlot, WorkflowCoordinator
from fleet.cluster.heartbeat import HeartbeatLease
from fleet.cluster.labels import Labels
from fleet.cluster.lock_client import LockClient
from fleet.cluster.messages import Assignment, Job, Progress
from fleet.cluster.records import ShardRun
from fleet.cluster.secrets import ShardSecrets
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Endpoint, Host, SecretRef
from fleet.limb.caller import Caller
from fleet.playbook.host import play_host
from fleet.playbook.plan import Plan
from fleet.playbook.play import check_host
from fleet.playbook.resume import replay_steps
from fleet.playbook.state import ResumeState
from fleet.scheduler.engine import Engine
from fleet.scheduler.fanout import Outcome, Slot, fan_out
from fleet.scheduler.stopping import GRACE_SECONDS
from fleet.store.history import KeptFrames
from fleet.store.home import environment
from fleet.store.journal import keeps_screens
from fleet.store.schema import BEFORE_INPUT, SEEN_FRAME
from fleet.telemetry import joined

DROPPED = "the run has gone on without this worker"
_LEAVING_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class WorkerContext:
    """What all of a worker's shards share."""

    site: str
    engine: Engine
    client: Client
    hosts: dict[str, Host]
    secrets: Sequence[SecretRef]
    workdir: Path | None
    labels: Labels


class ShardRunner:
    def __init__(
        self, worker: WorkerContext, assignment: Assignment, job: Job, lease: HeartbeatLease
    ) -> None:
        # These ids become folder names, and whoever starts a workflow can choose them.
        if any(safe_name(name) != name for name in (assignment.run, assignment.shard)):
            raise bad_request(f"{assignment.run!r} is not the id of a run")
        self._worker = worker
        self._assignment = assignment
        self._job = job
        self._plan: Plan | FleetError = bad_request("the playbook has not been read")
        hosts = [worker.hosts.get(name) or _unknown_host(name) for name in assignment.hosts]
        self._secrets = ShardSecrets(hosts, worker.secrets)
        self._locks = LockClient(worker.client, assignment, lease, worker.labels)
        self._coordinator = WorkflowCoordinator(
            worker.client, assignment, self._locks, worker.engine.journal
        )
        caller = Caller(
            job.caller, "cluster", secrets=self._secrets, check_before_write=lease.check
        )
        self.run = ShardRun(worker.engine, caller, hosts, assignment.shard, job, self._coordinator)

    def stop(self, reason: str, grace: float = GRACE_SECONDS) -> None:
        self._coordinator.wants_more = False
        self.run.stop(reason, grace)

    async def play(self) -> bool:
        """Return whether the workflow has received the result of every host that started."""
        if not self._job.keeps_screens or self._job.traces_only_failures:
            setting = "failures" if self._job.keeps_screens and keeps_screens() else "none"
            # This affects only this task and its children, not the shards of other runs.
            environment.set({**environment.get(), "FLEET_SCREENSHOTS": setting})
        with tempfile.TemporaryDirectory(prefix="fleet-", ignore_cleanup_errors=True) as folder:
            await self._prepare(Path(folder))
            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._locks.serve)
                    tasks.start_soon(self._report_until_dropped, tasks.cancel_scope)
                    await self._drive()
                    await self._coordinator.flush()
                    tasks.cancel_scope.cancel()
            finally:
                # If this fails, the next shard that wants one of these machines frees the locks.
                with anyio.move_on_after(_LEAVING_SECONDS, shield=True), suppress(RPCError):
                    await self._locks.leave()
        return self._coordinator.all_answered

    async def _report_until_dropped(self, scope: anyio.CancelScope) -> None:
        await self._coordinator.serve(self.stop)
        if len(self.run.ended) < len(self.run.hosts):
            self.stop(DROPPED, 0.0)
        scope.cancel()

    async def _prepare(self, folder: Path) -> None:
        worker, engine = self._worker, self._worker.engine
        workdir = worker.workdir or engine.history.folder_of(self._assignment.run) / "out"
        forbidden = frozenset([engine.home.resolve()] if worker.workdir else [])
        try:
            await engine.journal.ready()
            plan = await anyio.to_thread.run_sync(
                bundle.unpack, self._job, folder, workdir, forbidden
            )
            plan.refuse_unreadable(self.run.hosts)
            self.run.row = self.run.row._replace(recovers=bool(plan.playbook.recover))
            await self._secrets.prepare(plan.playbook)
            self.run.vars_digests = plan.vars_digests(self.run.hosts, self._assignment.run)
            self._plan = plan
        except FleetError as error:
            self._plan = error

    async def _drive(self) -> None:
        run = self.run
        with joined(self._job.traceparent), self._worker.engine.events.listening(run.relay):
            run.begin()
            try:
                await fan_out(run, self._coordinator, self._work, len(run.hosts))
            finally:
                self._coordinator.wants_more = False
                run.end()

    async def _work(self, host: Host, slot: Slot) -> Outcome:
        plan, run = self._plan, self.run
        if host.name not in self._worker.hosts:
            raise bad_request(
                f"the worker {identity()} has no such host at the site {self._worker.site!r}",
                "Add it to the worker's inventory, and start the worker again.",
            )
        if isinstance(plan, FleetError):
            raise plan.again()
        if self._job.check:
            return await check_host(plan, run, self._locks, host)
        earlier = await self._earlier(host.name)
        async with self._locks.machine(host, plan.timeout):
            shared = RunWideSlot(self._coordinator, host.name)
            return await play_host(plan, run, self._coordinator, host, shared, earlier)

    async def _earlier(self, host: str) -> ResumeState:
        progress, basis = self._job.earlier.get(host), self.run.vars_digests[host]
        if progress and progress.steps and progress.basis not in (None, basis):
            raise FleetError(
                Code.STOPPED,
                "its vars have changed since the run began, so its steps are not the same",
                "Put them back in the workers' inventory, or start over with --failed.",
            )
        self.run.based_on(host, basis)
        if progress is None:
            return ResumeState()
        replay_steps(self.run, host, progress.steps, progress.unfinished)
        why = progress.unfenced
        unfenced = FleetError(why.code, why.message, why.hint) if why else None
        seen, before = await anyio.to_thread.run_sync(self._kept_here, host, progress)
        frame, pointer = seen[host] if unfenced and host in seen else (unfenced, None)
        return ResumeState(
            progress.steps,
            progress.item,
            frame,
            pointer,
            progress.unfinished,
            before[host][0] if host in before else None,
            progress.attempt,
            progress.entered,
            progress.left_mid_item,
        )

    def _kept_here(self, host: str, progress: Progress) -> tuple[KeptFrames, KeptFrames]:
        """The frames for a resume, if the host's last step was performed by this worker."""
        history = self._worker.engine.history
        # Temporal's JSON sorts the keys, so the steps are not in their order.
        for key, step in sorted(progress.steps.items(), key=lambda it: it[1].result.started)[-1:]:
            if shard := history.shard_of_step(self._assignment.run, host, key, step.result.started):
                return history.screens(shard, SEEN_FRAME, host), history.screens(
                    shard, BEFORE_INPUT, host
                )
        return {}, {}


def _unknown_host(name: str) -> Host:
    """Make a placeholder for a host that is not in this worker's inventory. It is never dialled."""
    return Host(name, Endpoint(name, "ssh", "", 0))
