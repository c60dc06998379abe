"""Reading a field back, by the most exact means that the host allows."""

from __future__ import annotations

import secrets
import time
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

import anyio

from fleet.actions.forms.field import Field
from fleet.actions.forms.typing import select_all
from fleet.actions.keyboard import offer_clipboard
from fleet.actions.ui.finding import survey_of
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.screen import Frame, Rect
from fleet.transport.base import Signal
from fleet.vision.controls import contents
from fleet.vision.values import Value, read_value

Proof = Literal["tree", "clipboard", "screen"]

_TREE_SECONDS = 8.0
_COPY_SECONDS = 1.5
# A value that differs may be one that the program is still working on.
_SECOND_LOOK_SECONDS = 0.6
_POLL_SECONDS = 0.02
_MASKS = set("*•●∙·")
_LOOKALIKES = str.maketrans("i1|0", "lllo")


class Reading(NamedTuple):
    proof: Proof
    text: str


class Unproved(NamedTuple):
    why: str


async def from_tree(field: Field, wanted: str) -> Reading | None:
    """The value of the focused element, if it lies where the field is."""
    context = field.context
    if context.limb.shell is None or not context.handle.may(Capability.UI):
        return None
    value, middle = None, Rect(*field.control.text_area.centre, 1, 1)
    with context.deadline_paused(), anyio.move_on_after(_TREE_SECONDS), suppress(FleetError):
        survey = await survey_of(context)
        nodes = [
            node
            for window in survey.windows({})
            for node in await survey.tree(window)
            if {"focused", "editable"} <= node.states and node.box and node.box.contains(middle)
        ]
        give_up = time.monotonic() + _SECOND_LOOK_SECONDS
        while len(nodes) == 1:
            [value] = await survey.values(nodes)
            if value in (None, wanted) or time.monotonic() > give_up:
                break
            await anyio.sleep(5 * _POLL_SECONDS)
    return None if value is None else Reading("tree", value)


class ClipboardCheck:
    """Copies the field's text, and puts back what the clipboard held."""

    def __init__(self, field: Field, held: str) -> None:
        self._field, self._held = field, held

    @classmethod
    async def prepare(cls, field: Field) -> ClipboardCheck | None:
        """Call it before any input, because X servers report selected text as the clipboard."""
        context = field.context
        desktop = await context.desktop()
        needed = (Capability.CLIPBOARD_READ, Capability.CLIPBOARD_WRITE)
        if not all(map(context.handle.may, needed)) or desktop.signals.clipboard is Signal.ABSENT:
            return None
        try:
            with context.deadline_paused():
                return cls(field, await desktop.get_clipboard() or "")
        except FleetError as error:
            if error.code is not Code.NOT_EXPRESSIBLE:
                raise
            return None

    async def read(self, wanted: str, *, lines: bool) -> Reading | None:
        context = self._field.context
        # With a text of our own there, anything else must have come from the field since.
        marker = f"fleet-{secrets.token_hex(8)}"
        try:
            if not self._held.isascii():
                await offer_clipboard(context, self._held)  # Or it could not be put back.
            await offer_clipboard(context, marker)
        except FleetError as error:
            if error.code is not Code.NOT_EXPRESSIBLE:
                raise
            return None
        try:
            copied = await self._copy(marker, wanted, lines=lines)
            if copied not in (None, wanted):
                # A slow program may only now have reported the old text, which we selected too.
                await offer_clipboard(context, marker)
                copied = await self._copy(marker, wanted, lines=lines) or copied
        finally:
            await self.put_back()
        if not copied or (copied != wanted and _says_nothing(copied, wanted)):
            return None
        return Reading("clipboard", copied)

    async def paste(self, text: str) -> None:
        """Call `put_back` only when the text shows, because a program fetches it late."""
        if not self._held.isascii():
            await offer_clipboard(self._field.context, self._held)  # Or it could not be put back.
        await offer_clipboard(self._field.context, text)
        await self._field.press("Control_L+v")
        self._field.context.data["characters"] = len(text)

    async def undo_selection(self) -> None:
        """If the server took our selecting for a copy, the next step must not put that back."""
        desktop = await self._field.context.desktop()
        if self._held and await desktop.get_clipboard() != self._held:
            await self.put_back()

    async def put_back(self) -> None:
        with anyio.move_on_after(_COPY_SECONDS, shield=True), suppress(FleetError):
            await offer_clipboard(self._field.context, self._held)

    async def _copy(self, marker: str, wanted: str, *, lines: bool) -> str | None:
        field = self._field
        desktop, before = await field.context.desktop(), field.context.frame()
        await select_all(field, lines=lines)
        # Only with text selected is ctrl+c sure to mean "copy". In a terminal it ends a program.
        async for frame in field.frames(_COPY_SECONDS):
            if contents.selection_between(before, frame, field.control.text_area):
                break
        else:
            await field.press("End")
            return None
        await field.press("Control_L+c", "Control_L+End" if lines else "End")
        # When the selection has gone, the copy has been made, and cannot land on what is put back.
        async for frame in field.frames(_COPY_SECONDS):
            if not contents.selection_between(before, frame, field.control.text_area):
                break
        copied, give_up = None, time.monotonic() + _COPY_SECONDS
        while True:
            if (text := await desktop.get_clipboard()) not in (None, marker):
                copied = text
            if copied == wanted or time.monotonic() > give_up:
                return copied
            await field.context.sleep(_POLL_SECONDS)


