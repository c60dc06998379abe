"""Whether a half-entered item is still on the screen after a time in which nobody watched it.

The application may have been restarted, or its form cleared. A step that finds its own target would
go ahead all the same, and the item would be saved without its first fields.
"""

from __future__ import annotations

from dataclasses import replace

from fleet.actions import ACTIONS, Open
from fleet.actions.perform import perform
from fleet.errors import Code, FleetError
from fleet.limb.handle import LimbHandle
from fleet.limb.step import StepContext
from fleet.playbook.state import ResumeState
from fleet.results import Problem, StepResult
from fleet.screen import Frame, Rect
from fleet.screen.changes import shapes
from fleet.screen.changes.causes import STOPS_INPUT
from fleet.store.schema import StepKey

_HINT = "Put the form back to where `steps` begin. With `recover` steps, fleet does that itself."


def lost_link() -> FleetError:
    message = "the link was lost part-way through the item, so what was entered may be gone"
    return FleetError(Code.GEOMETRY_CHANGED, message, _HINT)


async def problem_on_resume(
    handle: LimbHandle, context: StepContext, resume: ResumeState
) -> Problem | None:
    """Why the item cannot go on from where the run left it."""
    desktop, inputs = handle.limb.desktop, _inputs_on_screen(resume)
    if not (desktop and inputs and isinstance(resume.seen_frame, Frame)):
        return None
    if error := (await perform(Open(), handle, replace(context, key="open"))).result.error:
        return error
    then, now = handle.seen_frame, desktop.screen.frame
    if then is None or then.size != now.size:
        return None  # The fence refuses blind input, and a target may still be found.
    for change in desktop.screen.causes.having(STOPS_INPUT, then, now):
        if _may_be_ours(change.box, inputs) and shapes.has_lost_its_text(then, now, change.box):
            message = f"the text at {list(change.box)} has gone since the run left this item"
            return Problem.of(FleetError(Code.SCREEN_CHANGED, message, _HINT))
    return None


def _inputs_on_screen(resume: ResumeState) -> list[StepResult]:
    """The item's inputs so far. Empty if the last is still to be judged: it may clear the form."""
    if resume.entered == "yes" or set(resume.unfinished.values()) - {"to repeat", "partly typed"}:
        return []
    return [
        step.result
        for key, step in resume.steps.items()
        if StepKey.of(key)[:2] == (resume.item, resume.attempt)
        and resume.unfinished.get(key) != "to repeat"
        and step.sent
        and (action := ACTIONS.get(step.result.action))
        and action.is_input
    ]


def _may_be_ours(text: Rect, inputs: list[StepResult]) -> bool:
    """Whether we may have typed this text: it is in a field that we filled, or level with a click.

    Other text may go by itself, as a message does after some time.
    """
    click = None
    for step in sorted(inputs, key=lambda each: each.started):
        data = step.data
        if "y" in data:
            click = data["y"]
        elif "box" in data:
            if Rect(*data["box"]).overlaps(text):
                return True
        elif step.action == "type":
            if click is None or text.y - text.h <= click <= text.bottom + text.h:
                return True
            click = None
        else:
            click = None  # A key may have moved the focus.
    return False
