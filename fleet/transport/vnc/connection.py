"""The socket to a VNC server. The handshake reads from it, and a listener then takes over."""

from __future__ import annotations

import asyncio
import ssl
import struct
from typing import Any, Protocol

from fleet.errors import Code, FleetError
from fleet.transport.buffered import BufferedSocket

_CLOSE_TIMEOUT = 0.5


class Listener(Protocol):
    def on_data(self, data: bytes) -> None: ...

    def on_closed(self, reason: str) -> None: ...


class VncConnection(BufferedSocket):
    max_read_buffer = 1 << 16
    max_write_buffer = 4 << 20
    _listener: Listener | None = None
    _reason = "the server closed the connection"
    _leaving = False

    def data_received(self, data: bytes) -> None:
        if self._listener:
            self._received(len(data))
            self._listener.on_data(data)
        else:
            super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if detail := getattr(exc, "strerror", None) or str(exc or ""):
            self._reason = f"the connection broke: {detail.lower()}"
        super().connection_lost(exc)
        listener, self._listener = self._listener, None
        if listener:
            listener.on_closed(self._reason)

    @property
    def writable(self) -> bool:
        return not self._leaving and super().writable

    async def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, await self.read(struct.calcsize(layout)))

    async def start_tls(self, context: ssl.SSLContext, name: str) -> bytes:
        if self._buffer or not self.writable:
            raise ConnectionError("the server did not wait for it")
        return await self._start_tls(context, name)

    def set_listener(self, listener: Listener) -> None:
        early, self._buffer = bytes(self._buffer), bytearray()
        self._listener = listener
        self.resume()
        listener.on_data(early)
        if self.closed:
            self.connection_lost(None)

    def abort(self) -> None:
        self._listener, self._leaving = None, True
        super().abort()

    async def aclose(self) -> None:
        was_open, self._listener, self._leaving = self.writable, None, True
        try:
            if was_open:
                self.resume()
                if self._transport.can_write_eof():
                    self._transport.write_eof()
                else:
                    self._transport.close()
            async with asyncio.timeout(_CLOSE_TIMEOUT):
                await self.linger()
        except OSError:
            pass
        finally:
            self.abort()

    def _closed_error(self) -> FleetError:
        return FleetError(Code.UNREACHABLE, f"{self._reason} before the desktop was open")

    def _cut_off(self) -> None:
        self._reason = "the server stopped reading"
        super().abort()
