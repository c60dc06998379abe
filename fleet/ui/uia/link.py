"""Starting the script on a Windows machine, and exchanging lines of JSON with it."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, Self

import anyio

from fleet.errors import Code, FleetError
from fleet.transport.base import Shell, Stream
from fleet.ui.conversation import Conversation

SCRIPTS = ("relay.ps1", "worker.ps1", "desktop.cs")
LOGON_SECONDS = 30
"""How long the worker has to appear on the desktop."""

_START_SECONDS = 120.0
_MARK = b"fleet:"
_LONGEST_LINE = 16 << 20

# The script comes through stdin, since cmd.exe takes only 8,191 characters.
_BOOTSTRAP = (
    "& ([scriptblock]::Create([Text.Encoding]::UTF8.GetString("
    "[Convert]::FromBase64String([Console]::In.ReadLine()))))"
)
COMMAND = (
    "powershell.exe -NoProfile -NonInteractive -InputFormat None -EncodedCommand "
    + base64.b64encode(_BOOTSTRAP.encode("utf-16-le")).decode()
)


@cache
def script(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def content_hash() -> str:
    return hashlib.sha256("\0".join([COMMAND, *map(script, SCRIPTS)]).encode()).hexdigest()


class ScriptClient(Conversation):
    """Sends requests to the script. Each request gets one answer, in order."""

    peer = "the UI Automation script"

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._buffer = bytearray()
        self._unanswered = 0

    @classmethod
    async def start(cls, shell: Shell) -> Self:
        link = cls(await shell.open_stream(COMMAND))
        try:
            with anyio.move_on_after(_START_SECONDS):
                await link._start()
                return link
            raise FleetError(Code.TIMEOUT, "the UI Automation script did not start")
        except BaseException as error:
            link.close()
            if isinstance(error, FleetError) and error.code is Code.LIMB_GONE and not shell.closed:
                hint = "It needs Windows PowerShell 5.1, in full language mode."
                raise FleetError(Code.COMMAND_FAILED, error.message, hint) from None
            raise

    async def ask(self, request: dict[str, Any], sending: Callable[[], None] | None = None) -> Any:
        line = json.dumps(request).encode() + b"\n"
        async with self._turn:
            # Read the answers that earlier callers gave up on, so that a change is not delayed.
            while self._unanswered:
                await self._reply()
            if sending:
                sending()
            self._write(line)
            self._unanswered += 1
            reply = await self._reply()
        if "error" in reply:
            raise FleetError(
                Code.COMMAND_FAILED,
                f"the UI Automation script failed: {str(reply['error'])[:500]}",
                "Try `fleet doctor --ui` on this host.",
            )
        return reply.get("answer")

    async def _start(self) -> None:
        self._write(base64.b64encode(script("relay.ps1").encode()) + b"\n")
        worker = base64.b64encode(script("worker.ps1").encode()).decode()
        if await self.ask({"worker": worker, "seconds": LOGON_SECONDS}) != "done":
            raise FleetError(
                Code.NOT_FOUND,
                "the SSH user has no desktop session",
                "Sign in over SSH as the user who is logged on.",
            )
        await self.ask({"op": "load", "source": script("desktop.cs")})

    async def _reply(self) -> dict[str, Any]:
        # A profile or a banner may print lines of its own.
        while _MARK not in (line := await self._line()):
            pass
        self._unanswered -= 1
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(line.partition(_MARK)[2].decode("latin-1")), dict):
                return reply
        raise self._broken("sent something other than JSON")

    async def _line(self) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            if (searched := len(self._buffer)) > _LONGEST_LINE:
                raise self._broken("sent too much")
            self._buffer += await self._read(1 << 16)
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line
