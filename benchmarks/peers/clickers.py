"""Other VNC clients, each as a way to click the patch and return once its new colour is in."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import cache
from importlib import import_module
from typing import Any

from benchmarks import patch
from benchmarks.peers.bare_vnc import BareVnc

Clicker = Callable[[], Awaitable[None]]


@asynccontextmanager
async def bare(port: int, password: str) -> AsyncIterator[Clicker]:
    async def click() -> None:
        client.click_and_see()

    with closing(BareVnc(port, password)) as client:
        yield click


@asynccontextmanager
async def vncdotool(port: int, password: str, *, no_delay: bool) -> AsyncIterator[Clicker]:
    """Its protocol class on our own loop, which spares it the thread hops of its `api` module."""
    loop, reactor = asyncio.get_running_loop(), _reactor()
    factory = import_module("vncdotool.client").VNCDoToolFactory()
    factory.password, factory.nocursor = password, True
    reactor.connectTCP("127.0.0.1", port, factory)
    client = await factory.deferred.asFuture(loop)
    if no_delay:
        client.transport.setTcpNoDelay(True)

    async def click() -> None:
        before = client.screen.getpixel(patch.PROBE)
        client.mouseMove(*patch.CENTRE).mousePress(1)
        while client.screen.getpixel(patch.PROBE) == before:
            await client.refreshScreen(incremental=True).asFuture(loop)

    try:
        await client.refreshScreen().asFuture(loop)
        yield click
    finally:
        client.transport.loseConnection()


@asynccontextmanager
async def asyncvnc(port: int, password: str, *, incremental: bool) -> AsyncIterator[Clicker]:
    """By `screenshot()`, as its README shows, or by driving its update loop by hand."""
    x, y = patch.PROBE

    async def click() -> None:
        before = bytes(client.video.data[y, x])
        client.mouse.move(*patch.CENTRE)
        client.mouse.click()
        while bytes(client.video.data[y, x]) == before:
            if incremental:
                client.video.refresh()
                await client.read()
            else:
                await client.screenshot()

    async with import_module("asyncvnc").connect("127.0.0.1", port, password=password) as client:
        await client.screenshot()
        yield click


@cache
def _reactor() -> Any:
    """It must be installed before vncdotool is imported."""
    import_module("twisted.internet.asyncioreactor").install(asyncio.get_running_loop())
    return import_module("twisted.internet.reactor")
