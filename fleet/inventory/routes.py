"""Reading the settings that say how a machine is reached: proxies, gateways and tickets.

Like the other readers, each raises a ValueError whose text follows the setting's name.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fleet.documents.values import as_written
from fleet.errors import did_you_mean
from fleet.inventory.host import Endpoint, SecretRef, Ticket
from fleet.inventory.locations import split_location
from fleet.inventory.references import check_secret_setting, to_ref
from fleet.protocols import TRANSPORTS

Readers = Mapping[str, Callable[[Any, Path], Any]]

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_TEMPLATE = re.compile(r"\{\{.*?\}\}")


def read_hop(value: Any, folder: Path, protocols: Mapping[str, str], readers: Readers) -> Endpoint:
    """A server on the way, from a URL or from `url` and settings.

    `protocols` gives the transport for each scheme, and `readers` reads each setting.
    """
    given = dict(value) if isinstance(value, dict) else {"url": value}
    url = given.pop("url", None)
    parts = split_location(url.strip().removesuffix("/")) if isinstance(url, str) else {}
    protocol = protocols.get(parts.pop("protocol", "").lower())
    if protocol is None or "address" not in parts:
        forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in protocols if scheme)
        raise ValueError(f"needs a URL such as {forms}")
    fields: dict[str, Any] = {"port": TRANSPORTS[protocol].port}
    for key, each in (*parts.items(), *given.items()):
        if key not in readers:
            raise ValueError(f"has no setting {key!r}.{did_you_mean(key, readers)}")
        try:
            fields[key] = readers[key](str(each) if key == "port" else each, folder)
        except ValueError as error:
            raise ValueError(f"has a {key} that {error}") from None
    kind = "gateway" if protocol == "rd-gateway" else "proxy"
    return Endpoint(f"the {kind} {fields['address']}:{fields['port']}", protocol, **fields)


def read_headers(value: Any, folder: Path = Path()) -> tuple[tuple[str, str | SecretRef], ...]:
    if not isinstance(value, dict) or not all(_HEADER_NAME.fullmatch(str(name)) for name in value):
        raise ValueError("must map the names of HTTP headers to text or to secret references")
    headers: dict[str, str | SecretRef] = {}
    for name, each in value.items():
        setting = check_secret_setting(each)
        if isinstance(setting, str) and not setting.isprintable():
            raise ValueError(f"has a control character in {name}")
        headers[name] = setting if isinstance(setting, str) else to_ref(setting, folder)
    return tuple(headers.items())


def read_ticket(value: Any, folder: Path) -> Ticket:
    command = value.get("command") if isinstance(value, dict) and len(value) == 1 else None
    if not (command and isinstance(command, str | list)) or "\0" in "".join(map(str, command)):
        raise ValueError("must be {command: COMMAND}, with text or a list of arguments")
    words = command if isinstance(command, str) else tuple(map(as_written, command))
    return Ticket(words, folder.absolute())


def without_shell(ticket: Any) -> Any:
    """Split a command that has templates into arguments, so that a host's values stay text."""
    command = ticket.get("command") if isinstance(ticket, dict) else None
    if not (isinstance(command, str) and _TEMPLATE.search(command)):
        return ticket
    templates = iter(_TEMPLATE.findall(command))
    words = shlex.split(_TEMPLATE.sub("\0", command))
    return {**ticket, "command": [re.sub("\0", lambda _: next(templates), word) for word in words]}
