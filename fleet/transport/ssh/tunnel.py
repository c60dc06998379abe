"""A TCP connection made by the SSH server, handed over as an ordinary socket."""

from __future__ import annotations

import asyncio
import socket
from typing import cast

import asyncssh

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport.ssh.link import Link


async def dial(link: Link, name: str, address: str, port: int) -> socket.socket:
    def unreachable(cause: str, hint: str | None = None) -> FleetError:
        message = f"cannot connect to {address}:{port} through {name}: {cause}"
        return FleetError(Code.UNREACHABLE, message, hint)

    try:
        theirs, ours = socket.socketpair()
    except OSError as error:
        raise unreachable(str(error), "Raise `ulimit -n`, or lower --concurrency.") from None
    near = _Near()
    try:
        theirs.setblocking(False)
        await asyncio.get_running_loop().create_connection(lambda: near, sock=ours)
        opening = link.create_connection(lambda: _Far(near), address, port)
        await link.open_channel(opening, lambda opened: opened[0].abort())
    except BaseException as error:
        theirs.close()
        near.abort(ours)
        if isinstance(error, asyncssh.ChannelOpenError):
            if error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                hint = f"Check AllowTcpForwarding and PermitOpen on {name}."
                raise unreachable("it does not permit that tunnel", hint) from None
            raise unreachable(printable(error.reason).lower()) from None
        if isinstance(error, FleetError):
            raise unreachable(error.message) from None
        raise
    return theirs


class _Near(asyncio.Protocol):
    """Our end of the socket pair. Each end stops reading while the other cannot write."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport | None = None
        self.channel: asyncssh.SSHTCPChannel[bytes] | None = None

    def abort(self, sock: socket.socket) -> None:
        if self.transport:
            self.transport.abort()
        else:
            sock.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.channel and not self.channel.is_closing():
            self.channel.write(data)

    def pause_writing(self) -> None:
        if self.channel:
            self.channel.pause_reading()

    def resume_writing(self) -> None:
        if self.channel:
            self.channel.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        # None of the three protocols half-closes, so the end of input is the end.
        if self.channel:
            self.channel.close()


class _Far(asyncssh.SSHTCPSession[bytes]):
    def __init__(self, near: _Near) -> None:
        assert near.transport
        self._near = near
        self._transport = near.transport

    def connection_made(self, chan: asyncssh.SSHTCPChannel[bytes]) -> None:
        self._near.channel = chan

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def eof_received(self) -> bool:
        self._transport.close()
        return True

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._near.channel = None
        self._transport.close()
