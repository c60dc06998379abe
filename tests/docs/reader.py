"""Someone who follows the manual, in an empty folder, and the machines that stand for its hosts."""

import os
import re
import signal
import subprocess
import sys

from fleet.inventory.loading import load_inventory
from fleet.lab.processes import LOOPBACK, Processes
from tests.support.servers import RealDesktop


class Reader:
    def __init__(self, folder):
        self.folder = folder
        self._processes = Processes(folder)
        self._started = 0

    def save(self, text, name=None):
        """By default under the name that the sample's first line gives."""
        path = self.folder / (name or re.match(r"# (\S+)\n", text)[1])
        path.write_text(text, "utf-8")
        return path

    def save_inventory(self, text, name="inventory.yaml"):
        """Refuses one that still names a machine of the manual's, so that none is ever dialled."""
        path = self.save(text, name)
        hosts = load_inventory([str(path)]).hosts.values()
        assert {each.address for host in hosts for each in host.endpoints()} == {LOOPBACK}
        return path

    def sh(self, script, status=0, **env):
        """Gives what it printed."""
        return self._run(["sh", "-ex", "-c", script], status, env)

    def python(self, program):
        return self._run([sys.executable, "-c", program], 0, {})

    def start(self, command, ready="", **env):
        """In another terminal. Returns once its output has `ready` in it."""
        self._started += 1
        argv = ["sh", "-c", f"exec {command}"]
        program = self._processes.start(f"terminal-{self._started}", argv, os.environ | env)
        program.wait_until(lambda: ready in program.log.read_text())
        return program

    def interrupt(self, program):
        """Ctrl-C. Gives the exit status."""
        program.child.send_signal(signal.SIGINT)
        status = program.child.wait(60)
        assert "Traceback" not in program.log.read_text()
        return status

    def free_port(self):
        return self._processes.reserve_port()

    def close(self):
        self._processes.close()

    def _run(self, argv, status, env):
        done = subprocess.run(
            argv, cwd=self.folder, env=os.environ | env, capture_output=True, text=True, timeout=170
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout


class AccountDesktop(RealDesktop):
    """FreeRDP's server, which admits only this user."""

    def __init__(self, user, folder, **options):
        super().__init__("freerdp", folder, **options)
        self.user = user


def place(server):
    return f"{LOOPBACK}:{server.port}"


def located(server):
    """As settings in a YAML flow mapping."""
    return f"address: {LOOPBACK}, port: {server.port}"
