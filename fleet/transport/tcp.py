"""The direct `Dialer`."""

from __future__ import annotations

import asyncio
import errno
import ipaddress
import os
import socket
from typing import Any

from fleet.errors import Code, FleetError

# A dead peer is noticed after about 15 + 3 × 5 seconds of silence.
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
# How long an address may stay silent while the name has others to try.
_PATIENCE = 3.0


async def dial(address: str, port: int) -> socket.socket:
    *earlier, last = await resolve(address, port)
    for family, target in earlier:
        try:
            async with asyncio.timeout(_PATIENCE):
                return await _connect(family, target)
        except OSError:
            continue
    try:
        return await _connect(*last)
    except OSError as error:
        reason = os.strerror(error.errno).lower() if error.errno else str(error)
        hint = "Raise `ulimit -n`, or lower --concurrency." if error.errno == errno.EMFILE else None
        message = f"cannot connect to {address}:{port}: {reason}"
        raise FleetError(Code.UNREACHABLE, message, hint) from None


async def resolve(address: str, port: int) -> list[tuple[int, Any]]:
    try:
        version = ipaddress.ip_address(address).version
    except ValueError:
        pass
    else:
        return [(socket.AF_INET if version == 4 else socket.AF_INET6, (address, port))]
    try:
        found = await asyncio.get_running_loop().getaddrinfo(address, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise FleetError(
            Code.UNREACHABLE,
            f"the name {address!r} does not resolve",
            "Check its spelling, or give the host an `address`.",
            data={"stage": "name"},
        ) from None
    return [(family, target) for family, _, _, _, target in found]


async def _connect(family: int, target: Any) -> socket.socket:
    sock = socket.socket(family, socket.SOCK_STREAM)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        await asyncio.get_running_loop().sock_connect(sock, target)
    except BaseException:
        sock.close()
        raise
    return sock
