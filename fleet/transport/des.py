"""DES as VNC uses it, for the client's sign-in and for the lab's servers."""


def vnc_des(password: bytes, data: bytes) -> bytes:
    """Encrypt with the password's first 8 bytes, the bits of each reversed (RFC 6143, 7.2.2)."""
    from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

    key = bytes(int(f"{byte:08b}"[::-1], 2) for byte in password[:8].ljust(8, b"\0"))
    # Triple DES with one key is plain DES.
    return Cipher(TripleDES(key * 3), modes.ECB()).encryptor().update(data)
