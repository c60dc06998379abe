"""The process that holds a lab's simulated link, and the way to start it.

It reads `link.json` in its working folder, and writes `ports.json` and then `control.json`.
"""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fleet.lab.control import CONTROL_FILE, answer_forever
from fleet.lab.link import LinkSimulator, Quality
from fleet.lab.processes import Processes
from fleet.store.home import replace_whole

_FAULTS = ("stall", "resume", "die", "reset")


def behind_link(
    hosts: Mapping[str, Mapping[str, Any]], quality: Quality, folder: Path
) -> dict[str, dict[str, Any]]:
    """Start the process, and return the hosts with ports that lead through it."""
    processes = Processes(folder)
    wanted = {"quality": asdict(quality), "ports": [host["port"] for host in hosts.values()]}
    replace_whole(folder / "link.json", json.dumps(wanted).encode())
    program = processes.start("link", [sys.executable, "-m", __name__])
    program.wait_until((folder / CONTROL_FILE).exists)
    ports = dict(json.loads((folder / "ports.json").read_bytes()))

    def moved(settings: Mapping[str, Any]) -> dict[str, Any]:
        side_channel = {"ssh": moved(settings["ssh"])} if "ssh" in settings else {}
        return {**settings, "port": ports[settings["port"]], **side_channel}

    return {name: moved(settings) for name, settings in hosts.items()}


async def _serve(link: LinkSimulator, ports: list[int]) -> None:
    async def run(_name: str | None, command: str, arguments: list[Any]) -> dict[str, float]:
        if command in _FAULTS:
            getattr(link, command)(*arguments)
        else:
            link.change(**arguments[0])
        return asdict(link.quality)

    forwarded = [(port, link.forward(port)) for port in ports]
    replace_whole(Path("ports.json"), json.dumps(forwarded).encode())
    await answer_forever(run)


if __name__ == "__main__":
    given = json.loads(Path("link.json").read_bytes())
    with LinkSimulator(**given["quality"]) as simulator:
        asyncio.run(_serve(simulator, given["ports"]))
