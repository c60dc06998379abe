"""What Windows is reported to send, and no server here does."""

import ssl
import struct

import pytest

from fleet.errors import Code
from fleet.lab.credentials import write_certificate
from fleet.transport.rdp import credentials
from fleet.transport.rdp.libraries.licensing import Licensing

RSA, MD5_WITH_RSA = (bytes.fromhex(f"06092a864886f70d0101{last}") for last in ("01", "04"))


@pytest.mark.parametrize("label", [RSA, MD5_WITH_RSA], ids=["rsa", "md5 with rsa"])
def test_a_licence_servers_key_is_read_however_it_is_labelled(tmp_path, label):
    write_certificate(tmp_path / "cert.pem", tmp_path / "key.pem")
    der = ssl.PEM_cert_to_DER_cert((tmp_path / "cert.pem").read_text())
    assert der.count(RSA) == 1
    blob = struct.pack("<I", len(der)) + der.replace(RSA, label)
    chain = struct.pack("<II", 2, 2) + blob * 2 + bytes(16)
    assert Licensing("ann", "pc", chain)._manager.server_certificate.bitlen == 2048


def test_blocked_ntlm_is_no_refusal_of_the_password():
    error = credentials.refusal("ann", 0xC0000418)
    assert error.code is Code.WRONG_PROTOCOL and "kerberos" in error.hint
