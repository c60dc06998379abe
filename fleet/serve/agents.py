"""What an operator grants to agents, and one agent's MCP session over lines of text."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fleet.api import Fleet
from fleet.inventory.host import Capability

if TYPE_CHECKING:
    from fleet.serve.mcp.agent import Agent

Read = Callable[[], Awaitable[str | None]]
"""Gives the next line, or None at the end."""
Write = Callable[[str], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class AgentTerms:
    allow: frozenset[Capability]
    limit: str | None
    workdir: Path
    forbidden: frozenset[Path]

    def agent(self, fleet: Fleet, name: str) -> Agent:
        from fleet.serve.mcp.agent import Agent
        from fleet.serve.mcp.policy import AgentPolicy

        policy = AgentPolicy(self.allow, self.limit, self.workdir, self.forbidden)
        return Agent(fleet, policy, name, fleet.caller.secrets)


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


async def serve_lines(fleet: Fleet, terms: AgentTerms, read: Read, write: Write) -> None:
    """Until `read` ends. The agent's limbs, leases and held keys end with it."""
    from mcp.server.stdio import stdio_server

    from fleet.serve.mcp.server import build_server

    lines = cast(Any, _Lines(read, write))
    async with (
        terms.agent(fleet, "agent") as agent,
        stdio_server(lines, lines) as (incoming, outgoing),
    ):
        server = build_server(lambda _: agent)
        await server.run(incoming, outgoing, server.create_initialization_options())
