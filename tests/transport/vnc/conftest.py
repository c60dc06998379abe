import asyncio
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace

import anyio
import pytest

from fleet.inventory.host import Endpoint
from fleet.screen import Canvas
from fleet.transport import vnc
from tests.support.routes import Recorder, route_to
from tests.transport.vnc.scripted import Peer


@pytest.fixture
async def connect(tmp_path):
    """Connects to an endpoint. `frames` has each commit, and `painted` its `paints_pointer`."""
    async with AsyncExitStack() as stack:

        async def connect(endpoint, **overrides):
            link = SimpleNamespace(watcher=Recorder(), frames=[], painted=[], desktop=None)

            def on_frame(frame):
                link.frames.append(frame)
                link.painted.append(link.desktop and link.desktop.paints_pointer)

            async def send(*inputs):
                link.desktop.check(inputs)
                link.desktop.send(inputs)
                await link.desktop.sync()

            link.canvas, link.send = Canvas(on_frame), send
            route = route_to(endpoint, tmp_path, **overrides)
            with anyio.fail_after(30):
                link.desktop = await vnc.connect(route, link.canvas, link.watcher)
            stack.push_async_callback(link.desktop.aclose)
            return link

        yield connect


@pytest.fixture
async def serve():
    """Runs `script(peer)` for each connection, and gives the endpoint. A failed script fails."""
    servers, tasks = [], []

    async def serve(script, **settings):
        async def run(reader, writer):
            tasks.append(asyncio.current_task())
            try:
                with suppress(EOFError, OSError, asyncio.CancelledError):
                    await script(Peer(reader, writer))
            finally:
                writer.close()

        servers.append(await asyncio.start_server(run, "127.0.0.1", 0))
        port = servers[-1].sockets[0].getsockname()[1]
        return Endpoint("scripted", "vnc", "127.0.0.1", port, **settings)

    yield serve
    for server in servers:
        server.close()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks)
