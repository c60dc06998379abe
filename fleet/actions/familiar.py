"""Ending the pause after input early, when its effect is recognised and nothing usually follows.

After input without `expect`, fleet waits until the screen has been still for `settle`. Playbooks
rely on that pause: a dialog may open late, or a search may follow the typing. So the pause is
never just shortened. It ends early only for three effects, in a field that was found by its text:

- A click has put a caret inside a new focus ring. That also proves that the window manager has let
  the click through, so keys may follow.
- The text that was typed can be read in that field.
- `fill` has proved the field's text.

Even then the whole pause is kept until the field is familiar: the last two times, the same areas
changed with the effect, and nothing changed after it. So this speeds up the rows of a table, and
leaves a playbook that runs once as it was.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from fleet.actions.base import Action
from fleet.actions.waiting import settled
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.screen.changes import shapes
from fleet.screen.changes.causes import DELAYS_SETTLING

_READ_BACK = 24
# A label stands on its field's row, or at most this far above it.
_LABEL_ABOVE = 32
_MOST_FIELDS = 256


async def settled_after(action: Action, context: ActionContext, before: Frame) -> Frame:
    """The screen once it has answered an action's input."""
    handle = context.handle
    field, handle.focused_field = handle.focused_field, None
    recognise: Callable[[Frame], Awaitable[Rect | None]]
    if not _may_hurry(action, context):
        return await settled(context, before, action.settle)
    if context.filled:
        recognise = partial(_field_that_was_filled, context.filled)
    elif field and context.typed and context.typed.isprintable():
        recognise = partial(_field_with_echo, context, before, field, context.typed)
    elif context.aim and context.searched and context.typed is None:
        recognise = partial(_field_with_focus, context, before, context.aim.point)
    else:
        return await settled(context, before, action.settle)

    recognised: tuple[Rect, Frame] | None = None

    async def is_as_before(frame: Frame) -> bool:
        nonlocal recognised
        if recognised or frame.epoch != before.epoch or not (box := await recognise(frame)):
            return False
        recognised = box, frame
        earlier = handle.field_effects.get((action.verb, box))
        return earlier == (_beside(context, before, frame, box),) * 2

    end = await settled(context, before, action.settle, is_done=is_as_before)
    if recognised and end.epoch == before.epoch:
        box, frame = recognised
        *_, last = handle.field_effects.pop((action.verb, box), (None, None))
        if not _beside(context, frame, end, box) and len(handle.field_effects) < _MOST_FIELDS:
            handle.field_effects[action.verb, box] = last, _beside(context, before, end, box)
        handle.focused_field = box
    return end


def is_familiar(action: Action, context: ActionContext, field: Rect) -> bool:
    """Whether nothing followed the effect of this action on a field, the last two times."""
    earlier, last = context.handle.field_effects.get((action.verb, field), (None, None))
    return _may_hurry(action, context) and last is not None and earlier == last


async def where_it_shows(
    context: ActionContext, before: Frame, end: Frame, text: str, area: Rect | None = None
) -> list[Rect]:
    """Where the end of a typed text can be read on pixels that have changed."""
    from fleet.vision.text import find_all_text

    if len(text) > _READ_BACK:
        text = text[-_READ_BACK:].partition(" ")[2] or text.rpartition(" ")[2]
    if not text.strip():
        return []
    with context.deadline_paused():
        found = await find_all_text(end, text, area, languages=context.host.languages)
    return [each.box for each in found if before.content_key(each.box) != end.content_key(each.box)]


def _may_hurry(action: Action, context: ActionContext) -> bool:
    return not (context.caller.agent or "settle" in action.model_fields_set)


async def _field_that_was_filled(field: Rect, frame: Frame) -> Rect:
    return field


async def _field_with_focus(
    context: ActionContext, before: Frame, aim: tuple[int, int], frame: Frame
) -> Rect | None:
    def is_near(box: Rect) -> bool:
        return box.y - _LABEL_ABOVE <= aim[1] < box.bottom

    for change in context.screen.changes(before, frame, strict=True):
        for box in shapes.separate_parts(before, frame, change.box) if is_near(change.box) else ():
            if is_near(box) and shapes.is_ring_with_new_caret(before, frame, box):
                return box
    return None


async def _field_with_echo(
    context: ActionContext, before: Frame, field: Rect, typed: str, frame: Frame
) -> Rect | None:
    if before.content_key(field) == frame.content_key(field):
        return None
    return field if await where_it_shows(context, before, frame, typed, field) else None


def _beside(context: ActionContext, before: Frame, after: Frame, field: Rect) -> list[Rect]:
    """What has changed outside a field."""
    changes = context.screen.causes.having(DELAYS_SETTLING, before, after)
    return [each.box for each in changes if not field.grown(4, 4).contains(each.box)]
