"""What an agent may reach: which hosts, with which of their vars, and which capabilities."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fleet.actions import ACTIONS
from fleet.errors import bad_request, did_you_mean
from fleet.inventory.host import Capability
from fleet.inventory.inventory import Inventory
from fleet.inventory.references import path_from
from fleet.redact import scrub
from fleet.registry import DISTRIBUTION
from fleet.serve.mcp.workdir import files_of

_SECRET_NAME = re.compile(
    r"passw|passphrase|passcode|pwd|kennwort|secret|token|credential|apikey"
    r"|(?<![a-z])(pass|pw|pin|key|otp|auth)s?(?![a-z])"
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:]*:[^/\s]+@")

Replies = Literal["text", "structured"]


class AgentPolicy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: frozenset[Capability] = frozenset(
        map(Capability, ("look", "logon", "input", "ui", "clipboard.write"))
    )
    plugin_actions: frozenset[str] = frozenset()
    """The verbs of the plugins' actions that the agent may use in a plan."""
    limit: str | None = None
    """The pattern of hosts that exist for the agent."""
    workdir: Path = Field(default_factory=Path.cwd)
    forbidden: frozenset[Path] = frozenset()
    """Paths that are refused even inside `workdir`, such as the inventory's files."""
    replies: Replies | None = None
    """Whether results carry `structuredContent`. By default the client's name decides."""
    confirm_above: int | None = None
    """A call that changes more machines than this needs a person's approval."""

    def allows_action(self, verb: str) -> bool:
        """A plugin's action may do anything on the controller, so the operator must name it."""
        return verb in self.plugin_actions or not _is_plugin_action(verb)

    def visible(self, inventory: Inventory) -> Inventory:
        """The hosts within the limit, without the vars that may be credentials."""
        hosts = inventory.select(self.limit) if self.limit else inventory.hosts.values()
        cleaned = {host.name: replace(host, vars=_without_secrets(host.vars)) for host in hosts}
        return narrowed(Inventory(cleaned, inventory.groups), cleaned)


def policy_from_options(
    inventory: Inventory,
    sources: Sequence[str],
    allow: Sequence[str] = (),
    limit: str | None = None,
    workdir: Path | None = None,
    token_files: Iterable[str] = (),
    allow_actions: Sequence[str] = (),
    replies: Replies | None = None,
    confirm_above: int | None = None,
) -> AgentPolicy:
    """Build the policy from the operator's options. A mistake in any of them raises here."""
    if limit is not None:
        inventory.select(limit)
    folder = (workdir or Path.cwd()).expanduser().absolute()
    if not folder.is_dir():
        raise bad_request(f"--workdir {folder}: there is no such folder.")
    private = {*inventory.paths, *(Path(each).absolute() for each in token_files)}
    if vault_password := os.environ.get("ANSIBLE_VAULT_PASSWORD_FILE"):
        private.add(path_from(Path.cwd(), vault_password))
    # Inventories may hold passwords and say what agents may do, so hide even the unused ones.
    for source in (*sources, os.environ.get("FLEET_INVENTORY"), "inventory.yaml", "inventory.yml"):
        if source and "://" not in source:
            private.update(files_of(source))
    if workdir is None and folder == folder.parent:
        private.add(folder)  # Some clients start their servers in `/`, which nobody meant to offer.
    policy = AgentPolicy(
        limit=limit,
        workdir=folder,
        forbidden=frozenset(private),
        plugin_actions=_plugin_actions(allow_actions),
        replies=replies,
        confirm_above=confirm_above,
    )
    return policy.model_copy(update={"allow": _capabilities(allow)}) if allow else policy


def _capabilities(written: Sequence[str]) -> frozenset[Capability]:
    names = _split(written)
    known = [each.value for each in Capability]
    for name in names:
        if name not in (*known, "all"):
            raise bad_request(
                f"--allow: there is no capability {name!r}.{did_you_mean(name, known)}",
                f"Name some of {', '.join(known)}; or all.",
            )
    return frozenset(Capability if "all" in names else map(Capability, names))


def _plugin_actions(written: Sequence[str]) -> frozenset[str]:
    verbs = _split(written)
    for verb in verbs:
        if not _is_plugin_action(verb):
            known = list(filter(_is_plugin_action, ACTIONS))
            raise bad_request(
                f"--allow-action: no plugin has an action {verb!r}.{did_you_mean(verb, known)}",
                "`fleet plugins` lists them. For fleet's own actions, use --allow.",
            )
    return frozenset(verbs)


def _is_plugin_action(verb: str) -> bool:
    return verb in ACTIONS and ACTIONS.distribution_of(verb) != DISTRIBUTION


def _split(written: Sequence[str]) -> list[str]:
    return [name for each in written for name in each.replace(",", " ").split()]


def narrowed(inventory: Inventory, names: Collection[str]) -> Inventory:
    """Only these hosts, and the groups that have any of them."""
    hosts = {name: inventory.hosts[name] for name in names}
    groups = {
        group: inside
        for group, members in inventory.groups.items()
        if (inside := tuple(name for name in members if name in hosts))
    }
    return Inventory(hosts, groups)


def _without_secrets(value: Any) -> Any:
    """Drop whatever may be a secret. A template could change its spelling to evade scrubbing."""
    if isinstance(value, Mapping):
        return {
            name: _without_secrets(each)
            for name, each in value.items()
            if not _names_a_secret(str(name)) and not _holds_a_secret(each)
        }
    if isinstance(value, list):
        return [_without_secrets(each) for each in value if not _holds_a_secret(each)]
    return value


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _holds_a_secret(value: Any) -> bool:
    if not isinstance(value, str | int):
        return False
    text = str(value)
    return scrub(text) != text or bool(_PASSWORD_IN_URL.search(text))
