"""What happened: to a step, a host, an item and a run. `--json` prints these."""

from __future__ import annotations

from collections import Counter
from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from fleet.errors import Code, FleetError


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


class _Result(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Problem(_Result):
    """An error as a value."""

    code: Code
    message: str
    hint: str

    @classmethod
    def of(cls, error: FleetError) -> Self:
        return cls(code=error.code, message=error.message, hint=error.hint)


class StepResult(_Result):
    """One action on one host. `verified` is true only when its effect was observed."""

    name: str
    action: str
    status: Status
    verified: bool = False
    ms: int = 0
    data: dict[str, Any] = Field(default_factory=dict)
    error: Problem | None = None
    started: float = 0.0
    """Unix time."""


class HostResult(_Result):
    """Everything that one host did in a run. `measures` are in seconds."""

    status: Status
    error: Problem | None = None
    steps: list[StepResult] = Field(default_factory=list)
    measures: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def of(cls, step: StepResult) -> Self:
        """The result of a host that had this one step to do."""
        return cls(status=step.status, error=step.error, steps=[step])


class ItemResult(_Result):
    """One row of a playbook's `items`, and the host that took it."""

    status: Status
    host: str | None = None
    error: Problem | None = None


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
        parts: list[HostResult | ItemResult] = [*self.hosts.values(), *self.items.values()]
        return all(part.status is Status.OK for part in parts)

    def to_json(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        document = self.model_dump(mode="json", exclude=None if self.items else {"items"})
        return {"run": self.run, "trace_id": self.trace_id, "summary": self.summary, **document}
