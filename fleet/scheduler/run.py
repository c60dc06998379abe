"""One run: gathers what its hosts did, tells the listeners, and keeps the journal."""

from __future__ import annotations

import json
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fleet.actions.perform import Performed
from fleet.errors import Code, FleetError, failed_to_connect
from fleet.events import HostEnded, HostStarted, ItemsDone, Measured, Notice, RunEnded, RunStarted
from fleet.inventory.host import Host
from fleet.limb.caller import Caller
from fleet.limb.gate import Gate
from fleet.limb.step import StepContext, StepObserver
from fleet.redact import scrub
from fleet.results import Entered, HostResult, ItemResult, Problem, RunResult, Status, StepResult
from fleet.scheduler.engine import Engine
from fleet.scheduler.stopping import Stop
from fleet.store.journal import KeptScreen
from fleet.store.schema import CellsRow, HostRow, ItemRow, RunRow, Stage, StepRow
from fleet.store.standing import CONTROLLER_FAULTS
from fleet.store.traces import TraceBudget
from fleet.store.witness import Witness


class StepMark(NamedTuple):
    """What the journal notes of a playbook's step, beside its result."""

    stage: Stage | None = None
    entered: Entered | None = None


PLAIN = StepMark()


def new_run_id() -> str:
    # Long enough that the hundreds of actions which a program makes in a second do not collide.
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"


