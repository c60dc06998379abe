"""A signed-in SSH connection, and all that can be done over it."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Mapping, Sequence

import asyncssh

from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Endpoint
from fleet.redact import printable
from fleet.transport.ssh import tunnel
from fleet.transport.ssh.command import Command, Completed
from fleet.transport.ssh.files import Files
from fleet.transport.ssh.link import Link
from fleet.transport.ssh.script import compose
from fleet.transport.ssh.stream import Stream
from fleet.transport.ssh.terminal import Terminal

# Wide, so that few lines wrap in the middle of text that is being waited for.
_TERMINAL_SIZE = (200, 50)


class Shell:
    """Only `run` has a deadline of its own. The rest may be cancelled at any point."""

    def __init__(self, link: Link, endpoint: Endpoint, jumps: Sequence[Link] = ()) -> None:
        self._link = link
        self._endpoint = endpoint
        self._jumps = jumps
        self._files = Files(link)
        self._terminal: Terminal | None = None
        self._opening_terminal = asyncio.Lock()
        self._ignores_signals = (
            endpoint.shell == "posix"
            and link.get_extra_info("username") == "root"
            and "OpenSSH" in link.get_extra_info("server_version")
        )

    @property
    def closed(self) -> bool:
        return self._link.gone

    @property
    def bytes_received(self) -> int:
        return self._link.bytes_received

    async def aclose(self) -> None:
        """Disconnect, in bounded time. Never raises."""
        for link in (self._link, *reversed(self._jumps)):
            await link.aclose()

    async def ping(self) -> None:
        """A round trip to the server, or `LIMB_GONE`."""
        await self._link.ping()

    async def dial(self, address: str, port: int) -> socket.socket:
        """A `Dialer` whose connections the server makes."""
        return await tunnel.dial(self._link, self._endpoint.name, address, port)

    async def run(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        timeout: float,
        max_output: int = 1_000_000,
        sending: Callable[[], None],
    ) -> Completed:
        """Run a command, keeping the first `max_output` bytes of each stream.

        `sending` is called once, just before the command leaves, and may raise to stop it.
        Whenever this raises, the command has not run. Cancelling it signals the command.
        """
        script = compose(command, cwd, env or {}, self._endpoint.shell)
        return await Command(
            self._link,
            script,
            stdin=stdin,
            max_output=max_output,
            sending=sending,
            by_kill=self._ignores_signals,
        ).run(timeout)

    async def files(self) -> Files:
        """The server's files. Raises `COMMAND_FAILED` if it has no SFTP."""
        await self._files.home()
        return self._files

    async def terminal(self) -> Terminal:
        """The one terminal of this connection, started afresh if its shell has exited."""
        async with self._opening_terminal:
            if self._terminal is None or self._terminal.exited:
                terminal = Terminal(self._link, self._terminal.cursor if self._terminal else 0)
                await self._link.open_queued(
                    lambda: self._link.create_session(
                        lambda: terminal, term_type="xterm", term_size=_TERMINAL_SIZE
                    ),
                    lambda opened: terminal.close(),
                )
                self._terminal = terminal
            return self._terminal

    async def open_stream(self, command: str) -> Stream:
        """Start a command, to talk to over its stdin and stdout."""
        script = compose(command, None, {}, "posix")
        stream = Stream(self._link)
        await self._link.open_queued(
            lambda: self._link.create_session(lambda: stream, script), lambda opened: stream.close()
        )
        return stream

    async def open_unix(self, path: str) -> Stream:
        """Connect to a Unix socket on the server, or raise `UNREACHABLE`."""
        if "\0" in path:
            # sshd ends the whole connection when asked for one.
            raise bad_request("SSH cannot forward an abstract socket")
        stream = Stream(self._link)
        try:
            await self._link.open_channel(
                self._link.create_unix_connection(lambda: stream, path),
                lambda opened: stream.close(),
            )
        except asyncssh.ChannelOpenError as error:
            raise FleetError(
                Code.UNREACHABLE,
                f"cannot connect to {path} on {self._endpoint.name}: {printable(error.reason)}",
                "Check that the socket exists, and AllowStreamLocalForwarding.",
            ) from None
        return stream
