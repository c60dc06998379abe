"""A lasting terminal on the machine."""

from __future__ import annotations

import re
from typing import Annotated, Self

import anyio
from pydantic import Field, model_validator

from fleet.actions.secret import TakesSecret, reveal
from fleet.documents.fields import Text
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.redact import scrub_continued
from fleet.transport.base import Shell, Terminal
from fleet.transport.windows import is_windows, terminal_encoding

# With nothing to wait for, a terminal that says nothing for this long has answered.
_SILENCE_SECONDS = 1.0
_LONGEST_SECRET = 4096


class Term(TakesSecret):
    """Send to a lasting terminal over SSH, and read what it shows."""

    verb = "term"
    short = ("send",)
    uses_shell = True
    uses_terminal = True
    may_change_machine = True
    output_field = "text"

    send: Text | None = None
    """Sent as it is: end it with a newline to press Enter."""
    send_hex: Annotated[str, Field(pattern=r"^(\s*[0-9a-fA-F]{2})*\s*$")] | None = None
    """Bytes to send instead, in hexadecimal, such as 03 for ctrl+c."""
    until: Annotated[Text, Field(min_length=1)] | None = None
    """Wait for this text; without it, for the terminal to fall silent. Gives `data.text`."""
    since: Annotated[int, Field(ge=0)] | None = None
    """Read from this `data.cursor`, instead of from where the last read ended."""

    @model_validator(mode="after")
    def _one_payload(self) -> Self:
        if self.send is not None and self.send_hex is not None:
            raise ValueError("takes send or send_hex, not both")
        if self.secret is not None and (self.send is not None or self.send_hex is not None):
            raise ValueError("sends a secret alone, and presses Enter after it")
        return self

    @property
    def _payload(self) -> bytes:
        return bytes.fromhex(self.send_hex or "") or (self.send or "").encode(errors="replace")

    async def _encoded(self, context: ActionContext, shell: Shell) -> bytes:
        text = self.send
        if self.secret is not None:
            text = await reveal(context, self.secret, self.folder) + "\n"
        if text is None:
            return self._payload
        # On Windows only a carriage return is Enter.
        text = re.sub("\r?\n", "\r", text) if is_windows(shell) else text
        encoding = terminal_encoding(shell, context.shell_channel.endpoint)
        try:
            return text.encode(encoding, "replace" if encoding == "utf-8" else "strict")
        except UnicodeEncodeError:
            message = f"the text has a character that {encoding}, the host's `encoding`, lacks"
            raise FleetError(Code.NOT_EXPRESSIBLE, message) from None

    @property
    def changes_machine(self) -> bool:
        return bool(self._payload) or self.secret is not None

    def needs(self) -> set[Capability]:
        return {Capability.RUN}

    def detail(self) -> str:
        if self.secret is not None:
            return "send a secret"
        return f"send {len(self._payload)} bytes" if self._payload else "read"

    async def perform(self, context: ActionContext) -> None:
        # A read is of the terminal that was there, so that its last words are not lost.
        sends = self.changes_machine
        terminal = None if sends else next(iter(context.handle.terminal_cursors), None)
        if not (isinstance(terminal, Terminal) and terminal.exited):
            terminal = await (await context.shell()).terminal()
        if sends and context.handle.terminal_cursors.keys() - {terminal}:
            context.handle.terminal_cursors = {}
            raise FleetError(
                Code.LIMB_GONE,
                "the terminal of the earlier steps has ended, and with it its folder and its user",
                "The next `term` starts in a new one.",
            )
        read_to = context.handle.terminal_cursors.get(terminal, 0)
        start = fresh = read_to if self.since is None else self.since
        if sends:
            payload = await self._encoded(context, await context.shell())
            await context.commit()
            fresh = terminal.cursor
            context.sending()
            terminal.send(payload)
        try:
            await self._listen(context, terminal, fresh)
        finally:
            text, cursor = terminal.read(start)
            earlier = terminal.read(max(0, start - _LONGEST_SECRET))[0].removesuffix(text)
            context.handle.terminal_cursors = {} if terminal.exited else {terminal: cursor}
            context.data.update(
                text=scrub_continued(earlier, text), cursor=cursor, exited=terminal.exited
            )

    async def _listen(self, context: ActionContext, terminal: Terminal, since: int) -> None:
        began = heard_at = anyio.current_time()
        cursor = since
        while True:
            now = anyio.current_time()
            if terminal.cursor != cursor:
                cursor, heard_at = terminal.cursor, now
                context.mark_arrived()
            if self.until and self.until in self._answer(terminal.read(since)[0]):
                context.mark_verified()
                return
            silence = self.settle if heard_at > began or not context.sent else _SILENCE_SECONDS
            if terminal.exited or context.remaining <= 0:
                break
            if not self.until and now - heard_at >= silence:
                break
            with anyio.move_on_after(min(0.1, silence)):
                await terminal.changed()
        if not await context.shell_channel.answers():
            raise FleetError(Code.LIMB_GONE, "the SSH connection ended")
        context.mark_arrived()
        if self.until:
            why = "before it exited" if terminal.exited else f"within {self.timeout:g} s"
            raise FleetError(Code.TIMEOUT, f'the terminal did not show "{self.until}" {why}')

    def _answer(self, text: str) -> str:
        """What the terminal showed, less its echo of what was sent, which proves nothing."""
        for line in (self.send or "").splitlines():
            if self.until and self.until in line:
                if line not in text:
                    # The echo may be half-way, or turned off: only a finished line counts.
                    text = text.rpartition("\n")[0]
                # A shell that starts after the line arrived echoes it a second time.
                text = text.replace(line, "", 1 if line == self.until else -1)
        return text
