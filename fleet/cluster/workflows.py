"""The three workflows: a run, one of its shards, and the warden. Their rules live elsewhere."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, TimeoutType
from temporalio.exceptions import TimeoutError as TimedOut

from fleet.cluster import messages, warden
from fleet.cluster.ledger import Ledger
from fleet.cluster.messages import (
    Closing,
    News,
    Order,
    Plea,
    Reply,
    Report,
    Ruling,
    Shard,
    Start,
    WardenState,
)

# Far below the server's limits (51,200 events, 50 MB, 2,000 updates), so that another worker can
# replay a history well within `task_timeout`.
_MOST_EVENTS = 500
_MOST_BYTES = 6_000_000
_LONGEST_SHARD = timedelta(days=365)


def task_timeout(worker_timeout: float) -> timedelta:
    """How long a frozen worker can hold up a workflow whose task it has taken."""
    return timedelta(seconds=min(10.0, max(4.0, worker_timeout / 3)))


def _history_is_long() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_length() > _MOST_EVENTS
        or info.get_current_history_size() > _MOST_BYTES
        or info.is_continue_as_new_suggested()
    )


@workflow.defn(name="fleet.run")
class RunWorkflow:
    """The run's coordinator. Its history is the run's journal."""

    @workflow.init
    def __init__(self, start: Start) -> None:
        info, state = workflow.info(), start.state
        self._ledger = Ledger(state, f"{info.workflow_id}.{info.first_execution_run_id[-6:]}")
        self._moved = False
        if state.began is None:
            state.began = info.workflow_start_time.timestamp()
            # Nobody expects a run to begin when a worker turns up next week.
            if workflow.time() - state.began > state.site_wait + state.worker_timeout:
                self._ledger.halt("no worker was there when the run was submitted")

    @workflow.run
    async def run(self, start: Start) -> None:
        ledger = self._ledger
        deadline = asyncio.create_task(self._keep_deadline())
        while True:
            try:
                self._moved = False
                await asyncio.shield(asyncio.gather(*map(self._send, ledger.hand_out().items())))
                if ledger.verdicts:
                    workflow.upsert_memo({messages.VERDICTS: ledger.verdicts})
                    ledger.verdicts = []
                if ledger.finished:
                    deadline.cancel()
                    return
                if _history_is_long() and workflow.all_handlers_finished():
                    workflow.continue_as_new(Start(ledger.snapshot()))
                await workflow.wait_condition(lambda: self._moved)
            except asyncio.CancelledError:
                self.stop("the run's workflow was cancelled")

    @workflow.update
    def report(self, report: Report) -> Reply:
        self._is_ours(report)
        self._moved = True
        return self._ledger.report(report)

    @report.validator
    def _is_ours(self, report: Report) -> None:
        if not self._ledger.expects(report):
            raise ApplicationError("the run no longer has this shard", type=messages.SHARD_GONE)

    @workflow.query
    def news(self, shard: str) -> News:
        return self._ledger.news(shard)

    @workflow.signal
    def closed(self, closing: Closing) -> None:
        self._ledger.close(closing)
        self._moved = True

    @workflow.signal
    def stop(self, reason: str) -> None:
        self._ledger.halt(reason)
        self._moved = True

    async def _keep_deadline(self) -> None:
        state = self._ledger.state
        if state.deadline is not None and state.began is not None:
            await workflow.sleep(max(0.001, state.began + state.deadline - workflow.time()))
            self.stop(f"the run reached its deadline of {state.deadline:g} s")

    async def _send(self, named: tuple[str, Shard]) -> None:
        (name, shard), info, state = named, workflow.info(), self._ledger.state
        order = Order(
            info.workflow_id,
            info.first_execution_run_id,
            name,
            shard.site,
            list(shard.waiting),
            state.site_wait,
            state.worker_timeout,
        )
        # A workflow of its own, because an activity would not outlive `continue_as_new`.
        await workflow.start_child_workflow(
            ShardWorkflow.run,
            order,
            id=name,
            task_timeout=task_timeout(state.worker_timeout),
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            memo={messages.WORKER_TIMEOUT: state.worker_timeout},
        )


@workflow.defn(name="fleet.shard")
class ShardWorkflow:
    """Runs for exactly as long as a worker may be driving the shard's hosts."""

    @workflow.run
    async def run(self, order: Order) -> None:
        closing = Closing(order.shard, "done")
        try:
            await workflow.execute_activity(
                messages.PLAY_SHARD,
                order,
                task_queue=messages.site_queue(order.site),
                schedule_to_start_timeout=timedelta(seconds=order.site_wait),
                start_to_close_timeout=_LONGEST_SHARD,
                heartbeat_timeout=timedelta(seconds=order.worker_timeout),
                retry_policy=RetryPolicy(maximum_attempts=1),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError as error:
            timed_out = error.cause.type if isinstance(error.cause, TimedOut) else None
            closing.how = "unclaimed" if timed_out is TimeoutType.SCHEDULE_TO_START else "lost"
        with suppress(FailureError):  # The run has ended.
            await workflow.get_external_workflow_handle(order.run).signal("closed", closing)


@workflow.defn(name="fleet.warden")
class WardenWorkflow:
    """One for each namespace, for ever."""

    @workflow.init
    def __init__(self, state: WardenState) -> None:
        self._state = state

    @workflow.run
    async def run(self, state: WardenState) -> None:
        await workflow.wait_condition(
            lambda: _history_is_long() and workflow.all_handlers_finished()
        )
        workflow.continue_as_new(self._state)

    @workflow.update
    def hear(self, pleas: list[Plea]) -> list[Ruling]:
        return [warden.rule(self._state, plea, workflow.time()) for plea in pleas]
