"""One host's work on a playbook's items: taking one after another, and recovering between them.

An item ends in one of three ways. It gets a result. Or it goes back to be taken by another host,
if the host was at fault and the item cannot have been entered. Or it stays with the host, if the
controller cut it short, so that a resume goes on with it.
"""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field
from typing import Any

import anyio

from fleet.errors import Code, FleetError
from fleet.limb.fence import FENCE_CODES
from fleet.limb.handle import LimbHandle
from fleet.playbook.failures import STOP_AT_ONCE, HostFailed
from fleet.playbook.gaps import problem_on_resume
from fleet.playbook.outputs import outputs_of
from fleet.playbook.plan import Plan
from fleet.playbook.state import ResumeState
from fleet.playbook.steps import StepRunner
from fleet.results import Entered, ItemResult, Problem, Status
from fleet.scheduler.coordinator import Coordinator
from fleet.scheduler.run import Run
from fleet.store.schema import RECOVER, STEPS, StepKey
from fleet.store.standing import CONTROLLER_FAULTS

# These blame the host and not the item, so the item deserves another try.
_THE_HOSTS_FAULT = (
    *STOP_AT_ONCE, *FENCE_CODES, Code.LIMB_GONE, Code.OUTCOME_UNKNOWN, Code.AUTH_FAILED,
    Code.AUTH_HALTED, Code.UNTRUSTED,
)  # fmt: skip


@dataclass
class RowWorker:
    plan: Plan
    run: Run
    coordinator: Coordinator
    handle: LimbHandle
    runner: StepRunner
    resume: ResumeState
    _after_setup: dict[str, Any] = field(default_factory=dict)
    _attempt: str = ""
    _failed_in_a_row: int = 0

    def __post_init__(self) -> None:
        self._host = self.handle.host.name
        self._tried = {StepKey.of(key).item for key in self.resume.steps}

    async def work(self) -> None:
        """Take items until none is left. Raises `HostFailed` if the host can take no more."""
        self._after_setup = dict(self.runner.scope.learned)
        if self.resume.item is not None:
            await self._item(self.resume.item, resumed=True)
        elif self.resume.left_mid_item:
            await self.recover()
        while True:
            if self.run.stopped:
                await anyio.lowlevel.checkpoint()
            if (key := await self.coordinator.claim(self._host)) is None:
                return
            await self._item(key)

    async def recover(self, after: HostFailed | None = None) -> None:
        """Run `recover`. It is written for a screen in any state, so the seen frame is dropped."""
        if not self.handle.caller.agent:
            self.handle.start_afresh()
        # It has keys of its own each time, so that no resume replays it.
        self.runner.prefix = _new_attempt()
        try:
            await self.runner.run(self.plan.playbook.recover, (RECOVER,))
        except HostFailed as failure:
            cause = f" after {after.error.code}" if after else ""
            message = f"`recover` failed{cause}: {failure.error.message}"
            error = failure.error.model_copy(update={"message": message})
            raise HostFailed(failure.status, error, failure.searched) from None
        finally:
            self.runner.prefix = ""

    async def _item(self, key: str, *, resumed: bool = False) -> None:
        self.coordinator.item_begun(self._host)
        try:
            result, failure = await self._with_second_try(key, resumed)
        except anyio.get_cancelled_exc_class():
            self.run.item_cut_short(key, self._host, self.runner.entered)
            raise
        self.run.item_moved(key, self._host, result, self._attempt)
        self.coordinator.item_ended(self._host, None)
        self._failed_in_a_row = self._failed_in_a_row + 1 if failure else 0
        if failure is None:
            return
        if not self._may_recover(failure):
            raise failure
        if self._failed_in_a_row >= self.plan.playbook.max_failed_items:
            hint = f"{failure.error.hint} It retired, as it had reached `items.max_failures`."
            error = failure.error.model_copy(update={"hint": hint})
            raise HostFailed(failure.status, error, failure.searched)
        await self.recover(failure)

    async def _with_second_try(
        self, key: str, resumed: bool
    ) -> tuple[ItemResult, HostFailed | None]:
        """Raises `HostFailed` if the item gets no result from this host."""
        for last_try in (False, True):
            result, failure = await self._try(key, resumed and not last_try)
            if failure is None:
                break
            if failure.error.code in CONTROLLER_FAULTS and self.runner.sent:
                self.run.item_cut_short(key, self._host, result.entered, failure.error)
                raise failure
            blames_host = (
                failure.status is Status.UNREACHABLE or failure.error.code in _THE_HOSTS_FAULT
            )
            if result.entered != "no" or not blames_host:
                break
            if last_try and self._may_recover(failure):
                break  # The item itself may be the cause, and must not wear out every host.
            try:
                if not self._may_recover(failure):
                    raise failure
                await self.recover(failure)
            except HostFailed:
                self.run.item_moved(key, None, None)
                self.coordinator.item_ended(self._host, key)
                raise
        return result, failure

    async def _try(self, key: str, resumed: bool) -> tuple[ItemResult, HostFailed | None]:
        runner, plan, failure = self.runner, self.plan, None
        if resumed:
            self._attempt, runner.entered = self.resume.attempt, self.resume.entered
        else:
            self._attempt, runner.entered = _new_attempt() if key in self._tried else "", "no"
        self._tried.add(key)
        self.run.item_moved(key, self._host, None, self._attempt)
        runner.prefix = f"{key}/{self._attempt}"
        runner.sent = resumed and any(
            step.startswith(runner.prefix) for step in self.resume.unfinished
        )
        runner.commit_failed, runner.registered = False, {"item"}
        runner.scope.learned["item"] = (plan.items or {})[key]
        try:
            try:
                list(plan.certain_actions(runner.scope, plan.playbook.steps))
            except FleetError as error:
                raise HostFailed(Status.FAILED, Problem.of(error)) from None
            if resumed and (
                problem := await problem_on_resume(self.handle, runner.step_context, self.resume)
            ):
                runner.sent = True
                raise HostFailed(Status.of(problem.code), problem)
            await runner.run(plan.playbook.steps, (STEPS,))
        except HostFailed as raised:
            failure = raised
        finally:
            runner.prefix, runner.half_entered = "", False
        runner.entered = self._entered(failure)
        # What an earlier item registered must never pass for this one's.
        own = {name: runner.scope.learned[name] for name in runner.registered}
        outputs, wrong = outputs_of(plan.playbook, runner.scope.given | self._after_setup | own)
        failure = failure or wrong
        status, problem = (failure.status, failure.error) if failure else (Status.OK, None)
        return ItemResult(
            status=status, host=self._host, error=problem, outputs=outputs, entered=runner.entered
        ), failure

    def _entered(self, failure: HostFailed | None) -> Entered:
        runner = self.runner
        if failure is None:
            return runner.entered if runner.commit_failed else "yes"
        if failure.status is Status.YIELDED and runner.sent and runner.entered == "no":
            return "maybe"  # The person may save what was typed.
        return runner.entered

    def _may_recover(self, failure: HostFailed) -> bool:
        return bool(self.plan.playbook.recover) and failure.error.code not in STOP_AT_ONCE


def _new_attempt() -> str:
    return f"t{secrets.token_hex(4)}."
