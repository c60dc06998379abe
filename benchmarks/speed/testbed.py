"""The servers, state folders and processes that a benchmark uses."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol, TypeVar

from benchmarks.speed import patch
from benchmarks.speed.figures import require
from fleet.lab.credentials import new_password
from fleet.lab.desktop import Desktop, Kind
from fleet.lab.form import tk_python
from fleet.lab.inventory import write_inventory
from fleet.lab.simulator import Simulator

ROOT = Path(__file__).parents[2]
RELEASE = "81c39f1"
FULL_HD = (1920, 1080)
TIMEOUT = 300.0


class Server(Protocol):
    def start(self) -> None: ...
    def close(self) -> None: ...


T = TypeVar("T")
S = TypeVar("S", bound=Server)


class Testbed(ExitStack):
    """Starts the servers and processes of one benchmark, and ends them when it is closed."""

    def __init__(self, folder: Path, quick: bool, profile: Path | None = None) -> None:
        super().__init__()
        self.folder = folder
        self.password = new_password()
        self.fleet = [sys.executable, "-m"]
        """The command `fleet`."""
        self.fleet += ["benchmarks.speed.profiling", str(profile)] if profile else ["fleet"]
        self._quick = quick
        self._profile = profile
        self._numbers = itertools.count(1)

    def size(self, full: T, quick: T) -> T:
        return quick if self._quick else full

    def new_path(self, name: str) -> Path:
        """A path in the benchmark's folder that is not in use."""
        return self.folder / f"{next(self._numbers)}-{name}"

    def started(self, server: S) -> S:
        self.callback(server.close)
        server.start()
        return server

    def desktop(self, kind: Kind = "tigervnc", name: str = "desk") -> Desktop:
        folder = self.new_path(name)
        return self.started(Desktop(kind, name, folder, password=self.password, size=FULL_HD))

    def patch_desktops(self, count: int, kind: Kind = "tigervnc") -> list[Desktop]:
        """Real 1080p desktops that each run `patch.py`."""
        python = tk_python()
        require(python, "no Python here has tkinter: install python3-tk")

        def start(number: int) -> Desktop:
            desktop = self.desktop(kind, f"desk-{number:03}")
            argv = [str(python), "-I", patch.__file__, desktop.name]
            program = desktop.processes.start("patch", argv, desktop.env)
            program.wait_until((desktop.folder / patch.RECORD).exists)
            return desktop

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(start, range(1, count + 1)))

    def simulator(self, count: int) -> Simulator:
        return self.started(Simulator(count, self.new_path("simulator")))

    def inventory(self, hosts: Mapping[str, Mapping[str, Any]]) -> str:
        # A slow connection is a figure to report, not a failure.
        patient = {name: {**each, "connect_timeout": TIMEOUT} for name, each in hosts.items()}
        return str(write_inventory(self.new_path("inventory.yaml"), patient))

    def inventory_of(self, desktops: Sequence[Desktop]) -> str:
        return self.inventory({each.name: each.settings for each in desktops})

    def environment(self) -> dict[str, str]:
        """Variables that name an empty state folder, and leave out the user's own settings."""
        theirs = ("FLEET_", "OTEL_", "ANSIBLE_", "SSH_AUTH_SOCK", "PYTHONDONTWRITEBYTECODE")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        return {**kept, "FLEET_HOME": str(self.new_path("home"))}

    def release(self) -> Path:
        """A folder that holds the `fleet` package of `RELEASE`, from this clone's history."""
        archive, folder = self.new_path("release.tar"), self.new_path("release")
        folder.mkdir()
        output_of(["git", "archive", "--output", archive, RELEASE, "fleet"], self.environment())
        output_of(["tar", "-xf", archive, "-C", folder], self.environment())
        return folder

    def in_fresh_process(self, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Call `function` in a new process. Its arguments and result must be JSON values."""
        order = {
            "module": function.__module__,
            "function": function.__name__,
            "arguments": arguments,
            "profile": self._profile and str(self._profile),
        }
        argv = [sys.executable, "-m", "benchmarks.speed.fresh_process"]
        result: T = json.loads(output_of(argv, self.environment(), json.dumps(order)))
        return result

    def timed(self, argv: Sequence[str | Path], **variables: str) -> float:
        """Seconds from a process's start to its end."""
        environment = {**self.environment(), **variables}
        started = time.perf_counter()
        output_of(argv, environment)
        return time.perf_counter() - started


def output_of(argv: Sequence[str | Path], environment: Mapping[str, str], given: str = "") -> str:
    done = subprocess.run(
        argv, input=given, env=environment, cwd=ROOT, capture_output=True, text=True,
        timeout=TIMEOUT,
    )  # fmt: skip
    require(done.returncode == 0, (done.stdout[-1000:] + done.stderr[-3000:]).strip())
    return done.stdout


def require_clicks(desktops: Sequence[Desktop], count: int) -> None:
    """Raise unless each desktop's program has received exactly `count` clicks in all."""
    deadline = time.monotonic() + 5
    for desktop in desktops:
        while (got := patch.clicks(desktop.folder)) < count and time.monotonic() < deadline:
            time.sleep(0.01)
        require(got == count, f"{desktop.name} received {got} clicks, not {count}")
