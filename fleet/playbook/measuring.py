"""A step's `measure`: how long its condition took to hold, from the connect or from its input."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import dataclass

from fleet.actions import Action
from fleet.actions.perform import Performed
from fleet.errors import Code, bad_request
from fleet.events import LogonTimed
from fleet.limb.handle import LimbHandle
from fleet.limb.phases import QUEUED
from fleet.playbook.model import Measure
from fleet.results import Status, StepResult
from fleet.scheduler.run import Run
from fleet.step_data import Sample, StepData

_GAVE_UP = (Code.TIMEOUT, Code.NOT_VERIFIED)


def check_measure(measure: Measure | None, action: Action) -> None:
    """Raise if the step cannot be measured in that way."""
    if measure is None or measure.start != "input":
        return
    if not action.changes_machine:
        hint = "Put the measure on the step that clicks or types, and the wait in its `expect`."
        raise bad_request(f"`{action.verb}` sends no input to measure from.", hint)
    if action.is_input and not action.expect:
        hint = "Add an `expect` that shows the application's answer."
        raise bad_request("a measure from input needs a condition to end at.", hint)


@dataclass(frozen=True, slots=True)
class Stopwatch:
    """Takes the measures of one host."""

    run: Run
    handle: LimbHandle
    began: float
    """When the host's turn began, on the monotonic clock."""
    ramped: bool

    def replay(self, measure: Measure, recorded: StepResult) -> None:
        for name, seconds in _measures_in(measure, recorded.data).items():
            self.run.measured(self.handle.host.name, name, seconds, replayed=True)

    def take(self, measure: Measure, performed: Performed) -> None:
        """Add the measure to the step's data, and tell the run."""
        result, end = performed.result, performed.seen_at or time.monotonic()
        result.data["measure"] = measure.name  # So that a report can count the steps that failed.
        channel = self.handle.limb.channels[0]
        start = performed.input_at if measure.start == "input" else max(self.began, channel.dialled)
        if start is None or not (result.status is Status.OK or performed.code in _GAVE_UP):
            return
        is_ours = measure.start == "connect" and channel.dialled >= self.began
        phases = channel.phases.until(end) if is_ours else []
        start = phases[0][1] if phases else start
        queued = sum(ended - began for name, began, ended in phases if name == QUEUED)
        seconds, data = round(max(0.0, end - start - queued), 3), StepData()
        unix = time.time() - time.monotonic()
        if self.ramped or measure.limit is not None:
            data["sample"] = Sample(
                measure=measure.name, began=start + unix, seconds=seconds, limit=measure.limit
            )
        if result.error is None and (measure.start == "connect" or _saw_answer(performed)):
            data["measured"] = seconds
        elif result.error is None:
            warning = f"{measure.name} was not measured: its condition held before the input too"
            data = {"warnings": [*result.data.get("warnings", ()), warning]}
        if measure.phases and phases:
            is_new = channel.new_session
            timed = tuple((name, began + unix, ended + unix) for name, began, ended in phases)
            host, failed = self.handle.host.name, result.error is not None
            self.handle.events.emit(
                LogonTimed(self.run.id, host, measure.name, timed, is_new, failed)
            )
            data["new_session"], data["phases"] = is_new, _by_name(phases)
        result.data.update(data)
        if performed.data is not None:
            performed.data.update(data)
        for name, seconds in _measures_in(measure, data).items():
            self.run.measured(self.handle.host.name, name, seconds)


def _saw_answer(performed: Performed) -> bool:
    """True for a command that ended, and for a condition that did not hold before the input."""
    return performed.result.verified or performed.seen_at is None


def _by_name(phases: list[tuple[str, float, float]]) -> dict[str, float]:
    totals = defaultdict[str, float](float, connect=0, sign_in=0, first_picture=0, desktop=0)
    for name, began, ended in phases:
        totals[name] += ended - began
    return {name: round(seconds, 3) for name, seconds in totals.items() if name != QUEUED}


def _measures_in(measure: Measure, data: StepData) -> dict[str, float]:
    if "measured" not in data:
        return {}
    phases = {f"{measure.name}.{name}": it for name, it in data.get("phases", {}).items()}
    return {measure.name: data["measured"], **phases}
