"""Ansible's inventories as YAML, and as the JSON that its inventory scripts print."""

from __future__ import annotations

import json
import re
from typing import Any

from fleet.documents.text import Place, error_at
from fleet.documents.validation import unknown_key
from fleet.documents.values import Map, as_mapping, as_written, scalar
from fleet.documents.yaml import MAX_DEPTH
from fleet.inventory.draft import GroupDraft, HostDraft, SourceFile
from fleet.inventory.formats.ansible_vars import vars_layer
from fleet.inventory.formats.entries import label, named_hosts
from fleet.inventory.host_values import DEFAULT_PROTOCOL, SHELL_PORT
from fleet.inventory.layers import Layer
from fleet.inventory.locations import is_url
from fleet.inventory.ranges import has_range

GROUP_KEYS = ("hosts", "children", "vars")
_PRIORITY = "ansible_group_priority"

_WITH_PORT = re.compile(r"(?:\[([0-9a-fA-F.]*:[0-9a-fA-F:.]*)\]|((?:[^:\[\]]|\[[^\]]*\])+)):(\d+)")


class AnsibleReader:
    """Adds Ansible's groups, hosts and vars to a draft, for the YAML, JSON and INI forms."""

    def __init__(self, file: SourceFile, place: Place) -> None:
        self._draft = draft = file.draft
        self._folder = folder = file.path.parent
        draft.vars_folders[file.root] = None
        self._ports: dict[str, str] = {}
        if not draft.ansible.layers:
            usual = Layer(place, folder, "group all", settings={DEFAULT_PROTOCOL: "ssh"})
            draft.ansible.layers.append(usual)

    def group(self, name: str, place: Place) -> GroupDraft:
        if name in ("all", "ungrouped"):
            return self._draft.ansible if name == "all" else self._draft.ungrouped
        group = self._draft.group(name, place)
        group.rank = (group.rank[0], name)
        return group

    def add_vars(self, group: GroupDraft, written: Any, place: Place) -> None:
        layer = vars_layer(self._draft, written, place, self._folder, f"group {group.name}")
        if re.fullmatch(r"-?[0-9]{1,9}", priority := str(layer.vars.pop(_PRIORITY, ""))):
            group.rank = (int(priority), group.name)
        group.layers.append(layer)

    def add_child(self, group: GroupDraft, name: str, place: Place) -> None:
        if name == "all":
            raise error_at(place, "'all' holds every group, so it cannot be a child.")
        if name != "ungrouped":
            group.children[name] = place

    def add_hosts(self, group: GroupDraft, written: str, variables: Any, place: Place) -> None:
        """`written` may have ranges and a port."""
        own = vars_layer(self._draft, variables, place, self._folder, label(written))
        everyone = self._draft.ansible
        if is_url(written):
            for name, index, layer in named_hosts(self._draft, written, own):
                self._draft.host(name, place, index, everyone, group).layers.append(layer)
            return
        port = None
        if found := _WITH_PORT.fullmatch(written):
            written, port = found[1] or found[2], found[3]
            own.settings.setdefault(SHELL_PORT, own.parse("port", port, place))
        for index, name in enumerate(self._draft.expand(written, place), 1):
            layers = [own]
            if port and self._ports.setdefault(name, port) != port:
                # Ansible would merge the two, and one machine would silently be left out.
                self._draft.warn(place, "a name with a second port is another host, NAME:PORT.")
                layers.insert(0, Layer(place, self._folder, own.what, settings={"address": name}))
                name = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
            number = index if has_range(written) else None
            self._draft.host(name, place, number, everyone, group).layers += layers

    def read_yaml(self, groups: Map, parent: GroupDraft | None = None) -> None:
        for name, body in groups.items():
            place = groups.place_of(name)
            group = self.group(name, place)
            if parent:
                self.add_child(parent, name, place)
            body = _section(body, place, f"group {name}")
            for key, value in body.items():
                where = body.place_of(key)
                if key == "vars":
                    self.add_vars(group, value, where)
                elif key == "children":
                    self.read_yaml(_section(value, where, "'children'"), group)
                elif key == "hosts":
                    hosts = _section(value, where, "'hosts'")
                    for written, variables in hosts.items():
                        self.add_hosts(group, written, variables, hosts.place_of(written))
                else:
                    raise unknown_key(key, GROUP_KEYS, where, f"on Ansible group {name}")

    def read_listing(self, listing: Map) -> None:
        """What `--list` prints: flat groups, and each host's vars under `_meta`."""
        hosts: dict[str, HostDraft] = {}
        for name, body in listing.items():
            if name == "_meta":
                continue
            place = listing.place_of(name)
            group = self.group(name, place)
            for host in listed_hosts(body, place):
                hosts[host] = self._draft.host(host, place, None, self._draft.ansible, group)
            if isinstance(body, Map):
                self.add_vars(group, body.get("vars"), place)
                for child in _names(body.get("children"), place):
                    self.add_child(group, child, place)
                    self.group(child, place)
        meta = _section(listing.get("_meta"), listing.place_of("_meta"), "'_meta'")
        variables = _section(meta.get("hostvars"), meta.place, "'hostvars'")
        for name in hosts:
            place, what = variables.place_of(name), f"host {name}"
            hosts[name].layers.append(
                vars_layer(self._draft, variables.get(name), place, self._folder, what)
            )


def parse_json(text: str, place: Place) -> Map:
    def mapping(pairs: list[tuple[str, Any]]) -> Any:
        found = Map(place)
        for key, value in pairs:
            if key in found:
                raise error_at(place, f"{key!r} is given twice.")
            found[key] = value
        return found["__ansible_unsafe"] if found.keys() == {"__ansible_unsafe"} else found

    try:
        listing = json.loads(text, object_pairs_hook=mapping, parse_float=scalar, parse_int=scalar)
    except (ValueError, RecursionError) as error:
        line = f" on line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise error_at(place, f"gave text that is not valid JSON{line}.") from None
    if not isinstance(listing, Map):
        raise error_at(place, "must give a JSON object, as `ansible-inventory --list` does.")
    level: list[Any] = [listing]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inside for value in values if isinstance(value, dict | list)]
    if level:
        raise error_at(place, f"is nested more than {MAX_DEPTH} levels deep.")
    return listing


def listed_hosts(body: Any, place: Place) -> list[str]:
    if isinstance(body, Map):
        for key in body.keys() - GROUP_KEYS:
            if body.keys().isdisjoint(GROUP_KEYS):
                raise unknown_key(key, GROUP_KEYS, body.place_of(key), "on an Ansible group")
        body = body.get("hosts")
    return _names(body, place)


def _names(value: Any, place: Place) -> list[str]:
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(each, str | int) for each in value):
        raise error_at(place, "a group's hosts and children must be lists of names.")
    return [as_written(each) for each in value]


def _section(value: Any, place: Place, what: str) -> Map:
    """Ansible reads a single name as a mapping with that one key."""
    if isinstance(value, str):
        return Map(place, {value: None})
    return as_mapping(value, place, f"in an Ansible inventory, {what}")
