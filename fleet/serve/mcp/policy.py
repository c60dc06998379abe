"""What an agent may reach: which hosts, which capabilities, and which of the controller's files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from fleet.actions.paths import Paths
from fleet.inventory.host import Capability, Endpoint, SecretRef
from fleet.inventory.inventory import Inventory
from fleet.redact import scrub

DEFAULT_ALLOW = frozenset(
    {Capability.LOOK, Capability.LOGON, Capability.INPUT, Capability.UI, Capability.CLIPBOARD_WRITE}
)

# Some clients start their servers in `/` or the home folder, and /proc has the environment.
_ALWAYS_KEPT = ("~/.ssh", ".env", ".envrc", ".git", "/proc", "/dev")

_SECRET_NAME = re.compile(
    r"passw|passphrase|passcode|pwd|kennwort|secret|token|credential|apikey"
    r"|(?<![a-z])(pass|pw|pin|key|otp|auth)s?(?![a-z])"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:]*:[^/\s]+@")


class AgentPolicy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: frozenset[Capability] = DEFAULT_ALLOW
    limit: str | None = None
    """The pattern of hosts that exist for the agent."""
    workdir: Path = Field(default_factory=Path.cwd)
    forbidden: frozenset[Path] = frozenset()
    """Out of reach even inside `workdir`: the inventory's sources, and the like."""

    def paths(self, inventory: Inventory, home: Path) -> Paths:
        """The working folder, less the state folder and whatever holds or yields a credential."""
        kept = {home, *map(Path, _ALWAYS_KEPT), *self.forbidden}
        kept.update(
            source.parent / name
            for source in self.forbidden
            for name in ("group_vars", "host_vars")
        )
        kept.update(filter(None, (e.key for e in _endpoints(inventory))))
        kept.update(filter(None, (e.trust.ca for e in _endpoints(inventory))))
        for reference in secret_references(inventory):
            kept.update(_files_behind(reference))
        workdir = self.workdir.resolve()
        forbidden = frozenset(_located(workdir, each) for each in kept)
        return Paths(workdir, confined=True, forbidden=forbidden)

    def visible(self, inventory: Inventory) -> Inventory:
        """The hosts within the limit, without the vars that may be credentials."""
        hosts = inventory.select(self.limit) if self.limit else inventory.hosts.values()
        cleaned = {host.name: replace(host, vars=_harmless(host.vars)) for host in hosts}
        return narrowed(Inventory(cleaned, inventory.groups), cleaned)


def narrowed(inventory: Inventory, names: Collection[str]) -> Inventory:
    """Only these hosts, and the groups that have any of them."""
    hosts = {name: inventory.hosts[name] for name in names}
    groups = {
        group: inside
        for group, members in inventory.groups.items()
        if (inside := tuple(name for name in members if name in hosts))
    }
    return Inventory(hosts, groups)


def secret_references(inventory: Inventory) -> set[SecretRef]:
    return {
        reference
        for endpoint in _endpoints(inventory)
        for reference in (endpoint.password, endpoint.passphrase)
        if reference
    }


def _endpoints(inventory: Inventory) -> Iterator[Endpoint]:
    for host in inventory.hosts.values():
        for endpoint in (host.endpoint, host.ssh):
            while endpoint:
                yield endpoint
                endpoint = endpoint.via


def _files_behind(reference: SecretRef) -> Iterator[Path]:
    if reference.source == "file":
        yield Path(reference.value)
    elif reference.source == "command":
        # Its script, and any file that it is given.
        for word in re.findall(r"""[^\s"'<>|;=\0]{1,255}""", reference.value):
            file = _located(reference.folder or Path(), word)
            if os.path.isfile(file):  # noqa: PTH113 (Path's may raise.)
                yield file


def _located(start: Path, path: str | Path) -> Path:
    return Path(os.path.realpath(start / os.path.expanduser(path)))  # noqa: PTH111 (Path's may raise.)


def _harmless(value: Any) -> Any:
    """A template could respell a secret past the scrubbing, so it must never get one."""
    if isinstance(value, Mapping):
        return {
            name: _harmless(each)
            for name, each in value.items()
            if not _names_a_secret(str(name)) and not _holds_a_secret(each)
        }
    if isinstance(value, list):
        return [_harmless(each) for each in value if not _holds_a_secret(each)]
    return value


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _holds_a_secret(value: Any) -> bool:
    if not isinstance(value, str | int):
        return False
    text = str(value)
    return scrub(text) != text or bool(_PASSWORD_IN_URL.search(text))
