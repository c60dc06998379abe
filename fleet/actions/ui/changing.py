"""The `ui` operations that change a machine: resolve, validate, act, re-observe, verify."""

from __future__ import annotations

import math

import anyio

from fleet.actions.secret import reveal
from fleet.actions.ui import effects
from fleet.actions.ui.effects import Effect, Verdict
from fleet.actions.ui.finding import (
    POLL_SECONDS,
    is_passing,
    note_exceptions,
    patiently,
    traits,
)
from fleet.actions.ui.settings import UiSettings, check_expressible
from fleet.errors import Code, FleetError
from fleet.limb.context import ActionContext
from fleet.store.home import state_folder
from fleet.store.proofs import Proofs
from fleet.ui.backend import Answer, Backend
from fleet.ui.secrecy import refuse_secret
from fleet.ui.survey import Survey

# How long a new value, focus or position may take to show. What a button does may take any time.
_READ_BACK_SECONDS = 3.0
_LAST_READING_SECONDS = 10.0


def proofs_of(context: ActionContext) -> tuple[Proofs, str]:
    """Where proofs are kept, and what this machine is called there."""
    ssh = context.shell_channel.endpoint
    return Proofs(context.step.home or state_folder()), f"{ssh.user or ''} at {ssh.place}"


async def perform(action: UiSettings, context: ActionContext, *, proving: bool = False) -> None:
    value = action.value or ""
    if action.secret is not None:
        value = await reveal(context, action.secret, action.folder)
    check_expressible(value)

    async def resolve(survey: Survey) -> Effect:
        if not proving:
            _require_proof(context, survey.backend, action.op)
        node = await survey.the_element(traits(action.window), traits(action.element))
        if action.secret is None:
            refuse_secret(node)
        survey.check_interactable(node, out_of_view=action.op == "scroll_into_view")
        effect = effects.EFFECTS[action.op](action, survey.backend, node, value)
        await effect.prepare(survey)
        return effect

    while True:
        effect = await patiently(context, resolve)
        note_exceptions(context, [effect.node])
        if effect.node.secret:
            context.note("a secret field, filled from a secret reference")
        if (answer := await _act(context, effect)) != "stale":
            break
        if context.remaining <= 0:
            message = f"{effect.node.called()} went or changed before it could be used"
            raise FleetError(Code.NOT_FOUND, message, "Nothing was done. Look at the window.")
        await context.pause(POLL_SECONDS)
    if answer == "unsupported":
        raise FleetError(
            Code.NOT_INTERACTABLE,
            f"{effect.node.called()} does not support {action.op}",
            "Name the control itself, by its `role` if need be.",
        )
    context.data["element"] = effect.node.describe(None)
    if not (action.op == "invoke" and action.expect and answer == "done"):
        await _verify(action, context, effect, answer)


def _require_proof(context: ActionContext, backend: Backend, op: str) -> None:
    if op not in backend.needs_proof or context.host.ui_unproven:
        return
    proofs, machine = proofs_of(context)
    if op not in proofs.proven(machine, backend.content_hash):
        raise FleetError(
            Code.BACKEND_CAPABILITY_UNVERIFIED,
            f"{op} through {backend.name} has not been proven on this machine",
            f"Run `fleet doctor --ui {context.host.name}`, or set `ui_unproven: true` on the host.",
        )


async def _act(context: ActionContext, effect: Effect) -> Answer:
    if effect.change is None:
        return "done"
    await context.commit()
    # A large tree takes seconds to read, in which a dialog may have come up.
    now = await Survey.of(effect.backend)
    if not now.still_usable(effect.node.window, traits(effect.action.window)):
        return "stale"
    count_as_unsent = context.checkpoint()
    answer = await effect.backend.change(effect.node, effect.change, context.sending)
    if answer in ("stale", "unsupported"):
        count_as_unsent()
    elif answer != "silent":
        context.mark_arrived()
    return answer


async def _verify(
    action: UiSettings, context: ActionContext, effect: Effect, answer: Answer
) -> None:
    while effect.further and answer == "done" and context.remaining > 0:
        if await _observe(context, effect, POLL_SECONDS / 2) == "seen":
            break
        effect.change = effect.further.pop(0)
        answer = await _act(context, effect)
    slow = answer == "silent" or (answer == "done" and action.op == "invoke")
    verdict = await _observe(context, effect, math.inf if slow else _READ_BACK_SECONDS)
    if verdict == "unseen" or (verdict == "unreadable" and answer != "done"):
        raise _failure(action.op, effect, answer)
    context.mark_arrived()
    context.mark_verified(verdict == "seen")
    if not context.verified:
        context.warn(["the field hides what it holds, so the secret could not be read back"])


async def _observe(context: ActionContext, effect: Effect, seconds: float) -> Verdict:
    """Watch for the effect. The last reading begins after `seconds`, however long readings take."""
    give_up = anyio.current_time() + min(seconds, max(context.remaining, POLL_SECONDS))
    effect.why_not = "it has not answered since"
    with (
        context.deadline_paused(uses_up_timeout=True),
        anyio.CancelScope(deadline=give_up + _LAST_READING_SECONDS),
    ):
        while True:
            last = anyio.current_time() >= give_up
            try:
                if (verdict := await effect.judge(await Survey.of(effect.backend))) != "unseen":
                    return verdict
            except FleetError as error:
                if not is_passing(error):
                    raise
                effect.why_not = error.message
            if last:
                break
            await context.sleep(POLL_SECONDS)
    return "unseen"


def _failure(op: str, effect: Effect, answer: Answer) -> FleetError:
    if answer == "silent":
        return FleetError(Code.OUTCOME_UNKNOWN, f"{op} was sent, but the program did not answer")
    said = "reported success for" if answer == "done" else "refused"
    return FleetError(Code.NOT_VERIFIED, f"the program {said} {op}, and {effect.why_not}")
