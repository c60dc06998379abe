"""A two-way stream of bytes to a command, a Unix socket or a TCP port on the server's side."""

from __future__ import annotations

import asyncio
from typing import Any

import asyncssh

from fleet.errors import Code, FleetError
from fleet.transport.base import Stream
from fleet.transport.ssh.connection import SshConnection

_MOST_BUFFERED = 1 << 20
_STDERR_KEPT = 4096


class SshStream(
    asyncssh.SSHClientSession[bytes],
    asyncssh.SSHUNIXSession[bytes],
    asyncssh.SSHTCPSession[bytes],
    Stream,
):
    def __init__(self, connection: SshConnection) -> None:
        self._connection = connection
        self._output = asyncio.StreamReader(_MOST_BUFFERED // 2)  # It pauses at twice its limit.
        self._stderr = b""
        self._ended = False
        self._broke = False
        self._writable = asyncio.Event()
        self._writable.set()

    @property
    def stderr(self) -> str:
        return self._stderr.decode("utf-8", "replace")

    async def read(self, n: int) -> bytes:
        data = await self._output.read(n)
        if not data and self._broke:
            raise self._connection.loss()
        return data

    def write(self, data: bytes) -> None:
        if self._connection.gone:
            raise self._connection.loss()
        if self._channel.is_closing():
            raise FleetError(Code.LIMB_GONE, "the far end of the stream has closed")
        self._channel.write(data)

    async def drain(self) -> None:
        await self._writable.wait()

    def close(self) -> None:
        self._channel.close()
        self._end()

    def connection_made(self, chan: Any) -> None:
        self._channel: asyncssh.SSHClientChannel[bytes] = chan
        self._output.set_transport(chan)

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if datatype:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
        else:
            self._output.feed_data(data)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def eof_received(self) -> bool:
        self._end()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._broke = self._connection.gone and not self._ended
        self._writable.set()
        self.close()  # Otherwise a later read would resume a channel that has no session.

    def _end(self) -> None:
        self._ended = True
        self._output.feed_eof()
