"""A terminal (PTY) that stays open between steps, read as plain text."""

from __future__ import annotations

import asyncio
import codecs
import re

import asyncssh

from fleet.errors import Code, FleetError
from fleet.transport.base import Terminal
from fleet.transport.ssh.connection import SshConnection

_MOST_KEPT = 1_000_000
_LONGEST_SEQUENCE = 4096
# ECMA-48 §5.4 and §5.6: control sequences, control strings, other escapes, then lone controls.
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b]*\x1b?|[ -/]*)\Z")


class PlainText:
    """Decodes a terminal's bytes and removes escape sequences, even if they arrive in pieces."""

    def __init__(self, encoding: str = "utf-8") -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._held = ""

    def feed(self, data: bytes) -> str:
        text, self._held = self._held + self._decoder.decode(data), ""
        if unfinished := _UNFINISHED.search(text, max(0, len(text) - _LONGEST_SEQUENCE)):
            text, self._held = text[: unfinished.start()], unfinished[0]
        return _CONTROL.sub("", text)


class SshTerminal(asyncssh.SSHClientSession[bytes], Terminal):
    def __init__(self, connection: SshConnection, cursor: int, encoding: str) -> None:
        self.cursor = cursor
        self.exited = False
        self._connection = connection
        self._plain = PlainText(encoding)
        self._text = ""
        self._changed = asyncio.Event()

    def send(self, data: bytes) -> None:
        if self._connection.gone:
            raise self._connection.loss()
        if self._channel.is_closing():
            raise FleetError(
                Code.LIMB_GONE, "the terminal's shell has exited", "Send again to start another."
            )
        self._channel.write(data)

    def read(self, since: int) -> tuple[str, int]:
        wanted = min(self.cursor - since, _MOST_KEPT)
        return self._text[-wanted:] if wanted > 0 else "", self.cursor

    async def changed(self) -> None:
        if self.exited:
            await asyncio.sleep(0)
        else:
            self._changed.clear()
            await self._changed.wait()

    def close(self) -> None:
        self._channel.abort()

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if text := self._plain.feed(data):
            self.cursor += len(text)
            self._text += text
            if len(self._text) > 2 * _MOST_KEPT:
                self._text = self._text[-_MOST_KEPT:]
            self._changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.exited = True
        self._changed.set()
