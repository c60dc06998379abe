"""Hosts that are written as a name, a range or a URL, with or without settings of their own."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fleet.documents.text import Place, error_at
from fleet.documents.values import Map
from fleet.inventory.draft import Draft, HostDraft, SourceFile
from fleet.inventory.host_values import FILE_GATEWAY
from fleet.inventory.layers import Layer
from fleet.inventory.locations import is_url, port_number
from fleet.inventory.ranges import has_range
from fleet.protocols import TRANSPORTS

_IDENTITY = ("protocol", "user", "address", "port")


def label(written: str) -> str:
    """The host's name for errors, without any part of a URL that may be a password."""
    if is_url(written):
        written = written.rpartition("@")[2].split("://")[-1]
        colon = written.find(":", written.rfind("]") + 1)
        if colon >= 0 and not re.fullmatch("[0-9:]*/?", written[colon:]):
            written = written[:colon]
    return f"host {written}"


def named_hosts(draft: Draft, written: str, own: Layer) -> Iterator[tuple[str, int | None, Layer]]:
    """The name, index and own layer of each host that `written` stands for."""
    account, at, rest = written.strip().rpartition("@")
    ranged = has_range(rest)
    for index, expanded in enumerate(draft.expand(rest, own.place), 1):
        name, layer = account + at + expanded, own
        if is_url(name):
            layer = own.overridden_by()
            layer.set("url", name, own.place)
            name = _name_for(draft, layer)
        elif (":" in name or at) and "address" not in own.settings:
            # A name such as `ann@desk:5901` gives a user and a port, unless settings give them.
            layer = Layer(own.place, own.folder, own.what, templated=False)
            layer.set("address", name, own.place)
            layer = layer.overridden_by(own)
        draft.warn_of_literals(layer)
        yield name, index if ranged else None, layer


def refuse_twice(seen: dict[str, Place], name: str, place: Place) -> None:
    if name in seen:
        lines = f", on lines {seen[name].line} and {place.line}" if place.line else ""
        raise error_at(place, f"host {name} is given twice{lines}.", "Remove one of them.")
    seen[name] = place


def add_layer(draft: Draft, host: HostDraft, layer: Layer, beneath: int = 0) -> None:
    """Add a layer to the host, and warn if it changes an address that another file gave."""
    if address := layer.settings.get("address"):
        for earlier in host.layers:
            elsewhere = earlier.place.file != layer.place.file
            if elsewhere and earlier.settings.get("address", address) != address:
                draft.warn(layer.place, f"a host of {earlier.place.file} gets another address.")
    host.layers.insert(len(host.layers) - beneath, layer)


def saved_properties(file: SourceFile, line: re.Pattern[str]) -> Map:
    """The properties that have a value in a viewer's file. Of repeated ones, the last counts.

    `line` matches one property, with a group for its name and one for its value.
    """
    properties = Map(Place(file.name))
    for number, text in enumerate(file.text.split("\n"), 1):
        if (found := line.fullmatch(text.strip())) and found[2].strip():
            properties.put(found[1].strip().lower(), found[2].strip(), Place(file.name, number))
    return properties


def add_saved_host(
    file: SourceFile,
    name: str,
    place: Place,
    settings: Mapping[str, Any],
    groups: Iterable[str] = (),
) -> None:
    """Add a connection that another program saved. Its empty settings are left to the defaults."""
    draft, name = file.draft, name.replace(",", " ")
    layer = Layer(place, file.path.parent, f"host {name}", templated=False)
    for key, value in settings.items():
        if value and key == "gateway":
            layer.put(FILE_GATEWAY, layer.parse(key, value, place), place)
        elif value:
            layer.set(key, value, place)
    draft.warn_of_literals(layer)
    host = draft.host(name, place)
    for group in groups:
        if (group := group.replace(",", " ")) != "all":
            host.groups[draft.group(group, place).name] = None
    add_layer(draft, host, layer)


def _name_for(draft: Draft, layer: Layer) -> str:
    """The address and port, with the user and protocol too if that name is another host's."""
    protocol, user, address, port = identity = [layer.settings.get(key) for key in _IDENTITY]
    if not isinstance(address, str) or not isinstance(port, int | str | None):
        raise error_at(layer.place, "a URL that names a host needs an address, and no template.")
    if port is not None and isinstance(protocol, str):
        port = port_number(port, TRANSPORTS[protocol])
    short = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    short = address if port is None else short
    if isinstance(path := layer.settings.get("path"), str) and path != "/":
        # One server may have many consoles. The path may hold a token, so it is not shown.
        short += f"-{zlib.crc32(path.encode()):08x}"
    longer = f"{user}@{short}" if isinstance(user, str) else short
    for name in (short, longer):
        layers = draft.hosts[name].layers if name in draft.hosts else []
        said = (each.settings for each in layers if "address" in each.settings)
        if all([settings.get(key) for key in _IDENTITY[:2]] == identity[:2] for settings in said):
            return name
    return f"{protocol}://{longer}"
