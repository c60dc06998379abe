"""Checks a server's host key against `known_hosts`, authorities, and the endpoint's `trust`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import asyncssh
from asyncssh import SSHKey
from asyncssh.public_key import (
    CERT_TYPE_HOST,
    SSHOpenSSHCertificate,
    decode_ssh_certificate,
    decode_ssh_public_key,
    get_default_certificate_algs,
    get_default_public_key_algs,
)
from cachetools.func import lru_cache

from fleet.errors import bad_request
from fleet.transport.ssh.config import ServerConfig
from fleet.transport.trust import Trust

# OpenSSH's order, so that the key pinned is the one whose fingerprint `ssh` shows.
_PREFERRED = (b"ssh-ed25519", b"ecdsa-sha2-nistp256")


class HostKeys:
    """The keys that one server may have. Creating it reads files, so do that in a thread."""

    def __init__(
        self, server: ServerConfig, trust: Trust, *, behind: list[ServerConfig], is_jump: bool
    ) -> None:
        self._server = server
        self._trust = trust
        # One private address may be a different machine behind each jump host.
        self._pinned_as = " > ".join([*(jump.place for jump in behind), server.address])
        self._name = (server.host_key_alias or server.address).lower()
        plain = server.port == 22 or server.host_key_alias
        self._entry = self._name if plain else f"[{self._name}]:{server.port}"
        self._listed: dict[SSHKey, Path] = {}
        self._accepted: set[SSHKey] = set()
        self._authorities: set[SSHKey] = set()
        self._revoked: set[SSHKey] = set()
        for path in server.known_hosts:
            self._consult(path)
        if trust.policy.mode in ("fingerprint", "ca") and not is_jump:
            # The inventory fixes this host's identity, so `known_hosts` must not add others.
            self._accepted.clear()
            self._authorities.clear()
        if trust.policy.ca:
            self._authorities.update(_authorities_in(trust.policy.ca))

    def algorithms(self) -> list[str]:
        """Host key types to ask for, those that can be checked first."""
        usual = get_default_public_key_algs()
        known = {name for key in (*self._listed, *self._accepted) for name in key.sig_algorithms}
        ordered = dict.fromkeys([*(name for name in _PREFERRED if name in usual), *usual])
        names = sorted(ordered, key=lambda name: name not in known)
        if self._authorities:
            names[:0] = get_default_certificate_algs()
        return [name.decode() for name in names]

    def check_host_key(self, blob: bytes) -> SSHKey:
        """Return the key in `blob` if it is trusted, or raise `UNTRUSTED`."""
        key, certificate = self._decode(blob)
        signer = certificate.signing_key if certificate else None
        if key in self._revoked or signer in self._revoked:
            raise self._trust.refusal(
                f"its host key {key.get_fingerprint()} is revoked in known_hosts"
            )
        if key in self._accepted or self._trust.policy.mode == "none":
            return key
        if certificate and signer in self._authorities:
            try:
                certificate.validate(CERT_TYPE_HOST, self._name)
            except ValueError as error:
                reason = f"its host certificate does not hold for {self._name}: {error}"
                raise self._trust.refusal(reason) from None
            return key
        if self._listed and key not in self._listed:
            path = next(iter(self._listed.values()))
            raise self._trust.refusal(
                f"its host key {key.get_fingerprint()} differs from the one in {path}",
                f"If the machine was rebuilt: ssh-keygen -f '{path}' -R '{self._entry}'",
            )
        self._trust.check_host_key(self._pinned_as, self._server.port, key.public_data)
        return key

    def _decode(self, blob: bytes) -> tuple[SSHKey, SSHOpenSSHCertificate | None]:
        with suppress(ValueError):
            return decode_ssh_public_key(blob), None
        with suppress(ValueError):
            certificate = decode_ssh_certificate(blob)  # Checks the authority's signature.
            if isinstance(certificate, SSHOpenSSHCertificate):
                return certificate.key, certificate
        raise self._trust.refusal("its host key cannot be read")

    def _consult(self, path: Path) -> None:
        try:
            status = path.stat()
            entries = _known_hosts(path, status.st_mtime_ns, status.st_size)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            raise bad_request(f"{path}: cannot be read: {error.strerror}") from None
        # As in OpenSSH, an entry without the port can accept a key but cannot refuse one.
        for name in {self._entry, self._name}:
            keys, authorities, revoked, *_ = entries.match(name, "", None)
            self._accepted.update(keys)
            self._authorities.update(authorities)
            self._revoked.update(revoked)
            if name == self._entry:
                self._listed.update(dict.fromkeys(keys, path))


@lru_cache(maxsize=8)  # Unlike the one in functools, it makes other threads wait for the result.
def _known_hosts(path: Path, *version: int) -> asyncssh.SSHKnownHosts:
    entries = asyncssh.SSHKnownHosts()
    for line in path.read_text("utf-8-sig", "replace").splitlines():
        with suppress(ValueError):  # OpenSSH too passes over a line that it cannot read.
            entries.load(line)
    return entries


def _authorities_in(path: Path) -> list[SSHKey]:
    try:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise bad_request(f"{path}: cannot be read: {error.strerror}") from None
    keys = []
    for line in lines:
        with suppress(ValueError):
            keys.append(asyncssh.import_public_key(line.strip()))
    if not keys:
        raise bad_request(
            f"{path}: holds no SSH public key",
            "For SSH, `trust: {ca: FILE}` names the authority's .pub file.",
        )
    return keys
