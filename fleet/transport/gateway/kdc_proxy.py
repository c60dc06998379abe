"""Kerberos through the KDC proxy that Windows runs beside an RD Gateway (MS-KKDCP)."""

from __future__ import annotations

from contextlib import suppress

from asn1crypto import core

from fleet.transport.base import ByteStream, Route, on_failure
from fleet.transport.gateway.https import Https

KERBEROS_PORT = 88


class _Message(core.Sequence):  # type: ignore[misc]
    _fields = [  # noqa: RUF012
        ("message", core.OctetString, {"explicit": 0}),
        ("domain", core.GeneralString, {"explicit": 1, "optional": True}),
        ("hint", core.Integer, {"explicit": 2, "optional": True}),
    ]


async def ask_by_proxy(route: Route, domain: str) -> ByteStream:
    connection = Https(route, {})
    with on_failure(connection.abort):
        await connection.open(route.endpoint.address)
    return _Exchange(connection, domain.upper())


class _Exchange:
    """Takes one request and gives one reply, each after its length, as a domain controller does."""

    def __init__(self, connection: Https, domain: str) -> None:
        self._connection = connection
        self._domain = domain
        self._request = b""
        self._reply: bytes | None = None

    def write(self, data: bytes) -> None:
        self._request += data
        if len(self._request) == 4 + int.from_bytes(self._request[:4]):
            body = _Message({"message": self._request, "domain": self._domain}).dump()
            self._connection.request(
                "POST /KdcProxy", {"Content-Type": "application/kerberos"}, body
            )

    async def read(self, n: int) -> bytes:
        if self._reply is None:
            body, self._reply = await self._connection.body(await self._connection.reply()), b""
            with suppress(ValueError, TypeError):  # An error page ends the stream.
                self._reply = _Message.load(body)["message"].native
        data, self._reply = self._reply[:n], self._reply[n:]
        return data

    async def drain(self) -> None:
        await self._connection.drain()

    def close(self) -> None:
        self._connection.abort()
