"""/mcp: Streamable HTTP, on which each token is one agent."""

from __future__ import annotations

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
from fleet.serve.mcp.client import Context
from fleet.serve.mcp.server import build_server
from fleet.serve.web.site import Site

_LARGEST_REQUEST = 32 * 1024 * 1024


class Agents:
    """An ASGI application, behind the `Guard`."""

    def __init__(self, fleet: Fleet, site: Site) -> None:
        self._agents = {
            token.name: Agent(fleet, site.policy, token.name)
            for token in site.tokens
            if token.role == "agent"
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
        succeeded = False

        async def noting_status(message: Message) -> None:
            nonlocal succeeded
            succeeded |= 200 <= message.get("status", 0) < 300
            await send(message)

        await self._sessions.handle_request(scope, receive, noting_status)
        if scope["method"] == "DELETE" and succeeded:
            # The session has ended. Release its leases as soon as no input is under way.
            for handle in self._agents[name].fleet.handles:
                handle.linger = 0
                handle.release_lease()

    def _agent_for(self, context: Context) -> Agent:
        return self._agents[cast(Request, context.request).scope["token"].name]
