"""Where a state folder's one server is, if it has one."""

from __future__ import annotations

import json
import os
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fleet.serve.private import private_folder, write_private
from fleet.store.leases import LeaseFiles, LeaseRecord
from fleet.store.presence import Presence

_POST = "fleet serve"


@dataclass(frozen=True, slots=True)
class Address:
    port: int
    """On 127.0.0.1."""
    secret: str = field(repr=False)
    presence: str
    pid: int


def find(home: Path) -> Address | None:
    """The address of a server that is alive, and is this user's."""
    try:
        with _path(home).open("rb") as file:
            if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
                return None
            address = Address(**json.load(file))
    except (OSError, ValueError, TypeError):
        return None
    return None if Presence(home).is_gone(address.presence) else address


def claim(home: Path, presence: Presence, port: int) -> Address | None:
    """Become the server, unless another lives. Of several that try at once, one succeeds."""
    private_folder(home)
    files, process = LeaseFiles(home), presence.announce()
    current = files.current(_POST)
    if current.process and not presence.is_gone(current.process):
        return None
    if not files.write(_POST, LeaseRecord(current.token + 1, "program", _POST, process)):
        return None
    address = Address(port, secrets.token_hex(32), process, os.getpid())
    write_private(_path(home), json.dumps(asdict(address)))
    return address


def is_published(home: Path) -> bool:
    return _path(home).exists()


def withdraw(home: Path) -> None:
    """Take no more clients. The claim itself lasts until the process has closed its limbs."""
    _path(home).unlink(missing_ok=True)


def _path(home: Path) -> Path:
    return home / "serve" / "channel.json"
