"""Direct TCP connections, and the limits on how many may be open, or in their handshake."""

from __future__ import annotations

import asyncio
import errno
import ipaddress
import os
import socket
import sys
from collections.abc import Hashable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from fleet.errors import Code, FleetError
from fleet.transport.base import on_failure

if sys.platform != "win32":
    import resource

# A dead peer is noticed after about 15 + 3 × 5 seconds of silence.
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
# How long to wait for one address of a machine that has more addresses to try.
ADDRESS_TIMEOUT = 3.0
_handshakes: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


async def dial(address: str, port: int) -> socket.socket:
    *earlier, last = await resolve(address, port)
    for family, target in earlier:
        with suppress(OSError):
            async with asyncio.timeout(ADDRESS_TIMEOUT):
                return await _connect(family, target)
    try:
        return await _connect(*last)
    except OSError as error:
        raise unreachable(address, port, error) from None


def unreachable(address: str, port: int, error: OSError) -> FleetError:
    reason = os.strerror(error.errno).lower() if error.errno else str(error)
    hint = "Raise `ulimit -n`, or lower the concurrency." if error.errno == errno.EMFILE else None
    return FleetError(Code.UNREACHABLE, f"cannot connect to {address}:{port}: {reason}", hint)


def handshake_limit(server: Hashable, most: int) -> asyncio.Semaphore:
    """Return the semaphore that all handshakes with `server` on this event loop share."""
    return _handshakes.setdefault((asyncio.get_running_loop(), server), asyncio.Semaphore(most))


def allow_descriptors(wanted: int) -> int:
    """Raise the limit on open files as far towards `wanted` as is allowed, and return it."""
    if sys.platform == "win32":
        return wanted
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    while wanted > soft != resource.RLIM_INFINITY:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        except (ValueError, OSError):
            wanted = hard if 0 < hard < wanted else wanted * 9 // 10
        else:
            return wanted
    return wanted if soft == resource.RLIM_INFINITY else soft


async def resolve(address: str, port: int) -> list[tuple[int, Any]]:
    with suppress(ValueError):
        # An IPv6 address is left to getaddrinfo, as Windows needs the four parts that it gives.
        return [(socket.AF_INET, (str(ipaddress.IPv4Address(address)), port))]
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
    with on_failure(sock.close):
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            with suppress(AttributeError, OSError):  # Not every system has these options.
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        await asyncio.get_running_loop().sock_connect(sock, target)
    return sock
