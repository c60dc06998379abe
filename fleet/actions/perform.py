"""Carrying out one action, with its policy, lease, deadline, `expect`, events and audit entry."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, cast

import anyio

from fleet.actions.base import Action
from fleet.actions.conditions.afterwards import judge_afterwards
from fleet.actions.conditions.watch import Watch
from fleet.actions.paths import safe_name, write_file
from fleet.actions.seen_frame import renew_after_input
from fleet.actions.waiting import settled
from fleet.errors import Code, FleetError, failed_to_connect
from fleet.events import FenceRefused, StepEnded, StepStarted
from fleet.faults import as_fleet_error
from fleet.inventory.host import Capability
from fleet.limb import fence, turn  # noqa: F401 (`turn` adds old names, for old actions)
from fleet.limb.context import ActionContext
from fleet.limb.handle import LimbHandle
from fleet.limb.step import StepContext
from fleet.redact import scrub, scrub_data
from fleet.results import Problem, Status, StepResult
from fleet.screen import Frame
from fleet.step_data import StepData
from fleet.store.journal import keeps_screens


@dataclass(frozen=True, slots=True)
class Performed:
    """An action's result, with what a playbook needs to know beside it."""

    result: StepResult
    sent: bool = False
    data: dict[str, Any] | None = None
    """The result's data before it was scrubbed, for `register`."""
    seen_at: float | None = None
    searched: Frame | None = None
    """The last frame that a failed action searched. None if the fence refused it."""
    input_at: float | None = None

    @property
    def code(self) -> Code | None:
        return self.result.error.code if self.result.error else None


async def perform(
    action: Action,
    handle: LimbHandle,
    step_context: StepContext,
    on_cancelled: Callable[[Performed], None] | None = None,
) -> Performed:
    """Carry out one action. Its failure is a value; only cancellation is raised."""
    started, clock, label = time.time(), time.monotonic(), scrub(action.label)
    reason = f" ({action.name})" if handle.caller.agent and action.name else ""
    context = ActionContext(
        handle, step_context, action.verb, (action.detail() + reason).strip(), action.timeout
    )
    handle.events.emit(StepStarted(step_context.run, handle.host.name, label, action.verb))

    def conclude(error: FleetError | None) -> Performed:
        problem, status = (Problem.of(error), status_of(error)) if error else (None, Status.OK)
        data = {**(error.data if error else {}), **context.data}
        if error and action.is_input:
            data["sent"] = context.sent
        step_context.journal.put(context.end(problem, status))
        result = StepResult(
            name=label,
            action=action.verb,
            status=status,
            verified=context.verified and not error,
            ms=round((time.monotonic() - clock) * 1000),
            data=cast(StepData, scrub_data(data)),
            error=problem,
            started=started,
        )
        if problem and problem.code in fence.FENCE_CODES:
            handle.events.emit(FenceRefused(step_context.run, handle.host.name, problem))
        for witness in handle.limb.witnesses:
            witness(action, context, result)
        handle.events.emit(StepEnded(step_context.run, handle.host.name, result))
        # An agent's template could spell a secret in a way that scrubbing does not know.
        registered = dict(result.data) if handle.caller.agent else data
        searched = context.searched if problem and problem.code not in fence.FENCE_CODES else None
        return Performed(
            result, context.sent, registered, context.seen_at, searched, context.input_at
        )

    error = None
    try:
        error = await _attempt(action, context)
        if error:
            context.release_keys()
            await _keep_screenshot(context, error)
    except anyio.get_cancelled_exc_class():
        performed = conclude(
            error
            or context.delivery.verdict_on_stop(action.verb, expects=action.expect is not None)
        )
        if on_cancelled:
            on_cancelled(performed)
        raise
    return conclude(error)


def status_of(error: FleetError) -> Status:
    if error.code is Code.TIMEOUT and failed_to_connect(error.data):
        return Status.UNREACHABLE
    return Status.of(error.code)


