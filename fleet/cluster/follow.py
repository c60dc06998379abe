"""Reads a run's history as it grows, and records what happens in the submitter's `Run`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import anyio
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.service import RPCError

from fleet.cluster import records
from fleet.cluster.client import RPC_TIMEOUT, decoded, retrying
from fleet.cluster.messages import FORCED_RESULTS, ForcedResult, Reply, Report, Start
from fleet.cluster.settings import DEFAULT_SITE
from fleet.cluster.shard_scheduler import no_worker, outcome_unknown
from fleet.cluster.workflows import RunWorkflow
from fleet.errors import Code, FleetError
from fleet.report.elsewhere import Keeper
from fleet.results import ItemResult, Problem, Status
from fleet.scheduler.run import Run

_POLL_SECONDS = 0.25
_QUIET_SECONDS = 2.0
_QUERY_TIMEOUT = timedelta(seconds=5)


class HistoryReader:
    def __init__(self, client: Client, run: Run, start: Start, first_execution: str) -> None:
        earlier = start.job.earlier if start.job else {}
        self.touched = set(earlier)
        """The hosts to which something is known to have been sent."""
        self.keepers: dict[str, Keeper] = {}
        """For each host with a kept screen, the worker that has it."""
        self._client = client
        self._run = run
        self._state = start.state
        self._execution: str | None = first_execution
        self._handle = client.get_workflow_handle(run.id)
        self._hosts = {host.name: host for host in run.hosts}
        self._started: set[str] = set()
        self._claims = {host: each.item for host, each in earlier.items()}
        self._reports: dict[str, int] = {}
        self._last_answer = anyio.current_time()
        self._has_begun = self._no_workers = self._settled = False

    async def follow(self) -> bool:
        """Wait for the run's end. Return False if the cluster is lost, as the run may go on."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._read, tasks.cancel_scope)
            with self._run.stopping.scope:
                await self._while_answered()
            if self._run.stopped or self._no_workers:
                with suppress(RPCError):
                    await self._bring_to_an_end(tasks.cancel_scope)
                await anyio.sleep(RPC_TIMEOUT.total_seconds())  # `_read` usually cancels this.
            tasks.cancel_scope.cancel()
        if self._settled:
            self._end_the_rest()
        return self._settled

    async def stop(self, reason: str) -> None:
        await self._handle.signal(RunWorkflow.stop, reason, rpc_timeout=RPC_TIMEOUT)

    async def _while_answered(self) -> None:
        """Return when the workflow stops answering. With no worker, it cannot report anything."""
        state, waited, reachable = self._state, 0.0, False
        while waited < state.site_wait + (state.worker_timeout if self._has_begun else 0):
            began = anyio.current_time()
            await anyio.sleep(_POLL_SECONDS)
            recent = began < self._last_answer + _QUIET_SECONDS
            if self._has_begun and (recent or await self._answers()):
                waited = 0.0
                continue
            # A silent workflow and an unreachable server are different faults, each timed from 0.
            if await self._server_answers() != reachable:
                waited, reachable = 0.0, not reachable
            # Time that this process spent offline or suspended does not count against the workers.
            waited += min(anyio.current_time() - began, _QUERY_TIMEOUT.total_seconds() * 2)
        self._no_workers = reachable

    async def _answers(self) -> bool:
        try:
            await self._handle.query(RunWorkflow.poll, "", rpc_timeout=_QUERY_TIMEOUT)
        except (RPCError, WorkflowQueryFailedError):
            return False
        self._last_answer = anyio.current_time()
        return True

    async def _server_answers(self) -> bool:
        with anyio.move_on_after(_QUERY_TIMEOUT.total_seconds()), suppress(RPCError):
            await self._handle.describe()
            return True
        return False

    async def _bring_to_an_end(self, following: anyio.CancelScope) -> None:
        if self._run.stopped:
            await self.stop(self._run.stopped)
            # The workers know of the stop. A second one leaves their results to be collected later.
            self._run.on_second_stop = following.cancel
            with anyio.move_on_after(self._state.worker_timeout * 2):
                await anyio.sleep(_QUIET_SECONDS)
                while self._started or anyio.current_time() < self._last_answer + _QUIET_SECONDS:
                    await anyio.sleep(_POLL_SECONDS)
        # No host can start after this, so the history then lists every host that started.
        await self._handle.terminate(
            reason=self._run.stopped or "no worker", rpc_timeout=RPC_TIMEOUT
        )

    async def _read(self, scope: anyio.CancelScope) -> None:
        with suppress(RPCError):
            while self._execution:
                handle = self._client.get_workflow_handle(self._run.id, run_id=self._execution)
                history, self._execution = handle.fetch_history_events(wait_new_event=True), None
                while event := await retrying(lambda: anext(history, None)):  # noqa: B023
                    await self._read_event(event)
                    await anyio.lowlevel.checkpoint()
            self._settled = True
        scope.cancel()

    async def _read_event(self, event: HistoryEvent) -> None:
        match event.WhichOneof("attributes"):
            case "workflow_task_completed_event_attributes":
                self._last_answer, self._has_begun = anyio.current_time(), True
            case "workflow_execution_update_accepted_event_attributes":
                request = event.workflow_execution_update_accepted_event_attributes.accepted_request
                self._reported(await decoded(request.input.args.payloads, Report))
            case "workflow_execution_update_completed_event_attributes":
                outcome = event.workflow_execution_update_completed_event_attributes.outcome
                if outcome.HasField("success"):
                    self._replied(await decoded(outcome.success.payloads, Reply))
            case "workflow_properties_modified_event_attributes":
                memo = event.workflow_properties_modified_event_attributes.upserted_memo
                for forced in await decoded([memo.fields[FORCED_RESULTS]], list[ForcedResult]):
                    self._end(forced.hosts, forced.status, forced.error)
            case "workflow_execution_continued_as_new_event_attributes":
                continued = event.workflow_execution_continued_as_new_event_attributes
                self._execution = continued.new_execution_run_id

    def _reported(self, report: Report) -> None:
        if report.number <= self._reports.get(report.shard, 0):
            return
        self._reports[report.shard] = report.number
        for record in json.loads(report.records):
            kind, host = record[:2]
            if host in self._run.ended:
                continue
            records.replay(self._run, record)
            if kind == "ended":
                self._started.discard(host)
            elif kind == "pictured":
                self.keepers[host] = Keeper(report.worker, report.shard)
            elif kind == "step" and record[4]:
                self.touched.add(host)
            elif kind == "item" and record[3]:
                self._claims.pop(host, None)
            elif kind == "item" and host is None:
                self._claims = {who: key for who, key in self._claims.items() if key != record[2]}

    def _replied(self, reply: Reply) -> None:
        self._claims.update(reply.claims)
        for name in reply.started:
            if name not in self._started and name not in self._run.ended:
                self._started.add(name)
                self._run.host_started(self._hosts[name])

    def _end(self, hosts: Iterable[str], status: Status, error: Problem) -> None:
        run = self._run
        for name in hosts:
            self._started.discard(name)
            if name in run.ended:
                continue
            if status is Status.UNKNOWN and (key := self._claims.pop(name, None)) is not None:
                result = ItemResult(status=status, host=name, error=error, entered="maybe")
                run.item_moved(key, name, result)
            run.host_ended(name, status, error)

    def _end_the_rest(self) -> None:
        run = self._run
        why = "the run was ended before this host's worker said how it went"
        self._end(sorted(self._started), Status.UNKNOWN, outcome_unknown(why))
        if not self._no_workers:
            run.stopping.request("the run's workflow was terminated", 0.0)
            return
        for name, host in self._hosts.items():
            error = no_worker(host.site or DEFAULT_SITE, self._state.site_wait)
            self._end([name], Status.UNREACHABLE, error)


def end_as_unknown(run: Run) -> None:
    """End the record of a run that this process can no longer follow."""
    hint = f"Collect its results: fleet play --cluster ADDRESS --resume {run.id}"
    error = FleetError(Code.OUTCOME_UNKNOWN, "the run may be going on, on the cluster", hint)
    for key, item in run.items.items():
        if item.status is Status.SKIPPED:  # Any host may have taken it since.
            run.items[key] = item.model_copy(update={"entered": "maybe"})
    for host in run.hosts:
        if host.name not in run.ended:
            run.host_ended(host.name, Status.UNKNOWN, Problem.of(error))
