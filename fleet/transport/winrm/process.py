"""One program on the machine, in a remote shell of its own (MS-WSMV §3.1.4.11 to §3.1.4.14)."""

from __future__ import annotations

import asyncio
import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from pypsrp.shell import CommandState, SignalCode, WinRS

from fleet.errors import FleetError, bad_request
from fleet.transport.base import Sending
from fleet.transport.winrm.service import Fault, Service

LARGEST_INPUT = 96 * 1024
"""What one message carries. Older versions of Windows take 150 KB, after base64."""
# The connection carries one message at a time, so this is how long a stop may have to wait.
POLL_SECONDS = 1.0
SHORTEST_POLL = 0.5
# Windows ends a shell, with its programs, that has heard nothing from us for this long.
_IDLE_SECONDS = 180
_CMD_LIMIT = 8000
_LONGEST_SCRIPT = 72_000
_VARIABLE = "FLEET_SCRIPT_"


@dataclass(frozen=True, slots=True)
class CommandLine:
    """A line for cmd.exe, through which WinRM starts every program."""

    text: str
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def for_cmd(cls, script: str) -> CommandLine:
        if len(script) > _CMD_LIMIT:
            raise bad_request(f"cmd takes only {_CMD_LIMIT} characters", "Use `shell: powershell`.")
        if re.search("[\x01-\x08\x0b-\x1f\ufffe\uffff]", script):
            raise bad_request("WinRM cannot carry a control character to cmd")
        # `cmd /c` drops the first and the last quote of a line that starts with one.
        return cls(re.sub(r'^\s*"', '@"', script))

    @classmethod
    def for_powershell(cls, script: str) -> CommandLine:
        """The script travels in variables. With -EncodedCommand it would have to fit in cmd's
        line, and PowerShell would write its errors as XML."""
        if len(script.encode()) > _LONGEST_SCRIPT:
            hint = "Put it in a file with `files`, and run that."
            raise bad_request(f"the command is over {_LONGEST_SCRIPT} bytes", hint)
        first = f"$ProgressPreference = 'SilentlyContinue'; Remove-Item env:{_VARIABLE}*; "
        encoded = base64.b64encode((first + script).encode()).decode()
        starts = range(0, len(encoded), _CMD_LIMIT)
        env = {f"{_VARIABLE}{at}": encoded[at : at + _CMD_LIMIT] for at in starts}
        text = f"[Convert]::FromBase64String({'+'.join(f'$env:{name}' for name in env)})"
        # PowerShell takes stdin for itself only if the text of its command names $input.
        piped = "$input | " if re.search(r"(?i)\$input\b", script) else ""
        start = f"{piped}. ([scriptblock]::Create([Text.Encoding]::UTF8.GetString({text})))"
        return cls(f'powershell.exe -NoProfile -NonInteractive -Command "{start}"', env)


class Process:
    """No message is ever sent twice. Whoever calls `start` must call `end`."""

    def __init__(self, service: Service, line: CommandLine, code_page: int = 65001) -> None:
        self.sent = False
        """Whether the machine may have started the program."""
        self.exited = False
        self.exit_code: int | None = None
        self._service = service
        self._line = line
        self._id: str | None = None
        self._opening: asyncio.Task[object] | None = None
        self._shell = WinRS(
            service.messages,
            codepage=code_page,
            environment=dict(line.env) or None,
            idle_time_out=_IDLE_SECONDS,
        )

    async def start(self, sending: Sending) -> None:
        def about_to_send() -> None:
            sending()
            self.sent = True

        # A shell whose opening was cancelled must still be closed.
        self._opening = self._service.connection.background.start(
            self._service.call(self._shell.open)
        )
        await asyncio.shield(self._opening)
        try:
            answer = await self._service.call(
                lambda: self._shell.command(self._line.text, None), sending=about_to_send
            )
        except Fault as fault:
            self.sent = fault.timed_out
            raise
        self._id = answer.findtext(".//{*}CommandId")

    async def send(self, data: bytes, seconds: float, *, last: bool = False) -> None:
        await self._service.call(lambda: self._shell.send("stdin", data, self._id, last), seconds)

    async def receive(self, seconds: float = POLL_SECONDS) -> tuple[bytes, bytes]:
        """Return what has come on stdout and stderr, as soon as there is any."""
        try:
            state, code, output = await self._service.call(
                lambda: self._shell.receive("stdout stderr", self._id), seconds
            )
        except Fault as fault:
            if fault.timed_out:
                return b"", b""
            raise
        if state == CommandState.DONE:
            self.exited = True
            # Versions of Windows differ in whether the code has a sign. Over SSH it has.
            self.exit_code = None if code is None else (code + 2**31) % 2**32 - 2**31
        return output["stdout"], output["stderr"]

    async def interrupt(self) -> None:
        await self._signal(SignalCode.CTRL_C)

    def end(self) -> asyncio.Task[None]:
        """In the background, close the shell. That ends every program that is still in it."""

        async def close() -> None:
            with suppress(FleetError):
                if self._opening:
                    await self._opening
                await self._signal(SignalCode.TERMINATE)
                await self._service.call(self._shell.close)

        return self._service.connection.background.start(close())

    async def _signal(self, code: str) -> None:
        if command := self._id:
            with suppress(Fault):
                await self._service.call(lambda: self._shell.signal(code, command))
