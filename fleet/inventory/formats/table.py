"""A CSV file or a workbook of hosts. Its columns become names, settings, groups and vars."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any

from fleet.documents.table import Row, fold_header, names_a_secret, parse_table, table_of_cells
from fleet.documents.text import Place, error_at
from fleet.documents.values import Flag, as_written, scalar
from fleet.documents.workbook import is_workbook, read_sheet, refuse_sheet
from fleet.errors import did_you_mean
from fleet.inventory.draft import Draft, GroupDraft, SourceFile
from fleet.inventory.formats.entries import add_layer, label, named_hosts, refuse_twice
from fleet.inventory.formats.exports import vendor_columns
from fleet.inventory.layers import SECRET_SETTINGS, Layer
from fleet.inventory.settings import SETTINGS

# From each list, the first column that a file has is used. The others become vars.
_NAMES = ("name", "hostname", "host", "computername", "computer", "machinename", "machine")
_MORE_NAMES = ("devicename", "vmname", "server", "servername")
_DNS_NAMES = ("dnsname", "dnshostname", "fqdn")
_IP_ADDRESSES = ("ipaddress", "ip", "ipv4address")
# In an export, columns with these names mean something else.
_ONLY_VARS = (
    *("ignore", "languages", "path", "proxy", "gateway", "headers", "ticket", "admin", "vm_id"),
    *("program", "remote_app", "if_occupied", "become", "become_user", "become_password"),
    "encoding",
)
_COLUMNS = {
    **{name: (fold_header(name),) for name in (*SETTINGS, "ssh") if name not in _ONLY_VARS},
    "name": (*_NAMES, *_MORE_NAMES),
    "address": ("address", *_DNS_NAMES, *_IP_ADDRESSES, "hostname", "host"),
    "user": ("user", "username", "login"),
    "groups": ("groups", "group"),
}
HOST_HEADERS = (*_COLUMNS["name"], "address", *_DNS_NAMES, *_IP_ADDRESSES, "url")

_MANY_NAMES = 3
_REFERENCE = re.compile(r"\{\s*(env|file|keyring|command|ca|fingerprint): .*\}")


def read_table(file: SourceFile) -> None:
    draft, name, folder = file.draft, file.name, file.path.parent
    wanted = _wanted_columns(file)
    rows = _rows(file, [*HOST_HEADERS, *wanted.values()])
    if not rows:
        return
    meanings = _meanings(file, list(rows[0]), wanted)
    roles = _roles(draft, list(rows[0]), meanings, Place(name))
    var_names = {it: _var_name(meanings.get(it, it)) for it in rows[0] if it not in roles}
    # An empty cell is empty text only where no group or default gives the var.
    blanks = Layer(Place(name), folder, "the table", vars=dict.fromkeys(var_names.values(), ""))
    scope = GroupDraft("defaults", blanks.place, fallbacks=[blanks])
    said = [_by_role(row, roles) for row in rows]
    uses = Counter(map(_name_as_written, said))
    _warn_of_shared_addresses(draft, said, Place(name))
    seen: dict[str, Place] = {}
    for row, by_role in zip(rows, said, strict=True):
        if not (written := _name_as_written(by_role)):
            raise error_at(row.place, "this row has no host name or address.")
        if "address" not in by_role and "url" not in by_role and "@" not in written:
            written = written.rpartition("\\")[2]  # Citrix puts the domain before a machine's name.
        own = _layer(row, by_role, var_names, folder, label(written))
        listed = map(str.strip, re.split("[,;|\n]", by_role.get("groups", "")))
        groups = [draft.group(each, row.place).name for each in listed if each not in ("", "all")]
        only_an_address = own.settings.get("address", written) == written and ":" not in written
        if uses[written] > 1 and only_an_address and "port" in own.settings:
            written = f"{written}:{own.settings['port']}"
        for host_name, index, layer in named_hosts(draft, written, own):
            refuse_twice(seen, host_name, row.place)
            host = draft.host(host_name, row.place, index, scope)
            host.groups.update(dict.fromkeys(groups))
            add_layer(draft, host, layer)


def _rows(file: SourceFile, headers: list[str]) -> list[Row]:
    sheet = file.options.get("sheet")
    if not is_workbook(file.path):
        refuse_sheet(sheet, file.name)
        return parse_table(file.text, file.name, headers)
    title = None if sheet is None else as_written(sheet)
    cells = read_sheet(file.path, file.name, title, file.draft.warn)
    return table_of_cells(cells, file.name, headers)


def _wanted_columns(file: SourceFile) -> dict[str, str]:
    """The header that the inventory names for each setting or var."""
    wanted = file.options.get("columns") or {}
    if not isinstance(wanted, dict) or any(
        isinstance(v, dict | list | None) for v in wanted.values()
    ):
        message = "its `columns` must map settings to headers, as in {address: IP, name: Asset}."
        raise error_at(Place(file.name), message)
    return {str(role): as_written(header) for role, header in wanted.items()}


def _meanings(file: SourceFile, columns: list[str], wanted: dict[str, str]) -> dict[str, str]:
    """The setting or var for each column whose header alone would mislead."""
    by_fold = {fold_header(column): column for column in columns}
    meanings = vendor_columns("" if is_workbook(file.path) else file.text, by_fold)
    meanings = {header: role for header, role in meanings.items() if role not in wanted}
    for role, header in wanted.items():
        if fold_header(header) not in by_fold:
            message = f"there is no column {header!r}.{did_you_mean(header, columns)}"
            hint = "In `columns`, the setting comes first, as in {address: IP}."
            raise error_at(Place(file.name), message, hint)
        meanings[fold_header(header)] = role
    return {by_fold[header]: role for header, role in meanings.items()}


def _warn_of_shared_addresses(draft: Draft, rows: list[dict[str, str]], place: Place) -> None:
    servers = Counter(
        (row["address"].lower(), row.get("port"), row.get("via"))
        for row in rows
        if "address" in row
    )
    for (address, _, _), count in servers.most_common(1):
        if count >= _MANY_NAMES or 1 < count == len(rows):
            message = f"{count} names share the address {label(address).removeprefix('host ')!r}."
            draft.warn(place, f"{message} If it is their hypervisor, set `columns` in `sources`.")


def _by_role(row: Row, roles: dict[str, str]) -> dict[str, str]:
    """The cells that are filled in. Spaces around a password may be a part of it."""
    return {
        role: row[column] if role in SECRET_SETTINGS else row[column].strip()
        for column, role in roles.items()
        if row[column].strip()
    }


def _name_as_written(by_role: dict[str, str]) -> str | None:
    return by_role.get("name") or by_role.get("address") or by_role.get("url")


def _roles(
    draft: Draft, columns: list[str], meanings: dict[str, str], place: Place
) -> dict[str, str]:
    """What each column that is not a var stands for."""
    by_fold: dict[str, str] = {}
    for column in columns:
        if (first := by_fold.setdefault(fold_header(column), column)) != column:
            raise error_at(place, f"the columns {first!r} and {column!r} have the same name.")
    roles = {it: role for it, role in meanings.items() if role in _COLUMNS or role in SETTINGS}
    by_fold = {folded: column for folded, column in by_fold.items() if column not in meanings}
    for role in ("name", *_COLUMNS):
        free = (by_fold[it] for it in _COLUMNS[role] if it in by_fold and by_fold[it] not in roles)
        if role not in roles.values() and (found := next(free, None)):
            roles[found] = role
    for folded, column in by_fold.items():
        if column in roles:
            continue
        if names_a_secret(column) or did_you_mean(folded, ["password"]):
            roles[column] = "left out"
            draft.warn(place, f"the column {column!r} is left out. A password's is 'password'.")
        elif folded in ("gateway", "rdgateway", "remoteapp"):
            draft.warn(place, f"the column {column!r} is only a var, unless `columns` names it.")
    return roles


def _layer(
    row: Row, by_role: dict[str, str], var_names: dict[str, str], folder: Path, what: str
) -> Layer:
    layer = Layer(row.place, folder, what, templated=False)
    for role, text in by_role.items():
        if role not in ("name", "groups", "left out"):
            layer.set(role, _setting(role, text, row.place), row.place)
    for column, name in var_names.items():
        if text := row[column].strip():
            layer.vars[name] = text if (value := scalar(text)) is None else value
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
