"""`fleet mcp`: an agent on this process's stdin and stdout."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from contextlib import suppress

import anyio

from fleet.api import Fleet
from fleet.serve.channel import codec
from fleet.serve.channel.address import find
from fleet.serve.channel.client import submit
from fleet.serve.channel.wire import connected
from fleet.serve.lines import serve_lines
from fleet.serve.mcp.policy import AgentPolicy


class Stdio:
    """Takes both streams for good. Whatever else prints, even at exit, goes to stderr."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self._in, self._out = os.dup(0), os.dup(1)
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123 (not a path on Windows)
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()

    def start(self) -> None:
        # A daemon of our own, as a read of stdin cannot be cancelled.
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._pump, args=(loop,), name="fleet-stdin", daemon=True).start()

    def end(self) -> None:
        """As if the client had closed stdin."""
        self._lines.put_nowait(None)

    async def read(self) -> str | None:
        return await self._lines.get()

    async def write(self, line: str) -> None:
        try:
            await anyio.to_thread.run_sync(self._write, line.encode(), abandon_on_cancel=True)
        except OSError:
            self.end()

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._out, rest) :]

    def _pump(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), os.fdopen(self._in, "rb") as stdin:
                for line in stdin:
                    text = line.decode("utf-8-sig", errors="replace")
                    loop.call_soon_threadsafe(self._lines.put_nowait, text)
            loop.call_soon_threadsafe(self.end)


async def serve_stdio(fleet: Fleet, policy: AgentPolicy, stdio: Stdio) -> None:
    """In the running server if there is one, so that its connections are the agent's too."""
    stdio.start()
    async with connected(find(fleet.engine.home)) as wire:
        if wire is None:
            await serve_lines(fleet, policy, stdio.read, stdio.write)
            return
        replies: asyncio.Queue[str | None] = asyncio.Queue()

        async def pass_in() -> None:
            while (line := await stdio.read()) is not None:
                wire.post(line=line)
            wire.post(line=None)

        async def pass_out() -> None:
            while (line := await replies.get()) is not None:
                await stdio.write(line)

        # Not a task group, which would wrap the server's refusal.
        inward, outward = asyncio.create_task(pass_in()), asyncio.create_task(pass_out())
        try:
            await submit(
                wire,
                "mcp",
                codec.dump(policy),
                fleet,
                lambda each: replies.put_nowait(each["line"]),
            )
            replies.put_nowait(None)
            await outward
        finally:
            inward.cancel()
            outward.cancel()
