"""Starts a server in the background, and ends a running one."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import anyio

from fleet.errors import Code, FleetError
from fleet.serve.daemon.address import find
from fleet.serve.daemon.client import ServerGone, submit
from fleet.serve.daemon.private import private_folder
from fleet.serve.daemon.wire import connected
from fleet.store.presence import Presence

_WAIT_SECONDS = 60.0
_POLL_SECONDS = 0.05
# These belong to the one command that happened to start the server.
_NOT_INHERITED = ("TRACEPARENT", "TRACESTATE", "FLEET_SCREENSHOTS")


async def ensure_server(home: Path) -> None:
    """Start a server if none answers, and wait for it. If several start, only one stays."""
    log, give_up = private_folder(home) / "server.log", time.monotonic() + _WAIT_SECONDS
    started = None
    while time.monotonic() < give_up:
        async with connected(find(home)) as wire:
            if wire:
                return
        if started is None or started.poll() == 0:
            started = _spawn(home, log)
        elif started.returncode:
            break
        await anyio.sleep(_POLL_SECONDS)
    raise FleetError(Code.INTERNAL, "`fleet serve` did not start.", f"Its output is in {log}.")


async def end_server(home: Path) -> bool:
    """Ask the server to end, and wait until its limbs are closed. False if there is none."""
    address = find(home)
    async with connected(address) as wire:
        if wire is None or address is None:
            return False
        with suppress(ServerGone):
            await submit(wire, "stop", {})
    with anyio.move_on_after(_WAIT_SECONDS):
        while not Presence(home).is_gone(address.presence):
            await anyio.sleep(_POLL_SECONDS)
        return True
    raise FleetError(Code.TIMEOUT, f"`fleet serve` (process {address.pid}) has not ended yet.")


def _spawn(home: Path, log: Path) -> subprocess.Popen[bytes]:
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    with log.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "fleet", "serve", "--background"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=home.anchor,  # Another folder could not be unmounted while the server runs.
            env={**variables, "FLEET_HOME": str(home)},
            start_new_session=True,  # Windows ignores this, and is detached by the flags.
            creationflags=flags,
        )
