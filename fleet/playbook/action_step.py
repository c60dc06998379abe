"""Performing the action of one step: its retries, its popups, and what a resume left of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import anyio

from fleet.actions import Action
from fleet.actions.perform import Performed, perform
from fleet.errors import FINAL_CODES, Code, FleetError
from fleet.limb.fence import FENCE_CODES, after_popup, has_moved_on
from fleet.limb.step import SentEarlier, StepContext
from fleet.playbook.failures import STOP_AT_ONCE, HostFailed
from fleet.playbook.gaps import lost_link
from fleet.playbook.interrupts import Interruptions
from fleet.playbook.model import Step
from fleet.playbook.progress import StepProgress, TryObserver
from fleet.playbook.scope import Scope
from fleet.results import Problem, Status
from fleet.step_data import StepData

_RETRY_PAUSE = 0.5


@dataclass
class ActionStep:
    step: Step
    progress: StepProgress
    scope: Scope
    context: StepContext
    new_watcher: Callable[[], Interruptions]
    on_cancelled: Callable[[Performed], object]
    """Records the step's result if the run is cancelled during a try."""
    half_entered: bool
    """Whether the screen holds input for an item, which a new connection may not show."""
    recovers: bool
    """Whether the playbook has `recover` steps."""

    def __post_init__(self) -> None:
        self._run, self._handle = self.progress.journal.run, self.progress.journal.handle

    async def finish(self) -> Performed:
        """Perform what is left of a step. That is all of it, unless a resume finds it begun."""
        progress, earlier = self.progress, self.progress.sent
        if earlier and progress.stage == "in doubt":
            return _unknown(earlier, f"the run ended while `{self.step.verb}` was in flight")
        if earlier and progress.stage in ("to judge", "delivered"):
            return await self._judged_again(earlier)
        performed = await self._retried()
        # A host that recovers will connect again anyway, so it can look at what happened.
        unseen = performed.code is Code.OUTCOME_UNKNOWN and progress.action.expect
        judged = unseen and progress.stage in ("to judge", "delivered")
        if judged and progress.sent and self.recovers and not self._run.stopped:
            again = await self._judged_again(progress.sent)
            return performed if again.code is Code.OUTCOME_UNKNOWN else again
        return performed

    async def _judged_again(self, earlier: Performed) -> Performed:
        """The result of input that was sent earlier. Only its `expect` is left to be judged."""
        done = earlier.result.model_copy(update={"status": Status.OK, "error": None})
        if not self.progress.action.expect:
            return replace(earlier, result=done)
        confirmed = self.progress.stage == "delivered"
        sent = SentEarlier(self.progress.before)
        context = replace(self._step_context(self.new_watcher()), sent_earlier=sent)
        judged = await self._tried(context)
        result = judged.result
        result.data = cast(StepData, {**done.data, **result.data})
        judged = replace(judged, sent=True, data={**(earlier.data or {}), **(judged.data or {})})
        if judged.code in (*STOP_AT_ONCE, Code.STOPPED):
            return judged
        if result.error is None and (confirmed or result.verified):
            return judged
        # Its effect may have come and gone while nobody was looking.
        why = result.error.message if result.error else "the screen does not show what became of it"
        return _unknown(judged, f"`{result.action}` was sent before an interruption, and {why}")

    async def _retried(self) -> Performed:
        progress, action, watcher = self.progress, self.progress.action, self.new_watcher()
        context = self._step_context(watcher)
        if self.step.controls.measure:
            context = replace(context, measured=True)
        if progress.sent and progress.stage == "partly typed":
            context = replace(context, keys_sent=progress.sent.result.data["keys_sent"])
        retries, most = 0, self.scope.retries(self.step)
        while True:
            if action.is_input and self.half_entered and progress.journal.frame is None:
                raise lost_link()
            # Check for popups first: a target beside one is found with no wait and no refusal.
            while action.is_input and context.on_waiting and await self._dismissed_popup(watcher):
                pass
            performed = await self._tried(context)
            if (
                performed.code in FENCE_CODES
                and not performed.sent
                and await self._dismissed_popup(watcher)
            ):
                continue
            if retries == most or self._run.stopped or not _may_repeat(action, performed):
                if retries:
                    performed.result.data["attempts"] = retries + 1
                return performed
            if performed.sent:
                # A resume must not take the try that failed for the step's outcome.
                progress.write("to repeat", performed)
            retries += 1
            await anyio.sleep(_RETRY_PAUSE)

    async def _tried(self, context: StepContext) -> Performed:
        observer = TryObserver(self.progress)

        def on_cancelled(performed: Performed) -> None:
            observer.finish(performed)
            self.on_cancelled(performed)

        action, observed = self.progress.action, replace(context, observer=observer)
        performed = await observer.watch(perform(action, self._handle, observed, on_cancelled))
        observer.finish(performed)
        return performed

    def _step_context(self, watcher: Interruptions) -> StepContext:
        on_waiting = watcher.handle if watcher.interrupts else None
        return replace(self.context, key=self.progress.key, on_waiting=on_waiting)

    async def _dismissed_popup(self, watcher: Interruptions) -> bool:
        """Deal with a popup, and say if there was one. Other changes still count as unseen."""
        seen, desktop = self._handle.seen_frame, self._handle.limb.desktop
        stale = seen and desktop and has_moved_on(desktop.screen, seen)
        with_popup = desktop.screen.frame if desktop and stale else None
        if not await watcher.handle():
            return False
        if seen and desktop and with_popup:
            self._handle.saw(after_popup(desktop.screen, seen, with_popup))
        return True


def _unknown(performed: Performed, message: str) -> Performed:
    error = Problem.of(FleetError(Code.OUTCOME_UNKNOWN, message))
    update = {"status": Status.UNKNOWN, "error": error, "verified": False}
    return replace(performed, result=performed.result.model_copy(update=update))


def _may_repeat(action: Action, performed: Performed) -> bool:
    result = performed.result
    if result.error is None or HostFailed(result.status, result.error).is_final:
        return False
    if result.error.code in (*FINAL_CODES, Code.POLICY_DENIED):
        return False
    return not performed.sent or action.may_repeat_after(dict(result.data))
