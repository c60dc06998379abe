"""An inventory while it is being read. Every source adds to one draft, which is then resolved."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fleet.documents.text import Place, error_at, read_text
from fleet.inventory.host import SecretRef
from fleet.inventory.layers import SECRET_SETTINGS, Layer, setting_name
from fleet.inventory.ranges import MAX_HOSTS, expand

# One line with a range can list MAX_HOSTS hosts, so repeated listings need a limit too.
_MAX_MENTIONS = 10 * MAX_HOSTS
_NOT_A_NAME = re.compile(r"^[!&]|[,\x00-\x1f\x7f\ud800-\udfff]|^$|^.{256}")
_SECRET_KEYS = [prefix + name for prefix in ("", "ssh.", "winrm.") for name in SECRET_SETTINGS]


@dataclass(slots=True, eq=False)
class GroupDraft:
    name: str
    place: Place
    layers: list[Layer] = field(default_factory=list)
    fallbacks: list[Layer] = field(default_factory=list)
    """Values that apply only if no group's `layers` set them."""
    overrides: list[Layer] = field(default_factory=list)
    """Ansible's group_vars, which outrank the `layers` of every group."""
    children: dict[str, Place] = field(default_factory=dict)
    rank: tuple[int, str] = (1, "")
    """Among groups of one depth the highest wins, and then the one written last."""


@dataclass(slots=True, eq=False)
class HostDraft:
    name: str
    place: Place
    index: int | None = None
    scopes: list[GroupDraft] = field(default_factory=list)
    """The defaults of each source that names it."""
    groups: dict[str, None] = field(default_factory=dict)
    layers: list[Layer] = field(default_factory=list)


class Draft:
    def __init__(self) -> None:
        self.hosts: dict[str, HostDraft] = {}
        self.groups: dict[str, GroupDraft] = {}
        self.everyone = GroupDraft("all", Place("the inventory"))
        self.ansible = GroupDraft("all", Place("the inventory"))
        """Ansible's `all`, which holds only the hosts of Ansible sources."""
        self.ungrouped = GroupDraft("ungrouped", Place("the inventory"))
        self.secret_vars: set[str] = set()
        """Vars that an Ansible password refers to, which no host may show."""
        self.vaulted: set[str] = set()
        """The texts that were decrypted from Ansible Vault."""
        self.vault_password: bytes | None = None
        self.vars_folders: dict[Path, None] = {}
        """The folders in which Ansible's group_vars and host_vars are looked for."""
        self.paths_read: set[Path] = set()
        self._enclosing: list[tuple[GroupDraft, GroupDraft | None]] = []
        self._warnings: dict[tuple[str, str], dict[Place, None]] = {}
        self._mentions = 0

    def is_first_read(self, path: Path) -> bool:
        """Note that a file or folder is being read. Returns False if it was read before."""
        first = (real := path.resolve()) not in self.paths_read
        self.paths_read.add(real)
        return first

    @contextmanager
    def inside(self, defaults: GroupDraft, group: GroupDraft | None) -> Iterator[None]:
        """Give these defaults and this group to every host that is named during the block."""
        self._enclosing.append((defaults, group))
        yield
        self._enclosing.pop()

    def host(
        self,
        name: str,
        place: Place,
        index: int | None = None,
        defaults: GroupDraft | None = None,
        group: GroupDraft | None = None,
    ) -> HostDraft:
        """Find or create the host, and give it the defaults and the group."""
        self._mentions += 1
        if self._mentions > _MAX_MENTIONS:
            raise error_at(place, f"hosts are listed more than {_MAX_MENTIONS:,} times in all.")
        if (host := self.hosts.get(name)) is None:
            _check_name("host", name, place)
            if len(self.hosts) >= MAX_HOSTS:
                message = f"the inventory has more than the limit of {MAX_HOSTS:,} hosts."
                raise error_at(place, message, "Split it, and load the part that a run needs.")
            host = self.hosts[name] = HostDraft(name, place)
        host.index = host.index or index
        for scope, member_of in (*self._enclosing, (defaults, group)):
            if scope and scope not in host.scopes:
                host.scopes.append(scope)
            if member_of and self.groups.get(member_of.name) is member_of:
                host.groups[member_of.name] = None
        return host

    def group(self, name: str, place: Place) -> GroupDraft:
        if name == "all":
            return self.everyone
        if name not in self.groups:
            _check_name("group", name, place)
            self.groups[name] = GroupDraft(name, place)
        return self.groups[name]

    def expand(self, written: str, place: Place) -> list[str]:
        try:
            return expand(written)
        except ValueError as error:
            raise error_at(place, f"{error}.", "Write a range as in vdi-[001:200].") from None

    def warn(self, place: Place, message: str) -> None:
        self._warnings.setdefault((place.file, message), {})[place] = None

    def warn_of_literals(self, layer: Layer) -> None:
        for key, secret in layer.settings.items():
            if key in _SECRET_KEYS and _is_literal(secret) and secret.value:
                self.warn_of_literal(layer.places[key], setting_name(key), secret.value)
            elif key in ("proxy", "gateway") and _is_literal(getattr(secret, "password", None)):
                self.warn_of_literal(layer.places[key], "password", secret.password.value)

    def warn_of_literal(self, place: Place, kind: str, value: str) -> None:
        if value in self.vaulted:
            return
        self.warn(
            place,
            f"a literal {kind} can be read by anyone who sees it here."
            " Prefer {env: NAME}, {file: PATH}, {keyring: NAME} or {command: ...}.",
        )

    def warnings(self) -> list[str]:
        """One line for each warning about a file, however many rows it applies to."""
        lines = []
        for (_, message), places in self._warnings.items():
            others = f" (and {len(places) - 1:,} more)" if len(places) > 1 else ""
            lines.append(f"{next(iter(places))}{others}: {message}")
        return lines


@dataclass
class SourceFile:
    """A file to be added to a draft."""

    draft: Draft
    path: Path
    name: str
    """What messages call the file."""
    root: Path
    """The folder that may hold its group_vars and host_vars."""
    workdir: Path
    """Where it runs, if it is a script."""
    encoding: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """What its entry under `sources` says, such as `columns`."""

    @cached_property
    def text(self) -> str:
        return read_text(self.path, name=self.name, encoding=self.encoding, warn=self.draft.warn)


def _is_literal(secret: object) -> bool:
    return isinstance(secret, SecretRef) and secret.source == "literal"


def _check_name(kind: str, name: str, place: Place) -> None:
    if name == "all":
        raise error_at(place, "a host cannot be named 'all', which means every host.")
    if _NOT_A_NAME.search(name):
        raise error_at(
            place,
            f"a {kind}'s name must have 1 to 255 characters, no comma or control character,"
            " and no ! or & at its start.",
        )
