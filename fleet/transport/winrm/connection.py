"""One HTTP connection to a WinRM listener. It is never made again, so nothing is sent twice."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

import anyio
import h11

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport import stages
from fleet.transport.background import Background
from fleet.transport.base import Route, on_failure

_LARGEST_BODY = 4 << 20
_CLOSING_SECONDS = 3.0
_WHICH_SCHEME = "WinRM usually serves winrm:// on port 5985, and winrm+https:// on port 5986."


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes

    def header(self, name: bytes) -> str:
        return ", ".join(value.decode("latin-1") for key, value in self.headers if key == name)


class Connection:
    def __init__(
        self, route: Route, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        endpoint, secured = route.endpoint, writer.get_extra_info("ssl_object")
        address = f"[{endpoint.address}]" if ":" in endpoint.address else endpoint.address
        self.place = f"{address}:{endpoint.port}"
        self.path = endpoint.path if endpoint.path not in (None, "/") else "/wsman"
        self.certificate: bytes | None = secured.getpeercert(True) if secured else None
        self.bytes_received = 0
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.CLIENT)
        self.background = Background()

    @property
    def closed(self) -> bool:
        return self._writer.is_closing() or self._reader.at_eof()

    def write(self, headers: Mapping[str, str], body: bytes = b"") -> None:
        """Send a request now. The response to the last one must have been read."""
        if self.closed:
            raise FleetError(Code.LIMB_GONE, "the WinRM connection has ended")
        fields = {"Host": self.place, "Content-Length": str(len(body)), **headers}
        request = h11.Request(method="POST", target=str(self.path), headers=list(fields.items()))
        events = (request, h11.Data(body), h11.EndOfMessage())
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))

    async def read(self) -> Response:
        """If this fails or is cancelled, the connection is closed."""
        try:
            response = await self._read()
        except BaseException as error:
            self.abort()
            if isinstance(error, h11.ProtocolError) and not self._http.trailing_data[1]:
                message = f"{self.place} does not speak HTTP"
                raise FleetError(Code.WRONG_PROTOCOL, message, _WHICH_SCHEME) from None
            if isinstance(error, h11.ProtocolError | OSError):
                raise FleetError(Code.LIMB_GONE, f"{self.place} hung up") from None
            raise
        if self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
        else:
            self.abort()
        return response

    async def _read(self) -> Response:
        status, headers, body = 0, [], bytearray()
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                data = await self._reader.read(1 << 18)
                self.bytes_received += len(data)
                self._http.receive_data(data)
            elif isinstance(event, h11.Response):
                status, headers = event.status_code, list(event.headers)
            elif isinstance(event, h11.Data) and len(body) < _LARGEST_BODY:
                body += event.data
            elif not isinstance(event, h11.InformationalResponse):
                raise ConnectionError
        return Response(status, headers, bytes(body))

    def abort(self) -> None:
        self._writer.transport.abort()

    async def aclose(self) -> None:
        with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
            while self.background and not self.closed:
                await asyncio.wait(self.background)
        # Every task that is left fails at its next use of the connection.
        self.abort()
        with anyio.move_on_after(_CLOSING_SECONDS, shield=True):
            await asyncio.gather(*self.background, return_exceptions=True)


async def open_connection(route: Route) -> Connection:
    """Connect, and check the server's identity."""
    address, port = route.endpoint.address, route.endpoint.port
    secure = route.endpoint.protocol == "winrm+https"
    tls = {"ssl": route.trust.tls_context(), "server_hostname": address} if secure else {}
    route.entering("tcp")
    sock = await route.dial(address, port)
    try:
        route.entering("tls" if secure else "protocol")
        reader, writer = await asyncio.open_connection(sock=sock, **tls)  # type: ignore[arg-type]
    except BaseException as error:
        sock.close()
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = f"its certificate is not valid: {error.verify_message}"
            raise route.trust.refusal(reason) from None
        if isinstance(error, OSError):
            reason = printable(str(error)) or "it hung up"
            message = f"the TLS handshake with {address}:{port} failed: {reason}"
            raise FleetError(Code.WRONG_PROTOCOL, message, _WHICH_SCHEME) from None
        raise
    connection = Connection(route, reader, writer)
    with on_failure(connection.abort):
        route.entering("trust")
        if connection.certificate:
            stages.note(tls=" ".join(writer.get_extra_info("cipher")[1::-1]))
            route.trust.check_certificate(address, port, connection.certificate)
        else:
            route.trust.check_unencrypted(address, port)
    return connection
