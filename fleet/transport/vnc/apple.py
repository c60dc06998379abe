"""The macOS sign-in, security type 33. The only module that imports asyncvnc, which is GPL."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import asyncvnc
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_der_public_key

from fleet.errors import bad_request
from fleet.transport.base import Route
from fleet.transport.vnc.connection import VncConnection
from fleet.transport.vnc.reader import protocol_error

_KEY_REQUEST = b"\x00\x00\x00\x0a\x01\x00RSA1\x00\x00\x00\x00"
_KEY_BITS = 2048
_LONGEST_KEY = 4096
_LONGEST_CREDENTIAL = 63


async def credentials(connection: VncConnection, route: Route, user: str, password: str) -> bytes:
    """Fetch the Mac's key, check it against `trust`, and return the sign-in message."""
    try:
        fits = max(len(user.encode()), len(password.encode())) <= _LONGEST_CREDENTIAL
    except UnicodeError:
        fits = False
    if not fits:
        raise bad_request(f"macOS takes a user and a password of {_LONGEST_CREDENTIAL} UTF-8 bytes")
    connection.write(_KEY_REQUEST)
    (length,) = await connection.unpack(">6xI")
    if length > _LONGEST_KEY:
        raise protocol_error(f"a key of {length} bytes")
    der = (await connection.read(length + 1))[:length]
    key = None
    with suppress(ValueError, UnsupportedAlgorithm):
        key = load_der_public_key(der)
    if not isinstance(key, RSAPublicKey) or key.key_size != _KEY_BITS:
        raise protocol_error(f"a key that is not {_KEY_BITS}-bit RSA")
    route.entering("trust")
    route.trust.check_host_key(route.endpoint.address, route.endpoint.port, der)

    # asyncvnc has no function that only builds the message. So we play a Mac that offers this
    # security type and then hangs up, and take the last thing that asyncvnc wrote.
    mac, written = asyncio.StreamReader(), list[bytes]()
    mac.feed_data(b"RFB 003.889\n" + bytes([1, 33]))
    mac.feed_eof()
    with suppress(EOFError):
        await asyncvnc.Client.create(
            mac, SimpleNamespace(write=written.append), user, password, key
        )
    return written[-1]
