"""Checks a server's identity before any credential is sent to it."""

from __future__ import annotations

import base64
import hashlib
import ssl
from copy import copy
from functools import lru_cache
from pathlib import Path

from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Endpoint, TrustPolicy
from fleet.store.home import name_for
from fleet.store.pins import Pins


class Trust:
    """Applies an endpoint's `trust` setting. Each check raises `UNTRUSTED` or returns.

    The address is a parameter because a broker or `~/.ssh/config` may lead to another machine.
    """

    def __init__(self, endpoint: Endpoint, pins: Pins) -> None:
        self.policy = endpoint.trust
        self._endpoint = endpoint
        self._pins = pins
        self._path = ""

    def behind_websocket(self, *, checked: bool) -> Trust:
        """The trust for the server behind a WebSocket, whose own certificate may be `checked`."""
        inner = copy(self)
        # Each path can lead to another machine, which needs a pin of its own.
        inner._path = f" {name_for(self._endpoint.path or '/')}"
        if checked:
            inner.policy = TrustPolicy("none")
        return inner

    def tls_context(self) -> ssl.SSLContext:
        """With `ca`, this context verifies the chain and the name; report a failure of that as
        `self.refusal(...)`. Call `check_certificate` after the handshake."""
        return _tls_context(self.policy.ca)

    def check_certificate(self, address: str, port: int, der: bytes) -> None:
        if self.policy.mode == "ca":
            return
        digest = hashlib.sha256(der).digest()
        # Windows shows a certificate's SHA-1 "thumbprint", so that is accepted too.
        self._check(address, port, "certificate", digest, hashlib.sha1(der).hexdigest())

    def check_host_key(self, address: str, port: int, blob: bytes) -> None:
        """Check an SSH host key, in wire format, that `known_hosts` does not list."""
        if self.policy.mode == "ca":
            raise self.refusal("its host key is not signed by the authority in `trust`")
        self._check(address, port, "host key", hashlib.sha256(blob).digest())

    def check_unencrypted(self, address: str, port: int) -> None:
        """Check that a server with no certificate or key is acceptable."""
        if self.policy.mode == "none":
            return
        if self.policy.mode != "first-use":
            raise self.refusal("it offers no certificate, and its `trust` setting needs one")
        if pin := self._pins.get(self._place(address, port)):
            raise self._changed(f"it no longer offers the {pin.kind} pinned on {pin.day}")

    def refusal(self, reason: str, hint: str | None = None) -> FleetError:
        return FleetError(Code.UNTRUSTED, reason, hint)

    def _check(
        self, address: str, port: int, kind: str, digest: bytes, thumbprint: str | None = None
    ) -> None:
        seen = "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
        if self.policy.mode == "none":
            return
        if wanted := self.policy.fingerprint:
            as_hex = wanted.lower().removeprefix("sha256:").replace(":", "").replace(" ", "")
            known = (digest.hex(), thumbprint)
            if wanted.rstrip("=") not in (seen, seen[len("SHA256:") :]) and as_hex not in known:
                raise self.refusal(f"its {kind} is {seen}, not the one in `trust`")
            return
        place = self._place(address, port)
        pin = self._pins.get(place)
        if pin is None and self.policy.mode == "strict":
            raise self.refusal(
                f"its {kind} {seen} is not known, and `trust` is strict",
                f"If that is the right one, set trust: {{fingerprint: {seen}}}",
            )
        pin = pin or self._pins.add(place, kind, seen, self._endpoint.name)
        if pin.fingerprint != seen:
            reason = f"its {kind} differs from the one pinned on {pin.day}"
            if not (thumbprint and self._endpoint.transport.opens_with_logon):
                raise self._changed(reason)
            raise self._changed(
                reason,
                "Windows renews its own certificate twice a year; `trust: {ca: FILE}` outlasts "
                f"that if your authority issues it. If its thumbprint is now {thumbprint}",
            )

    def _changed(self, reason: str, when: str = "If the machine was rebuilt") -> FleetError:
        endpoint = self._endpoint
        which = endpoint.address if endpoint.transport.kind == "hop" else endpoint.name
        return self.refusal(reason, f"{when}: fleet trust forget {which}")

    def _place(self, address: str, port: int) -> str:
        here = f"{address.lower()}:{port}{self._path}"
        return f"{self._endpoint.via.place} > {here}" if self._endpoint.via else here


@lru_cache(maxsize=16)
def _tls_context(ca: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca is None:
        # Desktops sign their own certificates; `check_certificate` pins them instead.
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context
    try:
        context.load_verify_locations(ca)
    except OSError as error:
        raise bad_request(f"{ca}: cannot be read as a PEM certificate: {error.strerror}") from None
    return context
