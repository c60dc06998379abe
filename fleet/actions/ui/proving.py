"""Trying each changing operation on a scratch window, and recording those that had their effect."""

from __future__ import annotations

import secrets
from typing import Any

import anyio

from fleet.actions.ui import changing
from fleet.actions.ui.finding import backend_of, patiently, survey_of, traits
from fleet.actions.ui.settings import UiSettings
from fleet.errors import Code, FleetError
from fleet.limb.context import ActionContext

_SECONDS_EACH = 15.0
_STOPS_ALL = (Code.LEASE_REVOKED, Code.LEASE_NOT_HELD, Code.LIMB_GONE, Code.JOURNAL_FAILED)

# In an order in which each has something to change. Every back end's scratch window has these.
_TRIALS: list[dict[str, Any]] = [
    {"op": "set_value", "element": "Entry", "value": "Grüße \"$x\" 'y' 中"},
    {"op": "set_value", "element": "Entry", "value": ""},
    {"op": "invoke", "element": "Press"},
    {"op": "focus", "element": "Press"},
    {"op": "focus", "element": "Entry"},
    {"op": "scroll", "element": "Row 1", "value": "100"},
    {"op": "scroll_into_view", "element": "Row 30"},
]


async def prove(context: ActionContext, ui_action: type[UiSettings]) -> None:
    backend = await backend_of(context)
    title = f"fleet doctor {secrets.token_hex(4)}"
    failures: dict[str, str | None] = dict.fromkeys(trial["op"] for trial in _TRIALS)
    await context.commit()
    context.sending()
    try:
        async with backend.scratch(title):
            await patiently(context, lambda it: it.the_element({"title": title}, {"name": "Entry"}))
            for trial in _TRIALS:
                if failure := await _failure_of(context, ui_action(window=title, **trial)):
                    failures[trial["op"]] = failure
    finally:
        # The window goes with the connection, so nothing is left to be in doubt about.
        context.mark_arrived()
        context.data.pop("element", None)
    proven = [op for op, failure in failures.items() if failure is None]
    proofs, machine = changing.proofs_of(context)
    await anyio.to_thread.run_sync(proofs.record, machine, backend.content_hash, proven)
    context.data.update(backend=backend.name, hash=backend.content_hash, proven=proven)
    context.data["failed"] = {op: failure for op, failure in failures.items() if failure}
    if context.data["failed"]:
        raise FleetError(
            Code.BACKEND_CAPABILITY_UNVERIFIED,
            f"{', '.join(context.data['failed'])} could not be proven on the scratch window",
            "Check that the session is unlocked and has a window manager, and try again.",
        )


async def _failure_of(context: ActionContext, trial: UiSettings) -> str | None:
    context.allow_more(_SECONDS_EACH - context.remaining)
    try:
        if trial.op == "scroll_into_view":
            survey = await survey_of(context)
            row = await survey.the_element(traits(trial.window), traits(trial.element))
            if "showing" in row.states:
                return "a row that is out of view counts as showing"
        await changing.perform(trial, context, proving=True)
    except FleetError as error:
        if error.code in _STOPS_ALL:
            raise
        return error.message
    return None
