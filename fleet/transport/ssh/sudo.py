"""Runs one command as another user.

sudo reads a password from the same stdin as the command does, and only sometimes asks for one. So
nothing is written until sudo has either shown our prompt or started our script. The script says
that it has started, and then waits for an empty line. A refusal by sudo is therefore never taken
for the command's own exit code, and the password never reaches the command.
"""

from __future__ import annotations

import asyncio
import re
import secrets
import shlex
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import anyio

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport.base import Attempt, PasswordNotChecked, Sending, Sudo
from fleet.transport.ssh.command import Command, kill_script
from fleet.transport.ssh.connection import SshConnection

_COMPLAINT_KEPT = 4096
# sudo says this only after it has accepted the password.
_NOT_PERMITTED = re.compile("not in the sudoers|not allowed to")
_STOPPING_SECONDS = 2.5


class SudoCommand(Command):
    def __init__(
        self, connection: SshConnection, script: str, sudo: Sudo, sending: Sending, **options: Any
    ) -> None:
        token = secrets.token_hex(8)
        self._prompt, self._started = f"[password-{token}]", f"[started-{token}]"
        asking = ["-S", "-p", self._prompt] if sudo.password else ["-n"]
        words = shlex.join(["sudo", "-H", *asking, "-u", sudo.user, "--"])
        waiting = f"printf %s '{self._started}' >&2; read -r fleet_go || exit; {script}"
        line = f'exec {words} "${{SHELL:-/bin/sh}}" -c {shlex.quote(waiting)}'
        super().__init__(connection, line, by_kill=True, **options)
        self._sudo, self._before_release = sudo, sending
        self._said = b""
        self._heard = asyncio.Event()
        self._reached_sudo = self._is_killer = False

    async def _start(self) -> None:
        try:
            await super()._start()
            if await self._next_event() == "prompt":
                await self._give_password()
            if self._closed.is_set():
                raise self._refusal()
            self._before_release()
        except BaseException:
            if channel := self._channel:
                self._channel, self._reached_sudo = None, True
                channel.abort()
            raise
        self._stdin = b"\n" + (self._stdin or b"")
        super().session_started()

    def _why_not_sent(self, timeout: float) -> FleetError:
        if not self._reached_sudo:
            return super()._why_not_sent(timeout)
        return FleetError(Code.TIMEOUT, f"sudo did not start the command within {timeout:g} s")

    async def _give_password(self) -> None:
        sudo = self._sudo
        assert sudo.password and self._channel
        async with sudo.sign_in() as attempt:
            if self._closed.is_set():
                raise PasswordNotChecked(Code.COMMAND_FAILED, self._refusal().message)
            self._said = b""
            self._channel.write(f"{sudo.password.reveal()}\n".encode())
            event = await self._next_event()
            attempt.accepted = event == "started" or bool(_NOT_PERMITTED.search(self._complaint))
            if event == "prompt" or "incorrect password" in self._complaint:
                message = "sudo refused the password, so the command did not run"
                raise FleetError(Code.AUTH_FAILED, message, "Check `become_password`.")
            if event == "closed":
                raise self._refusal()

    async def _next_event(self) -> str:
        while not self._closed.is_set():
            if self._started.encode() in self._said:
                return "started"
            if self._prompt.encode() in self._said and self._sudo.password:
                return "prompt"
            self._heard.clear()
            await self._heard.wait()
        return "closed"

    @property
    def _complaint(self) -> str:
        return printable(self._said.decode(errors="replace")).strip()

    def _refusal(self) -> FleetError:
        if self._connection.gone:
            return self._connection.loss()
        said = " ".join(self._complaint.split())[-300:]
        hint = "Check that sudo is installed, and lets this user run a shell without a terminal."
        if not self._sudo.password:
            hint = f"If sudo needs a password, set `become_password`. {hint}"
        return FleetError(Code.COMMAND_FAILED, f"sudo did not run the command: {said}", hint)

    async def _stop(self) -> None:
        assert self._channel
        # The user who signed in may not signal another user's processes, so this needs sudo too.
        if self._pid and not self._is_killer:
            self._connection.background.start(self._kill_as_user(self._pid))
        try:
            with anyio.move_on_after(_STOPPING_SECONDS):
                await self._closed.wait()
        finally:
            self._channel.abort()

    async def _kill_as_user(self, pid: int) -> None:
        script = f"{kill_script(pid, 'TERM')}; sleep 1; kill -s KILL -- -{pid}"
        proven = replace(self._sudo, sign_in=lambda: nullcontext(Attempt()))
        killer = SudoCommand(self._connection, script, proven, lambda: None)
        killer._is_killer = True
        with suppress(FleetError):
            await killer.run(30)

    def session_started(self) -> None:
        """The input is held back until sudo has started the script."""

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if datatype and self._started.encode() not in self._said:
            self._said = self._said[-_COMPLAINT_KEPT:] + data
            self._heard.set()
        else:
            super().data_received(data, datatype)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._heard.set()
