"""A real desktop with a session bus, a window manager and programs that expose their trees."""

import json
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.support.needs import lacking, need
from tests.support.waiting import until

PYTHON = "/usr/bin/python3"
PROGRAMS = Path(__file__).parents[1] / "ui/programs"
TITLE = "Asset register"

only_gtk = pytest.mark.parametrize("form", ["gtk"], indirect=True)


class AccessibleDesktop:
    def __init__(self, desktop, *, abstract=False):
        need("dbus-daemon", "openbox", PYTHON)
        self.desktop = desktop
        socket = desktop.folder / "bus"
        address = f"unix:{'abstract' if abstract else 'path'}={socket}"
        desktop.env |= {
            "DBUS_SESSION_BUS_ADDRESS": address,
            "XDG_RUNTIME_DIR": str(desktop.folder),
            "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
            "GSETTINGS_BACKEND": "memory",
            "GIO_USE_VFS": "local",
        }
        bus = ["dbus-daemon", "--session", "--nofork", "--print-address", f"--address={address}"]
        self._start("dbus", bus, ready="guid=")
        ready = desktop.folder / "managed"
        desktop.spawn("openbox", "--startup", f"touch {ready}")
        until(ready.exists, 60)
        self._started = 0

    def host(self, sshd, **settings):
        """As an inventory's host with a screen and an SSH side channel."""
        ssh = {key: value for key, value in sshd.settings.items() if key != "protocol"}
        return {**self.desktop.settings, "ssh": ssh, "display": self.desktop.display, **settings}

    def ssh_host(self, sshd, **settings):
        return {**sshd.settings, "display": self.desktop.display, **settings}

    def show(self, toolkit, title=TITLE, program="form"):
        """Start one of tests/ui/programs, in `gtk` or `qt`."""
        module = {"gtk": "gi", "qt": "PyQt5"}[toolkit]
        if not _importable(module):
            lacking(module)
        argv = [PYTHON, PROGRAMS / f"{toolkit}_{program}.py", title]
        return self.run(argv, ready="shown")

    def run(self, argv, ready=""):
        self._started += 1
        return self._start(f"program-{self._started}", argv, ready)

    def _start(self, name, argv, ready):
        program = self.desktop.processes.start(name, list(map(str, argv)), self.desktop.env)
        program.wait_until(lambda: ready in program.log.read_text())
        return program


@cache
def _importable(module):
    return not subprocess.run([PYTHON, "-c", f"import {module}"], capture_output=True).returncode


def printed(program):
    """The JSON objects that a program has printed."""
    lines = program.log.read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines if line.startswith("{")]
