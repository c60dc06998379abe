"""Agrees on a security protocol, starts TLS and checks the server's certificate (5.4.2)."""

from __future__ import annotations

import ssl
import struct
from enum import IntFlag

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport import stages
from fleet.transport.base import Route
from fleet.transport.rdp.connection import TPKT, Closed, RdpConnection
from fleet.transport.rdp.target import Target
from fleet.transport.rdp.wire import Reader, malformed, utf16


class Security(IntFlag):
    """2.2.1.1.1. No flag at all means Standard RDP Security, which fleet refuses."""

    TLS = 0x1
    NLA = 0x2
    RDSTLS = 0x4
    NLA_WITH_VERDICT = 0x8


NLA = Security.NLA | Security.NLA_WITH_VERDICT

_CONNECTION_REQUEST, _CONNECTION_CONFIRM = 0xE0, 0xD0
_REQUEST, _RESPONSE, _FAILURE = 1, 2, 3
_TLS_NOT_ALLOWED, _NO_CERTIFICATE, _NLA_REQUIRED = 2, 3, 5
_OTHER_PROTOCOLS = {b"RFB ": "VNC", b"SSH-": "SSH", b"HTTP": "HTTP"}


async def secure(
    connection: RdpConnection, route: Route, target: Target, name: str
) -> tuple[Security, bytes]:
    """Return the protocol that the server chose, and its certificate, which has passed `trust`."""
    route.entering("protocol")
    chosen = await _negotiate(connection, route, target)
    certificate = await start_tls(connection, route, name)
    if target.certificate not in (None, certificate):
        raise route.trust.refusal("its certificate is not the one that the broker announced")
    route.trust.check_certificate(name, route.endpoint.port, certificate)
    return chosen, certificate


async def _negotiate(connection: RdpConnection, route: Route, target: Target) -> Security:
    if vm_id := route.endpoint.vm_id:
        # Hyper-V wants the machine's name first (MS-RDPEPS), and NLA before any RDP (5.4.2.2).
        guid = utf16(vm_id + "\0")
        connection.write(struct.pack("<4IH", len(guid) + 18, 0, 2, 0, len(guid) // 2) + guid)
        return Security.NLA
    offered = Security.TLS
    if route.password is not None:
        offered |= NLA
    if target.rdstls_guid is not None:
        offered |= Security.RDSTLS
    connection.write(_connection_request(offered, target.routing_token))
    if (await connection.peek(1))[0] != TPKT:
        raise _not_rdp(await connection.peek(4))
    chosen = read_choice(await connection.packet(), offered)
    stages.note(security_offered=offered.name, security_chosen=chosen.name)
    if route.endpoint.kerberos and chosen == Security.TLS:
        raise FleetError(
            Code.WRONG_PROTOCOL,
            "`kerberos` is set, but the server does not offer Network Level Authentication",
            "Turn NLA on at the server, or remove `kerberos`.",
        )
    return chosen


async def greet_console(connection: RdpConnection) -> Security:
    """Do what a Hyper-V console leaves until after the sign-in."""
    offered = Security.TLS | Security.NLA
    connection.write(_connection_request(offered, None))
    try:
        return read_choice(await connection.packet(), offered)
    except Closed:
        raise FleetError(
            Code.UNREACHABLE,
            "the Hyper-V host took the password, and then gave no console",
            "Check `vm_id`, that the machine runs, and that the account may connect to it.",
        ) from None


async def start_tls(connection: RdpConnection, route: Route, name: str) -> bytes:
    """Return the server's certificate, which the caller must give to `check_certificate`."""
    route.entering("tls")
    try:
        certificate = await connection.start_tls(route.trust.tls_context(), name)
    except ssl.SSLCertVerificationError as error:
        route.entering("trust")
        reason = f"its certificate does not verify: {error.verify_message}"
        raise route.trust.refusal(reason) from None
    except ssl.SSLError as error:
        raise FleetError(
            Code.WRONG_PROTOCOL,
            f"the TLS handshake failed: {error.reason or 'no reason given'}",
            "The server must offer TLS 1.2 or later.",
        ) from None
    except (OSError, ValueError):
        raise FleetError(Code.UNREACHABLE, "the TLS handshake was cut off") from None

    route.entering("trust")
    return certificate


def _connection_request(offered: Security, token: bytes | None) -> bytes:
    # The optional mstshash cookie is left out: it would send the user's name in the clear.
    body = bytes([_CONNECTION_REQUEST]) + bytes(5) + (token + b"\r\n" if token else b"")
    body += struct.pack("<BBHI", _REQUEST, 0, 8, offered)
    return struct.pack(">BxHB", TPKT, len(body) + 5, len(body)) + body


def read_choice(packet: bytes, offered: Security) -> Security:
    """Read the server's choice from its Connection Confirm (2.2.1.2)."""
    reader = Reader(packet, "a Connection Confirm")
    if reader.numbers("5xB5x")[0] & 0xF0 != _CONNECTION_CONFIRM:
        raise malformed("something other than a Connection Confirm")
    kind, value = reader.numbers("<B3xI") if reader.left else (_RESPONSE, 0)
    if (kind, value) in {(_RESPONSE, 0), (_FAILURE, _TLS_NOT_ALLOWED), (_FAILURE, _NO_CERTIFICATE)}:
        raise FleetError(
            Code.UNTRUSTED,
            "it offers RDP without TLS, so it cannot be identified; no credential was sent",
            "Set the server's security layer to TLS or Negotiate, and give it a certificate.",
        )
    if (kind, value) == (_FAILURE, _NLA_REQUIRED) and not offered & NLA:
        raise FleetError(
            Code.AUTH_FAILED,
            "the server requires Network Level Authentication, and the host has no `password`",
        )
    if kind != _RESPONSE:
        raise malformed(f"a refusal of TLS and NLA (failure code {value})")
    if value.bit_count() != 1 or not value & offered.value:
        raise malformed(f"a choice of security protocol {value:#x}, which was not offered")
    return Security(value)


def _not_rdp(head: bytes) -> FleetError:
    if other := _OTHER_PROTOCOLS.get(head):
        return FleetError(Code.WRONG_PROTOCOL, f"the server speaks {other}, not RDP")
    shown = printable(head.decode("latin-1"))
    return FleetError(Code.WRONG_PROTOCOL, f"the server does not speak RDP: it began with {shown}")
