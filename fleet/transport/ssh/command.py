"""Runs one command, and reports only what was seen of its end."""

from __future__ import annotations

import asyncio
import re
import secrets
from contextlib import suppress

import anyio
import asyncssh

from fleet.errors import Code, FleetError
from fleet.redact import scrub_cut
from fleet.transport.base import CommandEnding, Completed, Sending, on_failure
from fleet.transport.ssh.connection import SshConnection, report_whole_exit_status

# How long to wait for the command to end after TERM, and again after KILL.
_GRACE = 0.85
# The process ID must appear within this many bytes. A login script may print text before it.
_PID = re.compile(rb"(\d{1,10})\r?\n")
_ANNOUNCED_WITHIN = 65_536


def kill_script(pid: int, signal: str) -> str:
    """Signal a command's processes. OpenSSH makes them a group. Dropbear does not, so there they
    are found by their parents, and those that outlive their parents get KILL a second later."""
    children = 'grep -ls "^PPid:[[:space:]]*$1\\$" /proc/[0-9]*/status | cut -d/ -f3'
    return (
        'tree() { all="$all $1"; kill -s STOP "$1"; '
        f'for child in $({children}); do tree "$child"; done; }}; '
        f'kill -s {signal} -- -{pid} || {{ all=; tree {pid}; eval "kill -s {signal} $all; '
        'kill -s CONT $all; (sleep 1; kill -s KILL $all) >/dev/null 2>&1 &"; }'
    )


class _Abandoned(Exception):
    """The channel opened after its caller had given up."""


class Command(asyncssh.SSHClientSession[bytes]):
    """One command on its own channel.

    With `by_kill`, the command first prints its process ID, so that `kill` on a second channel can
    stop it. That is for servers which ignore a signal request, or apply it to one process only.
    """

    def __init__(
        self,
        connection: SshConnection,
        script: str,
        *,
        stdin: bytes | None = None,
        max_output: int = 0,
        sending: Sending = lambda: None,
        by_kill: bool = False,
        encoding: str = "utf-8",
    ) -> None:
        self._connection = connection
        self._stdin = stdin
        self._max_output = max_output
        self._sending = sending
        self._encoding = encoding
        self._marker = f"fleet-{secrets.token_hex(4)}-" if by_kill else None
        self._script = f"echo {self._marker}$$; {script}" if by_kill else script
        self._pid: int | None = None
        self._announced = asyncio.Event()
        self._channel: asyncssh.SSHClientChannel[bytes] | None = None
        self._abandoned = False
        self._stdout, self._stderr = bytearray(), bytearray()
        self._exit_code: int | None = None
        self._signal: str | None = None
        self._all_output_seen = False
        self._broke = False
        self._closed = asyncio.Event()

    async def run(self, timeout: float) -> Completed:
        try:
            with anyio.move_on_after(timeout):
                await self._start()
                await self._closed.wait()
        except BaseException:
            self._abandoned = True
            if self._channel and not self._closed.is_set():
                self._connection.background.start(self._stop())
            raise
        self._abandoned = True
        if self._channel is None:
            raise self._why_not_sent(timeout)
        if self._closed.is_set():
            return self._result("lost" if self._broke and not self._reported else "exited")
        if self._reported:
            # The command has exited, but a background process still holds its output open.
            self._channel.abort()
            return self._result("exited")
        await asyncio.wait([self._connection.background.start(self._stop())])
        confirmed = self._reported and self._all_output_seen
        if self._connection.is_windows and self._exit_code == 0:
            # Its sshd ends a signalled process with the code 0, which would read as success.
            self._exit_code = None
        return self._result("killed" if confirmed else "unconfirmed")

    def _why_not_sent(self, timeout: float) -> FleetError:
        full = self._connection.waiting_for_channel
        return FleetError(
            Code.TIMEOUT,
            f"the SSH server {'had no free' if full else 'opened no'} channel "
            f"within {timeout:g} s, so the command was not sent",
            "Check that the machine responds, and its MaxSessions.",
        )

    @property
    def _reported(self) -> bool:
        return self._exit_code is not None or self._signal is not None

    async def _start(self) -> None:
        try:
            await self._connection.open_queued(
                lambda: self._connection.create_session(lambda: self, self._script),
                lambda opened: None,
            )
        except FleetError as error:
            if self._channel is None or error.code != Code.LIMB_GONE:
                self._channel = None
                raise

    async def _stop(self) -> None:
        assert self._channel
        try:
            for signal in ("TERM", "KILL"):
                with anyio.move_on_after(_GRACE):
                    # Dropbear would end the first process, and the others could not be found.
                    if not (self._pid and self._connection.is_dropbear):
                        self._channel.send_signal(signal)
                    if self._marker:
                        await self._kill(signal)
                    await self._closed.wait()
                    return
        finally:
            self._channel.abort()

    async def _kill(self, signal: str) -> None:
        await self._announced.wait()
        if self._pid and not self._closed.is_set():
            killer = Command(self._connection, kill_script(self._pid, signal))
            try:
                with suppress(FleetError):
                    await killer._start()
                    await killer._closed.wait()
            finally:
                killer._abandoned = True

    def _result(self, ended: CommandEnding) -> Completed:
        whole = self._all_output_seen

        def text(output: bytearray) -> str:
            decoded = output[: self._max_output].decode(self._encoding, "replace")
            return decoded if whole and len(output) <= self._max_output else scrub_cut(decoded)

        stdout, stderr = text(self._stdout), text(self._stderr)
        overflowed = max(len(self._stdout), len(self._stderr)) > self._max_output
        truncated = overflowed or (ended == "exited" and self._broke and not whole)
        return Completed(stdout, stderr, self._exit_code, self._signal, truncated, ended)

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        # asyncssh sends the command as soon as this returns, with no await in between.
        with on_failure(chan.abort):
            if self._abandoned:
                raise _Abandoned
            if self._connection.gone:
                raise self._connection.loss()
            self._sending()
        self._channel = chan
        report_whole_exit_status(chan)

    def session_started(self) -> None:
        assert self._channel
        if self._stdin and not self._channel.is_closing():
            self._channel.write(self._stdin)
        self._channel.write_eof()

    def data_received(self, data: bytes, datatype: int | None) -> None:
        output = self._stderr if datatype else self._stdout
        if self._marker and not datatype and not self._announced.is_set():
            output += data
            self._take_pid()
        elif len(output) <= self._max_output:  # What goes beyond it shows that there was more.
            output += data

    def _take_pid(self) -> None:
        marker = str(self._marker).encode()
        start = self._stdout.find(marker)
        if found := start >= 0 and _PID.match(self._stdout, start + len(marker)):
            # Group 1 would be `kill -1`, which is every process.
            self._pid = int(found[1]) if int(found[1]) > 1 else None
            del self._stdout[start : found.end()]
        if found or len(self._stdout) > _ANNOUNCED_WITHIN:
            self._announced.set()

    def eof_received(self) -> bool:
        self._all_output_seen = True
        return True

    def exit_status_received(self, status: int) -> None:
        self._exit_code = status

    def exit_signal_received(self, signal: str, core_dumped: bool, msg: str, lang: str) -> None:
        self._signal = signal

    def connection_lost(self, exc: Exception | None) -> None:
        self._broke = self._connection.gone
        self._all_output_seen |= not self._broke
        self._closed.set()
        self._announced.set()