class Run:
    """One action or playbook on a set of hosts, from `begin` to `end`.

    Its executor reports each step, item and host. It builds the result and writes the journal.
    """

    def __init__(
        self,
        engine: Engine,
        caller: Caller,
        hosts: Sequence[Host],
        *,
        kind: str,
        name: str,
        pattern: str,
        run_id: str | None = None,
    ) -> None:
        self.engine = engine
        self.caller = caller
        self.hosts = hosts
        self.id = run_id or new_run_id()
        process = engine.presence.announce()
        self.row = RunRow(
            self.id, kind, scrub(name), pattern, caller.name, "", process, time.time()
        )
        self.stopping = Stop()
        self.witness = Witness(engine.home, self.id)
        self.trace_budget = TraceBudget()
        self.handling: dict[str, Problem] = {}
        """By host: the failure whose handlers it is running."""
        self.vars_digests: dict[str, str | None] = {}
        self.resumed = False
        self.relayed = False
        """Whether workers do the work. They then make the hosts' spans and metrics."""
        self.on_second_stop: Callable[[], None] | None = None
        self.ended: dict[str, HostResult] = {}
        self.items: dict[str, ItemResult] = {}
        self.items_done: set[str] = set()
        self.steps_written: defaultdict[str, int] = defaultdict(int)
        """By host. It orders the host's steps in the journal."""
        self.cells: dict[str, dict[str, str]] = {}
        """The items' own cells, which `begin` writes to the journal for reports."""
        self._positions = {host.name: at for at, host in enumerate(hosts)}
        self._item_positions: dict[str, int] = {}
        self._steps: dict[str, list[StepResult]] = {}
        self._measures: dict[str, dict[str, float]] = {}
        self._outputs: dict[str, dict[str, Any]] = {}
        self._started: dict[str, float] = {}

    def step_context(
        self, gate: Gate, connect_within: float = math.inf, observer: StepObserver | None = None
    ) -> StepContext:
        journal, home = self.engine.journal, self.engine.home
        return StepContext(
            self.id, journal, gate, connect_within=connect_within, home=home, observer=observer
        )

    def begin(self) -> None:
        engine, row, names = self.engine, self.row, tuple(self._positions)
        engine.runs[self.id] = self
        engine.events.emit(RunStarted(self.id, row.kind, row.name, row.pattern, names))
        trace_id = engine.trace_id_of(self.id) or secrets.token_hex(16)
        self.row = row._replace(trace_id=trace_id, stopped=None)
        # Clear a resumed host's old result, so that it is not believed after another crash.
        hosts = [
            HostRow(self.id, name, at, vars_digest=self.vars_digests.get(name))
            for at, name in enumerate(names)
            if name not in self.ended
        ]
        items = [ItemRow(self.id, *each) for each in self._item_positions.items()]
        cells = [
            CellsRow(self.id, key, json.dumps(row))
            for key, row in self.cells.items()
            if key in self.items
        ]
        engine.journal.put(self.row, *hosts, *([] if self.resumed else items), *cells)
        for name, result in self.ended.items():
            engine.events.emit(HostEnded(self.id, name, result))
        self._count_items()

    def expect_items(self, keys: Sequence[str]) -> None:
        self._item_positions = {key: at for at, key in enumerate(keys)}
        self.items = {key: ItemResult(status=Status.SKIPPED) for key in keys}

    @property
    def stopped(self) -> str | None:
        """Why the run was stopped."""
        return self.stopping.reason

    def stop(self, reason: str, grace: float = 0.0) -> None:
        """Send nothing new, and wait for at most `grace` seconds to see what became of input."""
        if self.stopped and not grace and self.on_second_stop:
            self.on_second_stop()
        if grace and not self.stopped and (self.stopping.sending or self.relayed):
            self.notice(
                f"{reason}. Nothing new is sent. Waiting up to {grace:g} s to see the outcome of "
                "what was sent; Ctrl-C stops at once."
            )
        if not self.stopped and self.id in self.engine.runs:
            self.row = self.row._replace(stopped=scrub(reason))
            self.engine.journal.put(self.row)
        self.stopping.request(reason, grace)

    def notice(self, message: str) -> None:
        self.engine.events.emit(Notice(self.id, scrub(message)))

    def host_started(self, host: Host) -> None:
        self._started[host.name] = time.time()
        event = HostStarted(self.id, host.name, host.endpoint.protocol, host.groups)
        self.engine.events.emit(event)

    def step_replayed(self, host: str, result: StepResult) -> None:
        self._steps.setdefault(host, []).append(result)
        self.steps_written[host] += 1

    def step_ended(
        self,
        host: str,
        step: str,
        performed: Performed,
        seen: KeptScreen | None = None,
        mark: StepMark = PLAIN,
    ) -> None:
        """Record a step. Its result and the frame seen after it are written together."""
        steps, result = self._steps.setdefault(host, []), performed.result
        unreached = not steps and failed_to_connect(result.data)
        if not performed.sent and (performed.code is Code.STOPPED or unreached):
            return  # It never began: the host was stopped, or could not be reached.
        steps.append(result)
        if performed.code in CONTROLLER_FAULTS and not performed.sent and self.row.kind == "play":
            return  # It stays out of the journal, so that a resume runs it again.
        self.write_step(host, step, performed, seen, mark)

    def write_step(
        self, host: str, step: str, performed: Performed, screen: KeptScreen | None, mark: StepMark
    ) -> None:
        """Write how far a step has got to the journal. A later call for the step replaces this."""
        raw, result = performed.data or {}, performed.result
        scrubbed = [name for name, value in raw.items() if _differs(value, result.data.get(name))]
        self.steps_written[host] += 1
        row = StepRow(
            self.id, host, step, self.steps_written[host], result.model_dump_json(),
            json.dumps(scrubbed) if scrubbed else "[]", performed.sent, *mark,
        )  # fmt: skip
        self.engine.journal.put(row, *([screen] if screen else []))

    def measured(self, host: str, name: str, seconds: float, *, replayed: bool = False) -> None:
        self._measures.setdefault(host, {})[name] = seconds
        if not replayed:
            self.engine.events.emit(Measured(self.id, host, name, seconds))

    def host_produced(self, host: str, outputs: dict[str, Any]) -> None:
        self._outputs[host] = outputs

    def item_moved(
        self, key: str, host: str | None, result: ItemResult | None, attempt: str = ""
    ) -> None:
        """An item was claimed (no result yet), has ended, or was given back (no host)."""
        self.items[key] = result or ItemResult(status=Status.SKIPPED, host=host)
        as_json = result.model_dump_json() if result else None
        sent = result is not None and result.entered != "no"
        self.engine.journal.put(
            ItemRow(self.id, key, self._item_positions[key], host, as_json, sent, attempt)
        )
        if result and key not in self.items_done:
            self.items_done.add(key)
            self._count_items()

    def item_cut_short(
        self, key: str, host: str, entered: Entered, error: Problem | None = None
    ) -> None:
        """The journal keeps it as claimed, so that a resume goes on with it on the same host."""
        status, error = (Status.FAILED, error) if error else self._cut_short(host)
        self.items[key] = ItemResult(status=status, host=host, error=error, entered=entered)

    def _count_items(self) -> None:
        if self.items and self.id in self.engine.runs:
            self.engine.events.emit(ItemsDone(self.id, len(self.items_done), len(self.items)))

    def host_ended(self, host: str, status: Status, error: Problem | None) -> HostResult:
        result = self.ended[host] = HostResult(
            status=status,
            error=error,
            steps=self._steps.pop(host, []),
            measures=self._measures.pop(host, {}),
            outputs=self._outputs.pop(host, {}),
        )
        as_json = result.model_dump_json(exclude={"steps"})
        started = self._started.pop(host, None)
        row = HostRow(self.id, host, self._positions[host], as_json, self.vars_digests.get(host))
        if (handled := self.handling.pop(host, None)) and handled != error:
            row = row._replace(handling=handled.model_dump_json())
        self.engine.journal.put(row._replace(started=started, ended=time.time()))
        self.engine.events.emit(HostEnded(self.id, host, result))
        return result

    def _cut_short(self, host: str) -> tuple[Status, Problem | None]:
        """The outcome of a host that was stopped part-way or never started."""
        steps = self._steps.get(host, [])
        # With `recover`, a host may have gone on after an unknown step.
        latest = steps[-1:] if self.row.recovers else steps
        if unknown := [step for step in latest if step.status is Status.UNKNOWN]:
            return Status.UNKNOWN, unknown[0].error
        if steps and self.row.kind == "action":
            return steps[-1].status, steps[-1].error
        hint = None if self.row.kind == "play" else "Run it again for this host."
        error = FleetError(Code.STOPPED, self.stopped or "the run was cancelled", hint)
        return Status.FAILED if steps else Status.SKIPPED, Problem.of(error)

    def end(self) -> RunResult:
        for host in self._positions:
            if host not in self.ended:
                self.host_ended(host, *self._cut_short(host))
        hosts = {name: self.ended[name] for name in self._positions}
        result = RunResult(run=self.id, trace_id=self.row.trace_id, hosts=hosts, items=self.items)
        self.engine.journal.put(self.row._replace(ended=time.time()))
        del self.engine.runs[self.id]
        self.engine.events.emit(RunEnded(self.id, result))
        return result

    async def save(self) -> None:
        """Wait until the journal has the run. A failure is a notice, as the result matters more."""
        try:
            await self.engine.journal.flush()
        except FleetError as error:
            self.notice(f"{error.message}. This run's record is incomplete.")
        else:
            self.witness.remove()


def _differs(raw: Any, stored: Any) -> bool:
    return bool(raw != stored) and json.dumps(raw, default=str) != json.dumps(stored, default=str)
