"""Finding the sources of an inventory, and telling what kind each is."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fleet.documents.table import fold_header
from fleet.documents.text import Place, error_at, read_text
from fleet.documents.values import Map
from fleet.documents.yaml import parse_yaml
from fleet.errors import bad_request
from fleet.inventory.draft import Draft
from fleet.inventory.formats.ansible import GROUP_KEYS, AnsibleSource
from fleet.inventory.formats.ansible_ini import SECTION, read_ini
from fleet.inventory.formats.ansible_vars import TAGS, read_vars_folders
from fleet.inventory.formats.command import is_command, parse_json, read_command
from fleet.inventory.formats.entries import add_layer, label, named_hosts
from fleet.inventory.formats.native import SECTIONS, read_native
from fleet.inventory.formats.rdp_file import read_rdp_file
from fleet.inventory.formats.table import HOST_HEADERS, read_table
from fleet.inventory.inventory import Inventory
from fleet.inventory.layers import Layer
from fleet.inventory.locations import is_url
from fleet.inventory.resolving import resolve

_KINDS = {
    **dict.fromkeys((".yaml", ".yml", ".json"), "yaml"),
    **dict.fromkeys((".csv", ".tsv"), "table"),
    ".ini": "ini",
    ".rdp": "rdp",
    ".ica": "ica",
}
_NOT_SOURCES = ("group_vars", "host_vars", "vars_plugins", "__pycache__")
_WHAT_IT_TAKES = "-i takes a file, a folder, or URLs such as vnc://10.1.0.7:5901,ssh://ops@jump."


def load_inventory(sources: Sequence[str | Path] = (), workdir: Path | None = None) -> Inventory:
    """The hosts of all the sources: files, folders and comma lists of URLs.

    Without any, the source is FLEET_INVENTORY, or else inventory.yaml in `workdir`.
    """
    loader = _Loader((workdir or Path.cwd()).absolute())
    sources = [sources] if isinstance(sources, str) else sources
    # Nearly all that is made here is kept, so collections would only make loading superlinear.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for source in sources or [loader.default_source()]:
            loader.add(source)
        return loader.finish()
    except OSError as error:
        place = Place(str(error.filename or "the inventory"))
        raise error_at(place, f"cannot be read: {error.strerror}.") from None
    finally:
        if collecting:
            gc.enable()


class _Loader:
    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        self._draft = Draft()
        self._seen: set[Path] = set()
        self._names: list[str] = []
        self._vars_folders: dict[Path, None] = {}

    def default_source(self) -> str:
        if named := os.environ.get("FLEET_INVENTORY"):
            return named
        for name in ("inventory.yaml", "inventory.yml"):
            if (self._workdir / name).exists():
                return name
        raise bad_request(
            "there is no inventory.yaml here, and neither -i nor FLEET_INVENTORY names another.",
            _WHAT_IT_TAKES,
        )

    def add(self, source: str | Path) -> None:
        name = str(source)
        if isinstance(source, str) and "://" in source:
            self._add_urls(source)
            return
        path = self._workdir / os.path.expanduser(name)  # noqa: PTH111 (Path's may raise.)
        if not name.strip() or "\0" in name or not os.path.lexists(path):
            shown = name.rpartition("@")[2] if is_url(name) else name
            raise bad_request(f"{shown}: no such file or folder.", _WHAT_IT_TAKES)
        self._names.append(name)
        if path.is_dir():
            for file in self._files_in(path):
                self._add_file(file, str(Path(name) / file.relative_to(path)), path)
        else:
            self._add_file(path, name, path.parent)

    def finish(self) -> Inventory:
        for folder in self._vars_folders:
            read_vars_folders(self._draft, folder)
        if not self._draft.hosts:
            self._draft.warn(Place(", ".join(self._names)), "there are no hosts in it.")
        return resolve(self._draft)

    def _add_urls(self, urls: str) -> None:
        place = Place("-i")
        # A password may hold a comma, so only one before a scheme divides the list.
        for url in re.split(r"(?<![,\s])[,\s]+(?=[A-Za-z]+://)", urls.strip().strip(",")):
            if "," in url.rpartition("@")[2] or not re.match("[A-Za-z]+://", url):
                raise error_at(place, "each entry of the list must be a URL.", _WHAT_IT_TAKES)
            own = Layer(place, self._workdir, label(url), templated=False)
            for name, index, layer in named_hosts(self._draft, url, own):
                host = self._draft.host(name, place)
                host.index = host.index or index
                add_layer(self._draft, host, layer)

    def _files_in(self, folder: Path) -> Iterator[Path]:
        if folder.resolve() in self._seen:
            return
        self._seen.add(folder.resolve())
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "~$")) or path.name in _NOT_SOURCES:
                continue
            if path.is_dir():
                yield from self._files_in(path)
            elif path.suffix.lower() in _KINDS or is_command(path):
                yield path
            elif path.is_file() and not path.suffix and not path.name.endswith("~"):
                # It may be a key or a password, whose lines must not be taken for hosts.
                lines = path.read_bytes()[:65536].decode("utf-8-sig", "replace").splitlines()
                if path.name in ("hosts", "inventory") or any(map(SECTION.fullmatch, lines)):
                    yield path
                else:
                    self._draft.warn(Place(str(path)), "is left out. Name it with -i to load it.")

    def _add_file(self, path: Path, name: str, root: Path) -> None:
        if path.resolve() in self._seen:
            return
        self._seen.add(path.resolve())
        if is_command(path):
            read_command(self._draft, path, name, self._workdir)
            self._vars_folders[root] = None
            return
        text = read_text(path, name=name)
        kind = _KINDS.get(path.suffix.lower()) or _guess_kind(text, name)
        if kind == "ica":
            raise error_at(Place(name), "Citrix ICA is not supported.", "Use RDP or VNC instead.")
        if kind == "table":
            read_table(self._draft, text, name, path.parent)
        elif kind == "rdp":
            read_rdp_file(self._draft, text, name, path)
        elif kind == "ini":
            read_ini(self._draft, text, name, path.parent)
            self._vars_folders[root] = None
        elif (document := _document(text, name)) is not None:
            self._add_document(document, path.parent, root)

    def _add_document(self, document: Map, folder: Path, root: Path) -> None:
        if isinstance(document.get("plugin"), str):
            raise error_at(
                document.place_of("plugin"),
                "Ansible's inventory plugins are not supported.",
                "Give -i a script that runs: ansible-inventory -i THIS_FILE --list",
            )
        if not _is_ansible(document):
            read_native(self._draft, document, folder)
            return
        source = AnsibleSource(self._draft, folder, document.place)
        if "_meta" in document or any(map(_has_lists, document.values())):
            source.read_listing(document)
        else:
            source.read_yaml(document)
        self._vars_folders[root] = None


def _guess_kind(text: str, name: str) -> str:
    if text.startswith("#!"):
        raise error_at(Place(name), "is a script that is not executable.", "Run chmod +x on it.")
    lines = [line.strip() for line in text[:65536].split("\n")]
    first = next((line for line in lines if line and line[0] not in "#;"), "")
    if any(line.lower().startswith("full address:s:") for line in lines):
        return "rdp"
    if re.match(r"---|\{|[\w.-]+:(\s|$)", first):
        return "yaml"
    headers = {fold_header(cell).strip('"') for cell in re.split("[,;\t]", first)}
    return "table" if len(headers) > 1 and headers.intersection(HOST_HEADERS) else "ini"


def _document(text: str, name: str) -> Map | None:
    if text.startswith("$ANSIBLE_VAULT"):
        raise error_at(Place(name), "is encrypted with Ansible Vault, which fleet cannot read.")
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
