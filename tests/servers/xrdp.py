"""xrdp with real logons: PAM checks the password, and each user gets an X session of their own."""

import os
import pwd
import random
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from fleet.lab.credentials import write_certificate
from fleet.lab.processes import LOOPBACK, Processes
from tests.support.needs import lacking, need
from tests.support.waiting import until

PASSWORD = "Right-Logon-Pw-1"
_SESSIONS_PORT = 3350
_SESSION = """#!/bin/sh
echo "$$ $DISPLAY" >> "$HOME/sessions"
exec sh "$HOME/program"
"""


class Logons:
    """A box can have only one, as xrdp finds its session manager through /etc."""

    def __init__(self, folder):
        self.folder = folder
        self._processes = Processes(folder)
        self._users = []
        self.port = self._processes.reserve_port()
        self.fingerprint = write_certificate(folder / "cert.pem", folder / "key.pem")

    def __enter__(self):
        need("xrdp", "xrdp-sesman")
        if not Path("/etc/X11/xrdp/xorg.conf").exists():
            lacking("xorgxrdp")
        Path("/run/xrdp/sockdir").mkdir(parents=True, exist_ok=True)
        Path("/run/xrdp/sockdir").chmod(0o3777)
        Path("/etc/xrdp/session.sh").write_text(_SESSION)
        Path("/etc/xrdp/session.sh").chmod(0o755)
        first = random.randrange(2000, 20_000, 50)  # Boxes share X's lock files in /tmp.
        _edit(
            "/etc/xrdp/sesman.ini",
            "/etc/xrdp/sesman.ini",
            DefaultWindowManager="session.sh",
            X11DisplayOffset=f"{first}\nMaxDisplayNumber={first + 49}",
            LogFile=self.folder / "sesman.log",
        )
        manager = self._processes.start("manager", ["xrdp-sesman", "-n"], dict(os.environ))
        manager.wait_for_port(_SESSIONS_PORT)
        start_xrdp(self._processes, self.port)
        return self

    def __exit__(self, *exception):
        for user in self._users:
            self.log_off(user)
        self._processes.close()

    def add_user(self, name, program="exec xterm"):
        """Gives a host's settings. `program` is a shell script; the session ends when it does."""
        subprocess.run(["useradd", "-m", "-s", "/bin/bash", name], check=True)
        subprocess.run(["chpasswd"], input=f"{name}:{PASSWORD}", text=True, check=True)
        self._users.append(name)
        (self.home(name) / "program").write_text(program)
        (self.home(name) / "password").write_text(PASSWORD)
        return {
            "protocol": "rdp",
            "address": LOOPBACK,
            "port": self.port,
            "size": "1024x768",
            "user": name,
            "password": {"file": str(self.home(name) / "password")},
            "trust": {"fingerprint": self.fingerprint},
        }

    def home(self, name):
        return Path(pwd.getpwnam(name).pw_dir)

    def sessions(self, name):
        """The process id and the display of each session that the user has had, oldest first."""
        record = self.home(name) / "sessions"
        lines = record.read_text().splitlines() if record.exists() else []
        return [(int(pid), display) for pid, display in map(str.split, lines)]

    def logged_on(self, name):
        """Whether an X server of the user's runs, which outlasts the session's program a little."""
        displays = [display[1:].partition(".")[0] for _, display in self.sessions(name)]
        for each in displays:
            # Another user's session may have taken the display's number since.
            with suppress(FileNotFoundError):
                if Path(f"/tmp/.X11-unix/X{each}").stat().st_uid == pwd.getpwnam(name).pw_uid:
                    return True
        return False

    def log_off(self, name):
        for pid, _ in self.sessions(name)[-1:]:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).terminate()
        until(lambda: not self.logged_on(name))


def start_xrdp(processes, port):
    """Starts a server with the certificate in the folder of `processes`."""
    folder = processes.folder
    _edit(
        "/etc/xrdp/xrdp.ini",
        folder / "xrdp.ini",
        port=f"tcp://{LOOPBACK}:{port}",
        certificate=folder / "cert.pem",
        key_file=folder / "key.pem",
        LogFile=folder / "xrdp.log",
    )
    server = processes.start("xrdp", ["xrdp", "-n", "-c", folder / "xrdp.ini"], dict(os.environ))
    server.wait_for_port(port)
    return server


def _edit(source, target, **settings):
    """Changes the first line of each name. These files repeat names, so no INI parser fits."""
    text = Path(source).read_text().replace("EnableSyslog=true", "EnableSyslog=false")
    for name, value in settings.items():
        text = re.sub(f"(?m)^{name}=.*", f"{name}={value}", text, count=1)
    Path(target).write_text(text)
