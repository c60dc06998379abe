"""Choosing a security type and signing in (RFC 6143, 7.2; rfbproto, "VeNCrypt")."""

from __future__ import annotations

import ssl
import struct
from collections.abc import Sequence
from functools import cache

from fleet.errors import Code, FleetError
from fleet.redact import scrub
from fleet.transport import stages
from fleet.transport.base import PasswordNotChecked, Route
from fleet.transport.des import vnc_des
from fleet.transport.vnc.connection import VncConnection
from fleet.transport.vnc.reader import protocol_error

NONE, VNC, VINO_TLS, VENCRYPT, APPLE = 1, 2, 18, 19, 33
TLS_NONE, TLS_VNC, TLS_PLAIN = 257, 258, 259
X509_NONE, X509_VNC, X509_PLAIN = 260, 261, 262

_X509 = (X509_NONE, X509_VNC, X509_PLAIN)
_ANONYMOUS = (TLS_NONE, TLS_PLAIN, TLS_VNC, VINO_TLS)
_ACCOUNTS = (X509_PLAIN, TLS_PLAIN, APPLE)
_PASSWORDS = (X509_VNC, TLS_VNC, VNC)
# Anonymous TLS comes last, because some builds of OpenSSL refuse its ciphers.
_PREFERENCE = (X509_NONE, X509_PLAIN, X509_VNC, APPLE, NONE, VNC, *_ANONYMOUS)
_NAMES = {
    NONE: "None",
    VNC: "VncAuth",
    5: "RA2",
    6: "RA2ne",
    13: "RA2 (RealVNC)",
    16: "Tight",
    17: "Ultra",
    VINO_TLS: "anonymous TLS",
    VENCRYPT: "VeNCrypt",
    20: "SASL",
    30: "Apple Diffie-Hellman",
    APPLE: "Apple RSA",
    113: "MS-Logon II",
    129: "RA2_256",
    130: "RA2ne_256",
    256: "Plain without TLS",
    TLS_NONE: "TLSNone (anonymous TLS)",
    TLS_VNC: "TLSVnc (anonymous TLS)",
    TLS_PLAIN: "TLSPlain (anonymous TLS)",
    X509_NONE: "X509None",
    X509_VNC: "X509Vnc",
    X509_PLAIN: "X509Plain",
    263: "X509SASL",
    264: "TLSSASL (anonymous TLS)",
}
_NO_ANONYMOUS_CIPHER = (
    "One of the two systems may have turned off the ADH ciphers, which vino needs. "
    "Let the server accept unencrypted connections, and reach it with `via`."
)
_LONGEST_TEXT = 1 << 16
_LONGEST_REASON = 200


class NoCertificate(Exception):
    """No VeNCrypt type is usable, but another type is. Choosing it needs a new connection."""


async def sign_in(
    connection: VncConnection, route: Route, minor: int, *, vencrypt: bool
) -> tuple[int, int]:
    """Sign in, join the desktop, and return its size."""
    kind = await _choose(connection, route, minor, vencrypt)
    if kind in _ACCOUNTS:
        return await _sign_in_account(connection, route, kind, minor)
    await _identify(connection, route, kind)
    if kind == VINO_TLS:  # It only encrypts. The server then offers the ways to sign in.
        kind = await _choose(connection, route, minor, vencrypt=False)
    route.entering("sign-in")
    if kind in _PASSWORDS:
        connection.write(vnc_des(_encoded(_password(route)), await connection.read(16)))
        await _read_verdict(connection, minor, "the password")
    elif minor == 8 or kind != NONE:
        await _read_verdict(connection, minor, "the connection")
    route.entering("picture")
    return await _join(connection)


async def _join(connection: VncConnection) -> tuple[int, int]:
    connection.write(b"\x01")  # Ask to share, so that other viewers stay connected.
    width, height = await connection.unpack(">HH16x")
    await read_text(connection, "desktop name")
    return width, height


async def read_text(connection: VncConnection, what: str) -> str:
    (length,) = await connection.unpack(">I")
    if length > _LONGEST_TEXT:
        raise protocol_error(f"a {what} of {length} bytes")
    return (await connection.read(length)).decode(errors="replace")


async def _choose(connection: VncConnection, route: Route, minor: int, vencrypt: bool) -> int:
    if minor == 3:
        offered = [kind for kind in await connection.unpack(">I") if kind]
    else:
        offered = list(await connection.read(*await connection.unpack(">B")))
    stages.note(rfb=f"3.{minor}", security_offered=" ".join(map(str, offered)))
    if not offered:
        raise FleetError(
            Code.UNREACHABLE,
            f"the server turned the connection away{await _reason(connection)}",
            "After failed sign-ins, a server may ban an address for a while.",
        )
    outer = [kind for kind in offered if kind != VENCRYPT]
    if not (vencrypt and VENCRYPT in offered):
        if (kind := _best(outer, route)) is None:
            raise _nothing_shared(offered, route)
        if minor > 3:
            connection.write(bytes([kind]))
        return kind

    if minor > 3:
        connection.write(bytes([VENCRYPT]))
    inner = await _vencrypt_types(connection)
    if (kind := _best(inner, route)) is not None:
        connection.write(struct.pack(">I", kind))
        return kind
    if _best(outer, route) is not None:
        raise NoCertificate
    raise _nothing_shared([*inner, *outer] or offered, route)


