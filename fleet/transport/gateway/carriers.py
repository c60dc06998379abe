"""The two ways in which a gateway's packets travel (MS-TSGU 3.3.5.1). The gateway chooses."""

from __future__ import annotations

import base64
import logging
import os
import uuid
from abc import ABC, abstractmethod

from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import Protocol, Side, State

from fleet.errors import Code, FleetError
from fleet.transport import stages
from fleet.transport.base import Route, on_failure
from fleet.transport.gateway.https import UNAUTHORISED, Https
from fleet.transport.rdp.connection import Closed

_OUT, _IN = "RDG_OUT_DATA /remoteDesktopGateway/", "RDG_IN_DATA /remoteDesktopGateway/"
_SWITCHING, _OK = 101, 200
# The library's debug log would show a token.
_NO_LOG = logging.Logger("gateway", logging.CRITICAL)


class Carrier(ABC):
    def __init__(self, inward: Https, outward: Https) -> None:
        self.inward = inward
        """Carries our bytes to the gateway."""
        self._outward = outward

    @abstractmethod
    def send(self, packet: bytes) -> None: ...

    @abstractmethod
    async def receive(self) -> bytes:
        """Return the next bytes, which need not be whole packets. Raise `Closed` at the end."""

    def close(self) -> None:
        self.inward.abort()
        self._outward.abort()


class _WebSocket(Carrier):
    def __init__(self, connection: Https) -> None:
        super().__init__(connection, connection)
        self._protocol = Protocol(Side.CLIENT, state=State.OPEN, logger=_NO_LOG)

    def send(self, packet: bytes) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_binary(packet)
            self._flush()

    async def receive(self) -> bytes:
        if self._protocol.state is not State.OPEN:
            raise Closed
        self._protocol.receive_data(await self._outward.read_some())
        self._flush()
        frames = (each for each in self._protocol.events_received() if isinstance(each, Frame))
        return b"".join(frame.data for frame in frames if frame.opcode in DATA_OPCODES)

    def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            self.inward.write(data)


class _TwoChannels(Carrier):
    def __init__(self, inward: Https, outward: Https, *, chunked: bool) -> None:
        super().__init__(inward, outward)
        self._chunked = chunked

    def send(self, packet: bytes) -> None:
        self.inward.write(b"%X\r\n%s\r\n" % (len(packet), packet))

    async def receive(self) -> bytes:
        if data := await (self._outward.chunk() if self._chunked else self._outward.read_some()):
            return data
        raise Closed


async def open_carrier(route: Route) -> Carrier:
    headers = {"RDG-Connection-Id": f"{{{uuid.uuid4()}}}".upper()}
    if route.endpoint.token:
        headers["RDG-Auth-Scheme"] = "PAA"
    cookies: dict[str, str] = {}

    async def ask(connection: Https, line: str, more: dict[str, str]) -> tuple[int, bool]:
        if route.endpoint.token:
            connection.request(line, headers | more)
            reply = await connection.reply()
        else:
            reply = await connection.signed_in(line, headers | more)
        if reply.status == UNAUTHORISED:
            hint = "Remove `token`, to sign in with a `user` and a `password`."
            raise FleetError(Code.AUTH_FAILED, "it takes no token", hint)
        if reply.status != _OK and not (reply.status == _SWITCHING and more):
            raise reply.unexpected()
        return reply.status, reply.chunked

    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = base64.b64encode(os.urandom(16)).decode()
    outward, inward = Https(route, cookies), Https(route, cookies)
    with on_failure(outward.abort), on_failure(inward.abort):
        await outward.open(route.endpoint.address)
        status, chunked = await ask(outward, _OUT, upgrade)
        stages.note(carrier="WebSocket" if status == _SWITCHING else "two channels")
        if status == _SWITCHING:
            return _WebSocket(outward)
        await inward.open(outward.peer)
        await ask(inward, _IN, {})
        inward.request(_IN, headers | {"Transfer-Encoding": "chunked"})
        return _TwoChannels(inward, outward, chunked=chunked)
