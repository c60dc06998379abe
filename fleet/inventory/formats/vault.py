"""Decrypting Ansible Vault's format 1.1 and 1.2. Ansible itself does not run on Windows."""

from __future__ import annotations

import os
from pathlib import Path

from fleet.documents.text import Place, error_at

HEADER = "$ANSIBLE_VAULT"
HOW_TO_UNLOCK = "Set FLEET_VAULT_PASSWORD or ANSIBLE_VAULT_PASSWORD_FILE to read it."

_SCRIPT_SECONDS = 60


def vault_password() -> bytes | None:
    if given := os.environ.get("FLEET_VAULT_PASSWORD"):
        return os.fsencode(given)
    if not (name := os.environ.get("ANSIBLE_VAULT_PASSWORD_FILE")):
        return None
    import subprocess  # Slow to import, and few inventories use Vault.

    path = Path(name).expanduser().absolute()
    try:
        if os.name == "nt" or not os.access(path, os.X_OK):
            return path.read_bytes().strip()
        printed = subprocess.check_output([path], stdin=subprocess.DEVNULL, timeout=_SCRIPT_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        reason = error.strerror if isinstance(error, OSError) else "the script failed"
        raise error_at(Place(name), f"gives no Vault password: {reason}.") from None
    return printed.strip(b"\r\n")


def decrypt(text: str, password: bytes, place: Place) -> bytes:
    # These are slow to import, and few inventories use Vault.
    import hashlib
    import hmac

    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    try:
        body = bytes.fromhex("".join(text.split()[1:])).decode()
        salt, signature, sealed = map(bytes.fromhex, body.split("\n"))
    except ValueError:
        raise error_at(place, "this Ansible Vault text is damaged.") from None
    keys = hashlib.pbkdf2_hmac("sha256", password, salt, 10_000, 80)
    if not hmac.compare_digest(hmac.digest(keys[32:64], sealed, "sha256"), signature):
        hint = "Check FLEET_VAULT_PASSWORD or ANSIBLE_VAULT_PASSWORD_FILE."
        raise error_at(place, "the Vault password does not open this.", hint)
    padded = Cipher(algorithms.AES(keys[:32]), modes.CTR(keys[64:])).decryptor().update(sealed)
    return padded[: -padded[-1]]
