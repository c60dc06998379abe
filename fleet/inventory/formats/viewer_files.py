"""The connection files of VNC viewers and of Remmina. Each is one host. Passwords are not read."""

from __future__ import annotations

import re

from fleet.documents.text import error_at
from fleet.inventory.draft import SourceFile
from fleet.inventory.formats.entries import add_saved_host, saved_properties

_LINE = re.compile(r"([\w -]+)=(.*)")


def read_vnc_file(file: SourceFile) -> None:
    """RealVNC, UltraVNC and TightVNC write .vnc files, and TigerVNC writes .tigervnc files."""
    found = saved_properties(file, _LINE)
    if not (key := next((each for each in ("host", "servername") if each in found), None)):
        raise error_at(found.place, "has no `Host=` or `ServerName=` line.")
    if "proxyhost" in found or "proxyserver" in found:
        message = "goes through a repeater or a proxy, which fleet does not read from this file."
        raise error_at(found.place, message, "Put the host in a YAML inventory, with its `proxy`.")
    settings = {"protocol": "vnc", "address": found[key], "user": found.get("username")}
    if ":" not in found[key]:
        settings["port"] = found.get("port")
    if "via" in found:
        settings["via"] = f"ssh://{found['via']}"
    add_saved_host(file, file.path.stem, found.place_of(key), settings)


def read_remmina_file(file: SourceFile) -> None:
    found = saved_properties(file, _LINE)
    if "server" not in found:
        raise error_at(found.place, "has no `server=` line.")
    settings = {
        "protocol": found.get("protocol"),
        "address": found["server"],
        "user": found.get("username"),
        "domain": found.get("domain"),
        "load_balance_info": found.get("loadbalanceinfo"),
        "gateway": found.get("gateway_server"),
    }
    if "1" in (found.get("ssh_tunnel_enabled"), found.get("ssh_enabled")):
        # Without a server of its own, the tunnel ends on the machine itself.
        machine = found["server"].partition(":")[0]
        tunnel = found.get("ssh_tunnel_server") or found.get("ssh_server") or machine
        user = found.get("ssh_tunnel_username") or found.get("ssh_username")
        settings["via"] = f"ssh://{user}@{tunnel}" if user else f"ssh://{tunnel}"
        if "1" in (found.get("ssh_tunnel_loopback"), found.get("ssh_loopback")):
            settings["address"] = found["server"].replace(machine, "127.0.0.1", 1)
    groups = [found["group"]] if "group" in found else []
    name = found.get("name", file.path.stem)
    add_saved_host(file, name, found.place_of("server"), settings, groups)
