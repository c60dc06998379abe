"""The socket handling that VNC and RDP share: buffering, flow control and TLS."""

from __future__ import annotations

import asyncio
import socket
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import cast

from fleet.errors import FleetError
from fleet.transport import stages


class BufferedSocket(asyncio.Protocol, ABC):
    """One task reads at a time. A read fails once the socket has closed and the buffer is empty."""

    max_read_buffer: int
    """Reading pauses above this many buffered bytes, so that a fast server cannot fill memory."""
    max_write_buffer: int
    """The connection is cut when the server leaves more than this many bytes unread."""
    _transport: asyncio.Transport

    def __init__(self, received: Callable[[int], None]) -> None:
        self.closed = False
        self._received = received
        self._buffer = bytearray()
        self._changed = asyncio.Event()
        self._tcp: asyncio.Transport | None = None

    @abstractmethod
    def _closed_error(self) -> FleetError: ...

    @abstractmethod
    def _cut_off(self) -> None:
        """End the connection, because the server has stopped reading."""

    async def attach(self, sock: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().create_connection(lambda: self, sock=sock)
        except OSError:
            sock.close()
            raise self._closed_error() from None

    async def _start_tls(self, context: ssl.SSLContext, name: str) -> bytes:
        """Return the server's certificate. The buffer must be empty: TLS did not protect it."""
        loop = asyncio.get_running_loop()
        secured = await loop.start_tls(self._transport, self, context, server_hostname=name)
        stages.note(tls=" ".join(secured.get_extra_info("cipher")[1::-1]) if secured else None)
        if secured is None:
            raise self._closed_error()
        self._transport = secured
        return cast(bytes, secured.get_extra_info("ssl_object").getpeercert(binary_form=True))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        self._received(len(data))
        if len(self._buffer) > self.max_read_buffer:
            self.pause()
        self._changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed, self._tcp = True, None
        self._changed.set()

    @property
    def writable(self) -> bool:
        return not self.closed and self._tcp is not None and not self._tcp.is_closing()

    def write(self, data: bytes) -> None:
        if self.writable:
            self._transport.write(data)
            if self._unsent() > self.max_write_buffer:
                self._cut_off()

    async def more(self, timeout: float | None = None) -> bool:
        """Wait for more bytes. Return False if none came before the timeout or the close."""
        if self.closed:
            raise self._closed_error()
        before, loop = len(self._buffer), asyncio.get_running_loop()
        self.resume()
        self._changed.clear()
        timer = None if timeout is None else loop.call_later(timeout, self._changed.set)
        try:
            await self._changed.wait()
        finally:
            if timer:
                timer.cancel()
        return len(self._buffer) > before

    async def peek(self, count: int) -> bytes:
        while len(self._buffer) < count:
            await self.more()
        return bytes(self._buffer[:count])

    async def read(self, count: int) -> bytes:
        data = await self.peek(count)
        del self._buffer[:count]
        return data

    async def read_some(self, limit: int | None = None) -> bytes:
        """Return what has arrived, as soon as there is anything."""
        await self.peek(1)
        return await self.read(
            len(self._buffer) if limit is None else min(limit, len(self._buffer))
        )

    async def linger(self) -> None:
        """Discard what arrives until the server closes. Closing with unread data would reset the
        connection, and the server could then drop input that it has not read yet."""
        while not self.closed:
            self._buffer.clear()
            await self.more()

    def pause(self) -> None:
        if not self._transport.is_closing():
            self._transport.pause_reading()

    def resume(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def abort(self) -> None:
        if self._tcp:
            self._tcp.abort()

    def _unsent(self) -> int:
        return sum(each.get_write_buffer_size() for each in {self._tcp, self._transport} if each)
