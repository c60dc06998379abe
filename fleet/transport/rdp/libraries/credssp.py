"""CredSSP's messages (MS-CSSP 2.2.1), on asyauth's ASN.1 structures."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

from asyauth.protocols.credssp.client.native import CredSSPClientNative
from asyauth.protocols.credssp.messages.asn1_structs import (
    TSCredentials,
    TSPasswordCreds,
    TSRequest,
)

from fleet.transport.rdp.libraries import parsing
from fleet.transport.rdp.target import Account
from fleet.transport.rdp.wire import utf16


@dataclass(frozen=True, slots=True)
class Reply:
    version: int
    token: bytes | None = field(repr=False)
    binding: bytes | None = field(repr=False)
    status: int


def request(
    version: int,
    *,
    token: bytes | None = None,
    binding: bytes | None = None,
    nonce: bytes | None = None,
    credentials: bytes | None = None,
) -> bytes:
    fields = {
        "version": version,
        "negoTokens": token and [{"negoToken": token}],
        "authInfo": credentials,
        "pubKeyAuth": binding,
        "clientNonce": nonce,
    }
    return cast(bytes, TSRequest({name: each for name, each in fields.items() if each}).dump())


def reply(data: bytes) -> Reply:
    with parsing("a CredSSP message"):
        fields = TSRequest.load(data).native
        token = fields["negoTokens"][0]["negoToken"] if fields["negoTokens"] else None
        status = (fields["errorCode"] or 0) & 0xFFFFFFFF
        return Reply(int(fields["version"]), token, fields["pubKeyAuth"], status)


def password_credentials(account: Account) -> bytes:
    fields = {
        "domainName": utf16(account.domain),
        "userName": utf16(account.user),
        "password": account.password,
    }
    credentials = TSCredentials({"credType": 1, "credentials": TSPasswordCreds(fields).dump()})
    return cast(bytes, credentials.dump())


def public_key(certificate: bytes) -> bytes:
    with parsing("a certificate"):
        return cast(bytes, CredSSPClientNative.certificate_to_pubkey(certificate))
