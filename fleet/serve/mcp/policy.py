"""What an agent may reach: which hosts, with which of their vars, and which capabilities."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from fleet.inventory.host import Capability
from fleet.inventory.inventory import Inventory
from fleet.redact import scrub

_SECRET_NAME = re.compile(
    r"passw|passphrase|passcode|pwd|kennwort|secret|token|credential|apikey"
    r"|(?<![a-z])(pass|pw|pin|key|otp|auth)s?(?![a-z])"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:]*:[^/\s]+@")


class AgentPolicy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: frozenset[Capability] = frozenset(
        map(Capability, ("look", "logon", "input", "ui", "clipboard.write"))
    )
    limit: str | None = None
    """The pattern of hosts that exist for the agent."""
    workdir: Path = Field(default_factory=Path.cwd)
    forbidden: frozenset[Path] = frozenset()
    """Out of reach even inside `workdir`: the inventory's sources, and the like."""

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
