"""Keeping the screen before and after each of one host's steps, for the report."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from fleet.actions import Action
from fleet.errors import Code
from fleet.inventory.host import Capability, Host
from fleet.limb.context import ActionContext
from fleet.limb.handle import LimbHandle
from fleet.results import Status, StepResult
from fleet.scheduler.run import Run
from fleet.screen.changes.causes import ignored_areas
from fleet.screen.live import LiveScreen
from fleet.store.journal import screenshots
from fleet.store.schema import StepKey
from fleet.store.traces import TracedStep

_STEPS_BEFORE_A_FAILURE = 50


class Tracer:
    def __init__(self, run: Run, handle: LimbHandle) -> None:
        self._run = run
        self._handle = handle
        self._setting = screenshots()
        self._held_back: deque[TracedStep] = deque(maxlen=_STEPS_BEFORE_A_FAILURE)
        """While only failures are kept: the steps that may yet turn out to lead to one."""

    @contextmanager
    def following(self) -> Iterator[None]:
        witnesses = self._handle.limb.witnesses
        witnesses.append(self._step_ended)
        try:
            yield
        finally:
            witnesses.remove(self._step_ended)

    def failed(self) -> None:
        """Keep the steps that led here."""
        if self._held_back:
            self._run.engine.journal.put(*self._held_back)
            self._held_back.clear()

    def _step_ended(self, action: Action, context: ActionContext, result: StepResult) -> None:
        if context.handle is not self._handle or context.step.run != self._run.id:
            return
        if step := self._traced(context, result):
            held = self._held_back
            if held and StepKey.of(held[-1].step).item not in (None, StepKey.of(step.step).item):
                held.clear()  # That item is over, and did not fail.
            held.append(step)
        keeps_all = self._setting == "all" and not self._run.trace_budget.is_low
        if keeps_all or (result.error and result.error.code is not Code.STOPPED):
            self.failed()

    def _traced(self, context: ActionContext, result: StepResult) -> TracedStep | None:
        desktop, first = context.limb.desktop, context.first_frame
        may_keep = self._setting != "none" and self._handle.may(Capability.LOOK)
        if not (may_keep and desktop and first and StepKey.of(context.step.key).position):
            return None
        lease = self._handle.leases.status(context.limb.machine)
        if result.status is Status.YIELDED or lease["state"] == "person":
            return None  # Once a person has taken over, their screen is private.
        data, screen = context.data, desktop.screen
        target = data.get("box") or ([data["x"], data["y"], 0, 0] if "x" in data else None)
        return TracedStep(
            self._run.id,
            context.host.name,
            context.step.key,
            context.repaints.start if context.repaints else first,
            screen.frame,
            target or (None if context.sent else data.get("found")),
            expected_as_json(context.host, screen),
            self._run.trace_budget,
        )


def expected_as_json(host: Host, screen: LiveScreen) -> str:
    """What is expected to differ on this screen, for `report.traces.expected_from`."""
    ignored = ignored_areas(host.ignore, screen.frame)
    known = [host.endpoint.address, screen.causes.ambient_areas(), ignored, host.languages]
    return json.dumps(known, separators=(",", ":"))
