"""Signs in with HTTP Negotiate (RFC 4559). The sign-in lasts as long as its connection."""

from __future__ import annotations

import base64
import re
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from pypsrp.encryption import WinRMEncryption

from fleet.errors import Code, FleetError, bad_request
from fleet.redact import Secret, printable
from fleet.transport import stages
from fleet.transport.base import PasswordNotChecked, Route
from fleet.transport.rdp.libraries.ntlm import Ntlm, binding_to
from fleet.transport.rdp.mechanism import Mechanism, open_kerberos
from fleet.transport.rdp.target import Account, realm_of
from fleet.transport.winrm.connection import Connection, Response

_T = TypeVar("_T")

_TOKEN = re.compile(r"Negotiate ([A-Za-z0-9+/]+=*)", re.IGNORECASE)
# What NTLM and Kerberos with AES put before a sealed message.
_HEADER_SIZES = (16, 60)


class _Sealing:
    """Gives pypsrp the two methods with which it seals and unseals."""

    def __init__(self, mechanism: Mechanism) -> None:
        self._mechanism = mechanism

    def wrap_winrm(self, message: bytes) -> tuple[bytes, bytes, int]:
        sealed = _at_once(self._mechanism.seal(message))
        if (size := len(sealed) - len(message)) not in _HEADER_SIZES:
            hint = "Enable AES for the machine's account in the domain."
            raise FleetError(Code.WRONG_PROTOCOL, "Kerberos agreed on an RC4 key", hint)
        return sealed[:size], sealed[size:], 0

    def unwrap_winrm(self, header: bytes, data: bytes) -> bytes:
        if (message := _at_once(self._mechanism.unseal(header + data))) is None:
            raise ValueError("the seal is broken")
        return message


async def sign_in(route: Route, connection: Connection) -> WinRMEncryption:
    """Return what seals the later messages. They are sealed under TLS too, which WinRM allows."""
    endpoint = route.endpoint
    if not (endpoint.user and route.password):
        raise bad_request("WinRM needs a `user` and a `password`")
    account = Account(endpoint.user, endpoint.domain or "", None)
    way = _with_kerberos if endpoint.kerberos else _with_ntlm
    mechanism = await way(route, connection, account, route.password)
    return WinRMEncryption(_Sealing(mechanism), WinRMEncryption.SPNEGO)


async def _with_ntlm(
    route: Route, connection: Connection, account: Account, password: Secret
) -> Ntlm:
    binding = binding_to(connection.certificate) if connection.certificate else None
    ntlm = Ntlm(account, password, f"HTTP/{route.endpoint.address}", binding)
    route.entering("protocol")
    # NTLM's first message holds nothing of the account.
    challenge = _challenge_in(await _post(connection, await ntlm.begin()), connection)
    try:
        proof = await ntlm.answer(challenge)
    except FleetError:
        raise FleetError(Code.WRONG_PROTOCOL, "its NTLM challenge cannot be read") from None
    async with route.sign_in() as attempt:
        if connection.closed:
            raise PasswordNotChecked(Code.UNREACHABLE, f"{connection.place} hung up")
        hint = "Check `user`, `domain` and `password`. If it blocks NTLM, set `kerberos: true`."
        _check_admitted(await _post(connection, proof), connection, account, hint)
        attempt.accepted = True
    return ntlm


async def _with_kerberos(
    route: Route, connection: Connection, account: Account, password: Secret
) -> Mechanism:
    if not realm_of(account):
        raise bad_request("Kerberos needs the account's domain", "Write it as ann@corp.example.")
    service = f"HTTP/{route.endpoint.address}"
    kerberos = await open_kerberos(route, account, password, service)
    response = await _post(connection, await kerberos.begin())
    hint = f"The password is right. Check that {service} belongs to this machine's account."
    _check_admitted(response, connection, account, hint)
    if not (token := _token_in(response)):
        raise route.trust.refusal("it did not prove that it could read the Kerberos ticket")
    await kerberos.answer(token)
    return kerberos


async def _post(connection: Connection, token: bytes) -> Response:
    try:
        connection.write({"Authorization": f"Negotiate {base64.b64encode(token).decode()}"})
        return await connection.read()
    except FleetError as error:
        if error.code is not Code.LIMB_GONE:
            raise
        hint = "If this port serves HTTPS, use winrm+https://."
        raise FleetError(Code.UNREACHABLE, f"{connection.place} hung up", hint) from None


def _check_admitted(
    response: Response, connection: Connection, account: Account, hint: str
) -> None:
    stages.note(status=response.status)
    if response.status == 401:
        raise FleetError(Code.AUTH_FAILED, f"{connection.place} refused {account}", hint)
    if response.status != 200:
        raise _not_winrm(response, connection)


def _token_in(response: Response) -> bytes | None:
    with suppress(ValueError):
        if found := _TOKEN.search(response.header(b"www-authenticate")):
            return base64.b64decode(found[1])
    return None


def _at_once(work: Coroutine[Any, Any, _T]) -> _T:
    """The mechanisms' methods are coroutines, but sealing never waits for anything."""
    try:
        work.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise AssertionError("sealing waited")


def _challenge_in(response: Response, connection: Connection) -> bytes:
    offered = response.header(b"www-authenticate")
    methods = " ".join(re.findall(r"(?:^|, )(\w+)", printable(offered)))[:100]
    server = printable(response.header(b"server"))[:100]
    stages.note(status=response.status, version=server, methods=methods)
    if response.status != 401:
        raise _not_winrm(response, connection)
    if token := _token_in(response):
        return token
    raise FleetError(
        Code.WRONG_PROTOCOL,
        f"{connection.place} does not take NTLM: it offers {methods or 'no way to sign in'}",
        r"Set `kerberos: true`, or turn on WSMan:\localhost\Service\Auth\Negotiate there.",
    )


def _not_winrm(response: Response, connection: Connection) -> FleetError:
    return FleetError(
        Code.WRONG_PROTOCOL,
        f"{connection.place} answered with HTTP {response.status}, which WinRM does not",
        "Check the port and the path, which is usually /wsman.",
    )
