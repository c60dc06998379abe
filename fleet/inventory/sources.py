"""The kinds of source that hosts come from: the built-in file formats, and those of plugins."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.documents.text import Place, error_at
from fleet.documents.validation import unknown_key
from fleet.documents.values import Map, Seq, as_written, plain
from fleet.documents.yaml import parse_yaml
from fleet.errors import FleetError, did_you_mean
from fleet.inventory.draft import Draft, SourceFile
from fleet.inventory.formats import vault
from fleet.inventory.formats.ansible import GROUP_KEYS, AnsibleReader, parse_json
from fleet.inventory.formats.ansible_ini import read_ini
from fleet.inventory.formats.ansible_vars import TAGS, unlocked_text
from fleet.inventory.formats.native import SECTIONS, NativeReader
from fleet.inventory.references import path_from
from fleet.redact import printable
from fleet.registry import Registry


@dataclass(frozen=True, slots=True, kw_only=True)
class InventorySource:
    """A plugin's source of hosts, for the entry point group `fleet.inventories`."""

    name: str
    """Its key in an entry of an inventory's `sources`."""
    hosts: Callable[[Any, Path], Mapping[str, Any] | Iterable[Any]]
    """Takes the value under that key and the inventory's folder. Returns what `hosts` may hold."""
    suffixes: tuple[str, ...] = ()
    """Such as ".toml". For a file with one, `hosts` gets the file's name and its folder."""

    def add_file(self, file: SourceFile) -> None:
        self._add(file.draft, file.path.name, file.path.parent, Place(file.name))

    def add_entry(self, entry: Map, inventory: SourceFile) -> None:
        _check_keys(entry, self.name)
        settings, place = plain(entry[self.name]), entry.place_of(self.name)
        self._add(inventory.draft, settings, inventory.path.parent, place)

    def _add(self, draft: Draft, settings: Any, folder: Path, place: Place) -> None:
        # The hosts have no lines of their own, so their errors name the entry and the source.
        place = Place(f"{place} (source {self.name})")
        try:
            hosts = _as_document(self.hosts(settings, folder), place)
        except FleetError as error:
            raise error_at(place, error.message, error.hint) from error
        except (Exception, SystemExit) as error:  # A plugin can raise anything.
            reason = printable(f"{type(error).__name__}: {error}")
            raise error_at(place, f"failed with {reason}", "Check its settings.") from error
        if not isinstance(hosts, Map | Seq):
            raise error_at(place, "must return hosts by name, or a list of them.")
        NativeReader(draft, folder, place, templated=False).add_hosts(hosts, place, None)


@dataclass(frozen=True, slots=True)
class FileFormat:
    """A built-in source. Unlike a plugin's, it can add groups and report the lines of a file."""

    name: str
    add_file: Callable[[SourceFile], None]
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """Further keys that its entry under `sources` may have."""

    def add_entry(self, entry: Map, inventory: SourceFile) -> None:
        _check_keys(entry, self.name, "encoding", *self.options)
        written, place = entry[self.name], entry.place_of(self.name)
        if not isinstance(written, str):
            raise error_at(place, f"{self.name!r} must be the name of a file.")
        path = path_from(inventory.path.parent, written)
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name too long.)
            raise error_at(place, f"there is no file {written!r}.", "Paths start at this file.")
        if not inventory.draft.is_first_read(path):
            hint = "Name it only here, and keep it out of any folder that is loaded whole."
            raise error_at(place, f"{written} is in the inventory already.", hint)
        name = str(Path(inventory.name).parent / written)
        encoding = None if entry.get("encoding") is None else as_written(entry["encoding"])
        folder = path.parent
        self.add_file(SourceFile(inventory.draft, path, name, folder, folder, encoding, entry))


Source = InventorySource | FileFormat


def _read_yaml(file: SourceFile) -> None:
    text = unlocked_text(file.draft, file.text, Place(file.name))
    if (document := _document(text, file.name)) is None:
        return
    if isinstance(document.get("plugin"), str):
        raise error_at(
            document.place_of("plugin"),
            "Ansible's inventory plugins are not supported.",
            "As the inventory, give a script that runs: ansible-inventory -i THIS_FILE --list",
        )
    if not _is_ansible(document):
        reader = NativeReader(file.draft, file.path.parent, document.place)
        reader.read(document, lambda entry: _named_in(entry).add_entry(entry, file))
    elif "_meta" in document or any(map(_has_lists, document.values())):
        AnsibleReader(file, document.place).read_listing(document)
    else:
        AnsibleReader(file, document.place).read_yaml(document)


def _on_first_use(module: str, function: str) -> Callable[..., Any]:
    """Import a reader only when it is called, because most inventories need just one."""
    return lambda *given: getattr(importlib.import_module(f"fleet.{module}"), function)(*given)


def _name_of(source: Any) -> str:
    if not isinstance(source, Source):
        raise TypeError("it is not an InventorySource")
    if not all(each.startswith(".") and each == each.lower() for each in source.suffixes):
        raise ValueError("its suffixes must be in lower case with a dot, such as ('.toml',)")
    return source.name


_read_table = _on_first_use("inventory.formats.table", "read_table")
_read_rdp = _on_first_use("inventory.formats.rdp_file", "read_rdp_file")
_read_vnc = _on_first_use("inventory.formats.viewer_files", "read_vnc_file")
_read_remmina = _on_first_use("inventory.formats.viewer_files", "read_remmina_file")
_read_tree = _on_first_use("inventory.formats.connection_trees", "read_connection_tree")

