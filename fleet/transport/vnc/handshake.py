"""Connects, agrees on a version and signs in (RFC 6143, 7.1 to 7.3)."""

from __future__ import annotations

import re
from typing import NamedTuple

from fleet.errors import Code, FleetError
from fleet.transport.base import Route, Watcher, on_failure
from fleet.transport.vnc.connection import VncConnection
from fleet.transport.vnc.reader import protocol_error
from fleet.transport.vnc.security import NoCertificate, sign_in

_BANNER_LENGTH = 12
_OTHER_PROTOCOLS = {
    b"SSH-": "an SSH server",
    b"HTTP": "an HTTP server",
    b"\x03\x00": "an RDP server",
    b"\x15\x03": "a TLS server",
    b"220": "a mail or FTP server",
    b"\xff": "a Telnet server",
}


class Handshake(NamedTuple):
    connection: VncConnection
    width: int
    height: int


async def open_connection(route: Route, watcher: Watcher) -> Handshake:
    try:
        return await _open(route, watcher, vencrypt=True)
    except NoCertificate:
        return await _open(route, watcher, vencrypt=False)


async def _open(route: Route, watcher: Watcher, *, vencrypt: bool) -> Handshake:
    route.entering("tcp")
    sock = await route.dial(route.endpoint.address, route.endpoint.port)
    connection = VncConnection(watcher.received)
    with on_failure(connection.abort):
        await connection.attach(sock)
        route.entering("protocol")
        minor = await _agree_version(connection)
        width, height = await sign_in(connection, route, minor, vencrypt=vencrypt)
    return Handshake(connection, width, height)


async def _agree_version(connection: VncConnection) -> int:
    banner = b""
    while len(banner) < _BANNER_LENGTH and b"RFB ".startswith(banner[:4]):
        banner += await connection.read_some(_BANNER_LENGTH - len(banner))
    found = re.fullmatch(rb"RFB (\d{3})\.(\d{3})\s", banner)
    if not found:
        raise _not_vnc(banner)
    version = int(found[1]), int(found[2])
    if version == (0, 0):
        raise FleetError(Code.WRONG_PROTOCOL, "this is a VNC repeater, which fleet cannot use")
    if version < (3, 3):
        raise protocol_error(f"the version {version[0]}.{version[1]}")
    # Apple says 3.889 and RealVNC 4.1 or 5.0; all speak 3.8. Versions 3.4 to 3.6 mean 3.3.
    minor = 8 if version >= (3, 8) else 7 if version == (3, 7) else 3
    connection.write(b"RFB 003.%03d\n" % minor)
    return minor


def _not_vnc(banner: bytes) -> FleetError:
    for start, kind in _OTHER_PROTOCOLS.items():
        if banner.startswith(start):
            return FleetError(Code.WRONG_PROTOCOL, f"this looks like {kind}, not VNC")
    return FleetError(Code.WRONG_PROTOCOL, f"this is not VNC: it began with {repr(banner)[1:]}")
