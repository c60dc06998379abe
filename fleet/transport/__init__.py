"""Bytes on the wire: VNC, RDP and SSH, behind the small Protocols of `base`."""
