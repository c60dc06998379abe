"""/mcp: Streamable HTTP, on which each token is one agent."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import cast

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from fleet.api import Fleet
from fleet.serve.mcp.agent import Agent
from fleet.serve.mcp.server import Context, build_server
from fleet.serve.web.site import Site

_LARGEST_REQUEST = 32 * 1024 * 1024


class Agents:
    """An ASGI application, behind the `Guard`."""

    def __init__(self, fleet: Fleet, site: Site) -> None:
        names = [token.name for token in site.tokens if token.role == "agent"]
        self._agents = {
            name: Agent(fleet, site.policy, name, fleet.caller.secrets) for name in names
        }
        self._sessions = StreamableHTTPSessionManager(
            build_server(self._agent_for), max_request_body_size=_LARGEST_REQUEST
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for agent in self._agents.values():
                await stack.enter_async_context(agent)
            async with self._sessions.run():
                yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["token"].name
        # With this, the SDK lets only the token that began a session use it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=name, scopes=[]))

        async def watch_for_leaving() -> Message:
            message = await receive()
            # Before 2026-07-28, MCP lets a call go on without its client. Its leases must not.
            if (
                message["type"] == "http.disconnect"
                and "call" in scope
                and not scope["call"].done()
            ):
                self._end_leases(name, only_acting=True)
            return message

        await self._sessions.handle_request(scope, watch_for_leaving, send)
        if scope["method"] == "DELETE":
            self._end_leases(name, only_acting=False)

    def _agent_for(self, context: Context) -> Agent:
        scope = cast(Request, context.request).scope
        scope["call"] = asyncio.current_task()
        return self._agents[scope["token"].name]

    def _end_leases(self, name: str, *, only_acting: bool) -> None:
        """At once, or as soon as the input that is under way has ended."""
        for grip in self._agents[name].caller.grips.values():
            if grip.run or not only_acting:
                grip.linger = 0
                grip.release_lease()
