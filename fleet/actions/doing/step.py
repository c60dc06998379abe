"""The one place where policy, lease, deadline, `expect`, events and journal wrap an action."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from fleet.actions.base import Action
from fleet.actions.doing.watching import Watch, settled
from fleet.actions.paths import safe_name, write_file
from fleet.errors import Code, FleetError
from fleet.events import FenceRefused, StepEnded, StepStarted
from fleet.inventory.host import Capability
from fleet.limb import fence
from fleet.limb.grip import Grip
from fleet.limb.turn import Occasion, Turn
from fleet.redact import scrub, scrub_data
from fleet.results import Problem, Status, StepResult
from fleet.screen import Frame
from fleet.store.journal import keeps_screens

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Performed:
    result: StepResult
    sent: bool = False
    data: dict[str, Any] | None = None
    """The result's data before it was scrubbed, for `register`."""
    seen_at: float | None = None
    searched: Frame | None = None
    """If it failed for what it found or missed on the screen, that frame."""

    @property
    def code(self) -> Code | None:
        return self.result.error.code if self.result.error else None


async def perform(
    action: Action,
    grip: Grip,
    occasion: Occasion,
    on_cancelled: Callable[[Performed], None] | None = None,
) -> Performed:
    """Carry out one action. Its failure is a value; only cancellation is raised."""
    started, clock, label = time.time(), time.monotonic(), scrub(action.label)
    reason = f" ({action.name})" if grip.caller.agent and action.name else ""
    turn = Turn(grip, occasion, action.verb, (action.detail() + reason).strip(), action.timeout)
    grip.events.emit(StepStarted(occasion.run, grip.host.name, label, action.verb))

    def conclude(error: FleetError | None) -> Performed:
        problem, status = (Problem.of(error), status_of(error)) if error else (None, Status.OK)
        data = {**(error.data if error else {}), **turn.data}
        if error and action.is_input:
            data["sent"] = turn.sent
        occasion.journal.put(turn.end(problem, status))
        result = StepResult(
            name=label,
            action=action.verb,
            status=status,
            verified=turn.verified and not error,
            ms=round((time.monotonic() - clock) * 1000),
            data=scrub_data(data),
            error=problem,
            started=started,
        )
        if problem and problem.code in fence.FENCE_CODES:
            grip.events.emit(FenceRefused(occasion.run, grip.host.name, problem))
        grip.events.emit(StepEnded(occasion.run, grip.host.name, result))
        # An agent's template could spell a secret in a way that scrubbing does not know.
        registered = dict(result.data) if grip.caller.agent else data
        searched = turn.searched if problem and problem.code not in fence.FENCE_CODES else None
        return Performed(result, turn.sent, registered, turn.seen_at, searched)

    try:
        error = await _attempt(action, turn)
        if error:
            turn.let_go_of_keys()
            await _keep_screenshot(turn, error)
    except anyio.get_cancelled_exc_class():
        performed = conclude(_cut_short(action, turn))
        if on_cancelled:
            on_cancelled(performed)
        raise
    return conclude(error)


def status_of(error: FleetError) -> Status:
    if error.code is Code.TIMEOUT and "stage" in error.data:
        return Status.UNREACHABLE
    return Status.of(error.code)


def internal_error(error: Exception) -> FleetError:
    """A fault of our own costs one host its result, like any other."""
    if os.environ.get("FLEET_DEBUG"):
        import traceback

        _log.error("%s", scrub("".join(traceback.format_exception(error))))
    return FleetError(Code.INTERNAL, f"{type(error).__name__}: {error}")


