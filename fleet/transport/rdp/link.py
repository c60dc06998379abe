"""One socket to an RDP server: TLS, framing and flow control."""

from __future__ import annotations

import asyncio
import socket
import ssl
from collections.abc import Callable
from typing import cast

from fleet.errors import Code, FleetError
from fleet.transport.rdp.wire import malformed

TPKT = 3
# Reading pauses at this many undecoded bytes, so that a fast server cannot fill memory.
_BACKLOG = 256 * 1024
# A server that keeps asking for replies and reads none is cut off at this many.
_MOST_UNSENT = 64 * 1024 * 1024
_DRAIN_POLL = 0.005


class Closed(FleetError):
    def __init__(self) -> None:
        super().__init__(Code.UNREACHABLE, "the server closed the connection")


class Link(asyncio.Protocol):
    """Read by one task at a time. Reads raise `Closed` once everything received is used up."""

    def __init__(self, received: Callable[[int], None]) -> None:
        self.closed = False
        self._received = received
        self._buffer = bytearray()
        self._paused = False
        self._waiter: asyncio.Future[None] | None = None
        self._tcp: asyncio.Transport | None = None
        self._transport: asyncio.Transport

    async def attach(self, sock: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().create_connection(lambda: self, sock=sock)
        except OSError:
            sock.close()
            raise Closed from None

    async def start_tls(self, context: ssl.SSLContext, name: str) -> bytes:
        """Gives the server's certificate."""
        if self._buffer:
            # Left in place, these bytes would pass for ones that TLS had protected.
            raise malformed("data ahead of the TLS handshake")
        if self.closed:
            raise Closed
        loop = asyncio.get_running_loop()
        secured = await loop.start_tls(self._transport, self, context, server_hostname=name)
        if secured is None or self.closed:
            raise Closed
        self._transport = secured
        return cast(bytes, secured.get_extra_info("ssl_object").getpeercert(binary_form=True))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        self._received(len(data))
        if len(self._buffer) > _BACKLOG and not self._paused:
            self._paused = True
            self._transport.pause_reading()
        self._wake()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self._wake()

    @property
    def writable(self) -> bool:
        return not self.closed and self._tcp is not None and not self._tcp.is_closing()

    def write(self, data: bytes) -> None:
        if self.writable:
            self._transport.write(data)
            if self._unsent() > _MOST_UNSENT:
                self._buffer.clear()
                self.abort()

    async def drain(self) -> None:
        # Polled, since asyncio tells a TLS protocol nothing about the socket's own buffer.
        while self.writable and self._unsent():
            await asyncio.sleep(_DRAIN_POLL)

    async def more(self, timeout: float | None = None) -> bool:
        """Wait for more bytes. False if the time ran out first."""
        if self.closed:
            raise Closed
        before = len(self._buffer)
        if self._paused:
            self._paused = False
            self._transport.resume_reading()
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        timer = None if timeout is None else loop.call_later(timeout, self._wake)
        try:
            await self._waiter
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

    def take_packet(self) -> bytes | None:
        """The next TPKT or fast-path packet, if all of it is here."""
        length = packet_length(self._buffer)
        if length is None or length > len(self._buffer):
            return None
        packet = bytes(self._buffer[:length])
        del self._buffer[:length]
        return packet

    async def packet(self) -> bytes:
        while (packet := self.take_packet()) is None:
            await self.more()
        return packet

    def unread(self, packet: bytes) -> None:
        self._buffer[:0] = packet

    async def linger(self) -> None:
        """Discard output until the server closes. Closing on unread data resets the
        connection, and the server may then drop input that it has not read yet."""
        while not self.closed:
            self._buffer.clear()
            await self.more()

    def abort(self) -> None:
        self.connection_lost(None)
        if self._tcp is not None:
            self._tcp.abort()

    def _unsent(self) -> int:
        assert self._tcp is not None
        return self._tcp.get_write_buffer_size() + self._transport.get_write_buffer_size()

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)


def packet_length(head: bytes | bytearray) -> int | None:
    """T.123 section 8 for TPKT, and 2.2.9.1.2 for fast-path."""
    if len(head) < 2:
        return None
    if head[0] == TPKT:
        header = 4
        length = int.from_bytes(head[2:4])
    elif head[0] & 0x03:
        raise malformed("a packet that is neither TPKT nor fast-path")
    elif head[1] & 0x80:
        header = 3
        length = int.from_bytes(head[1:3]) & 0x7FFF
    else:
        header, length = 2, head[1]
    if len(head) < header:
        return None
    if length < header:
        raise malformed("a packet shorter than its own header")
    return length
