"""Running steps on one host: conditions, loops, interrupts, and replay on a resume.

`action_step.py` performs the action of one step, with its retries.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import anyio

from fleet.actions import ACTIONS, Action
from fleet.actions.conditions.watch import holds_now
from fleet.actions.perform import Performed
from fleet.documents.template_values import Withheld
from fleet.errors import Code, FleetError
from fleet.events import StepEnded, StepStarted
from fleet.limb.context import ActionContext
from fleet.limb.handle import LimbHandle
from fleet.playbook.action_step import ActionStep
from fleet.playbook.failures import WITHHELD, HostFailed
from fleet.playbook.interrupts import Interruptions, wait_until_gone
from fleet.playbook.measuring import Stopwatch
from fleet.playbook.model import Assert, Barrier, Step, flattened
from fleet.playbook.plan import Plan
from fleet.playbook.progress import HostJournal, StepProgress
from fleet.playbook.state import ResumeState
from fleet.redact import scrub
from fleet.results import Entered, Problem, Status, StepResult, furthest
from fleet.scheduler.coordinator import Coordinator
from fleet.scheduler.fanout import Slot, held_back
from fleet.scheduler.rollout import Position
from fleet.scheduler.run import Run, StepMark
from fleet.screen import Frame
from fleet.store.recorded import RecordedStep
from fleet.store.schema import INTERRUPTS, STEPS


@dataclass
class StepRunner:
    """Runs steps on one host. For a recorded step it uses the result, and sends nothing."""

    _plan: Plan
    _run: Run
    _coordinator: Coordinator
    _handle: LimbHandle
    _slot: Slot
    _resume: ResumeState

    def __post_init__(self) -> None:
        self.scope = self._plan.scope(self._handle.host)
        context = self._run.step_context(self._coordinator.gate, self._plan.timeout or math.inf)
        host = self._plan.settings_for(self._handle.host)
        self.step_context = replace(context, in_playbook=True, host=host)
        self.sent = False
        """Whether any step has sent something since this was last cleared."""
        self.entered: Entered = "no"
        """What the steps since this was last set say of their item."""
        self.commit_failed = False
        self.half_entered = False
        """Whether the screen holds input for an item, which a new connection may not show."""
        self.registered: set[str] = set()
        """The names that steps have registered since this was last cleared."""
        self.prefix = ""
        """Starts each step's key in the journal, so that each item's steps have their own keys."""
        self._host = self._handle.host.name
        ramped = self._plan.playbook.settings.rollout.ramp is not None
        self._stopwatch = Stopwatch(self._run, self._handle, time.monotonic(), ramped)
        self._recorded = self._resume.steps
        self._journal = HostJournal(self._run, self._handle)
        self._marks_commits = self._plan.playbook.marks_commits
        self._interrupts = max(len(self._recorded), self._run.steps_written[self._host])
        self._interrupted = False

    async def run(self, steps: Sequence[Step], position: Position) -> None:
        """Raises `HostFailed` at the first step that fails."""
        for at, step in enumerate(steps):
            try:
                await self._looped(step, (*position, at))
            except HostFailed as failure:
                if failure.is_final or not self.scope.ignores_errors(step):
                    raise

    def key(self, position: Position) -> str:
        return self.prefix + ".".join(map(str, position))

    def register(self, step: Step, performed: Performed) -> dict[str, Any]:
        result = performed.result
        error = result.error.model_dump(mode="json") if result.error else None
        value = {**(performed.data or {}), "status": result.status.value, "error": error}
        value["verified"] = result.verified
        if step.controls.register_as:
            self.scope.learned[step.controls.register_as] = value
            self.registered.add(step.controls.register_as)
        return value

    def replayed(self, step: Step, recorded: RecordedStep) -> Performed:
        name = step.controls.register_as
        lost = {each: Withheld(f"{name}.{each} {WITHHELD}") for each in recorded.scrubbed}
        return Performed(recorded.result, recorded.sent, recorded.result.data | lost)

    async def _looped(self, step: Step, position: Position) -> None:
        if step.controls.loop is None:
            return await self._once(step, position)
        try:
            skipped = "each" not in step.names and not self.scope.wants(step)
            values = [] if skipped else self.scope.loop_values(step)
        except FleetError as error:
            return await self._once(step, position, error)
        if skipped:
            return await self._once(step, position)
        learned, name = self.scope.learned, step.controls.register_as
        outer = {"each": learned["each"]} if "each" in learned else {}
        results: list[dict[str, Any]] = []
        try:
            for at, learned["each"] in enumerate(values):
                try:
                    await self._once(step, (*position, at))
                except HostFailed as failure:
                    if failure.is_final or not self.scope.ignores_errors(step):
                        raise
                finally:
                    results += [learned[name]] if name and name in learned else []
        finally:
            learned.pop("each", None)
            learned.update(outer)
            if name:
                failed = [each for each in results if each["error"]]
                deciding = (failed or results or [{"status": "skipped", "error": None}])[-1]
                learned[name] = {**deciding, "results": results}
                self.registered.add(name)

    async def _once(self, step: Step, position: Position, fault: FleetError | None = None) -> None:
        key = self.key(position)
        if (recorded := self._recorded.get(key)) and key not in self._resume.unfinished:
            performed = self.replayed(step, recorded)
            if step.controls.measure:
                self._stopwatch.replay(step.controls.measure, recorded.result)
        else:
            try:
                if fault:
                    raise fault
                if not self.scope.wants(step):
                    performed = self._recorded_here(key, self._local_result(step, Status.SKIPPED))
                elif step.verb == "include":
                    await self.run(step.included, position)
                    return
                else:
                    performed = await self._perform(step, position)
            except FleetError as error:
                failed = self._local_result(step, Status.of(error.code), error)
                performed = self._recorded_here(key, failed)
        self.sent |= performed.sent
        if performed.sent and position[0] == STEPS and self._plan.items is not None:
            is_input = step.verb in ACTIONS and ACTIONS[step.verb].is_input
            self.half_entered = is_input and not step.controls.commits and self.frame is not None
        self.commit_failed |= step.controls.commits and performed.result.error is not None
        self.register(step, performed)
        if performed.code is Code.STOPPED and self._run.stopped:
            await anyio.lowlevel.checkpoint()  # The run's cancellation ends the host.
        if performed.result.error:
            raise HostFailed(performed.result.status, performed.result.error, performed.searched)

    def _recorded_here(self, key: str, performed: Performed) -> Performed:
        """Record a step that sent nothing. If it had before a resume, the journal keeps that."""
        if key not in self._resume.unfinished:
            self._journal.step_ended(key, performed, StepMark(entered="no"))
        return performed

    async def _perform(self, step: Step, position: Position) -> Performed:
        key = self.key(position)
        if self._handle.holds_lease:
            self._handle.check_lease()
        if isinstance(step.fixed, Assert):
            for expression in step.fixed.that:
                if not self.scope.holds(step, expression):
                    message = self.scope.rendered(step, step.fixed.message)
                    raise FleetError(
                        Code.ASSERTION_FAILED, str(message or f"not true: {expression}")
                    )
            return self._recorded_here(key, self._local_result(step, Status.OK))
        if isinstance(step.fixed, Barrier):
            started = time.time()
            async with self._slot.given_up():
                with anyio.move_on_after(step.fixed.timeout) as waiting:
                    if reason := await self._coordinator.barrier(self._host, position):
                        raise held_back(reason)
            if waiting.cancelled_caught:
                raise FleetError(Code.TIMEOUT, "the rest of the batch did not reach the barrier")
            return self._recorded_here(key, self._local_result(step, Status.OK, started=started))
        action = self.scope.action(step)
        if self._plan.timeout and "timeout" not in action.model_fields_set:
            action = action.model_copy(update={"timeout": self._plan.timeout})
        may_commit = step.controls.commits or not self._marks_commits
        progress = StepProgress(
            self._journal, step, action, key, may_commit and position[0] == STEPS
        )
        if stage := self._resume.unfinished.get(key):
            progress.stage, progress.before = stage, self._resume.before_input
            progress.sent = self.replayed(step, self._recorded[key])
        action_step = ActionStep(
            step,
            progress,
            self.scope,
            self.step_context,
            self._watcher,
            on_cancelled=partial(self._ended, progress, cancelled=True),
            half_entered=self.half_entered,
            recovers=bool(self._plan.playbook.recover),
        )
        try:
            performed = await action_step.finish()
        except FleetError as error:
            performed = self._local_result(step, Status.of(error.code), error)
        if step.controls.measure:
            self._stopwatch.take(step.controls.measure, performed)
        return self._ended(progress, performed)

    def _ended(
        self, progress: StepProgress, performed: Performed, *, cancelled: bool = False
    ) -> Performed:
        performed = progress.end(performed, cancelled=cancelled)
        self.sent |= performed.sent
        self.entered = furthest([self.entered, progress.entered(performed)])
        return performed

    def _watcher(self) -> Interruptions:
        interrupts = self._plan.playbook.interrupts
        return Interruptions(interrupts, lambda: self.frame, self._handle_interrupt)

    async def _handle_interrupt(self) -> bool:
        """Run the steps of the first interrupt that is on the screen, if one is."""
        if self._interrupted or self._run.stopped:
            return False
        for interrupt in self._plan.playbook.interrupts:
            if self.frame is None and interrupt.seen.watches_screen:
                continue
            context = ActionContext(self._handle, self.step_context, "interrupt", "", 30.0)
            if not await holds_now(context, seen := self.scope.condition(interrupt)):
                continue
            self._interrupts += 1
            self._interrupted, sent = True, self.sent
            try:
                await self.run(interrupt.steps, (INTERRUPTS, self._interrupts))
                if not [*flattened(interrupt.steps)][-1].has_expect:
                    await wait_until_gone(context, seen)
            except HostFailed as failure:
                error = failure.error
                message = f"while dealing with {interrupt.seen.wanted()}: {error.message}"
                raise FleetError(error.code, message, error.hint) from None
            finally:
                self._interrupted, self.sent = False, sent
            return True
        return False

    @property
    def frame(self) -> Frame | None:
        return self._journal.frame

    def _local_result(
        self, step: Step, status: Status, error: FleetError | None = None, started: float = 0.0
    ) -> Performed:
        """The result of a step that sends nothing to the machine."""
        try:
            name = self.scope.rendered(step, step.fields.get("name"))
        except FleetError:
            name = step.fields.get("name")
        unnamed = step.fixed.label if isinstance(step.fixed, Action) else step.verb
        label, started = scrub(str(name or unnamed)), started or time.time()
        result = StepResult(
            name=label,
            action=step.verb,
            status=status,
            ms=round((time.time() - started) * 1000),
            error=Problem.of(error) if error else None,
            started=started,
        )
        self._handle.events.emit(StepStarted(self._run.id, self._host, label, step.verb))
        self._handle.events.emit(StepEnded(self._run.id, self._host, result))
        return Performed(result)
