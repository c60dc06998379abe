"""Driving fleet as a user does: with files, the command line and the Python API."""

import asyncio
import json
import socket
import subprocess
import sys
import textwrap
from contextlib import asynccontextmanager, contextmanager

import asyncssh

from fleet import Fleet
from fleet.lab.inventory import write_inventory

FLEET = [sys.executable, "-m", "fleet"]


def inventory_of(folder, **hosts):
    """Each host is a server of the lab, or its settings."""
    settings = {name: getattr(host, "settings", host) for name, host in hosts.items()}
    return write_inventory(folder / "inventory.yaml", settings)


def playbook_of(folder, text, name="playbook.yaml"):
    """`hosts: all` unless the text says otherwise."""
    text = textwrap.dedent(text)
    path = folder / name
    path.write_text(text if "hosts:" in text else f"hosts: all\n{text}")
    return path


def cli(*arguments, cwd=None, timeout=150, **options):
    argv = [*FLEET, *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, cwd=cwd, timeout=timeout, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli_json(*arguments, status=0, **options):
    done = cli(*arguments, "--json", **options)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


@contextmanager
def started(*arguments, cwd=None):
    argv = [*FLEET, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, text=True, cwd=cwd, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@asynccontextmanager
async def opened(folder, **hosts):
    """A group of these hosts, all connected."""
    async with Fleet(inventory_of(folder, **hosts), workdir=folder) as fleet:
        group = await fleet.open("all")
        assert group.opened.ok, group.opened
        group.fleet = fleet
        yield group


async def step_of(group, action):
    """The result of an action on a group of one."""
    [host] = (await group.do(action)).hosts.values()
    assert host.steps, host
    return host.steps[0]


async def played(folder, text, *, hosts=None, **options):
    """Uses the inventory that is in `folder` unless `hosts` are given."""
    inventory = inventory_of(folder, **hosts) if hosts else folder / "inventory.yaml"
    async with Fleet(inventory, workdir=folder) as fleet:
        return await fleet.play(playbook_of(folder, text), **options)


def code_of(result):
    return result.error.code if result.error else None


def presses(events, kind):
    return [event for event in events if event["event"] == kind and event["down"]]


def typed(events):
    return "".join(event["char"] for event in presses(events, "key"))


@contextmanager
def dead_port(*, silent=False):
    """Settings for a port of ours that refuses connections, or accepts them and says nothing."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if silent:
            held.listen()
        yield {"protocol": "vnc", "address": "127.0.0.1", "port": held.getsockname()[1]}


@asynccontextmanager
async def password_server(password, *, refusing_after=0):
    """An SSH server that stands for a directory. Gives settings, and every password tried."""
    tried = []

    class Directory(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        async def validate_password(self, username, given):
            tried.append(given)
            await asyncio.sleep(0 if given == password else refusing_after)
            return given == password

    key = asyncssh.generate_private_key("ssh-ed25519")
    async with asyncssh.listen(
        "127.0.0.1",
        0,
        server_factory=Directory,
        server_host_keys=[key],
        process_factory=lambda process: process.exit(0),
    ) as server:
        port = server.get_port()
        yield {"protocol": "ssh", "address": "127.0.0.1", "port": port, "user": "ann"}, tried
