"""A shard's `Coordinator`: its line to the run's workflow."""

from __future__ import annotations

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import anyio
from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowQueryFailedError,
    WorkflowQueryRejectedError,
    WorkflowUpdateFailedError,
)
from temporalio.common import QueryRejectCondition
from temporalio.service import RPCError, RPCStatusCode

from fleet.cluster.client import PATIENCE, identity, persistently
from fleet.cluster.messages import News, Note, Order, Reply, Report
from fleet.cluster.workflows import RunWorkflow
from fleet.errors import FleetError
from fleet.limb.gate import Gate
from fleet.results import HostResult, ItemResult
from fleet.scheduler.fanout import Slot
from fleet.scheduler.rollout import Position
from fleet.store.journal import Journal

_GATHER_SECONDS = 0.02
_RECORDS_WAIT = 0.5
_REPORT_BYTES = 900_000
_QUERY_PATIENCE = timedelta(seconds=3)


class Link:
    """While `serve` runs, what is posted goes in order, much to a report, and exactly once."""

    def __init__(self, client: Client, order: Order, gate: Gate, journal: Journal) -> None:
        self.gate = gate
        self.wants_more = True
        self._handle = client.get_workflow_handle(order.run)
        self._shard = order.shard
        self._journal = journal
        self._play = secrets.token_hex(4)
        self._outbox: deque[tuple[Note | None, str | None]] = deque()
        self._posted = self._answered = self._reports = 0
        self._urgent = asyncio.Event()
        self._replied = asyncio.Event()
        self._reply = Reply()
        self._started: set[str] = set()
        self._claims: dict[str, str | None] = {}
        self._reported_at = self._ask_in = 0.0

    def post(self, note: Note | None = None, record: str | None = None) -> int:
        self._outbox.append((note, record))
        self._posted += 1
        if note:
            self._urgent.set()
        return self._posted

    @property
    def all_answered(self) -> bool:
        return self._answered == self._posted

    async def flush(self) -> None:
        self._urgent.set()
        await self._until(lambda: self.all_answered)

    async def serve(self, halt: Callable[[str], None]) -> None:
        """Returns once the run has no such shard, which is also how a shard's last report ends."""
        while await self._report():
            if self._reply.halted:
                halt(self._reply.halted)
            await self._until_worth_reporting()

    async def wait_for_batch(self, host: str) -> None:
        """A shard is handed out only once its batch is due."""

    async def admit(self, host: str) -> str | None:
        await self._until(lambda: host in self._started or self._reply.stopped is not None)
        return None if host in self._started else self._reply.stopped

    async def barrier(self, host: str, position: Position) -> str | None:
        posted = self.post(Note("arrive", host, position))
        try:
            await self._until(lambda: self._answered >= posted and host not in self._reply.held)
        except anyio.get_cancelled_exc_class():
            self.post(Note("leave", host))
            raise
        return self._reply.stopped

    async def regain_slot(self, host: str) -> None:
        posted = self._posted
        await self._until(lambda: self._answered >= posted and host not in self._reply.parked)

    async def claim(self, host: str) -> str | None:
        self.post(Note("claim", host))
        await self._until(lambda: host in self._claims)
        return self._claims.pop(host)

    async def item_ended(self, key: str, result: ItemResult, *, entered: bool, again: bool) -> None:
        if again:
            self.post(Note("give_back", key))

    async def host_ended(self, host: str, result: HostResult) -> None:
        """`ShardRun` posts it, since it also hears of the hosts that a stop cuts short."""

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await self._replied.wait()

    async def _report(self) -> bool:
        self._urgent.clear()
        notes, records, size, taken = [], [], 0, 0
        while self._outbox and size < _REPORT_BYTES:
            note, record = self._outbox.popleft()
            notes += [note] if note else []
            records += [record] if record else []
            size, taken = size + len(record or "") + 100, taken + 1
        if self._outbox:
            self._urgent.set()
        self._reports += 1
        notes = self._without_stranded_claims(notes)
        if any(note.kind == "end" for note in notes):
            # Whoever hears of a host's end may look here at once for its screens and audit trail.
            with suppress(FleetError):
                await self._journal.flush()
        joined = f"[{','.join(records)}]"
        report = Report(
            self._shard, identity(), self._reports, notes, joined, self.wants_more, self._play
        )
        if (reply := await self._deliver(report)) is None:
            return False
        self._reply = reply
        self._started.update(self._reply.started)
        self._claims.update(self._reply.claims)
        self._answered += taken
        self._reported_at = anyio.current_time()
        self._replied.set()
        self._replied = asyncio.Event()
        return True

    def _without_stranded_claims(self, notes: list[Note]) -> list[Note]:
        """A host that was stopped while it asked for an item leaves that item to the others."""
        ended = [note.subject for note in notes if note.kind == "end"]
        unused = [key for host in ended if (key := self._claims.pop(host, None)) is not None]
        kept = [note for note in notes if note.kind != "claim" or note.subject not in ended]
        return [*(Note("give_back", key) for key in unused), *kept]

    async def _deliver(self, report: Report) -> Reply | None:
        # The report's number makes it safe to repeat, so each try is an update of its own.
        send = partial(
            self._handle.execute_update, RunWorkflow.report, report, rpc_timeout=PATIENCE
        )
        while True:
            try:
                reply: Reply = await persistently(send)
                return reply
            except WorkflowUpdateFailedError:
                return None
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise
            # The server says so of an update that it dropped, too.
            found = await persistently(self._handle.describe)
            if found.status is not WorkflowExecutionStatus.RUNNING:
                return None
            await anyio.sleep(_RECORDS_WAIT)

    async def _until_worth_reporting(self) -> None:
        async with anyio.create_task_group() as waiting:
            waiting.start_soon(self._watch_for_news)
            await self._urgent.wait()
            waiting.cancel_scope.cancel()
        await anyio.sleep(_GATHER_SECONDS)

    async def _watch_for_news(self) -> None:
        """By queries, which leave nothing in the history however long a shard waits."""
        while True:
            await anyio.sleep(self._ask_in or _RECORDS_WAIT / 2)
            if self._outbox and anyio.current_time() > self._reported_at + _RECORDS_WAIT:
                break
            with suppress(RPCError, WorkflowQueryFailedError):
                try:
                    news: News = await self._handle.query(
                        RunWorkflow.news,
                        self._shard,
                        reject_condition=QueryRejectCondition.NOT_OPEN,
                        rpc_timeout=_QUERY_PATIENCE,
                    )
                except WorkflowQueryRejectedError:
                    break
                self._ask_in = news.ask_in
                if news.waiting:
                    break
        self._urgent.set()


class RunWideSlot(Slot):
    """A place in the window that all of a run's workers share, which the workflow keeps."""

    def __init__(self, link: Link, host: str) -> None:
        self._link = link
        self._host = host

    @asynccontextmanager
    async def given_up(self) -> AsyncIterator[None]:
        yield
        await self._link.regain_slot(self._host)

    def release(self) -> None:
        """The host's end frees it."""
