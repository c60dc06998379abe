"""A recorded run, in the terms that every form of report shares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from fleet.errors import Code
from fleet.results import Entered, Problem, Status, StepResult
from fleet.store.job import WorkLeft
from fleet.store.recorded import RecordedRun
from fleet.store.schema import ALWAYS, ON_FAILURE, RECOVER, RunRow, StepKey

RUNNING, STOPPED = "running", "stopped"
BY_URGENCY = ("unknown", "failed", "unreachable", "yielded", STOPPED, "skipped", RUNNING, "ok")


class Step(NamedTuple):
    item: str | None
    position: tuple[int, ...]
    """The playbook's section, the step in it, then its place in each loop and include."""
    result: StepResult
    key: str

    @property
    def status(self) -> str:
        return _shown(self.result.status.value, self.result.error)

    @property
    def ended(self) -> float:
        return self.result.started + self.result.ms / 1000


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one host or one item ended."""

    run: str
    name: str
    host: str | None
    status: str
    error: Problem | None
    steps: list[Step]
    measures: dict[str, float]
    started: float | None
    ended: float | None
    outputs: dict[str, Any] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)
    entered: Entered | None = None
    handling: Problem | None = None
    """The failure that its handlers were dealing with, when `error` ended them."""

    @property
    def seconds(self) -> float:
        return max(0.0, self.ended - self.started) if self.started and self.ended else 0.0

    @property
    def failed_step(self) -> Step | None:
        found = [step for step in self.steps if self.error and step.result.error == self.error]
        # A handler may fail in the very same way as the step that it follows.
        handlers = ((ON_FAILURE,), (ALWAYS,), (RECOVER,))
        own = [step for step in found if step.position[:1] not in handlers]
        return own[-1] if own else next(iter(found), None)

    def before_handlers(self) -> Self:
        status = Status.of(self.handling.code).value if self.handling else self.status
        return replace(self, status=status, error=self.handling or self.error, handling=None)

    def for_people(self) -> Self:
        """A host that was stopped has not failed, unless it had before."""
        if _shown(self.status, self.error) != STOPPED:
            return self
        return self.before_handlers() if self.handling else replace(self, status=STOPPED)

    @property
    def output(self) -> str:
        """The output of the step that failed, or else of the last step that had any."""
        steps = [failed] if (failed := self.failed_step) else reversed(self.steps)
        return next(filter(None, (output_of(step.result) for step in steps)), "")


@dataclass(frozen=True, slots=True)
class Account:
    row: RunRow
    state: str
    """`ended`, `running`, or `interrupted` if its process died."""
    hosts: list[Outcome]
    items: list[Outcome]
    left: WorkLeft | None = None
    """What is left of this run, of those that it retried, and of its retries."""
    other_hosts: list[Outcome] = field(default_factory=list)
    """The hosts of the runs that it retried, which it did not start again."""

    @classmethod
    def of(cls, run: RecordedRun, left: WorkLeft | None = None) -> Self:
        hosts = {name: _host(run, name) for name in run.hosts}
        steps: dict[tuple[str, str | None], list[Step]] = {}
        for name, host in hosts.items():
            for step in host.steps:
                steps.setdefault((name, step.item), []).append(step)
        items = []
        for key, item in run.result.items.items() if run.items else ():
            own = steps.get((item.host or "", key), [])
            unfinished = run.running and not run.items[key].result
            status, error = (RUNNING, None) if unfinished else (item.status.value, item.error)
            outcome = Outcome(run.row.id, key, item.host, status, error, own, {}, *_span(own))
            cells = run.cells.get(key, {})
            items.append(replace(outcome, outputs=item.outputs, cells=cells, entered=item.entered))
        state = "ended" if run.row.ended else RUNNING if run.running else "interrupted"
        return cls(run.row, state, list(hosts.values()), items, left)

    def after(self, earlier: Sequence[Account]) -> Self:
        """Add what the earlier runs of its job, oldest first, did and this one did not repeat.

        A retry's files usually replace the first run's, so they must tell of every item.
        """
        runs: list[Account] = [*earlier, self]
        items = {item.name: item for each in runs for item in each.items}
        hosts = {host.name: host for each in runs for host in each.hosts}
        others = [host for host in hosts.values() if host.run != self.row.id]
        return replace(self, items=list(items.values()), other_hosts=others)

    @property
    def own_items(self) -> list[Outcome]:
        return [item for item in self.items if item.run == self.row.id]

    @property
    def hosts_of_job(self) -> str:
        """Such as "1 unknown, 7 ok", by the last run that had each host."""
        counts = count_by_status(host.status for host in (*self.hosts, *self.other_hosts))
        return ", ".join(f"{count:,} {status}" for status, count in counts.items())

    @property
    def ended(self) -> float:
        """When the run ended. If it has not, when its latest host did."""
        return self.row.ended or max([self.row.started, *(h.ended or 0 for h in self.hosts)])


def _shown(status: str, error: Problem | None) -> str:
    return STOPPED if status == "failed" and error and error.code is Code.STOPPED else status


def count_by_status(statuses: Iterable[str]) -> dict[str, int]:
    counts = Counter(statuses)
    return {status: counts[status] for status in BY_URGENCY if counts[status]}


def output_of(step: StepResult) -> str:
    parts = (step.data.get(name) for name in ("stdout", "stderr", "text"))
    return "\n".join(part.rstrip("\r\n") for part in parts if part and isinstance(part, str))


def timestamp(unix: float) -> str:
    """ISO 8601, in local time with its offset."""
    return datetime.fromtimestamp(unix).astimezone().isoformat(timespec="milliseconds")


def _host(run: RecordedRun, name: str) -> Outcome:
    recorded = run.hosts[name]
    result, row = recorded.result, recorded.row
    unended = () if row.result else recorded.unfinished
    steps = [_step(key, each.result) for key, each in recorded.steps.items() if key not in unended]
    status, error = (
        (RUNNING, None) if run.running and not row.result else (result.status.value, result.error)
    )
    first, last = _span(steps)
    # A resumed host's row has the time of the resume, so its first step may be earlier.
    started = min(filter(None, (row.started, first)), default=None)
    ended = (row.ended or last) if started else None
    outcome = Outcome(run.row.id, name, name, status, error, steps, result.measures, started, ended)
    handling = Problem.model_validate_json(row.handling) if row.handling else None
    return replace(outcome, outputs=result.outputs, handling=handling)


def _step(key: str, result: StepResult) -> Step:
    parts = StepKey.of(key)
    return Step(parts.item, parts.position, result, key)


def _span(steps: Iterable[Step]) -> tuple[float | None, float | None]:
    timed = [step for step in steps if step.result.started]
    return (
        min((step.result.started for step in timed), default=None),
        max((step.ended for step in timed), default=None),
    )
