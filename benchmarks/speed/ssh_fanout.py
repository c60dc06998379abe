"""Five commands on each of 100 SSH hosts, timed from the process's start to its end.

Each host is an OpenSSH server of its own on loopback. Every side signs in with the one Ed25519
key, checks each host's key, and works on all hosts at once. Each command appends its number to a
file in that host's home, and afterwards each file must read 1 to 5, once and in order.

fleet is `fleet play --json` with five `run` steps and an empty state folder. It takes turns with
`peers/bare_ssh.py`; a figure is the median of 3. Ansible runs once, as it is slow: five `raw`
tasks, no facts, a fork for each host, and its default connection sharing.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.speed.figures import Figure, Row, Target, median_of, require
from benchmarks.speed.sampling import interleaved
from benchmarks.speed.testbed import Testbed
from fleet.lab.credentials import write_ssh_key
from fleet.lab.sshd import Sshd

_COMMANDS = [f"echo {number} >> ~/done" for number in range(1, 6)]


def measure(testbed: Testbed) -> Iterator[Row]:
    hosts = SshHosts(testbed)
    sides = {"fleet": hosts.by_fleet, "bare": hosts.by_asyncssh}
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    for side in interleaved(sides, testbed.size(3, quick=1)):
        seconds[side].append(sides[side]())
    ours = median_of(seconds["fleet"])
    yield Row(hosts.work, ours, "bare asyncssh", median_of(seconds["bare"]), Target("times", 1.2))
    ansible = Figure(hosts.by_ansible(), "s")
    yield Row(hosts.work, ours, "Ansible with `raw`", ansible, Target("faster", 5))


class SshHosts:
    """The servers, and the seconds that each side takes over them."""

    def __init__(self, testbed: Testbed) -> None:
        count = testbed.size(100, quick=8)
        self.work = f"{count} SSH hosts × {len(_COMMANDS)} commands, whole process"
        self._testbed = testbed
        self._key = testbed.new_path("key")
        write_ssh_key(self._key)
        options = {"AuthorizedKeysFile": f'"{self._key.with_suffix(".pub")}"'}
        self._servers = {
            f"host-{number:03}": testbed.started(Sshd(testbed.new_path("sshd"), options))
            for number in range(count)
        }
        self._user = self._servers["host-000"].user
        self._known_hosts = testbed.new_path("known_hosts")
        with self._known_hosts.open("w") as file:
            for each in self._servers.values():
                public = each.host_key.with_suffix(".pub").read_text().strip()
                print(f"[127.0.0.1]:{each.port} {public}", file=file)

    def by_fleet(self) -> float:
        fleet = self._testbed.fleet
        key = {"key": str(self._key)}
        hosts = {name: each.settings | key for name, each in self._servers.items()}
        playbook = self._file({"hosts": "all", "steps": [{"run": each} for each in _COMMANDS]})
        return self._timed(
            [*fleet, "play", playbook, "-i", self._testbed.inventory(hosts), "--json"]
        )

    def by_asyncssh(self) -> float:
        job = {
            "user": self._user,
            "key": str(self._key),
            "known_hosts": str(self._known_hosts),
            "ports": [each.port for each in self._servers.values()],
            "commands": _COMMANDS,
        }
        return self._timed(
            [sys.executable, "-m", "benchmarks.speed.peers.bare_ssh", self._file(job)]
        )

    def by_ansible(self) -> float:
        shared = {
            "ansible_host": "127.0.0.1",
            "ansible_user": self._user,
            "ansible_ssh_private_key_file": str(self._key),
            "ansible_ssh_common_args": f"-F none -o UserKnownHostsFile={self._known_hosts}",
        }
        hosts = {name: {"ansible_port": each.port} for name, each in self._servers.items()}
        inventory = self._file({"all": {"hosts": hosts, "vars": shared}})
        tasks = [{"raw": each} for each in _COMMANDS]
        playbook = self._file([{"hosts": "all", "gather_facts": False, "tasks": tasks}])
        ansible = Path(sys.executable).with_name("ansible-playbook")
        require(ansible.exists(), "ansible-core is not installed")
        home = str(self._testbed.new_path("ansible"))
        return self._timed(
            [ansible, "-i", inventory, "--forks", str(len(hosts)), "--timeout", "120", playbook],
            ANSIBLE_HOME=home,
            ANSIBLE_SSH_CONTROL_PATH_DIR=home,
            LC_ALL="C.UTF-8",
        )

    def _file(self, document: Any) -> Path:
        path = self._testbed.new_path("document.yaml")
        path.write_text(json.dumps(document, indent=1))
        return path

    def _timed(self, argv: Sequence[str | Path], **variables: str) -> float:
        for server in self._servers.values():
            (server.home / "done").write_text("")
        seconds = self._testbed.timed(argv, **variables)
        for name, server in self._servers.items():
            ran = (server.home / "done").read_text().split()
            require(ran == list("12345"), f"{name} ran the commands {ran}")
        return seconds
