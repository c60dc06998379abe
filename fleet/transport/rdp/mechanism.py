"""What RDP and WinRM sign in with."""

from __future__ import annotations

import asyncio
import importlib
from typing import Protocol

from fleet.redact import Secret
from fleet.transport.base import Route
from fleet.transport.rdp.target import Account


class Mechanism(Protocol):
    """NTLM or Kerberos."""

    async def begin(self) -> bytes: ...

    async def answer(self, token: bytes) -> bytes | None: ...

    async def seal(self, message: bytes) -> bytes: ...

    async def unseal(self, message: bytes) -> bytes | None:
        """None if the message is not authentic."""


async def open_kerberos(
    route: Route, account: Account, password: Secret, service: str
) -> Mechanism:
    """Prove the password to the domain controller, inside the credential gate."""
    # The Kerberos libraries are slow to import, so a thread does it, and only when it is needed.
    await asyncio.to_thread(importlib.import_module, "fleet.transport.rdp.libraries.kerberos")
    from fleet.transport.rdp.libraries.kerberos import Kerberos

    mechanism = Kerberos(account, password, service, route.dial)
    async with route.sign_in() as attempt:
        await mechanism.prove_password()
        attempt.accepted = True
    return mechanism
