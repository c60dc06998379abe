"""The socket: read on request during the handshake, and pushed to a listener after it."""

from __future__ import annotations

import asyncio
import socket
import ssl
import struct
from collections.abc import Callable
from typing import Any, Protocol, cast

from fleet.errors import Code, FleetError

_HANDSHAKE_BUFFER = 1 << 16
_LONGEST_BACKLOG = 4 << 20
_GOODBYE = 0.5


class Listener(Protocol):
    def on_data(self, data: bytes) -> None: ...

    def on_closed(self, reason: str) -> None: ...


class Link(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, count: Callable[[int], None]) -> None:
        self._count = count
        self._listener: Listener | None = None
        self._buffer = bytearray()
        self._changed = asyncio.Event()
        self._reason: str | None = None
        self._leaving = False

    @classmethod
    async def open(cls, sock: socket.socket, count: Callable[[int], None]) -> Link:
        link = cls(count)
        try:
            await asyncio.get_running_loop().create_connection(lambda: link, sock=sock)
        except BaseException:
            sock.close()
            raise
        return link

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._count(len(data))
        if self._listener:
            self._listener.on_data(data)
        elif not self._leaving:
            self._buffer += data
            self._changed.set()
            if len(self._buffer) > _HANDSHAKE_BUFFER:
                self.pause()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._reason is None:
            detail = getattr(exc, "strerror", None) or str(exc or "")
            broke = f"the connection broke: {detail.lower()}"
            self._reason = broke if detail else "the server closed the connection"
        self._changed.set()
        listener, self._listener = self._listener, None
        if listener:
            listener.on_closed(self._reason)

    @property
    def is_open(self) -> bool:
        return not (self._leaving or self._transport.is_closing())

    async def read_some(self, limit: int) -> bytes:
        await self._fill(1)
        return await self.read(min(limit, len(self._buffer)))

    async def read(self, count: int) -> bytes:
        await self._fill(count)
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        return data

    async def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, await self.read(struct.calcsize(layout)))

    async def start_tls(self, context: ssl.SSLContext, name: str) -> bytes:
        """Gives the server's certificate. Raises `OSError` if the TLS handshake fails."""
        if self._buffer or not self.is_open:
            # Bytes that came in the clear must never be read as if TLS had vouched for them.
            raise ConnectionError("the server did not wait for it")
        loop = asyncio.get_running_loop()
        secured = await loop.start_tls(self._transport, self, context, server_hostname=name)
        if secured is None:
            raise ConnectionError("the server closed the connection")
        self._transport = secured
        certificate = secured.get_extra_info("ssl_object").getpeercert(binary_form=True)
        if not certificate:
            raise ConnectionError("the server showed no certificate")
        return cast(bytes, certificate)

    def hand_to(self, listener: Listener) -> None:
        early, self._buffer = bytes(self._buffer), bytearray()
        self._listener = listener
        self.resume()
        listener.on_data(early)
        if self._reason:
            self.connection_lost(None)

    def write(self, data: bytes) -> None:
        if not self.is_open:
            return
        self._transport.write(data)
        if self._transport.get_write_buffer_size() > _LONGEST_BACKLOG:
            self._reason = "the server stopped reading"
            self._transport.abort()

    def pause(self) -> None:
        if not self._transport.is_closing():
            self._transport.pause_reading()

    def resume(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def abort(self) -> None:
        self._listener, self._leaving = None, True
        if self._reason is None:
            self._transport.abort()

    async def aclose(self) -> None:
        """Let the server read to the end: closing with its bytes unread would reset the link."""
        was_open, self._listener, self._leaving = self.is_open, None, True
        try:
            if was_open:
                self.resume()
                if self._transport.can_write_eof():
                    self._transport.write_eof()
                else:
                    self._transport.close()
            async with asyncio.timeout(_GOODBYE):
                while self._reason is None:
                    self._changed.clear()
                    await self._changed.wait()
        except OSError:
            pass
        finally:
            self.abort()

    async def _fill(self, count: int) -> None:
        while len(self._buffer) < count:
            if self._reason:
                raise FleetError(Code.UNREACHABLE, f"{self._reason} before the desktop was open")
            self.resume()
            self._changed.clear()
            await self._changed.wait()
