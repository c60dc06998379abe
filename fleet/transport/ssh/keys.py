"""Loads private keys, and parses each file once. That can be slow, so call it in a thread."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import asyncssh
from asyncssh import SSHKeyPair
from cachetools.func import lru_cache

from fleet.documents.text import decode_text
from fleet.errors import FleetError, bad_request
from fleet.redact import Secret
from fleet.transport.ssh.config import ServerConfig

_USUAL_FILES = ("id_ed25519", "id_ecdsa", "id_rsa")
_BINARY_KEY = b"\x30"  # How a key in DER format begins.


@dataclass(slots=True)
class Keys:
    named: list[SSHKeyPair] = field(default_factory=list)
    """From the inventory or IdentityFile. Offered before the agent's."""
    usual: list[SSHKeyPair] = field(default_factory=list)
    """From OpenSSH's default files. Offered after the agent's."""
    in_agent: list[bytes] = field(default_factory=list)
    """The public halves of named keys that only an agent can use."""
    certificates: list[asyncssh.SSHCertificate] = field(default_factory=list)
    """From CertificateFile. Each goes with whichever key it certifies."""
    named_only: bool = False
    problems: list[str] = field(default_factory=list)

    def certified(self, pair: SSHKeyPair) -> Iterator[SSHKeyPair]:
        """The key with each of its certificates, and then as it is."""
        for certificate in self.certificates:
            if certificate.key.public_data == pair.key_public_data:
                with_certificate = copy.copy(pair)
                with_certificate.set_certificate(certificate)
                yield with_certificate
        yield pair


def load_keys(server: ServerConfig, key: Path | None, passphrase: Secret | None) -> Keys:
    keys = Keys(named_only=bool(key or (server.identities and server.identities_only)))
    for path in [key] if key else server.identities:
        loaded = _load(path, passphrase)
        if not isinstance(loaded, str):
            keys.named += loaded
            continue
        keys.problems.append(f"{path}: {loaded}")
        public = None if key and passphrase else _public_half(path)
        if public and server.agent is not None:
            keys.in_agent.append(public)
        elif key:
            raise unusable(keys)
    if not key and not server.identities:
        for name in _USUAL_FILES:
            loaded = _load(Path("~/.ssh", name).expanduser(), passphrase)
            keys.usual += [] if isinstance(loaded, str) else loaded
    for path in server.certificates:
        try:
            keys.certificates.append(asyncssh.read_certificate(path))
        except (OSError, ValueError):
            keys.problems.append(f"{path}: cannot be read as a certificate")
    return keys


def unusable(keys: Keys) -> FleetError:
    hint = "Check `key` and `passphrase`, or add the key to your SSH agent."
    return bad_request("; ".join(keys.problems), hint)


def _load(path: Path, passphrase: Secret | None) -> list[SSHKeyPair] | str:
    """Return the file's key, with its certificate if there is one, or else the problem as text."""
    try:
        data = path.read_bytes()
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    certificate = b""
    with suppress(OSError):
        certificate = Path(f"{path}-cert.pub").read_bytes()
    parsed = _parse(data, certificate, passphrase)
    # Copy the keys, because each connection stores its agreed signature algorithm in them.
    return parsed if isinstance(parsed, str) else [copy.copy(pair) for pair in parsed]


@lru_cache(maxsize=1024)  # Unlike the one in functools, it makes other threads wait for the result.
def _parse(data: bytes, certificate: bytes, passphrase: Secret | None) -> list[SSHKeyPair] | str:
    if not data.startswith(_BINARY_KEY):
        with suppress(FleetError):
            data = decode_text(data, "the key", warn=lambda place, message: None).encode()
    if data.startswith(b"PuTTY-"):
        return "is a PuTTY key; export it in OpenSSH's format"
    try:
        key = asyncssh.import_private_key(data, passphrase.reveal() if passphrase else None)
    except ValueError as error:
        if "passphrase" not in str(error).lower() and "decrypt" not in str(error).lower():
            return "is not a private key"
        return "its passphrase is wrong" if passphrase else "needs a passphrase"
    with suppress(ValueError):
        return list(asyncssh.load_keypairs([(key, asyncssh.import_certificate(certificate))]))
    return list(asyncssh.load_keypairs([key]))


def _public_half(path: Path) -> bytes | None:
    for candidate in (path, Path(f"{path}.pub")):
        with suppress(OSError, ValueError):
            return asyncssh.read_public_key(candidate).public_data
    return None
