"""The course of `choose`, for a drop-down, a list box and a group of radio buttons."""

from __future__ import annotations

from fleet.actions import searching
from fleet.actions.forms.field import CLICK_SECONDS, Field
from fleet.actions.forms.lists import find_entry, scroll_to_entry
from fleet.actions.forms.reading_back import may_be, read_text
from fleet.actions.forms.toggling import set_toggle
from fleet.actions.model import shortened
from fleet.errors import Code, FleetError
from fleet.limb import fence
from fleet.screen import Frame, Rect
from fleet.vision.controls import contents
from fleet.vision.controls.control import Control


async def choose(field: Field, option: str) -> None:
    control = field.control
    if control.kind == "group":
        await _choose_radio(field, option)
    elif len(contents.rows_of_text(field.start, control.text_area)) > 1:
        await _choose_in_list_box(field, option)
    else:
        await _choose_or_leave_as_it_was(field, option)


async def _choose_or_leave_as_it_was(field: Field, option: str) -> None:
    """Some lists take the entry under the pointer even when Escape closes them."""
    start, area = field.start, field.control.text_area
    try:
        await _choose_in_drop_down(field, option)
    except FleetError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        now = await field.at_rest(field.control.box)
        if field.control.text_area == area and contents.unlikeness(start, now, area):
            earlier = (await read_text(field, start, area)).text
            if not may_be(await read_text(field, now, area), earlier):
                await _put_back(field, now, earlier, error)
        raise


async def _put_back(field: Field, frame: Frame, earlier: str, absent: FleetError) -> None:
    field.start = frame
    message = f"{absent.message}; its value changed during the search, and was not put back"
    if not earlier:
        raise FleetError(Code.NOT_VERIFIED, message, data=absent.data)
    try:
        await _choose_in_drop_down(field, earlier)
    except FleetError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        raise FleetError(Code.NOT_VERIFIED, message, data=absent.data) from None
    field.context.data.update(changed=False, proof=None)


async def _choose_radio(field: Field, option: str) -> None:
    async def button_in(frame: Frame, group: Control | None) -> Control | None:
        buttons = group.members if group else ()
        found = [each for each in buttons if await _is_named(field, frame, each, option)]
        return found[0] if len(found) == 1 else None

    async def found_again(frame: Frame) -> Control | None:
        return await button_in(frame, await field.found_again(frame))

    button = await button_in(field.start, field.control)
    if button is None:
        raise await _absent(field, field.start, field.control.box.grown(4, 4), option)
    await set_toggle(field, button, True, found_again)


async def _is_named(field: Field, frame: Frame, button: Control, option: str) -> bool:
    """The words must be all that the button has: "North" is not "North East"."""
    words = button.label
    entry = await find_entry(field, frame, words.grown(3, 3), option, whole=False, margin=0)
    if entry is None:
        return False
    before, after = max(entry.x - words.x, 0), max(words.right - entry.right, 0)
    if before + after < 0.6 * button.box.h:
        return True
    # An icon may stand before the words. They are then a label of their own.
    fits_icon = after < 0.6 * button.box.h and before < 2.2 * button.box.h
    return fits_icon and bool(await find_entry(field, frame, words.grown(3, 3), option, margin=0))


async def _choose_in_list_box(field: Field, option: str) -> None:
    context, area = field.context, field.control.text_area
    if context.screen.causes.pointer and area.has_point(*context.screen.causes.pointer):
        await field.move_off()
        field.start = await field.at_rest(area, 0.2)
    frame, area, entry = await scroll_to_entry(field, field.start, area, option)
    if entry is None:
        raise await _absent(field, frame, area, option)
    if not context.sent and contents.is_highlighted(frame, area, entry):
        _conclude(field, changed=False)
        return
    await field.click(entry, frame)
    async for later in field.frames(CLICK_SECONDS):
        if contents.is_highlighted(later, area, entry):
            break
    await field.at_rest(area, 0.2)
    await field.move_off()

    async def is_picked(later: Frame) -> bool:
        entry = await find_entry(field, later, area, option)
        return entry is not None and contents.is_highlighted(later, area, entry)

    async for later in field.frames(field.patience):
        if await is_picked(later) and await field.lasts(is_picked):
            _conclude(field, changed=True)
            return
    raise _not_picked(field, option)


