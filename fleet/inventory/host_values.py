"""One host's settings and vars, with their templates filled in as they are asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from fleet.documents.templates import render
from fleet.documents.text import Place, error_at
from fleet.documents.values import as_written
from fleet.errors import FleetError
from fleet.inventory.draft import HostDraft
from fleet.inventory.layers import (
    SECRET_SETTINGS,
    Deferred,
    Layer,
    Template,
    read_setting,
    setting_name,
)
from fleet.inventory.locations import PortOrDisplay, check_address, port_number, split_location
from fleet.inventory.settings import SIDE_CHANNELS
from fleet.protocols import TRANSPORTS, TransportSpec, transports

DEFAULT_PROTOCOL = "default protocol"
"""An internal setting: the protocol that a format implies when no `protocol` is given."""
SHELL_PORT = "shell port"
"""An internal setting: a port that applies to a host's shell, and never to its desktop."""
SSH_ARGUMENTS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
"""Internal settings: the lines of ssh_config that each of these vars stands for."""
FILE_GATEWAY = "file.gateway"
"""An internal setting: the gateway of a viewer's file, which a `via` or a `gateway` replaces."""

# What a template sees in `host`, beside the vars.
_FACTS: dict[str, Callable[[HostValues], Any]] = {
    "name": lambda host: host.draft.name,
    "index": lambda host: host.draft.index or 1,
    "address": lambda host: host.address(),
    "port": lambda host: host.port(host.transport()) or host.transport().port,
    "protocol": lambda host: host.transport().name,
    "user": lambda host: host.setting("user"),
    "groups": lambda host: list(host.groups),
    "ssh": lambda host: any(map(host.setting, SIDE_CHANNELS)) or host.transport().kind == "shell",
    "vars": lambda host: _OnDemand(host.merged.vars, host._var),
}
_MAX_CHAIN = 16


@dataclass
class HostValues:
    draft: HostDraft
    groups: tuple[str, ...]
    merged: Layer
    _rendering: list[Template] = field(default_factory=list, init=False)

    def setting(self, key: str, default: Any = None) -> Any:
        value = self.merged.settings.get(key)
        if isinstance(value, Template):
            value = self._fill(key, value)
        return default if value is None else value

    def place_of(self, key: str) -> Place:
        return self.merged.places.get(key, self.draft.place)

    def vars(self) -> dict[str, Any]:
        return {
            name: value.source if isinstance(value, Deferred) else self._var(name)
            for name, value in self.merged.vars.items()
        }

    def address(self) -> str:
        address: str | None = self.setting("address")
        if not address and self.setting("ticket"):
            return self.draft.name  # The ticket will give the real address.
        try:
            return address or check_address(split_location(self.draft.name).get("address", ""))
        except ValueError:
            raise error_at(
                self.draft.place,
                "this host's name is not an address, and it has no 'address' or 'url'.",
                "Give it one. A range is written as in vdi-[001:200].",
            ) from None

    def transport(self) -> TransportSpec:
        if protocol := self.setting("protocol") or self.setting(DEFAULT_PROTOCOL):
            return TRANSPORTS[protocol]
        port = int(self.setting("port", 0))
        for transport in transports():
            if port and transport.usually_listens_on(port):
                return transport
        if self.setting("ticket"):
            return TRANSPORTS["vnc+wss"]
        *others, last = (each.name for each in transports() if each.implied_by_port)
        raise error_at(
            self.draft.place,
            f"host {self.draft.name} has no protocol.",
            f"Set 'protocol' to {', '.join(others)} or {last} on it,"
            " on its group or in 'defaults'.",
        )

    def port(self, transport: TransportSpec, prefix: str = "") -> int | None:
        """The port that was given, if any."""
        port = self.setting(prefix + "port")
        # Ansible's port is WinRM's only if that is Ansible's connection, which implies RDP.
        meant = not transport.has_domains or self.setting(DEFAULT_PROTOCOL) == "rdp"
        if port is None and transport.kind == "shell" and meant:
            port = self.setting(SHELL_PORT)
        number = None if port is None else port_number(port, transport)
        if number == 0:
            message = f"'port' on host {self.draft.name} must be from 1 to 65535."
            raise error_at(self.place_of(prefix + "port"), message)
        return number

    def _fact_or_var(self, name: str) -> Any:
        return _FACTS[name](self) if name in _FACTS else self._var(name)

    def _var(self, name: str) -> Any:
        value = self.merged.vars[name]
        return self._render(name, value) if isinstance(value, Template) else value

    def _fill(self, key: str, template: Template) -> Any:
        value = self._render(key, template)
        what = f"host {self.draft.name}"
        if setting_name(key) == "address" and isinstance(value, str):
            # The template may have brought a whole URL.
            prefix, parts = key.removesuffix("address"), split_location(value)
            if any(secret in parts for secret in SECRET_SETTINGS):
                raise error_at(template.place, f"a template gives {what} a URL with a password.")
            value = parts.pop("address", "")
            for part, text in parts.items():
                self.merged.settings[prefix + part] = read_setting(
                    prefix + part, text, template.folder, template.place, what
                )
        if value is not None or key == "allow":
            name = "port" if key == SHELL_PORT else key
            if isinstance(template.source, PortOrDisplay):
                value = PortOrDisplay(as_written(value))
            value = read_setting(name, value, template.folder, template.place, what)
        self.merged.settings[key] = value
        return value

    def _render(self, key: str, template: Template) -> Any:
        if any(each is template for each in self._rendering) or len(self._rendering) > _MAX_CHAIN:
            raise error_at(None, f"the template for {key!r} depends on itself.")
        self._rendering.append(template)
        try:
            return render(template.source, self._context(template))
        except FleetError as error:
            if len(self._rendering) > 1:
                raise
            message = f"{key!r} on host {self.draft.name}: {error.message}"
            raise error_at(template.place, message, error.hint) from None
        finally:
            self._rendering.pop()

    def _context(self, template: Template) -> dict[str, Any]:
        """Vars are also known by their bare names, beside a few that Ansible's files use."""
        context = {
            "inventory_hostname": self.draft.name,
            "inventory_dir": str(template.folder),
            "lookup": _lookup,
        }
        context |= {name: self._var(name) for name in template.names if name in self.merged.vars}
        return {**context, "host": _OnDemand(_FACTS | self.merged.vars, self._fact_or_var)}


@dataclass(eq=False, repr=False)
class _OnDemand(Mapping[str, Any]):
    """Works out only the values that are read, so one var may read another beside itself."""

    _names: Collection[str]
    _value_of: Callable[[str], Any]

    def __getitem__(self, name: str) -> Any:
        return self._value_of(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _lookup(plugin: str, name: str) -> str:
    if plugin.removeprefix("ansible.builtin.") != "env":
        raise ValueError("only lookup('env', NAME) is supported")
    return os.environ.get(name, "")
