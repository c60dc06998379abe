"""Bringing a whole lab up and down."""

from __future__ import annotations

import json
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from fleet.errors import bad_request
from fleet.lab.control import CONTROL_FILE, ask
from fleet.lab.credentials import new_password
from fleet.lab.desktop import Desktop, Kind
from fleet.lab.inventory import write_inventory
from fleet.lab.link import Quality
from fleet.lab.link_server import behind_link
from fleet.lab.plan import Plan, choose, rdp_kind
from fleet.lab.processes import census, end_recorded, identify, still_running
from fleet.lab.simulator import Simulator
from fleet.lab.sshd import Sshd
from fleet.store.home import create_whole, replace_whole, state_folder
from fleet.transport.base import on_failure

_INVENTORY = "inventory.yaml"
_LINK = "link"
_STARTER = "starter.json"
"""Marks a folder as a lab's, and names the process that is or was starting it."""
_READY = "ready.json"
"""Holds the plan. It is written when every server has started."""


@dataclass(frozen=True, slots=True)
class Lab:
    plan: Plan
    inventory: Path
    was_up: bool = False


def up(
    vnc: int | None = None,
    rdp: int | None = None,
    simulated: int | None = None,
    link: Quality | None = None,
) -> Lab:
    """Start the state folder's lab, or return the running one. A partly dead lab is replaced."""
    folder = state_folder() / "lab"
    plan = replace(choose(vnc, rdp, simulated), link=link is not None)
    if running := _healthy(folder):
        asked = (vnc, rdp, simulated) != (None, None, None)
        other_hosts = asked and replace(running, lacking="", link=plan.link) != plan
        if other_hosts or (link and not running.link):
            raise bad_request(
                f"another lab is up, with {running}", "End it first with `fleet lab down`."
            )
        if link:
            tell_link("change", asdict(link))
        return Lab(running, folder / _INVENTORY, was_up=True)
    _refuse_if_starting(folder)
    remove(folder)
    return start(plan, folder, link)


def tell_link(command: str, *arguments: Any) -> Quality:
    """Call a method of the running lab's `LinkSimulator`, and return the link's quality."""
    folder = state_folder() / "lab" / _LINK
    if not (folder / CONTROL_FILE).exists():
        raise bad_request(
            "no lab with a simulated link is up",
            "Run `fleet lab down`, and then `fleet lab up --delay 150`.",
        )
    return Quality(**ask(folder, command, *arguments))


def down() -> bool:
    """End the lab, and any that a killed demo left. Returns whether anything was running."""
    home = state_folder()
    _refuse_if_starting(home / "lab")
    abandoned = [each for each in home.glob("lab-*") if not _starter_runs(each)]
    return sum(map(remove, [home / "lab", *abandoned])) > 0


def start(plan: Plan, folder: Path, link: Quality | None = None) -> Lab:
    """Start everything in the plan. If one part fails, the others are ended again."""
    try:
        _claim(folder)
        with on_failure(lambda: remove(folder)), signals_interrupt():
            hosts = _start_hosts(plan, folder)
            if link:
                hosts = behind_link(hosts, link, folder / _LINK)
            inventory = write_inventory(folder / _INVENTORY, hosts)
            replace_whole(folder / _READY, json.dumps(asdict(plan)).encode())
    except OSError as error:
        raise bad_request(
            f"cannot start a lab in {folder}: {error.strerror or error}",
            "Check that the state folder (FLEET_HOME) is writable, or ask for fewer desktops.",
        ) from None
    return Lab(plan, inventory)


def remove(folder: Path) -> int:
    """End a lab's processes and delete its files. A folder that is not a lab's is left alone."""
    if not (folder / _STARTER).is_file():
        return 0
    with _handling(["SIGINT", "SIGTERM", "SIGHUP"], signal.SIG_IGN):
        ended = end_recorded(folder)
        shutil.rmtree(folder, ignore_errors=True)
    return ended


def signals_interrupt() -> AbstractContextManager[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that they clean up too."""
    return _handling(["SIGTERM", "SIGHUP"], signal.default_int_handler)


def _start_hosts(plan: Plan, folder: Path) -> dict[str, dict[str, Any]]:
    hosts: dict[str, dict[str, Any]] = {}
    side_channel: dict[str, Any] = {}
    if plan.sshd:
        sshd = Sshd(folder / "ssh-1")
        sshd.start()
        sshd.processes.release_ports()
        hosts["ssh-1"] = sshd.settings
        side_channel["ssh"] = {
            name: sshd.settings[name] for name in ("port", "user", "key", "trust")
        }
    kinds: dict[str, Kind] = {f"vnc-{n + 1}": "tigervnc" for n in range(plan.vnc)}
    kinds |= {f"rdp-{n + 1}": rdp_kind() for n in range(plan.rdp)}
    for name, kind in kinds.items():
        desktop = Desktop(kind, name, folder / name, password=new_password())
        desktop.start()
        desktop.show_form()
        desktop.processes.release_ports()
        # Without `display`, `ui` would find the desktop of whoever started the lab.
        hosts[name] = desktop.settings | side_channel | {"display": desktop.display}
    if plan.simulated:
        simulator = Simulator(plan.simulated, folder / "simulated")
        simulator.start()
        hosts |= simulator.hosts
    return hosts


def _claim(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    _refuse_if_starting(folder)
    if any(each.suffix != ".draft" for each in folder.iterdir()):
        raise bad_request(
            f"{folder} holds files that are not a lab's", "Move them, or set another FLEET_HOME."
        )
    if not create_whole(folder / _STARTER, identify(os.getpid())):
        raise bad_request("another command is starting the lab", "Wait for it to finish.")


def _healthy(folder: Path) -> Plan | None:
    try:
        plan = Plan(**json.loads((folder / _READY).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    running, gone = census(folder)
    return plan if running and not gone and (folder / _INVENTORY).exists() else None


def _refuse_if_starting(folder: Path) -> None:
    if _starter_runs(folder) and not (folder / _READY).exists():
        raise bad_request("another command is starting the lab", "Wait for it to finish.")


def _starter_runs(folder: Path) -> bool:
    try:
        return still_running((folder / _STARTER).read_bytes()) is not None
    except OSError:
        return False


@contextmanager
def _handling(names: list[str], handler: Callable[..., Any] | int) -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if on_main_thread and hasattr(signal, name)]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