_BUILT_IN = (
    FileFormat("yaml", _read_yaml, (".yaml", ".yml", ".json")),
    FileFormat("csv", _read_table, (".csv", ".tsv"), ("columns", "sheet")),
    FileFormat("ini", read_ini, (".ini",)),
    FileFormat("rdp", _read_rdp, (".rdp",)),
    FileFormat("vnc", _read_vnc, (".vnc", ".tigervnc")),
    FileFormat("remmina", _read_remmina, (".remmina",)),
    FileFormat("rdcman", _read_tree, (".rdg",)),
    FileFormat("mremoteng", _read_tree),
    FileFormat("script", _on_first_use("inventory.formats.command", "read_command")),
    InventorySource(name="ldap", hosts=_on_first_use("directories.ldap", "hosts")),
    InventorySource(name="libvirt", hosts=_on_first_use("directories.libvirt", "hosts")),
)

SOURCES = Registry[Source]("inventory", "fleet.inventories", _BUILT_IN, _name_of)


def source_claiming(path: Path) -> Source | None:
    """The source for a script or a known suffix. Plugins are loaded only for another suffix."""
    if _is_command(path):
        return SOURCES["script"]
    if suffix := path.suffix.lower():
        for sources in (_BUILT_IN, SOURCES.values()):
            for source in sources:
                if suffix in source.suffixes:
                    return source
    return None


def source_by_content(file: SourceFile) -> Source:
    # These are slow to import, and a file with a known suffix does not come here.
    from fleet.documents.table import fold_header
    from fleet.documents.workbook import is_workbook
    from fleet.inventory.formats.table import HOST_HEADERS

    if file.path.suffix.lower() == ".ica":
        raise error_at(Place(file.name), "Citrix ICA is not supported.", "Use RDP or VNC instead.")
    # Its suffix is not claimed, so that a workbook in an inventory's folder is left alone.
    if is_workbook(file.path):
        return SOURCES["csv"]
    if file.text.startswith("#!"):
        message = "is a script that is not executable."
        raise error_at(Place(file.name), message, "Run chmod +x on it.")
    lines = [line.strip() for line in file.text[:65536].split("\n")]
    first = next((line for line in lines if line and line[0] not in "#;"), "")
    if first.startswith("<"):
        return SOURCES["mremoteng"]
    if any(line.lower().startswith("full address:s:") for line in lines):
        return SOURCES["rdp"]
    if re.match(r"---|\{|[\w.-]+:(\s|$)", first):
        return SOURCES["yaml"]
    headers = {fold_header(cell).strip('"') for cell in re.split("[,;\t]", first)}
    return SOURCES["csv" if len(headers) > 1 and headers.intersection(HOST_HEADERS) else "ini"]


def _is_command(path: Path) -> bool:
    """Checks the first bytes too, because every file on a Windows share has the execute bit."""
    if sys.platform == "win32":
        return path.suffix.lower() in (".exe", ".cmd", ".bat", ".py", ".ps1")
    if not path.is_file() or not os.access(path, os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(
            (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
        )


def _named_in(entry: Map) -> Source:
    """The source that an entry of `sources` names."""
    names = [key for key in entry if key not in ("group", "encoding", "columns", "sheet")]
    for name in names:
        if name in SOURCES:
            return SOURCES[name]
    # The name is cut at a colon, because in {ldap:secret} it includes the value.
    name = re.split("[:=]", names[0])[0] if names else ""
    message = f"unknown source {name!r}." if name else "this entry names no source."
    hint = f"The sources are {', '.join(SOURCES)}. A plugin can add others."
    raise error_at(entry.place, message + did_you_mean(name, SOURCES), hint)


def _check_keys(entry: Map, name: str, *options: str) -> None:
    known = (name, "group", *options)
    for key in entry:
        if key not in known:
            raise unknown_key(key, known, entry.place_of(key), f"on the source {name}")


def _as_document(value: Any, place: Place) -> Any:
    """A plugin's data in the types that a YAML file gives. Objects such as paths become text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return Map(place, {str(key): _as_document(each, place) for key, each in value.items()})
    if isinstance(value, Iterable):
        return Seq(place, [_as_document(each, place) for each in value])
    return str(value)


def _document(text: str, name: str) -> Map | None:
    if text.startswith(vault.HEADER):
        raise error_at(Place(name), "is encrypted with Ansible Vault.", vault.HOW_TO_UNLOCK)
    if text.lstrip().startswith("{") and '"_meta"' in text:
        return parse_json(text, Place(name))
    document = parse_yaml(text, name, tags=TAGS)
    if not isinstance(document, Map | None):
        raise error_at(Place(name), "is not an inventory.", "One has defaults, hosts and groups.")
    return document


def _is_ansible(document: Map) -> bool:
    if "all" in document or "_meta" in document:
        return True
    if any(key.lower() in SECTIONS for key in document):
        return False
    bodies = [body for body in document.values() if body is not None]
    return bool(bodies) and all(
        isinstance(body, Map) and not body.keys().isdisjoint(GROUP_KEYS) for body in bodies
    )


def _has_lists(body: Any) -> bool:
    return isinstance(body, Map) and any(isinstance(body.get(key), list) for key in GROUP_KEYS)
