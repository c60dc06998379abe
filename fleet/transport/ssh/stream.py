"""A two-way stream of bytes to a command or a Unix socket on the far side."""

from __future__ import annotations

import asyncio
from typing import Any

import asyncssh

from fleet.errors import Code, FleetError
from fleet.transport.ssh.link import Link, report_whole_exit_status

_MOST_BUFFERED = 1 << 20
_STDERR_KEPT = 4096


class Stream(asyncssh.SSHClientSession[bytes], asyncssh.SSHUNIXSession[bytes]):
    def __init__(self, link: Link) -> None:
        self.exit_code: int | None = None
        self._link = link
        self._buffer = bytearray()
        self._stderr = b""
        self._ended = False
        self._broke = False
        self._arrived = asyncio.Event()

    @property
    def stderr(self) -> str:
        """The end of what the command has written to stderr."""
        return self._stderr.decode("utf-8", "replace")

    async def read(self, n: int) -> bytes:
        """Up to `n` bytes, as soon as there are any. Empty at the end, or `LIMB_GONE`."""
        while not self._buffer and not self._ended:
            self._arrived.clear()
            await self._arrived.wait()
        if not self._buffer and self._broke:
            raise self._link.loss()
        data = bytes(self._buffer[:n])
        del self._buffer[:n]
        if len(self._buffer) < _MOST_BUFFERED and not self._ended:
            self._channel.resume_reading()
        return data

    def write(self, data: bytes) -> None:
        if self._link.gone:
            raise self._link.loss()
        if self._channel.is_closing():
            raise FleetError(Code.LIMB_GONE, "the far end of the stream has closed")
        self._channel.write(data)

    def close(self) -> None:
        self._channel.close()
        self._end()

    def connection_made(self, chan: Any) -> None:
        self._channel: asyncssh.SSHClientChannel[bytes] = chan
        if isinstance(chan, asyncssh.SSHClientChannel):
            report_whole_exit_status(chan)

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if datatype:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            return
        self._buffer += data
        self._arrived.set()
        if len(self._buffer) >= _MOST_BUFFERED:
            self._channel.pause_reading()

    def eof_received(self) -> bool:
        self._end()
        return True

    def exit_status_received(self, status: int) -> None:
        self.exit_code = status

    def connection_lost(self, exc: Exception | None) -> None:
        self._broke = self._link.gone and not self._ended
        self._end()

    def _end(self) -> None:
        self._ended = True
        self._arrived.set()