async def _attempt(action: Action, turn: Turn) -> FleetError | None:
    try:
        with turn.limb.watched() if action.opens_screen else nullcontext(), turn.scope:
            await _act_and_verify(action, turn)
            return None
        error = FleetError(Code.TIMEOUT, f"`{action.verb}` did not end within {action.timeout:g} s")
    except FleetError as raised:
        error = raised
    except Exception as raised:
        error = internal_error(raised)
    unseen = turn.in_doubt or (turn.sent and error.code in (Code.LIMB_GONE, Code.INTERNAL))
    if unseen and error.code in (Code.LIMB_GONE, Code.TIMEOUT, Code.INTERNAL):
        message = f"`{action.verb}` was sent, but {error.message}"
        return FleetError(Code.OUTCOME_UNKNOWN, message, data=error.data)
    return error


async def _act_and_verify(action: Action, turn: Turn) -> None:
    turn.require(action.needs())
    if any(each.watches_screen for each in action.conditions()):
        turn.require([Capability.LOOK])
    if any(each.element for each in action.conditions()):
        turn.require([Capability.UI])
    if turn.caller.agent and not action.fence:
        raise FleetError(Code.POLICY_DENIED, "an agent cannot turn off the fence", "Look again.")
    if action.changes_machine:
        await turn.lease()
    watch = await Watch.begin(turn, action.expect, action) if action.expect else None
    if action.is_input:
        turn.track_repaints()
    try:
        await action.perform(turn)
    except FleetError as error:
        if not (turn.sent and error.code is Code.LIMB_GONE and watch and watch.survives_loss):
            raise
    turn.delivered = True
    if watch:
        await _verify(action, watch, turn)
    if turn.repaints and action.is_input:
        await _renew_look(action, turn, turn.repaints.start)


async def _verify(action: Action, watch: Watch, turn: Turn) -> None:
    async def confirm_input() -> None:
        if action.is_input and turn.in_doubt and turn.desktop_channel.link:
            await turn.confirm()

    turn.verified = False
    try:
        await watch.wait()
    except FleetError as error:
        if error.code is Code.TIMEOUT and not turn.stalled:
            await confirm_input()
        if error.code is not Code.TIMEOUT or "stage" in error.data or turn.in_doubt:
            raise
        raise FleetError(Code.NOT_VERIFIED, error.message, data=error.data) from None
    if not turn.verified:
        await confirm_input()
    turn.in_doubt = False


async def _renew_look(action: Action, turn: Turn, before: Frame) -> None:
    if not turn.caller.agent:
        if not action.expect:
            turn.grip.saw(await settled(turn, before, action.settle))
            turn.data["generation"] = turn.screen.frame.generation
        return
    # An agent has seen nothing new, but the echo of its own typing must not be held against it.
    if action.verb == "type" and turn.desktop_channel.link:
        end = turn.frame() if action.expect else await settled(turn, before, action.settle)
        with suppress(FleetError):
            fence.TypingFence(turn.screen, before).check(turn.data.get("characters", 0))
            turn.grip.amend_looks(lambda seen: fence.with_echo(seen, before, end))


def _cut_short(action: Action, turn: Turn) -> FleetError | None:
    if not turn.sent:
        return FleetError(Code.STOPPED, "stopped before anything was sent")
    if turn.delivered and not turn.in_doubt and not action.expect:
        return None
    return FleetError(Code.OUTCOME_UNKNOWN, f"stopped while `{action.verb}` was under way")


async def _keep_screenshot(turn: Turn, error: FleetError) -> None:
    desktop, folder = turn.limb.desktop, turn.occasion.folder
    if not (desktop and desktop.opened and folder and keeps_screens()):
        return
    # What a person does after taking over is theirs.
    if error.code in (Code.LEASE_REVOKED, Code.POLICY_DENIED) or not turn.grip.may(Capability.LOOK):
        return
    from fleet.vision.png import png

    path = Path(folder, f"{safe_name(turn.host.name)}-{time.time_ns() // 1000 % 10**9:09}.png")
    with suppress(FleetError):
        await anyio.to_thread.run_sync(write_file, path, await png(desktop.screen.frame))
        turn.data["screenshot"] = str(path)
