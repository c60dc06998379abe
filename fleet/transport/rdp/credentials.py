"""Signs in before a session exists, by NLA (MS-CSSP) or RDSTLS (2.2.17)."""

from __future__ import annotations

import hashlib
import hmac
import os
import struct
from contextlib import nullcontext

from fleet.errors import Code, FleetError
from fleet.transport import stages
from fleet.transport.base import Attempt, PasswordNotChecked, Route
from fleet.transport.rdp.connection import Closed, RdpConnection
from fleet.transport.rdp.libraries import credssp
from fleet.transport.rdp.libraries.ntlm import Ntlm
from fleet.transport.rdp.mechanism import open_kerberos
from fleet.transport.rdp.target import Account, Target, own_account
from fleet.transport.rdp.wire import malformed, utf16

_VERSION = 6
_FIRST_VERSION_WITH_NONCE = 5
_DER_SEQUENCE = 0x30
_TPKT_VERSION = 3

# NTSTATUS values (MS-ERREF 2.3.1).
_REFUSALS = {
    0xC0000064: "there is no such user",
    0xC000006A: "the password is wrong",
    0xC000006D: "the user or the password is wrong",
    0xC000006E: "a restriction on the account forbids it",
    0xC000006F: "the account may not log on at this hour",
    0xC0000070: "the account may not log on from this machine",
    0xC0000071: "the password has expired",
    0xC0000072: "the account is disabled",
    0xC000015B: "the account may not log on remotely",
    0xC0000193: "the account has expired",
    0xC0000224: "the password must be changed first",
    0xC0000234: "the account is locked out",
    0xFFFFFFFF: "access is denied",
}
_NTLM_BLOCKED = 0xC0000418
# These are faults of one desktop's link to its domain. They do not mean that the password is wrong.
_DOMAIN_FAULTS = {
    0xC000005E: "it can reach no domain controller",
    0xC0000133: "its clock differs too much from the domain's",
    0xC000018D: "its trust relationship with the domain has failed",
}


def refusal(account: Account, status: int) -> FleetError:
    if status == _NTLM_BLOCKED:
        return PasswordNotChecked(
            Code.WRONG_PROTOCOL, "the server blocks NTLM", "Set `kerberos: true`."
        )
    if fault := _DOMAIN_FAULTS.get(status):
        message = f"the server cannot check the password: {fault}"
        return PasswordNotChecked(
            Code.UNREACHABLE, message, "Repair the machine's link to its domain."
        )
    reason = _REFUSALS.get(status, f"status {status:#010x}")
    return FleetError(Code.AUTH_FAILED, f"the server refused {account}: {reason}")


async def sign_in_by_nla(
    connection: RdpConnection, route: Route, name: str, certificate: bytes
) -> None:
    """Sign in as in MS-CSSP 3.1.5. The password is sent only after the server has proved that it
    holds both the session key and the certificate."""
    account = own_account(route)
    assert route.password is not None
    if route.endpoint.kerberos:
        mechanism = await open_kerberos(route, account, route.password, f"TERMSRV/{name}")
    else:
        mechanism = Ntlm(account, route.password, f"TERMSRV/{name}")
    key, nonce = credssp.public_key(certificate), os.urandom(32)
    connection.write(credssp.request(_VERSION, token=await mechanism.begin()))
    challenge = await _reply(connection, account)
    if challenge.token is None:
        raise malformed("a CredSSP reply without a token")
    version = min(challenge.version, _VERSION)
    stages.note(credssp=challenge.version, mechanism=type(mechanism).__name__)
    ours, theirs = _bindings(version, nonce, key)

    # With Kerberos the domain controller has judged the password already.
    async with nullcontext(Attempt()) if route.endpoint.kerberos else route.sign_in() as attempt:
        if not connection.writable:
            # It hung up while this host queued at the gate, which must not count as a refusal.
            raise PasswordNotChecked(
                Code.UNREACHABLE, "the server hung up before the password was tried"
            )
        token = await mechanism.answer(challenge.token)
        connection.write(
            credssp.request(
                _VERSION,
                token=token,
                binding=await mechanism.seal(ours),
                nonce=nonce if version >= _FIRST_VERSION_WITH_NONCE else None,
            )
        )
        proof = (await _reply(connection, account)).binding
        if not proof or not hmac.compare_digest(await mechanism.unseal(proof) or b"", theirs):
            raise route.trust.refusal(
                "it could not prove that the TLS connection ends at the machine that checked "
                "the account; the password was not sent"
            )
        attempt.accepted = True
    secret = credssp.password_credentials(account)
    connection.write(credssp.request(_VERSION, credentials=await mechanism.seal(secret)))


async def read_verdict(connection: RdpConnection, route: Route) -> None:
    """Read whether the account may log on: the Early User Authorization Result (2.2.10.2)."""
    if await connection.read(4) != bytes(4):
        raise FleetError(
            Code.AUTH_FAILED,
            f"the password is right, but {own_account(route)} may not log on to this machine",
            "Add the account to the machine's Remote Desktop Users.",
        )


async def sign_in_by_rdstls(connection: RdpConnection, target: Target) -> None:
    """Hand over what the broker encrypted for this machine. The broker checked the password."""
    if (await connection.read(8))[:6] != struct.pack("<3H", 1, 1, 1):
        raise malformed("something other than RDSTLS capabilities")
    account = target.account
    fields = (
        target.rdstls_guid or b"",
        utf16(account.user + "\0"),
        utf16(account.domain + "\0"),
        account.password or b"",
    )
    body = b"".join(struct.pack("<H", len(field)) + field for field in fields)
    connection.write(struct.pack("<3H", 1, 2, 1) + body)
    kind, result = struct.unpack("<2xH2xI", await connection.read(10))
    if kind != 4:
        raise malformed("something other than an RDSTLS response")
    if result:
        message = f"the server refused the broker's credentials for {account}: code {result:#x}"
        raise FleetError(Code.AUTH_FAILED, message)


def _bindings(version: int, nonce: bytes, key: bytes) -> tuple[bytes, bytes]:
    """Return our value and the server's, which tie the sign-in to this TLS key once encrypted."""
    if version < _FIRST_VERSION_WITH_NONCE:
        return key, bytes([(key[0] + 1) % 256]) + key[1:]
    ours, theirs = (
        hashlib.sha256(b"CredSSP " + way + b" Binding Hash\0" + nonce + key).digest()
        for way in (b"Client-To-Server", b"Server-To-Client")
    )
    return ours, theirs


async def _reply(connection: RdpConnection, account: Account) -> credssp.Reply:
    try:
        tag, length = head = await connection.read(2)
        if tag == _TPKT_VERSION:
            raise Closed
        if tag != _DER_SEQUENCE or length > 0x82:
            raise malformed("something other than a CredSSP message")
        if length & 0x80:
            head += await connection.read(length & 0x7F)
            length = int.from_bytes(head[2:])
        reply = credssp.reply(head + await connection.read(length))
    except Closed:
        # Closing was the only way to refuse before CredSSP 3, and FreeRDP still does it. GNOME
        # says goodbye first, in a TPKT packet.
        message = f"the server refused {account}: it closed the connection during sign-in"
        raise FleetError(Code.AUTH_FAILED, message) from None
    if reply.status:
        raise refusal(account, reply.status)
    return reply
