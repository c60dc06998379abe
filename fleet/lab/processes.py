"""Starting the lab's programs, and ending exactly those."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import psutil

from fleet.errors import Code, FleetError, bad_request
from fleet.redact import printable

LOOPBACK = "127.0.0.1"

_RECORD = "processes.jsonl"
_START_TIMEOUT = 90.0
_END_TIMEOUT = 3.0


def find_program(name: str) -> str | None:
    """Debian keeps servers in sbin, which is not on an ordinary user's PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


class Program:
    """One started process, with its output in a log."""

    def __init__(self, name: str, child: subprocess.Popen[bytes], log: Path) -> None:
        self.name = name
        self.child = child
        self.log = log
        self._process = psutil.Process(child.pid)

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_TIMEOUT
        while not ready():
            if self.child.poll() is not None:
                raise self._failure(f"ended with status {self.child.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {_START_TIMEOUT:.0f} s")
            time.sleep(0.02)

    def wait_for_port(self, port: int) -> None:
        """Ask the kernel, because TigerVNC counts a test connection as a failed sign-in."""

        def listening() -> bool:
            try:
                sockets = self._process.net_connections("tcp")
            except psutil.Error:
                return False
            return any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets)

        self.wait_until(listening)

    def freeze(self) -> None:
        _signal(_with_descendants([self._process]), psutil.Process.suspend)

    def thaw(self) -> None:
        _signal(_with_descendants([self._process]), psutil.Process.resume)

    def kill(self) -> None:
        """End it and its children as a crash would."""
        family = _with_descendants([self._process])
        _signal(family, psutil.Process.kill)
        _survivors(family)
        self.child.wait()

    def _failure(self, what: str) -> FleetError:
        lines = self.log.read_text(errors="replace").strip().splitlines()[-6:]
        said = printable("".join(f"\n  {line}" for line in lines))
        return FleetError(
            Code.UNREACHABLE,
            f"the lab's {self.name} {what}{said}",
            "Fix what it names, or try a few simulated desktops: --simulated 5.",
        )


class Processes:
    """The programs of one folder. Each is recorded there, so that another process can end it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder
        self._programs: list[Program] = []
        self._reservations = contextlib.ExitStack()

    def reserve_port(self) -> int:
        """A port that nobody else is given until it is released.

        On Linux a server with SO_REUSEADDR may bind beside a socket that does not listen.
        """
        holder = self._reservations.enter_context(socket.socket())
        holder.bind((LOOPBACK, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return int(holder.getsockname()[1])

    def start(
        self, name: str, argv: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> Program:
        program = find_program(str(argv[0]))
        if program is None:
            raise bad_request(f"{argv[0]} is not installed", "Install it, or use --simulated 5.")
        log = self.folder / f"{name}.log"
        with log.open("ab") as output:
            child = subprocess.Popen(
                [program, *argv[1:]],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Detach it, so that Ctrl-C or a closed terminal does not end the lab.
                start_new_session=True,
                creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
            )
        self._programs.append(Program(name, child, log))
        with (self.folder / _RECORD).open("ab") as record:
            record.write(identify(child.pid) + b"\n")
        return self._programs[-1]

    def kill(self) -> None:
        """End them all as a power cut would. Their ports stay reserved."""
        for each in self._programs:
            if each.child.poll() is None:
                each.kill()

    def close(self) -> None:
        _end([each._process for each in self._programs if each.child.poll() is None])
        for each in self._programs:
            each.child.wait()
        self.release_ports()

    def release_ports(self) -> None:
        self._reservations.close()


def identify(pid: int) -> bytes:
    """Identify a process by its id and its start time, because the system reuses ids."""
    return json.dumps(
        {"pid": pid, "born": _start_time(psutil.Process(pid)), "boot": _boot()}
    ).encode()


def still_running(identity: bytes) -> psutil.Process | None:
    try:
        entry = json.loads(identity)
        process = psutil.Process(entry["pid"])
        same = abs(_start_time(process) - entry["born"]) < 0.005 and entry["boot"] == _boot()
        return process if same and _runs(process) else None
    except (psutil.Error, ValueError, KeyError, TypeError):
        return None


def census(folder: Path) -> tuple[list[psutil.Process], int]:
    """The recorded processes under a folder that still run, and how many do not."""
    lines = [line for each in folder.rglob(_RECORD) for line in each.read_bytes().splitlines()]
    running = [process for line in lines if (process := still_running(line))]
    return running, len(lines) - len(running)


def end_recorded(folder: Path) -> int:
    """End every process that is recorded under a folder. Returns how many were running."""
    running, _ = census(folder)
    _end(running)
    return len(running)


def write_private(path: Path, content: str | bytes) -> Path:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path


def _start_time(process: psutil.Process) -> float:
    # On Linux, use the time since boot, which stays the same when the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


def _boot() -> str:
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return boot_id.read_text().strip() if boot_id.exists() else ""


def _end(processes: list[psutil.Process]) -> None:
    family = _with_descendants(processes)
    _signal(family, psutil.Process.terminate)
    _signal(family, psutil.Process.resume)
    stubborn = _survivors(family)
    _signal(stubborn, psutil.Process.kill)
    _survivors(stubborn)


def _with_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    family = list(processes)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            family += process.children(recursive=True)
    return family


def _signal(processes: Iterable[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            send(process)


def _survivors(processes: list[psutil.Process]) -> list[psutil.Process]:
    deadline = time.monotonic() + _END_TIMEOUT
    while (processes := list(filter(_runs, processes))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return processes


def _runs(process: psutil.Process) -> bool:
    try:
        # A process shows as a zombie while its last threads, and so its ports, are still there.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    except psutil.Error:
        return False
