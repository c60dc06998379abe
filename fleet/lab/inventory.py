"""The inventory that describes a lab."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from fleet.store.home import replace_whole


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def write_inventory(path: Path, hosts: Mapping[str, Mapping[str, Any]]) -> Path:
    """A group for each protocol that the lab has, and `desktops` for VNC and RDP together."""
    groups: dict[str, Any] = {}
    for name, settings in hosts.items():
        groups.setdefault(settings["protocol"], {"hosts": {}})["hosts"][name] = dict(settings)
    if desktops := [protocol for protocol in ("vnc", "rdp") if protocol in groups]:
        groups = {"desktops": {"children": desktops}, **groups}
    text = yaml.dump({"groups": groups}, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    replace_whole(path, text.encode())
    return path
