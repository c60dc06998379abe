"""The process that holds the simulated desktops.

Its argument is their number. In its working folder it reads `password`, writes `ports.json` and
then `control.json`, and appends each saved row to `events.jsonl`.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskGroup

from fleet.lab.control import answer_forever
from fleet.lab.processes import LOOPBACK
from fleet.lab.simulated.desktop import BUSY_RATE, Desktop
from fleet.lab.simulated.form import Event, Form
from fleet.lab.simulated.rfb import RfbConnection
from fleet.store.home import replace_whole
from fleet.transport.tcp import allow_descriptors

_SPARE_DESCRIPTORS = 64
_SHOWN_AT_ONCE = 50


class Pool:
    def __init__(self, count: int, most_descriptors: int, tasks: TaskGroup) -> None:
        password = Path("password").read_text()
        self._rows = Path("events.jsonl").open("a", buffering=1)  # noqa: SIM115
        digits = max(3, len(str(count)))
        names = (f"sim-{number:0{digits}}" for number in range(1, count + 1))
        self.desktops = {name: Desktop(Form(name, self._save_row), password) for name in names}
        self.ports: dict[str, int] = {}
        self._listeners: dict[str, asyncio.Server] = {}
        self._connections = 0
        # The margin is for connections that arrive together, before any listener can close.
        self._usable_descriptors = most_descriptors - max(
            _SPARE_DESCRIPTORS, most_descriptors // 10
        )
        self._not_listening: set[str] = set()
        self._stopped: dict[str, socket.socket] = {}
        self._tasks = tasks

    async def listen(self, name: str) -> None:
        listener = self._stopped.pop(name, None) or _bound(self.ports.get(name, 0))
        self.ports[name] = listener.getsockname()[1]
        factory = partial(RfbConnection, self.desktops[name], partial(self._count_connection, name))
        self._listeners[name] = await asyncio.get_running_loop().create_server(
            factory, sock=listener
        )

    async def tick(self) -> None:
        """Repaint the clocks and the blinking carets, twice a second."""
        while True:
            await anyio.sleep(0.501 - time.time() % 0.5)
            new_second = time.time() % 1 < 0.5
            watched = [each for each in self.desktops.values() if each.viewers]
            for number, desktop in enumerate(watched, 1):
                if new_second or desktop.form.caret:
                    desktop.show()
                if number % _SHOWN_AT_ONCE == 0:
                    await anyio.sleep(0)

    async def animate(self) -> None:
        while True:
            await anyio.sleep(1 / BUSY_RATE)
            for desktop in self.desktops.values():
                if desktop.busy:
                    desktop.show()

    async def run_command(self, name: str | None, command: str, arguments: list[Any]) -> Any:
        if name is not None and name not in self.desktops:
            raise ValueError(f"no desktop is called {name!r}")
        names = self.desktops if name is None else [name]
        if command in ("stop", "start"):
            for each in names:
                if command == "stop":
                    self._stop(each)
                elif each in self._stopped:
                    await self.listen(each)
            return None
        results = {each: self.desktops[each].run_command(command, arguments) for each in names}
        return results if name is None else results[name]

    def _stop(self, name: str) -> None:
        """Refuse connections. The port stays bound, so that nothing else is given it."""
        if name in self._stopped:
            return
        self._not_listening.discard(name)
        if listener := self._listeners.pop(name, None):
            listener.close()
        self.desktops[name].run_command("drop", [])
        self._stopped[name] = _bound(self.ports[name])

    def _save_row(self, row: Event) -> None:
        self._rows.write(json.dumps(row) + "\n")

    def _count_connection(self, name: str, change: int) -> None:
        """When descriptors run short, a desktop stops listening while it has a viewer."""
        self._connections += change
        short = self._connections + len(self._listeners) > self._usable_descriptors
        if change > 0 and short and name in self._listeners:
            self._listeners.pop(name).close()
            self._not_listening.add(name)
        elif name in self._not_listening and not self.desktops[name].viewers:
            self._not_listening.remove(name)
            self._tasks.start_soon(self._listen_again, name)

    async def _listen_again(self, name: str) -> None:
        while True:
            with contextlib.suppress(OSError):
                return await self.listen(name)
            await anyio.sleep(0.1)


def _bound(port: int) -> socket.socket:
    listener = socket.socket()
    try:
        # SO_REUSEADDR lets a port be taken again at once. Set before the first bind, it would
        # make Linux search a quarter of the ports for each one, and that quarter soon fills.
        if not port:
            listener.bind((LOOPBACK, 0))
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if port:
            listener.bind((LOOPBACK, port))
    except OSError:
        listener.close()
        raise
    return listener


async def serve(count: int, most_descriptors: int) -> None:
    async with anyio.create_task_group() as tasks:
        pool = Pool(count, most_descriptors, tasks)
        for name in pool.desktops:
            await pool.listen(name)
        replace_whole(Path("ports.json"), json.dumps(pool.ports).encode())
        tasks.start_soon(pool.tick)
        tasks.start_soon(pool.animate)
        await answer_forever(pool.run_command)


def main(count: int) -> None:
    limit = allow_descriptors(4 * count + 1024)
    if limit < count + 2 * _SPARE_DESCRIPTORS:
        sys.exit(f"{count} desktops are too many for a limit of {limit} open files (ulimit -n)")
    try:
        anyio.run(serve, count, limit)
    except* OSError as errors:
        print(f"no room for {count} desktops: {errors.exceptions[0]}", file=sys.stderr)
    sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
