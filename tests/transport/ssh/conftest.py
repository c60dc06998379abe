import asyncio
from dataclasses import replace

import asyncssh
import pytest

from fleet.inventory.host import Endpoint
from fleet.transport.ssh import connect
from tests.support.routes import route_to


@pytest.fixture(autouse=True)
def dot_ssh(tmp_path, monkeypatch):
    """The controller's ~/.ssh, which is never the real one."""
    folder = tmp_path / "controller" / ".ssh"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    return folder


@pytest.fixture(scope="module")
def sshd(module_sshds):
    return module_sshds()


@pytest.fixture
async def reach(tmp_path):
    """`await reach(endpoint, route={...}, **changes)` gives a shell that is closed afterwards."""
    shells = []

    async def reach(endpoint, route=None, **changes):
        shells.append(
            await connect(route_to(replace(endpoint, **changes), tmp_path, **route or {}))
        )
        return shells[-1]

    yield reach
    for shell in reversed(shells):
        await shell.aclose()


@pytest.fixture
async def shell(reach, sshd):
    return await reach(sshd.endpoint)


@pytest.fixture
async def scripted():
    """`await scripted(**options)` starts an asyncssh server and gives its endpoint."""
    servers = []

    class Open(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

    async def start(server_factory=Open, **options):
        key = asyncssh.generate_private_key("ssh-ed25519")
        servers.append(
            await asyncssh.create_server(
                server_factory, "127.0.0.1", 0, server_host_keys=[key], **options
            )
        )
        return Endpoint("scripted", "ssh", "127.0.0.1", servers[-1].get_port(), user="ann")

    yield start
    for server in servers:
        server.close()


@pytest.fixture
async def listener():
    """`await listener(handler)` serves plain TCP and gives the port."""
    servers = []

    async def start(handler):
        servers.append(await asyncio.start_server(handler, "127.0.0.1", 0))
        return servers[-1].sockets[0].getsockname()[1]

    yield start
    for server in servers:
        server.close()
