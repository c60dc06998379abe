"""One agent's MCP session, over lines of text from stdin or from the private channel."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

from mcp.server.stdio import stdio_server

from fleet.api import Fleet
from fleet.serve.mcp.agent import Agent
from fleet.serve.mcp.policy import AgentPolicy
from fleet.serve.mcp.server import build_server

Read = Callable[[], Awaitable[str | None]]
"""Returns the next line, or None at the end."""
Write = Callable[[str], Awaitable[None]]


class _Lines:
    """The few methods of a text file that the MCP library's stdio transport calls."""

    def __init__(self, read: Read, write: Write) -> None:
        self._read = read
        self.write = write

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._read()) is not None:
            if line.strip():
                yield line

    async def flush(self) -> None:
        """Nothing is buffered: each `write` sends a whole message."""


async def serve_lines(fleet: Fleet, policy: AgentPolicy, read: Read, write: Write) -> None:
    """Serve until `read` returns None. Then release the agent's limbs, leases and held keys."""
    lines = cast(Any, _Lines(read, write))
    async with (
        Agent(fleet, policy, "agent") as agent,
        stdio_server(lines, lines) as (incoming, outgoing),
    ):
        server = build_server(lambda _: agent)
        await server.run(incoming, outgoing, server.create_initialization_options())
