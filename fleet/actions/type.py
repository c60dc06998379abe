"""Typing text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Self

from pydantic import Field, model_validator

from fleet.actions import fenced
from fleet.actions.base import InputAction
from fleet.actions.keyboard import KeysSent, check_fence, offer_clipboard, press, send_keys
from fleet.actions.secret import TakesSecret, reveal
from fleet.documents.fields import Text
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.transport.base import Signal
from fleet.transport.inputs import Character
from fleet.wording import counted

# At full speed, at most this many characters are on their way when the screen changes.
_BURST = 24
# Characters a second that a desktop program keeps up with. Faster typing would only queue keys on
# the machine, where the fence cannot stop them.
_FASTEST = 2000.0
_LONG_SECONDS = 2.0
_CAPS_LOCK_UNKNOWN = (
    "this server does not report Caps Lock, which would swap the case of letters; "
    "`fill` checks what was typed"
)


class Type(InputAction, TakesSecret):
    """Type text, or a secret, where the keyboard focus is."""

    verb = "type"
    short = ("text",)
    echoes = True
    stops_between_keys = True

    text: Text | None = None
    """What to type. A newline is Return, and a tab is Tab."""
    wpm: Annotated[float, Field(gt=0)] | None = None
    """Words a minute, of five characters each. By default the host's, or else unthrottled."""
    paste: bool = False
    """Send the text through the clipboard, and press ctrl+v."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.secret is None):
            raise ValueError("needs exactly one of text and secret")
        if self.paste and self.secret is not None:
            raise ValueError("cannot paste a secret, which would stay on the machine's clipboard")
        return self

    def needs(self) -> set[Capability]:
        return {Capability.INPUT, Capability.CLIPBOARD_WRITE} if self.paste else {Capability.INPUT}

    def detail(self) -> str:
        if self.text is None:
            return "a secret"
        return counted(len(self.text), "character", commas=False)

    async def perform(self, context: ActionContext) -> None:
        text = self.text
        if text is None:
            text = await reveal(context, self.secret, self.folder)
        context.typed = (self.text or "").replace("\r\n", "\n").replace("\r", "\n")
        if text.endswith(("\n", "\r")) and self.text is None:
            context.typed = "\n"
        if self.paste:
            await self._paste(context, text)
        else:
            await type_text(self, context, text, secret=self.secret is not None, wpm=self.wpm)
            may_have_case = self.text is None or text.lower() != text.upper()
            if may_have_case and (await context.desktop()).signals.lock_keys is Signal.ABSENT:
                context.warn([_CAPS_LOCK_UNKNOWN])
        context.handle.note_typed(context.typed)

    async def _paste(self, context: ActionContext, text: str) -> None:
        await context.desktop()
        await fenced.until_allowed(context, partial(check_fence, self, context))
        await offer_clipboard(context, text)
        await press(self, context, [["Control_L", "v"]])
        context.data["characters"] = len(text)


async def type_text(
    action: InputAction,
    context: ActionContext,
    text: str,
    *,
    secret: bool,
    wpm: float | None = None,
    check: Callable[[], None] | None = None,
) -> None:
    """Type at the host's pace. `check` runs before each write, in place of the usual fence."""
    await context.desktop()
    characters = [Character(each) for each in text.replace("\r\n", "\n").replace("\r", "\n")]
    wpm = wpm or context.host.wpm
    rate = min(wpm * 5 / 60, _FASTEST) if wpm else _FASTEST
    burst = max(1, round(_BURST * rate / _FASTEST))
    if "timeout" not in action.model_fields_set:
        context.allow_more(len(characters) / rate * 2)
    if len(characters) / rate > _LONG_SECONDS and await _needs_a_click_to_notice_people(context):
        context.warn(["a person at the mouse may go unnoticed until this connection's first click"])
    writes = [characters[at : at + burst] for at in range(0, len(characters), burst)]
    progress, earlier = KeysSent(), len(context.data.get("warnings", ()))
    try:
        await send_keys(action, context, writes, burst / rate, progress, check=check)
    except FleetError as error:
        if secret and error.code is Code.NOT_EXPRESSIBLE:
            raise FleetError(
                error.code, "the secret has a character that cannot be typed"
            ) from None
        if progress.inputs and not secret:
            message = f"{error.message}; {progress.inputs} of {len(characters)} characters went"
            raise error.again(message) from None
        raise
    finally:
        if not secret:
            context.data["characters"] = progress.inputs
        elif len(context.data.get("warnings", ())) > earlier:
            # The transport's warning would name the characters.
            context.data["warnings"][earlier:] = ["this server may not type the secret dependably"]


async def _needs_a_click_to_notice_people(context: ActionContext) -> bool:
    signals = (await context.desktop()).signals
    if context.screen.causes.pointer is not None or signals.takeover is not Signal.UNKNOWN:
        return False
    await context.catch_up(silence=0)  # A new connection may be about to find the pointer.
    return signals.takeover is Signal.UNKNOWN
