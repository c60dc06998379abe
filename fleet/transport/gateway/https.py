"""One HTTPS connection to a gateway. Its replies are not all valid HTTP, so no library fits."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport import stages
from fleet.transport.base import PasswordNotChecked, Route
from fleet.transport.rdp.connection import RdpConnection
from fleet.transport.rdp.libraries.ntlm import Ntlm, binding_to
from fleet.transport.rdp.negotiation import start_tls
from fleet.transport.rdp.target import own_account

UNAUTHORISED = 401
_LONGEST_LINE, _MOST_HEADERS, _LONGEST_BODY = 16_384, 100, 1 << 20
_NOT_A_GATEWAY = "Check that `gateway` names an RD Gateway of Windows Server 2012 or later."


def malformed(what: str) -> FleetError:
    return FleetError(Code.WRONG_PROTOCOL, f"it sent {what}", _NOT_A_GATEWAY)


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: list[tuple[str, str]]

    def values(self, name: str) -> list[str]:
        return [value for each, value in self.headers if each == name]

    @property
    def chunked(self) -> bool:
        return "chunked" in "".join(self.values("transfer-encoding")).lower()

    @property
    def offers(self) -> dict[str, str]:
        """The ways to sign in, each with its challenge."""
        parts = (each.strip() for each in ",".join(self.values("www-authenticate")).split(","))
        return {each.partition(" ")[0].lower(): each.partition(" ")[2] for each in parts if each}

    def unexpected(self) -> FleetError:
        return FleetError(Code.UNREACHABLE, f"it answered HTTP {self.status}", _NOT_A_GATEWAY)


class Https(RdpConnection):
    def __init__(self, route: Route, cookies: dict[str, str]) -> None:
        """A load balancer's `cookies` bring a second connection to the same gateway."""
        super().__init__(lambda count: None)
        self.peer = route.endpoint.address
        """The address at which the very same server can be reached again."""
        self._route = route
        self._cookies = cookies
        self._certificate = b""

    async def open(self, address: str) -> None:
        route, gateway = self._route, self._route.endpoint
        route.entering("tcp")
        sock = await route.dial(address, gateway.port)
        if gateway.via is None:
            with suppress(OSError):
                self.peer = sock.getpeername()[0]
        await self.attach(sock)
        self._certificate = await start_tls(self, route, gateway.address)
        route.trust.check_certificate(gateway.address, gateway.port, self._certificate)
        route.entering("protocol")

    def request(self, line: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        gateway = self._route.endpoint
        host = gateway.address.encode("idna").decode()
        host = f"[{host}]" if ":" in host else host
        fields = {
            "Host": host if gateway.port == 443 else f"{host}:{gateway.port}",
            "Accept": "*/*",
            "Cache-Control": "no-cache",
            "Pragma": "no-cache",
            "Connection": "Keep-Alive",
            "User-Agent": "MS-RDGateway/1.0",
            "Cookie": "; ".join(self._cookies.values()),
            "Content-Length": "" if "Transfer-Encoding" in headers else str(len(body)),
            **headers,
        }
        lines = [f"{line} HTTP/1.1", *(f"{name}: {each}" for name, each in fields.items() if each)]
        self.write("\r\n".join([*lines, "", ""]).encode("latin-1") + body)

    async def reply(self) -> Reply:
        """Read up to the body."""
        if not (found := re.match(r"HTTP/1\.[01] (\d{3})", await self._line())):
            raise malformed("something other than HTTP")
        headers: list[tuple[str, str]] = []
        while line := await self._line():
            name, _, value = line.partition(":")
            headers.append((name.lower(), value.strip()))
            if len(headers) > _MOST_HEADERS:
                raise malformed("headers without end")
        reply = Reply(int(found[1]), headers)
        for cookie in (each.partition(";")[0] for each in reply.values("set-cookie")):
            if cookie.isprintable():
                self._cookies[cookie.partition("=")[0]] = cookie
        stages.note(http=reply.status, offers=printable(" ".join(reply.offers))[:100] or None)
        return reply

    async def body(self, reply: Reply) -> bytes:
        if not reply.chunked:
            return await self.read(_size("".join(reply.values("content-length")[:1]) or "0", 10))
        body = b""
        while chunk := await self.chunk():
            body += chunk
            if len(body) > _LONGEST_BODY:
                raise malformed("a reply without end")
        return body

    async def chunk(self) -> bytes:
        data = await self.read(_size((await self._line()).partition(";")[0], 16))
        await self._line()
        return data

    async def signed_in(self, line: str, headers: Mapping[str, str]) -> Reply:
        """Make a request as the gateway's account, by NTLM."""
        route = self._route
        assert route.password is not None
        account, service = own_account(route), f"HTTP/{route.endpoint.address}"
        ntlm = Ntlm(account, route.password, service, binding_to(self._certificate))

        async def ask(scheme: str, token: bytes) -> Reply:
            proof = f"{scheme} {base64.b64encode(token).decode()}"
            self.request(line, {**headers, "Authorization": proof})
            return await self.reply()

        greeting = await ntlm.begin()
        for scheme in ("NTLM", "Negotiate"):
            reply = await ask(scheme, greeting)
            if reply.status != UNAUTHORISED:
                return reply
            await self.body(reply)
            if (challenge := reply.offers.get(scheme.lower())) or "negotiate" not in reply.offers:
                break
        if not challenge:
            offered = printable(", ".join(reply.offers))[:100] or "nothing"
            hint = "fleet signs in to a gateway by NTLM, or with a `token`."
            raise FleetError(Code.WRONG_PROTOCOL, f"it takes no NTLM, and offers {offered}", hint)
        try:
            answer = await ntlm.answer(base64.b64decode(challenge))
        except (ValueError, FleetError):
            raise malformed("an NTLM challenge that cannot be read") from None

        async with route.sign_in() as attempt:
            if not self.writable:
                message = "it hung up before the password was tried"
                raise PasswordNotChecked(Code.UNREACHABLE, message)
            reply = await ask(scheme, answer)
            if reply.status == UNAUTHORISED:
                hint = "Check the password. A gateway takes the host's account unless it has one."
                raise FleetError(Code.AUTH_FAILED, f"it refused the password of {account}", hint)
            if reply.status not in (101, 200):
                raise reply.unexpected()
            attempt.accepted = True
        return reply

    async def _line(self) -> str:
        while (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > _LONGEST_LINE:
                raise malformed("something other than HTTP")
            await self.more()
        return (await self.read(end + 1)).decode("latin-1").strip()


def _size(text: str, base: int) -> int:
    with suppress(ValueError):
        if 0 <= (size := int(text, base)) <= _LONGEST_BODY:
            return size
    raise malformed("an HTTP body with a wrong length")