async def _attempt(action: Action, context: ActionContext) -> FleetError | None:
    try:
        watched = context.limb.watched() if action.opens_screen else nullcontext()
        with watched, context.deadline_enforced():
            await _act_and_verify(action, context)
            return None
        error = FleetError(Code.TIMEOUT, f"`{action.verb}` did not end within {action.timeout:g} s")
    except Exception as raised:
        error = as_fleet_error(raised)
    return context.delivery.verdict_on(action.verb, error)


async def _act_and_verify(action: Action, context: ActionContext) -> None:
    context.require(action.needs())
    for condition in action.conditions():
        if condition.watches_screen:
            context.require([Capability.LOOK])
        if condition.element:
            context.require([Capability.UI])
    if context.caller.agent and not action.fence:
        raise FleetError(Code.POLICY_DENIED, "an agent cannot turn off the fence", "Look again.")
    if action.changes_machine:
        await context.lease()
    if (earlier := context.step.sent_earlier) and action.expect:
        await judge_afterwards(context, action, action.expect, earlier.before)
        return
    watch = await Watch.begin(context, action.expect, action) if action.expect else None
    if action.is_input:
        context.track_repaints()
    try:
        await action.perform(context)
    except FleetError as error:
        if error.code is Code.STOPPED and context.repaints and not context.caller.agent:
            # A resume sends the rest, and is fenced against the screen with this much on it.
            context.handle.saw(await settled(context, context.repaints.start, action.settle))
        if not (
            context.sent and error.code is Code.LIMB_GONE and watch and watch.survives_disconnect
        ):
            raise
    context.delivery.complete = True
    if action.found_nothing(context.data):
        return
    await _report_delivery(action, watch, context)
    if watch:
        await _verify(action, watch, context)
    if context.repaints and action.is_input:
        await renew_after_input(action, context, context.repaints.start)


async def _report_delivery(action: Action, watch: Watch | None, context: ActionContext) -> None:
    observer = context.step.observer
    if not (observer and context.sent and context.step.in_playbook):
        return
    if not (watch or action.is_input):
        return  # Its result follows at once.
    if not (watch and watch.survives_disconnect):
        await _confirm_input(action, context)
    if not context.in_doubt:
        observer.delivered(context.data, context.repaints.start if context.repaints else None)


async def _verify(action: Action, watch: Watch, context: ActionContext) -> None:
    """Wait for `expect`. A timeout is `NOT_VERIFIED` only if the input is known to have arrived."""
    # An `expect` cannot vouch for what the action itself failed to prove.
    unproved = action.verifies_itself and not context.verified
    context.mark_verified(False)
    try:
        await watch.wait()
    except FleetError as error:
        if error.code is Code.TIMEOUT and not context.delivery.stalled:
            await _confirm_input(action, context)
        if error.code is not Code.TIMEOUT or failed_to_connect(error.data) or context.in_doubt:
            raise
        raise FleetError(Code.NOT_VERIFIED, error.message, data=error.data) from None
    if not context.verified:
        await _confirm_input(action, context)
    context.mark_verified(context.verified and not unproved)
    context.mark_arrived()


async def _confirm_input(action: Action, context: ActionContext) -> None:
    if action.is_input and context.in_doubt and context.desktop_channel.link:
        await context.confirm()


async def _keep_screenshot(context: ActionContext, error: FleetError) -> None:
    desktop, folder = context.limb.desktop, context.step.folder
    if not (desktop and desktop.opened and folder and keeps_screens()):
        return
    # Once a person has taken over, their screen is private. A stop is no failure to look into.
    unwanted = (Code.LEASE_REVOKED, Code.POLICY_DENIED, Code.STOPPED)
    if error.code in unwanted or not context.handle.may(Capability.LOOK):
        return
    from fleet.vision.png import png

    path = folder / f"{safe_name(context.host.name)}-{time.time_ns() // 1000 % 10**9:09}.png"
    with suppress(FleetError):
        await anyio.to_thread.run_sync(write_file, path, await png(desktop.screen.frame))
        context.data["screenshot"] = str(path)
