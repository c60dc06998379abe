"""Loading an inventory from files, folders and lists of URLs."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fleet.documents.text import Place, error_at, read_text
from fleet.errors import FleetError, bad_request
from fleet.inventory.draft import Draft, SourceFile
from fleet.inventory.formats.ansible_ini import SECTION
from fleet.inventory.formats.ansible_vars import read_vars_folders
from fleet.inventory.formats.entries import add_layer, label, named_hosts
from fleet.inventory.inventory import Inventory
from fleet.inventory.layers import Layer
from fleet.inventory.locations import SCHEME, is_url
from fleet.inventory.references import path_from
from fleet.inventory.resolving import resolve
from fleet.inventory.sources import source_by_content, source_claiming

_NOT_SOURCES = ("group_vars", "host_vars", "vars_plugins", "__pycache__")
_WHAT_IT_TAKES = (
    "`inventory=` takes a file, a folder, or URLs such as vnc://desk:5901,ssh://ops@jump."
)


def load_inventory(sources: Sequence[str | Path] = (), workdir: Path | None = None) -> Inventory:
    """The hosts of all the sources: files, folders and comma lists of URLs.

    Without any, the source is FLEET_INVENTORY, or else inventory.yaml in `workdir`.
    """
    loader = _Loader((workdir or Path.cwd()).absolute())
    sources = [sources] if isinstance(sources, str) else sources
    # Loading makes little garbage, and collecting it would slow down a large inventory.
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
        self._names: list[str] = []

    def default_source(self) -> str:
        if named := os.environ.get("FLEET_INVENTORY"):
            return named
        for name in ("inventory.yaml", "inventory.yml"):
            if (self._workdir / name).exists():
                return name
        raise bad_request(
            "there is no inventory.yaml here, no other was given, and FLEET_INVENTORY is not set.",
            _WHAT_IT_TAKES,
        )

    def add(self, source: str | Path) -> None:
        name = str(source)
        if isinstance(source, str) and "://" in source:
            self._add_urls(source)
            return
        path = path_from(self._workdir, name)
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
        for folder in self._draft.vars_folders:
            read_vars_folders(self._draft, folder)
        if not self._draft.hosts:
            self._draft.warn(Place(", ".join(self._names)), "there are no hosts in it.")
        return resolve(self._draft)

    def _add_urls(self, urls: str) -> None:
        place = Place("the list of URLs")
        # A password may hold a comma, so only one before a scheme divides the list.
        for url in re.split(rf"(?<![,\s])[,\s]+(?={SCHEME}://)", urls.strip().strip(",")):
            if "," in url.rpartition("@")[2].partition("?")[0] or not re.match(f"{SCHEME}://", url):
                raise error_at(place, "each entry must be a URL.", _WHAT_IT_TAKES)
            own = Layer(place, self._workdir, label(url), templated=False)
            for name, index, layer in named_hosts(self._draft, url, own):
                add_layer(self._draft, self._draft.host(name, place, index), layer)

    def _files_in(self, folder: Path) -> Iterator[Path]:
        if not self._draft.is_first_read(folder):
            return
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "~$")) or path.name in _NOT_SOURCES:
                continue
            if path.is_dir():
                yield from self._files_in(path)
            elif source_claiming(path) or path.suffix.lower() == ".ica":
                yield path
            elif path.is_file() and not path.suffix and not path.name.endswith("~"):
                # It may be a key or a password, whose lines must not be taken for hosts.
                if path.name in ("hosts", "inventory") or _has_ini_section(path):
                    yield path
                else:
                    message = "is left out. To load it, give the file itself as an inventory."
                    self._draft.warn(Place(str(path)), message)

    def _add_file(self, path: Path, name: str, root: Path) -> None:
        if self._draft.is_first_read(path):
            file = SourceFile(self._draft, path, name, root, self._workdir)
            (source_claiming(path) or source_by_content(file)).add_file(file)


def _has_ini_section(path: Path) -> bool:
    with suppress(FleetError):
        return any(map(SECTION.fullmatch, read_text(path, warn=lambda *_: None).splitlines()))
    return False
