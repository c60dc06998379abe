"""The workflows of a run, a shard and the lock service. Their rules are in other modules."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, TimeoutType
from temporalio.exceptions import TimeoutError as TimedOut

from fleet.cluster import lock_service, messages
from fleet.cluster.messages import Assignment, LockReply, LockRequest, LockState, Reply, Report
from fleet.cluster.shard_scheduler import ShardScheduler

# These are far below the server's limits (51,200 events, 50 MB, 2,000 updates), so that another
# worker can replay a history well within `task_timeout`.
_MOST_EVENTS = 500
_MOST_BYTES = 6_000_000
_STARTS_AT_ONCE = 20
_LONGEST_SHARD = timedelta(days=365)


def task_timeout(worker_timeout: float) -> timedelta:
    """How long a frozen worker can hold up a workflow whose task it has taken."""
    return timedelta(seconds=min(10.0, max(4.0, worker_timeout / 3)))


def shard_options(assignment: Assignment) -> dict[str, Any]:
    return {
        "id": assignment.shard,
        "task_queue": messages.WORKFLOW_QUEUE,
        "task_timeout": task_timeout(assignment.worker_timeout),
        "memo": {messages.WORKER_TIMEOUT: assignment.worker_timeout},
    }


def _needs_new_history() -> bool:
    info = workflow.info()
    return workflow.all_handlers_finished() and (
        info.get_current_history_length() > _MOST_EVENTS
        or info.get_current_history_size() > _MOST_BYTES
        or info.is_continue_as_new_suggested()
    )


@workflow.defn(name="fleet.run")
class RunWorkflow:
    """Coordinates one run. The submitter reads the run's results from its history."""

    @workflow.init
    def __init__(self, start: messages.Start) -> None:
        info, state = workflow.info(), start.state
        prefix = f"{info.workflow_id}.{info.first_execution_run_id[-6:]}"
        self._scheduler = ShardScheduler(state, prefix)
        self._changed = False
        if state.began is None:
            state.began = info.workflow_start_time.timestamp()
            # A run must not begin by surprise when a worker appears days later.
            if workflow.time() - state.began > state.site_wait + state.worker_timeout:
                self._scheduler.halt("no worker was there when the run was submitted")

    @workflow.run
    async def run(self, start: messages.Start) -> None:
        scheduler = self._scheduler
        deadline = asyncio.create_task(self._keep_deadline())
        by_activity = workflow.patched("start-shards-by-activity")
        while True:
            try:
                shards = scheduler.hand_out(_STARTS_AT_ONCE if by_activity else None)
                self._changed = len(shards) == _STARTS_AT_ONCE and by_activity
                new = [self._assignment(*each) for each in shards.items()]
                await asyncio.shield(_start_shards(new) if by_activity else _start_children(new))
                if scheduler.forced_results:
                    workflow.upsert_memo({messages.FORCED_RESULTS: scheduler.forced_results})
                    scheduler.forced_results = []
                if scheduler.finished:
                    deadline.cancel()
                    return
                if _needs_new_history():
                    workflow.continue_as_new(messages.Start(scheduler.snapshot()))
                await workflow.wait_condition(lambda: self._changed)
            except asyncio.CancelledError:
                self.stop("the run's workflow was cancelled")

    @workflow.update
    def report(self, report: Report) -> Reply:
        self._is_ours(report)
        self._changed = True
        return self._scheduler.report(report)

    @report.validator
    def _is_ours(self, report: Report) -> None:
        if not self._scheduler.expects(report):
            raise ApplicationError("the run no longer has this shard", type=messages.SHARD_GONE)

    @workflow.query(name="news")
    def poll(self, shard: str) -> messages.PollReply:
        return self._scheduler.poll(shard)

    @workflow.signal
    def closed(self, end: messages.ShardEnd) -> None:
        self._scheduler.close(end)
        self._changed = True

    @workflow.signal
    def stop(self, reason: str) -> None:
        self._scheduler.halt(reason)
        self._changed = True

    async def _keep_deadline(self) -> None:
        state = self._scheduler.state
        if state.deadline is not None and state.began is not None:
            await workflow.sleep(max(0.001, state.began + state.deadline - workflow.time()))
            self.stop(f"the run reached its deadline of {state.deadline:g} s")

    def _assignment(self, name: str, shard: messages.Shard) -> Assignment:
        info, state, hosts = workflow.info(), self._scheduler.state, list(shard.waiting)
        run, waits = info.workflow_id, (state.site_wait, state.worker_timeout)
        return Assignment(run, info.first_execution_run_id, name, shard.site, hosts, *waits)


async def _start_shards(shards: list[Assignment]) -> None:
    """Shards are not children: Temporal limits those, and a barrier needs all shards at once."""
    if shards:
        timeout = task_timeout(shards[0].worker_timeout)
        retries = RetryPolicy(maximum_interval=timeout)
        await workflow.execute_activity(
            messages.START_SHARDS, shards, start_to_close_timeout=timeout, retry_policy=retries
        )


def _start_children(shards: list[Assignment]) -> Awaitable[object]:
    """Only a history that an earlier release began still starts its shards in this way."""
    abandon = workflow.ParentClosePolicy.ABANDON
    start = partial(workflow.start_child_workflow, ShardWorkflow.run, parent_close_policy=abandon)
    return asyncio.gather(*(start(each, **shard_options(each)) for each in shards))


@workflow.defn(name="fleet.shard")
class ShardWorkflow:
    """Runs for as long as a worker may be driving the shard's hosts.

    It is a workflow of its own because an activity would not outlive the run's `continue_as_new`.
    """

    @workflow.run
    async def run(self, assignment: Assignment) -> None:
        end = messages.ShardEnd(assignment.shard, "done")
        try:
            await workflow.execute_activity(
                messages.PLAY_SHARD,
                assignment,
                task_queue=messages.site_queue(assignment.site),
                schedule_to_start_timeout=timedelta(seconds=assignment.site_wait),
                start_to_close_timeout=_LONGEST_SHARD,
                heartbeat_timeout=timedelta(seconds=assignment.worker_timeout),
                retry_policy=RetryPolicy(maximum_attempts=1),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError as error:
            timed_out = error.cause.type if isinstance(error.cause, TimedOut) else None
            end.how = "unclaimed" if timed_out is TimeoutType.SCHEDULE_TO_START else "lost"
        with suppress(FailureError):  # The run has ended.
            await workflow.get_external_workflow_handle(assignment.run).signal("closed", end)


@workflow.defn(name="fleet.warden")
class LockService:
    """Holds the machine locks and the credential gate. Each namespace has one, which never ends."""

    @workflow.init
    def __init__(self, state: LockState) -> None:
        self._state = state

    @workflow.run
    async def run(self, state: LockState) -> None:
        await workflow.wait_condition(_needs_new_history)
        workflow.continue_as_new(self._state)

    @workflow.update(name="hear")
    def answer(self, requests: list[LockRequest]) -> list[LockReply]:
        return [lock_service.answer(self._state, request, workflow.time()) for request in requests]