def _says_nothing(copied: str, wanted: str) -> bool:
    """A password field copies its dots, and some servers lose all but Latin letters."""
    plain = ["".join(c for c in each if c.isascii() and c != "?") for each in (copied, wanted)]
    return set(copied) <= _MASKS or (
        not wanted.isascii() and plain[0] == plain[1] and "?" in copied
    )


async def from_screen(field: Field, wanted: str, caret: Rect | None) -> Reading | Unproved:
    verdict: Reading | Unproved = Unproved("it could not be read")
    async for frame in field.frames(_SECOND_LOOK_SECONDS + 0.6):
        field.check()
        verdict = await _read(field, frame, wanted, caret)
        if verdict == Reading("screen", wanted):
            break
    return verdict


async def _read(field: Field, frame: Frame, wanted: str, caret: Rect | None) -> Reading | Unproved:
    area = field.control.text_area
    ink = contents.text_extent(frame, area, caret)
    if ink is None:
        return Reading("screen", "") if wanted.strip() or not wanted else Unproved("it is blank")
    value = await read_text(field, frame, area)
    is_full = ink.w > area.w - 2 * ink.h or ink.h > area.h - ink.h / 4 > 40
    if value.text == wanted and not value.doubtful and not is_full:
        return Reading("screen", wanted)
    if contents.is_masked(frame, area) and value.text != wanted:
        return Unproved("it hides its text")
    if is_full or "\n" in wanted:
        return Unproved("not all of its text may be in view")
    if not wanted:
        return Unproved("it shows text, which may be a placeholder")
    if may_be(value, wanted):
        return Unproved("some of its characters look like others")
    return Reading("screen", value.text)


async def read_text(field: Field, frame: Frame, area: Rect) -> Value:
    with field.context.deadline_paused(uses_up_timeout=True):
        return await read_value(frame, area, languages=field.context.host.languages, strict=True)


def may_be(value: Value, wanted: str) -> bool:
    """Whether the differences are only of the kind that reading pixels makes."""
    doubtful = {each.at for each in value.doubtful}
    steps = SequenceMatcher(None, value.text, wanted, autojunk=False).get_opcodes()
    return all(
        _folded(value.text[start:end]) == _folded(wanted[other_start:other_end])
        or (start < end and doubtful.issuperset(range(start, end)))
        for _, start, end, other_start, other_end in steps
    )


def _folded(text: str) -> str:
    return "".join(text.casefold().split()).translate(_LOOKALIKES)


def conclude(field: Field, wanted: str, found: Reading | Unproved) -> None:
    """Mark the result as verified, warn that it is not, or raise if the field differs."""
    context = field.context
    context.data["proof"] = None
    if isinstance(found, Unproved):
        remedy = "An accessibility tree over `ssh`, or a clipboard that may be used, would prove it"
        context.warn([f"{field.name} was filled but not verified: {found.why}. {remedy}."])
    elif found.text == wanted:
        context.data["proof"] = found.proof
        context.mark_verified()
    else:
        raise FleetError(
            Code.NOT_VERIFIED,
            f"{field.name} holds other text than was typed, by the {found.proof}",
            "See `data.value`. The field may limit or reformat its text: give it as it is shown.",
            data={"value": found.text},
        )
