"""The course of `fill`: focus, replace, and read back."""

from __future__ import annotations

from fleet.actions import familiar
from fleet.actions.forms import reading_back, segments
from fleet.actions.forms.field import Field
from fleet.actions.forms.focus import take_focus
from fleet.actions.forms.reading_back import ClipboardCheck, Reading, Unproved
from fleet.actions.forms.typing import has_keys, has_lines, select_all, type_into
from fleet.errors import Code, FleetError
from fleet.screen import Frame, Rect
from fleet.screen.changes.shapes import is_scroll
from fleet.vision.controls import contents

_ECHO_SECONDS = 1.0


async def fill_text(field: Field, text: str) -> None:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    clipboard = await ClipboardCheck.prepare(field)
    is_typed = await has_keys(field, text, secret=False, may_paste=clipboard is not None)
    caret = (await take_focus(field)).caret
    if caret is None and await segments.is_segmented(field):
        reading_back.conclude(field, *await segments.fill_segments(field, text))
        return
    if clipboard and not is_typed:
        try:
            lines = await _replace(field, text, caret, through=clipboard)
        finally:
            await clipboard.put_back()
    else:
        lines = await _replace(field, text, caret)
    found: Reading | Unproved | None = await reading_back.from_tree(field, text)
    if clipboard and found is None and text:
        found = await clipboard.read(text, lines=lines)
    elif clipboard:
        await clipboard.undo_selection()
    await _close_suggestions(field, field.context.frame())  # They may have been slow to open.
    reading_back.conclude(field, text, found or await reading_back.from_screen(field, text, caret))
    if field.context.verified:
        field.context.filled = field.control.box


async def fill_secret(field: Field, secret: str) -> None:
    """A secret is never read back: not by the tree, the clipboard or the screen."""
    await has_keys(field, secret, secret=True)
    caret = (await take_focus(field)).caret
    await _replace(field, secret, caret, secret=True)
    context = field.context
    if secret.strip() and not contents.text_extent(context.frame(), field.control.text_area, caret):
        raise FleetError(Code.NOT_VERIFIED, f"{field.name} is empty after the secret was typed")
    context.data["proof"] = None
    context.warn(
        [f"{field.name} was filled but not verified: a secret is never read back. "
         "Put an `expect` on the step that submits it."]
    )  # fmt: skip


async def _replace(
    field: Field,
    text: str,
    caret: Rect | None,
    *,
    secret: bool = False,
    through: ClipboardCheck | None = None,
) -> bool:
    """Says whether the field has several lines."""
    lines, area = has_lines(field, caret), field.control.text_area
    if "\n" in text and not lines:
        raise FleetError(
            Code.NOT_EXPRESSIBLE,
            f"{field.name} has one line, so a line break would submit the form; nothing was typed",
            "Leave the line break out, and send Enter with `key`.",
        )
    if (await field.context.desktop()).paints_pointer:
        await field.move_off()
    before = field.context.frame()
    await select_all(field, lines=lines)
    field.focused = field.context.frame()
    if through:
        # Some servers take a selection for a copy, so it must be gone before the offer.
        await field.press("Delete")
        before = await field.at_rest(area, 0.2)
        await through.paste(text)
    else:
        await type_into(field, text, secret=secret)
    # This removes a completion that the program has added, or with no text, the selection.
    await field.press("Delete")
    async for frame in field.frames(field.patience if through else _ECHO_SECONDS):
        has_changed = contents.unlikeness(before, frame, area) > (caret.area if caret else 0)
        if has_changed and not contents.coloured_selection(frame, area):
            break
    if through or not familiar.is_familiar(field.action, field.context, field.control.box):
        await field.at_rest(area)
    await _close_suggestions(field, field.context.frame())
    return lines


async def _close_suggestions(field: Field, frame: Frame) -> None:
    """They would cover the next field. With no list open, Escape could close the whole dialog."""
    field.check()
    if not (area := field.open_list(frame)):
        return
    area = field.beyond_box(area)
    if span := contents.usual_span(field.start, frame, area):
        area = area._replace(x=span[0], w=span[1] - span[0])
    # A neighbour that has lost the focus had its straight sides before.
    least = max(0.7, contents.sides_of(field.start, area) + 0.1)
    if contents.sides_of(frame, area) > least and not is_scroll(field.start, frame, area):
        await field.press("Escape")
        async for later in field.frames(_ECHO_SECONDS):
            if not field.open_list(later):
                break
