"""Clicking a field, and seeing that it has the keyboard before any key is sent."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import NamedTuple

from fleet.actions.forms.field import Field
from fleet.errors import Code, FleetError
from fleet.screen import Frame, Rect
from fleet.vision.controls import contents

# Longer than any caret stays lit.
_BLINK_SECONDS = 1.3


class Focus(NamedTuple):
    caret: Rect | None
    """None if the field shows selected text in its place."""


async def take_focus(field: Field, *, may_be_covered: bool = True) -> Focus:
    """A focus ring is not enough, because buttons and read-only fields have one too."""
    context, area = field.context, field.control.text_area
    await field.click(area._replace(w=min(area.w, 16 * area.h)))
    give_up, earlier = time.monotonic() + field.patience, [field.start]
    while True:
        async for frame in field.frames(_BLINK_SECONDS):
            # A click that closes a list may do nothing else.
            if may_be_covered and await field.uncover():
                return await take_focus(field, may_be_covered=False)
            # The field that lost the focus may show a message, which pushes this one down.
            label_moved = not contents.still_shows(earlier[-1], frame, field.control.label)
            if label_moved and await field.follow(frame):
                earlier[:] = [frame]
            if focus := _new_focus(field, earlier, frame):
                _include_line_of(field, focus.caret)
                return focus
            earlier[1:] = [frame]
        if focus := _steady_focus(field, earlier[-1]):
            return focus
        field.check()
        if time.monotonic() >= give_up or context.remaining <= 0:
            break
    if field.open_list(context.frame()):
        await field.press("Escape")
        message = f"{field.name} opened a list and showed no caret, so nothing was typed"
        raise FleetError(Code.NOT_INTERACTABLE, message, "Use `choose` for a drop-down.")
    raise FleetError(
        Code.NOT_INTERACTABLE,
        f"{field.name} showed no caret after the click, so nothing was typed",
        "It may be read-only or disabled. If it does take text, use `click` and `type`.",
    )


def _include_line_of(field: Field, caret: Rect | None) -> None:
    """If the caret is on the label's line, that is a placeholder, and the text will go there."""
    area = field.control.text_area
    if caret and caret.centre[1] < area.y:
        whole = area.joined(area._replace(y=max(caret.y - 1, field.control.box.y)))
        field.control = replace(field.control, text_area=whole)


def _new_focus(field: Field, earlier: list[Frame], frame: Frame) -> Focus | None:
    box, area = field.control.box, field.control.text_area
    for before in earlier:
        if caret := contents.caret_between(before, frame, box):
            return Focus(caret)
    is_new = not contents.coloured_selection(earlier[0], area)
    if is_new and contents.coloured_selection(frame, area) and not field.open_list(frame):
        return Focus(None)
    return None


def _steady_focus(field: Field, frame: Frame) -> Focus | None:
    area = field.control.text_area
    if caret := contents.steady_caret(frame, area):
        return Focus(caret)
    # A click ends any other selection, so one that stays shows a field that did not take it.
    is_selected = contents.selected_segment(frame, area) and not field.open_list(frame)
    return Focus(None) if is_selected else None
