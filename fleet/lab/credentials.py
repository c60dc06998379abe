"""Passwords, keys and certificates made afresh for each lab."""

from __future__ import annotations

import base64
import hashlib
import ipaddress
import secrets
import string
from datetime import UTC, datetime, timedelta
from pathlib import Path

from Cryptodome.Hash import MD4
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from fleet.lab.processes import LOOPBACK, write_private
from fleet.transport.des import vnc_des

# The key with which every VNC server obscures its password file.
_PASSWORD_FILE_KEY = bytes([23, 82, 107, 6, 35, 78, 88, 7])


def new_password() -> str:
    """Eight characters, which is all that VNC reads."""
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(8))


def write_vnc_password(path: Path, password: str) -> Path:
    return write_private(path, vnc_des(_PASSWORD_FILE_KEY, password.encode()[:8].ljust(8, b"\0")))


def write_sam(path: Path, user: str, password: str) -> Path:
    """FreeRDP's list of accounts, each with its NT hash."""
    return write_private(path, f"{user}:::{MD4.new(password.encode('utf-16-le')).hexdigest()}:::\n")


def write_certificate(certificate_path: Path, key_path: Path) -> str:
    """A self-signed certificate for loopback. Returns its fingerprint."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "fleet lab")])
    names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address(LOOPBACK))]
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    write_private(key_path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_private(certificate_path, certificate.public_bytes(Encoding.PEM))
    return _fingerprint(certificate.public_bytes(Encoding.DER))


def write_ssh_key(path: Path) -> str:
    """A private key, with its public half beside it as `.pub`. Returns its fingerprint."""
    key = ed25519.Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    write_private(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    write_private(path.with_suffix(".pub"), public + b"\n")
    return _fingerprint(base64.b64decode(public.split()[1]))


def _fingerprint(blob: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
