"""One agent's MCP session, over lines of text from stdin or from the private channel."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

from fleet.api import Fleet
from fleet.serve.mcp.policy import AgentPolicy

Read = Callable[[], Awaitable[str | None]]
"""Gives the next line, or None at the end."""
Write = Callable[[str], Awaitable[None]]


class _Lines:
    """As much of a text file as the SDK's stdio transport uses."""

    def __init__(self, read: Read, write: Write) -> None:
        self._read = read
        self.write = write

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._read()) is not None:
            if line.strip():
                yield line

    async def flush(self) -> None:
        """Each `write` is already whole."""


async def serve_lines(fleet: Fleet, policy: AgentPolicy, read: Read, write: Write) -> None:
    """Until `read` ends. The agent's limbs, leases and held keys end with it."""
    from mcp.server.stdio import stdio_server

    from fleet.serve.mcp.agent import Agent
    from fleet.serve.mcp.server import build_server

    lines = cast(Any, _Lines(read, write))
    async with (
        Agent(fleet, policy, "agent", fleet.caller.secrets) as agent,
        stdio_server(lines, lines) as (incoming, outgoing),
    ):
        server = build_server(lambda _: agent)
        await server.run(incoming, outgoing, server.create_initialization_options())
