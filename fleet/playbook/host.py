"""Running a playbook on one host: setup, steps or items, then its handlers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleet.actions import ACTIONS, Action, Open
from fleet.actions.perform import perform
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability, Host
from fleet.limb.handle import LimbHandle
from fleet.playbook.failures import STOP_AT_ONCE, WITHHELD, HostFailed
from fleet.playbook.model import Step, flattened
from fleet.playbook.outputs import outputs_of
from fleet.playbook.plan import Plan
from fleet.playbook.rows import RowWorker
from fleet.playbook.state import ResumeState
from fleet.playbook.steps import StepRunner
from fleet.playbook.tracing import Tracer, expected_as_json
from fleet.results import Problem, Status
from fleet.scheduler.coordinator import Coordinator
from fleet.scheduler.fanout import Outcome, Slot
from fleet.scheduler.run import Run
from fleet.store.journal import KeptScreen, keeps_screens
from fleet.store.recorded import RecordedStep
from fleet.store.schema import ALWAYS, ON_FAILURE, RECOVER, SETUP, STEPS, StepKey

_LEASE_WAIT_SECONDS = 30.0


async def play_host(
    plan: Plan, run: Run, coordinator: Coordinator, host: Host, slot: Slot, state: ResumeState
) -> Outcome:
    async with run.engine.limbs.using(host, run.caller) as handle, handle.exclusive_to_run(run.id):
        runner = StepRunner(plan, run, coordinator, handle, slot, state)
        with (tracer := Tracer(run, handle)).following():
            status, error = await _HostPlay(plan, run, coordinator, handle, runner, state).play()
        if error:
            tracer.failed()
        return status, error


@dataclass(slots=True)
class _HostPlay:
    plan: Plan
    run: Run
    coordinator: Coordinator
    handle: LimbHandle
    runner: StepRunner
    resume: ResumeState
    stop_at_once: bool = False

    async def play(self) -> Outcome:
        handle, playbook = self.handle, self.plan.playbook
        # A mistake in step 9 is found before step 1 has changed anything.
        rendered = self.plan.render_steps(handle.host)
        self._refuse_if_withheld()
        if not handle.caller.agent:
            handle.start_afresh(self.resume.seen_frame)
            handle.forget_lost_lease()
        if handle.limb.desktop and self.resume.pointer:
            handle.limb.desktop.screen.causes.pointer = self.resume.pointer
        if any(_sent_to_terminal(step) for step in self.resume.steps.values()):
            handle.terminal_cursors = {"the interrupted run's": 0}
        leased = playbook.may_change_machine
        if leased:
            await handle.need_lease(
                0.0 if handle.caller.agent else self.plan.timeout or _LEASE_WAIT_SECONDS
            )
        try:
            failure = await self._main(rendered)
            failure = await self._handlers(failure)
            if self.plan.items is None and playbook.outputs:
                outputs, wrong = outputs_of(playbook, self.runner.scope.values)
                self.run.host_produced(handle.host.name, outputs)
                failure = failure or wrong
            self._keep_final_screen(failure)
        finally:
            if leased:
                handle.done_with_lease()
        return (failure.status, failure.error) if failure else (Status.OK, None)

    async def _main(self, rendered: list[tuple[Step, Action]]) -> HostFailed | None:
        playbook, resume = self.plan.playbook, self.resume
        rows = RowWorker(self.plan, self.run, self.coordinator, self.handle, self.runner, resume)
        sections = {StepKey.of(key).section for key in resume.steps}
        try:
            await self._open_screen_early(rendered)
            if resume.left_mid_item and playbook.setup and SETUP not in sections:
                await self._recover_before_setup(rows)
            await self.runner.run(playbook.setup, (SETUP,))
            if self.plan.items is None:
                await self.runner.run(playbook.steps, (STEPS,))
            elif resume.item is not None or sections.isdisjoint((ON_FAILURE, ALWAYS)):
                await rows.work()
            elif ON_FAILURE in sections:
                return self._failure_before_resume()
        except HostFailed as failure:
            return failure
        return None

    async def _recover_before_setup(self, rows: RowWorker) -> None:
        """What is left of an item may hide what `setup` needs. This may fail: the desktop may have
        been restarted. It is done again after `setup`, and must succeed then."""
        try:
            await rows.recover()
        except HostFailed as failure:
            if failure.error.code in STOP_AT_ONCE or failure.status is Status.UNREACHABLE:
                raise

    def _failure_before_resume(self) -> HostFailed:
        """The host had retired, and was in its handlers when the run was stopped."""
        for key, step in sorted(self.resume.steps.items(), key=lambda it: -it[1].result.started):
            if step.result.error and StepKey.of(key).section in (STEPS, RECOVER):
                return HostFailed(step.result.status, step.result.error)
        error = FleetError(Code.BAD_REQUEST, "it had failed before the run was resumed")
        return HostFailed(Status.FAILED, Problem.of(error))

    async def _open_screen_early(self, rendered: list[tuple[Step, Action]]) -> None:
        """If the first action needs the screen, open it now to notice changes during a pause."""
        timed = [each.only_pauses for _, each in rendered]
        if not self.handle.limb.desktop or self.resume.steps or all(timed):
            return
        step, action = rendered[timed.index(False)]
        may_fail = step.controls.retries or step.controls.ignore_errors
        needed_early = timed[0] or self.plan.items is not None or self.plan.playbook.interrupts
        if action.opens_screen and needed_early and not may_fail:
            step_context = replace(self.runner.step_context, key="open")
            result = (await perform(Open(), self.handle, step_context)).result
            if result.error:
                raise HostFailed(result.status, result.error)

    async def _handlers(self, failure: HostFailed | None) -> HostFailed | None:
        channels = self.handle.limb.channels
        never_opened = not any(each.opened for each in channels)
        if failure and never_opened and any(each.failure for each in channels):
            return failure  # The handlers could not connect either.
        if failure:
            self.run.handling[self.handle.host.name] = failure.error
            # A failed search counts as seeing its frame. A refusal by the fence does not.
            if failure.searched and not self.handle.caller.agent:
                self.handle.saw(failure.searched)
            failure = await self._handler(self.plan.playbook.on_failure, ON_FAILURE, failure)
        return await self._handler(self.plan.playbook.always, ALWAYS, failure)

    async def _handler(
        self, steps: Sequence[Step], section: int, failure: HostFailed | None
    ) -> HostFailed | None:
        if self.stop_at_once or (failure and failure.error.code in STOP_AT_ONCE):
            return failure
        try:
            await self.runner.run(steps, (section,))
        except HostFailed as later:
            # The first failure is the cause, unless the later one forbids starting over.
            if failure is None or (later.is_final and failure.status is not Status.UNKNOWN):
                return later
            self.stop_at_once = later.error.code in STOP_AT_ONCE
        return failure

    def _keep_final_screen(self, failure: HostFailed | None) -> None:
        frame, desktop = self.runner.frame, self.handle.limb.desktop
        taken_over = failure is not None and failure.status is Status.YIELDED
        may_keep = not taken_over and keeps_screens() and self.handle.may(Capability.LOOK)
        if frame and desktop and may_keep:
            host = self.runner.step_context.host or self.handle.host
            expected = expected_as_json(host, desktop.screen)
            kept = KeptScreen(self.run.id, host.name, "final", frame, expected=expected)
            self.run.engine.journal.put(kept)

    def _refuse_if_withheld(self) -> None:
        """Fail before any input if a later step needs a secret that the journal did not keep."""
        recorded = self.resume.steps
        if not any(step.scrubbed for step in recorded.values()):
            return
        runner, playbook = self.runner, self.plan.playbook
        for section, steps in enumerate((playbook.setup, playbook.steps)):
            item = self.resume.item if section == STEPS else None
            prefix = f"{item}/{self.resume.attempt}" if item else ""
            for at, step in enumerate(steps):
                if done := recorded.get(f"{prefix}{section}.{at}"):
                    runner.register(step, runner.replayed(step, done))
                elif not any(key.startswith(f"{prefix}{section}.{at}.") for key in recorded):
                    self._try_filling(step)
        runner.scope.learned.clear()

    def _try_filling(self, step: Step) -> None:
        scope = self.runner.scope
        for each in flattened([step]):
            try:
                if scope.wants(each) and each.verb in ACTIONS:
                    scope.action(each)
            except FleetError as error:
                if WITHHELD in error.message:
                    hint = "Start it again from the first step with `fleet play --failed`."
                    raise FleetError(error.code, error.message, hint) from None


def _sent_to_terminal(step: RecordedStep) -> bool:
    action = ACTIONS.get(step.result.action)
    return step.sent and action is not None and action.uses_terminal
