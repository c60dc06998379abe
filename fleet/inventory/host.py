"""A host with every setting worked out: what the rest of fleet sees of an inventory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from fleet.protocols import TRANSPORTS, TransportSpec

ShellName = Literal["posix", "powershell", "cmd"]

_CONNECT_SECONDS = 10.0


class Capability(StrEnum):
    LOOK = "look"
    LOGON = "logon"
    INPUT = "input"
    UI = "ui"
    RUN = "run"
    FILES_READ = "files.read"
    FILES_WRITE = "files.write"
    CLIPBOARD_READ = "clipboard.read"
    CLIPBOARD_WRITE = "clipboard.write"


EVERYTHING = frozenset(Capability)


@dataclass(frozen=True, slots=True)
class SecretRef:
    """Where a secret is to be found. A `file` is absolute; a `command` runs in `folder`."""

    source: Literal["env", "file", "keyring", "command", "literal"]
    value: str = field(repr=False)
    folder: Path | None = None


@dataclass(frozen=True, slots=True)
class TrustPolicy:
    mode: Literal["first-use", "strict", "fingerprint", "ca", "none"] = "first-use"
    fingerprint: str | None = None
    ca: Path | None = None


@dataclass(frozen=True, slots=True)
class Ticket:
    """A command that gives a one-time URL. Text is run by a shell; a tuple is its arguments."""

    command: str | tuple[str, ...] = field(repr=False)
    folder: Path


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One server to connect to, and how."""

    name: str
    """The host's name, for messages."""
    protocol: str
    address: str
    port: int
    port_given: bool = True
    """False when `port` is the protocol's default, which `~/.ssh/config` may then override."""
    user: str | None = None
    domain: str | None = None
    password: SecretRef | None = None
    key: Path | None = None
    passphrase: SecretRef | None = None
    via: Endpoint | None = None
    """The last server on the way: an SSH host, a proxy or a gateway. It may have its own."""
    trust: TrustPolicy = TrustPolicy()
    connect_timeout: float = _CONNECT_SECONDS
    connect_timeout_written: bool = False
    size: tuple[int, int] = (1920, 1080)
    layout: str | None = None
    """One of `keyboards.LAYOUTS`."""
    load_balance_info: str | None = None
    kerberos: bool = False
    path: str | None = field(default=None, repr=False)
    """The path and query of its URL."""
    headers: tuple[tuple[str, str | SecretRef], ...] = field(default=(), repr=False)
    ticket: Ticket | None = None
    token: SecretRef | None = None
    """What a gateway takes instead of an account."""
    admin: bool = False
    vm_id: str | None = None
    program: str | None = None
    remote_app: str | None = None
    encoding: str | None = None
    """Of its commands' output."""
    become: bool = False
    become_user: str | None = None
    become_password: SecretRef | None = None
    shell: ShellName = "posix"
    shell_written: bool = False
    ssh_options: tuple[str, ...] = field(default=(), repr=False)
    """Lines of ssh_config that win over the user's file."""

    def __hash__(self) -> int:
        # Hashing every field is slow. The user tells apart the sign-ins to one gateway.
        return hash((self.name, self.user))

    def with_hops(self) -> list[Endpoint]:
        """This server, and then each server on the way to it, going back to the controller."""
        return [self, *self.via.with_hops()] if self.via else [self]

    @property
    def transport(self) -> TransportSpec:
        return TRANSPORTS[self.protocol]

    @property
    def connect_timeout_given(self) -> bool:
        """Whether it is the user's limit on the whole attempt, and not the default on silence."""
        return self.connect_timeout_written or self.connect_timeout != _CONNECT_SECONDS

    @property
    def place(self) -> str:
        """Where the server is: its address and port, after those of any tunnels."""
        here = f"{self.address.lower()}:{self.port}"
        return f"{self.via.place} > {here}" if self.via else here

    @property
    def machine(self) -> str:
        """Identifies the desktop for its lease, even if inventories give it different names."""
        # Many consoles can be behind one server.
        if console := self.vm_id or (self.name if self.ticket else self.path):
            return f"{self.place} {console}"
        if not self.transport.session_per_user:
            return self.place
        # CORP\ann and ann@corp.example are one account, so the domain is left out.
        return f"{(self.user or '').lower().partition('@')[0]} at {self.place}"


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    endpoint: Endpoint
    ssh: Endpoint | None = None
    """Where commands go: the side channel, or `endpoint` itself if there is no desktop."""
    index: int = 1
    groups: tuple[str, ...] = ()
    vars: Mapping[str, Any] = field(default_factory=dict, compare=False)
    allow: frozenset[Capability] = EVERYTHING
    wpm: float | None = None
    ignore: tuple[tuple[int, int, int, int], ...] = ()
    """Areas whose changes never count. A negative x or y is measured from the far edge."""
    languages: tuple[str, ...] = ()
    """What its screens are written in."""
    display: str | None = None
    site: str | None = None
    if_occupied: Literal["displace", "yield"] = "displace"
    vaulted: tuple[SecretRef, ...] = ()
    """The values of those vars that came from Ansible Vault. They are masked like passwords."""
    ui_unproven: bool = False
    """Permit `ui` operations that `fleet doctor --ui` has not proven on this host."""

    @property
    def has_desktop(self) -> bool:
        return self.endpoint.transport.kind == "desktop"

    def endpoints(self) -> Iterator[Endpoint]:
        """Every server that fleet signs in to for this host, including its tunnels."""
        yield from self.endpoint.with_hops()
        yield from self.ssh.with_hops() if self.ssh else ()

    def template_values(self) -> dict[str, Any]:
        """What a template sees as `host`. Never a secret."""
        return {
            **self.vars,
            "name": self.name,
            "index": self.index,
            "address": self.endpoint.address,
            "port": self.endpoint.port,
            "protocol": self.endpoint.protocol,
            "user": self.endpoint.user,
            "groups": list(self.groups),
            "ssh": self.ssh is not None,
            "vars": dict(self.vars),
        }
