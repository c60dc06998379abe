"""A CSV of hosts. Its columns become names, settings, groups and vars."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from fleet.documents.table import Row, fold_header, parse_table
from fleet.documents.text import Place, error_at
from fleet.documents.values import Flag, scalar
from fleet.errors import did_you_mean
from fleet.inventory.draft import Draft
from fleet.inventory.formats.entries import add_layer, label, named_hosts, refuse_twice
from fleet.inventory.layers import SECRET_SETTINGS, Layer
from fleet.inventory.settings import SETTINGS, unsupported

# In each, the first that a file has is taken, and the others stay vars.
_NAMES = ("name", "hostname", "host", "computername", "computer", "machinename", "machine")
_MORE_NAMES = ("devicename", "vmname", "server", "servername")
_DNS_NAMES = ("dnsname", "dnshostname", "fqdn")
_IP_ADDRESSES = ("ipaddress", "ip", "ipv4address")
_COLUMNS = {
    **{setting: (fold_header(setting),) for setting in (*SETTINGS, "ssh")},
    "name": (*_NAMES, *_MORE_NAMES),
    "address": ("address", *_DNS_NAMES, *_IP_ADDRESSES, "hostname", "host"),
    "user": ("user", "username", "login"),
    "groups": ("groups", "group"),
}
HOST_HEADERS = (*_COLUMNS["name"], "address", *_DNS_NAMES, *_IP_ADDRESSES, "url")

_REFERENCE = re.compile(r"\{\s*(env|file|keyring|command|ca|fingerprint): .*\}")
_LOOKS_SECRET = re.compile(r"passw|pwd|passphrase|kennwort|^pass$")


def read_table(draft: Draft, text: str, name: str, folder: Path) -> None:
    rows = parse_table(text, name, HOST_HEADERS)
    if not rows:
        return
    roles = _roles(draft, list(rows[0]), Place(name))
    seen: dict[str, Place] = {}
    for row in rows:
        cells = {column: _trim(column, cell, roles) for column, cell in row.items() if cell.strip()}
        by_role = {roles[column]: text for column, text in cells.items() if column in roles}
        written = by_role.get("name") or by_role.get("address") or by_role.get("url")
        if not written:
            raise error_at(row.place, "this row has no host name or address.")
        own = _layer(row, cells, roles, folder, label(written))
        listed = re.split("[,;|\n]", by_role.get("groups", ""))
        groups = [draft.group(each.strip(), row.place) for each in listed if each.strip()]
        if "name" not in by_role and "port" in by_role and not re.search("[:@]", written):
            written = f"{written}:{own.settings['port']}"
        for host_name, index, layer in named_hosts(draft, written, own):
            refuse_twice(seen, host_name, row.place)
            host = draft.host(host_name, row.place)
            host.index = host.index or index
            host.groups.update({group.name: None for group in groups if group.name != "all"})
            add_layer(draft, host, layer)


def _trim(column: str, cell: str, roles: dict[str, str]) -> str:
    """Spaces around a password may be a part of it."""
    return cell if roles.get(column) in SECRET_SETTINGS else cell.strip()


def _roles(draft: Draft, columns: list[str], place: Place) -> dict[str, str]:
    """What each column that is not a var stands for."""
    by_fold: dict[str, str] = {}
    for column in columns:
        if (first := by_fold.setdefault(fold_header(column), column)) != column:
            raise error_at(place, f"the columns {first!r} and {column!r} have the same name.")
    roles: dict[str, str] = {}
    for role in ("name", *_COLUMNS):
        free = (by_fold[it] for it in _COLUMNS[role] if it in by_fold and by_fold[it] not in roles)
        if role not in roles.values() and (found := next(free, None)):
            roles[found] = role
    for folded, column in by_fold.items():
        if column in roles:
            continue
        if _LOOKS_SECRET.search(folded) or did_you_mean(folded, ["password"]):
            roles[column] = "left out"
            draft.warn(place, f"the column {column!r} is left out. A password's is 'password'.")
        elif feature := unsupported(folded):
            draft.warn(place, f"the column {column!r} is only a var: {feature} is not supported.")
    return roles


def _layer(
    row: Row, cells: dict[str, str], roles: dict[str, str], folder: Path, what: str
) -> Layer:
    layer = Layer(row.place, folder, what, templated=False)
    for column in row:
        role, text = roles.get(column), cells.get(column, "")
        if role is None:
            # An empty cell does not hide a var that a group gives.
            if text:
                layer.vars[_var_name(column)] = text if scalar(text) is None else scalar(text)
        elif text and role not in ("name", "groups", "left out"):
            layer.set(role, _setting(role, text, row.place), row.place)
    return layer


def _setting(role: str, text: str, place: Place) -> Any:
    if _REFERENCE.fullmatch(text.strip()):
        if re.match(r"\s*\{\s*command", text):
            message = "a table is data, and cannot give a command to run."
            raise error_at(place, message, "Set {command: ...} on a group in a YAML file.")
        source, _, value = text.strip()[1:-1].partition(":")
        return {source.strip(): value.strip().strip("\"'")}
    return scalar(text) if role == "ssh" and isinstance(scalar(text), bool | Flag) else text


def _var_name(column: str) -> str:
    """`Asset Tag` is `asset_tag`, which a template can write after a dot."""
    return re.sub(r"\W+", "_", column).strip("_").lower() or column
