"""The .rdp files that Remote Desktop Connection and brokers save: lines of NAME:TYPE:VALUE."""

from __future__ import annotations

import re

from fleet.documents.text import error_at
from fleet.inventory.draft import SourceFile
from fleet.inventory.formats.entries import add_saved_host, saved_properties

_LINE = re.compile(r"([^:]+):[sib]:(.*)", re.IGNORECASE)
_SETTINGS = {
    "username": "user",
    "domain": "domain",
    "loadbalanceinfo": "load_balance_info",
    "alternate shell": "program",
}
# Values of gatewayusagemethod: 0 and 4 use no gateway, and 2 tries a direct connection first.
_DIRECT_FIRST = "2"
_DIRECT = ("0", _DIRECT_FIRST, "4")


def read_rdp_file(file: SourceFile) -> None:
    """One host, named after the file."""
    draft, path, found = file.draft, file.path, saved_properties(file, _LINE)
    where = next((key for key in ("alternate full address", "full address") if key in found), None)
    if where is None:
        raise error_at(found.place, "has no `full address:s:` line.")
    settings = {"protocol": "rdp", "address": found[where]}
    settings |= {setting: found.get(key) for key, setting in _SETTINGS.items()}
    if not re.search(r":\d+$", found[where]):
        settings["port"] = found.get("server port")
    if found.get("desktopwidth", "0") != "0" and found.get("desktopheight", "0") != "0":
        settings["size"] = f"{found['desktopwidth']}x{found['desktopheight']}"
    if "password 51" in found:
        draft.warn(found.place_of("password 51"), "only Windows can read this saved password.")
    if "pcb" in found:
        settings["vm_id"] = found["pcb"].partition(";")[0]
    if "1" in (found.get("administrative session"), found.get("connect to console")):
        settings["admin"] = "true"
    if found.get("remoteapplicationmode") == "1":
        settings["remote_app"] = found.get("remoteapplicationprogram") or settings["program"]
        settings["program"] = None
        if not settings["remote_app"]:
            place = found.place_of("remoteapplicationmode")
            draft.warn(place, "RemoteApp is asked for with no program, so nothing is allowed here.")
            settings["allow"] = ","
        elif arguments := found.get("remoteapplicationcmdline"):
            settings["remote_app"] = f'"{settings["remote_app"]}" {arguments}'
    if "shell working directory" in found and (settings["program"] or "remote_app" in settings):
        place = found.place_of("shell working directory")
        draft.warn(place, "the program starts in the server's default folder, and not in this one.")
    gateway, use = found.get("gatewayhostname"), found.get("gatewayusagemethod")
    if gateway and use not in _DIRECT:
        token = found.get("gatewayaccesstoken")
        settings["gateway"] = {"url": gateway, "token": token} if token else gateway
    elif gateway and use == _DIRECT_FIRST:
        message = (
            f"RD Gateway ({gateway!r}) is optional in this file, so the host is reached directly."
        )
        draft.warn(found.place_of("gatewayhostname"), f"{message} Set `gateway` to use it.")
    add_saved_host(file, path.stem, found.place_of(where), settings)