async def _vencrypt_types(connection: VncConnection) -> Sequence[int]:
    if await connection.unpack(">BB") < (0, 2):
        return ()
    connection.write(b"\x00\x02")
    if await connection.read(1) != b"\x00":
        return ()
    (count,) = await connection.unpack(">B")
    return await connection.unpack(f">{count}I")


def _best(offered: Sequence[int], route: Route) -> int | None:
    for kind in _trusted(_PREFERENCE, route):
        lacks_password = kind in _ACCOUNTS + _PASSWORDS and route.password is None
        lacks_user = kind in _ACCOUNTS and not route.endpoint.user
        if kind in offered and not (lacks_password or lacks_user):
            return kind
    return None


def _trusted(kinds: Sequence[int], route: Route) -> list[int]:
    """Anonymous TLS does not say who the server is, so it needs `trust: none`."""
    return [kind for kind in kinds if kind not in _ANONYMOUS or route.trust.policy.mode == "none"]


def _nothing_shared(offered: Sequence[int], route: Route) -> FleetError:
    trusted = _trusted(offered, route)
    if any(kind in _PASSWORDS for kind in trusted):
        return FleetError(Code.AUTH_FAILED, "the server needs a password", "Set `password`.")
    if any(kind in _ACCOUNTS for kind in trusted):
        message = "the server needs a user and a password"
        return FleetError(Code.AUTH_FAILED, message, "Set `user` and `password`.")
    names = ", ".join(_NAMES.get(kind, f"type {kind}") for kind in dict.fromkeys(offered))
    hint = "Enable X509Vnc, X509Plain or VncAuth on the server."
    if len(trusted) < len(offered):
        hint += " Or set `trust: none` for anonymous TLS, which cannot prove who the server is."
    message = f"no security type is shared: the server offers {names}"
    return FleetError(Code.WRONG_PROTOCOL, message, hint)


async def _identify(connection: VncConnection, route: Route, kind: int) -> None:
    """Start TLS if the security type has it, and check the server against `trust`."""
    address, port = route.endpoint.address, route.endpoint.port
    if kind not in _X509 + _ANONYMOUS:
        route.entering("trust")
        route.trust.check_unencrypted(address, port)
        return
    route.entering("tls")
    if kind != VINO_TLS and await connection.read(1) != b"\x01":
        raise FleetError(
            Code.WRONG_PROTOCOL, "the server could not start TLS", "Check its certificate and key."
        )
    try:
        context = _anonymous_context() if kind in _ANONYMOUS else route.trust.tls_context()
        certificate = await connection.start_tls(context, address)
        if kind in _X509 and not certificate:
            raise ConnectionError("the server showed no certificate")
    except ssl.SSLCertVerificationError as error:
        route.entering("trust")
        raise route.trust.refusal(f"its certificate is refused: {error.verify_message}") from None
    except (OSError, UnicodeError) as error:
        code = Code.WRONG_PROTOCOL if isinstance(error, ssl.SSLError) else Code.UNREACHABLE
        detail = getattr(error, "reason", None) or str(error) or "the server closed the connection"
        hint = _NO_ANONYMOUS_CIPHER if kind in _ANONYMOUS else None
        raise FleetError(code, f"TLS failed: {detail}", hint) from None
    route.entering("trust")
    if kind in _X509:
        route.trust.check_certificate(address, port, certificate)


@cache
def _anonymous_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # TLS 1.3 has no anonymous ciphers.
    context.set_ciphers("aNULL+AES:@SECLEVEL=0")
    return context


async def _sign_in_account(
    connection: VncConnection, route: Route, kind: int, minor: int
) -> tuple[int, int]:
    user, password = route.endpoint.user or "", _password(route)
    if kind == APPLE:
        from fleet.transport.vnc import apple

        credentials = await apple.credentials(connection, route, user, password)
    else:
        await _identify(connection, route, kind)
        if route.endpoint.domain:
            user = f"{route.endpoint.domain}\\{user}"
        name, secret = _encoded(user), _encoded(password)
        credentials = struct.pack(">II", len(name), len(secret)) + name + secret
    route.entering("sign-in")
    async with route.sign_in() as attempt:
        if not connection.writable:
            raise PasswordNotChecked(
                Code.UNREACHABLE, "the server closed the connection before sign-in"
            )
        connection.write(credentials)
        try:
            if kind == APPLE:
                await connection.read(4)
            await _read_verdict(connection, minor, f"the password of {user}")
            # wayvnc's refusal begins like a success, so only the desktop proves the password.
            size = await _join(connection)
        except FleetError as error:
            if error.code is Code.AUTH_FAILED:
                raise
            message = f"the server hung up on the password of {user}"
            raise FleetError(Code.AUTH_FAILED, message) from None
        attempt.accepted = True
    route.entering("picture")
    return size


async def _read_verdict(connection: VncConnection, minor: int, subject: str) -> None:
    if await connection.unpack(">I") != (0,):
        reason = await _reason(connection) if minor == 8 else ""
        raise FleetError(Code.AUTH_FAILED, f"the server refused {subject}{reason}")


async def _reason(connection: VncConnection) -> str:
    """Read the server's reason for a refusal, formatted for appending to a message."""
    try:
        text = scrub(await read_text(connection, "reason"))
    except FleetError:
        return ""
    text = "".join(each if each.isprintable() else " " for each in text[:_LONGEST_REASON]).strip()
    return f": {text}" if text else ""


def _password(route: Route) -> str:
    return route.password.reveal() if route.password else ""


def _encoded(text: str) -> bytes:
    # A password from the environment may hold bytes that are not UTF-8.
    return text.encode(errors="surrogateescape")