async def _choose_in_drop_down(field: Field, option: str) -> None:
    seems_chosen = await _shows(field, field.start, option)
    if seems_chosen and not _may_be_cut_short(field, field.start):
        _conclude(field, changed=False)
        return
    opened, area = await _open(field)
    area = field.beyond_box(area) if seems_chosen else area
    frame, area = await _click_entry(field, opened, area, option)

    async def is_picked(later: Frame) -> bool:
        return not _is_open(field, later, frame, area) and await _shows_picked(field, later, option)

    async for later in field.frames(field.patience):
        if await is_picked(later) and await field.lasts(is_picked):
            _conclude(field, changed=True)
            return
    field.check()
    later = field.context.frame()
    if _is_open(field, later, frame, area):
        await _close(field, frame, area)
    elif _may_be_cut_short(field, later):
        shown = (await read_text(field, later, field.control.text_area)).text.rstrip(".… ")[:-1]
        if shown and option.startswith(shown):
            field.context.data.update(changed=True, proof=None)
            field.context.warn([f"{field.name} is too narrow to show which entry was picked"])
            return
    raise _not_picked(field, option)


async def _click_entry(field: Field, frame: Frame, area: Rect, option: str) -> tuple[Frame, Rect]:
    """Gives the frame on which the entry was clicked, and the list's area there."""
    while True:
        frame, area, entry = await scroll_to_entry(field, frame, area, option)
        if entry is None:
            error = await _absent(field, frame, area, option)
            await _close(field, frame, area)
            raise error
        try:
            await field.click(entry, frame)
        except fence.MovedOn:
            # A slow desktop may still have been painting the list while it was read.
            frame = await field.at_rest(area)
            if field.context.remaining <= 0 or not field.open_list(frame):
                raise
        else:
            return frame, area


async def _open(field: Field, *, may_be_open: bool = True) -> tuple[Frame, Rect]:
    """Click the drop-down, and give the area of its list."""
    control = field.control
    field.list_may_cover = True
    await field.click(control.arrow or control.text_area)
    async for frame in field.frames(field.patience):
        if not (area := field.open_list(frame)):
            continue
        resting = await field.at_rest(area.grown(0, 200).clipped(frame.bounds))
        if not (area := field.open_list(resting)):
            continue
        beyond = field.beyond_box(area)
        is_gone = contents.sides_of(resting, beyond) < contents.sides_of(field.start, beyond) - 0.2
        if is_gone and may_be_open:
            # It was open already, as after a run that was stopped, and the click has closed it.
            field.start = resting
            field.control = await field.found_again(resting) or control
            return await _open(field, may_be_open=False)
        if not is_gone:
            return resting, area
    field.check()
    raise FleetError(
        Code.NOT_INTERACTABLE,
        f"no list opened when {field.name} was clicked",
        "It may be disabled. For a field that takes text, use `fill`.",
    )


def _is_open(field: Field, frame: Frame, opened: Frame, area: Rect) -> bool:
    return contents.still_shows(opened, frame, field.beyond_box(area))


async def _close(field: Field, opened: Frame, area: Rect) -> None:
    """Some lists ignore Escape, and close at a second click on their box."""
    for by_key in (True, False):
        if by_key:
            await field.press("Escape")
        elif area.y >= field.control.box.y - 12 or area.bottom <= field.control.box.bottom + 12:
            await field.click(field.control.arrow or field.control.text_area, field.context.frame())
        async for frame in field.frames(1.5):
            if not _is_open(field, frame, opened, area):
                return
    field.context.warn([f"the list of {field.name} is still open"])


async def _shows_picked(field: Field, frame: Frame, option: str) -> bool:
    """The choice may have moved the control or its floating label, or a dialog may cover it."""
    if not contents.still_shows(field.start, frame, field.control.label):
        was_placeholder = field.control.text_area.overlaps(field.control.label)
        control = await field.found_again(frame)
        if control is None and not was_placeholder:
            return False
        field.control = control or field.control
    return await _shows(field, frame, option)


async def _shows(field: Field, frame: Frame, option: str) -> bool:
    area = field.control.text_area
    if await find_entry(field, frame, area, option, margin=0):
        return True
    value = await read_text(field, frame, area)
    return value.text.casefold().split() == option.casefold().split()


def _may_be_cut_short(field: Field, frame: Frame) -> bool:
    area = field.control.text_area
    ink = contents.text_extent(frame, area)
    return ink is not None and area.right - ink.right < ink.h // 3


def _conclude(field: Field, *, changed: bool) -> None:
    field.context.data.update(changed=changed, proof="screen")
    field.context.mark_verified()


async def _absent(field: Field, frame: Frame, area: Rect, option: str) -> FleetError:
    sentence, data = await searching.nearest(field.context, frame, option, area)
    message = f'{field.name} has no entry "{shortened(option)}"{sentence}'
    return FleetError(Code.NOT_FOUND, message, "Give the whole entry, as it is shown.", data=data)


def _not_picked(field: Field, option: str) -> FleetError:
    message = f'"{shortened(option)}" was clicked, but {field.name} does not show it as picked'
    return FleetError(Code.NOT_VERIFIED, message)
