"""The results of a step, a host, an item and a run. `--json` prints these."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from fleet.errors import Code, FleetError
from fleet.redact import printable

if TYPE_CHECKING:
    from fleet.step_data import StepData
else:
    # Only type checkers know the keys. Pydantic would drop the keys that a plugin adds.
    StepData = dict[str, Any]

_MOST_FAILURES_NAMED = 20

Entered = Literal["no", "maybe", "yes"]
"""Whether a row exists in the application."""


def furthest(answers: Iterable[Entered]) -> Entered:
    """What several steps say together of one row."""
    given = set(answers)
    return "yes" if "yes" in given else "maybe" if "maybe" in given else "no"


def percentile_95(values: Collection[float]) -> float:
    """By the nearest rank, so it is one of the values."""
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


class Status(StrEnum):
    """How a step, a host or an item ended."""

    OK = "ok"
    FAILED = "failed"
    UNREACHABLE = "unreachable"
    YIELDED = "yielded"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"

    @classmethod
    def of(cls, code: Code) -> Status:
        return _STATUS_OF.get(code, cls.FAILED)


_STATUS_OF = {
    Code.UNREACHABLE: Status.UNREACHABLE,
    Code.LEASE_REVOKED: Status.YIELDED,
    Code.OUTCOME_UNKNOWN: Status.UNKNOWN,
}


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Problem(_Model):
    """An error as a value."""

    code: Code
    message: str
    hint: str

    @classmethod
    def of(cls, error: FleetError) -> Self:
        return cls(code=error.code, message=error.message, hint=error.hint)


class _Result(_Model):
    def raise_for_status(self) -> Self:
        """Return this result if it is ok. Otherwise raise a `ResultError` that says why not."""
        if failures := [each for each in self._parts() if each[1].status is not Status.OK]:
            raise ResultError(self, failures)
        return self

    def _parts(self) -> Sequence[tuple[str, StepResult | HostResult | ItemResult]]:
        """Everything that must be ok, each with the name that an error gives it."""
        raise NotImplementedError


class StepResult(_Result):
    """One action on one host. `verified` is true only when its effect was observed."""

    name: str
    action: str
    status: Status
    verified: bool = False
    ms: int = 0
    data: StepData = Field(default_factory=StepData)
    error: Problem | None = None
    started: float = 0.0
    """Unix time."""

    def _parts(self) -> Sequence[tuple[str, Self]]:
        return [(self.name, self)]


class HostResult(_Result):
    """Everything that one host did in a run. `measures` are in seconds."""

    status: Status
    error: Problem | None = None
    steps: list[StepResult] = Field(default_factory=list)
    measures: dict[str, float] = Field(default_factory=dict)
    outputs: dict[str, Any] = Field(default_factory=dict)
    """The playbook's `outputs`, if it has no items."""

    @classmethod
    def of(cls, step: StepResult) -> Self:
        """The result of a host that had this one step to do."""
        return cls(status=step.status, error=step.error, steps=[step])

    def _parts(self) -> Sequence[tuple[str, Self]]:
        return [("the host", self)]


class ItemResult(_Result):
    """One row of a playbook's `items`, and the host that took it."""

    status: Status
    host: str | None = None
    error: Problem | None = None
    outputs: dict[str, Any] = Field(default_factory=dict)
    """The playbook's `outputs`. A value is None if the item ended before it was known."""
    entered: Entered = "no"
    """`yes` if the step that commits was verified or every step was done, and `no` if nothing
    that may commit was sent."""
    resolved: bool = False
    """Whether an operator gave `entered`, with `fleet resolve`."""

    def or_entered(self, sent: bool) -> Self:
        """Fill in `entered` for a result from an earlier release, which noted only `sent`."""
        if "entered" in self.model_fields_set:
            return self
        entered = "yes" if self.status is Status.OK else "maybe" if sent else "no"
        return self.model_copy(update={"entered": entered})

    def _parts(self) -> Sequence[tuple[str, Self]]:
        return [("the item", self)]


class RunResult(_Result):
    """A playbook or a single action across hosts."""

    run: str
    trace_id: str
    hosts: dict[str, HostResult]
    items: dict[str, ItemResult] = Field(default_factory=dict)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> dict[str, int]:
        """How many hosts ended with each status."""
        counts = Counter(host.status for host in self.hosts.values())
        return {status.value: counts[status] for status in Status if counts[status]}

    @property
    def ok(self) -> bool:
        """Whether every host and every item is ok."""
        return all(part.status is Status.OK for _, part in self._parts())

    def to_json(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        document = self.model_dump(mode="json", exclude=None if self.items else {"items"})
        return {"run": self.run, "trace_id": self.trace_id, "summary": self.summary, **document}

    def _parts(self) -> Sequence[tuple[str, HostResult | ItemResult]]:
        return [*self.hosts.items(), *((f"item {key}", each) for key, each in self.items.items())]


class ResultError(FleetError):
    """Raised by `raise_for_status`. `result` is the result that it was called on.

    `code` is that of the first failure. An unknown outcome comes before all others, so that a
    program which tries again after some codes does not repeat what may have happened.
    """

    def __init__(
        self, result: Any, failures: Sequence[tuple[str, StepResult | HostResult | ItemResult]]
    ) -> None:
        failures = sorted(failures, key=lambda each: _URGENCY.get(each[1].status, 1))
        lines = [_failure_line(name, part) for name, part in failures[:_MOST_FAILURES_NAMED]]
        if unnamed := len(failures) - len(lines):
            lines.append(f"and {unnamed} more")
        if isinstance(result, RunResult):
            counts = ", ".join(f"{count} {status}" for status, count in result.summary.items())
            lines.insert(0, f"run {result.run} is not ok (hosts: {counts})")
        first = failures[0][1].error
        code, hint = (
            (first.code, first.hint) if first else (Code.STOPPED, "Find why it was skipped.")
        )
        super().__init__(code, printable("\n  ".join(lines)), hint)
        self.result = result


# A host is skipped because of other hosts, so it is never the cause.
_URGENCY = {Status.UNKNOWN: 0, Status.SKIPPED: 2}


def _failure_line(name: str, part: StepResult | HostResult | ItemResult) -> str:
    reason = f": {part.error.code}: {part.error.message}" if part.error else ""
    return f"{name}: {part.status}{reason}"
