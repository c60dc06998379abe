"""The one process of a state folder that holds limbs open, and answers the private channel."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import anyio
from anyio.abc import SocketAttribute, SocketStream

from fleet.api import Fleet
from fleet.errors import FleetError, bad_request
from fleet.faults import as_fleet_error
from fleet.results import RunResult
from fleet.serve.daemon import address, codec
from fleet.serve.daemon.held import HeldHosts
from fleet.serve.daemon.request import Request
from fleet.serve.daemon.wire import LOOPBACK, Message, Wire
from fleet.serve.mcp.policy import AgentPolicy
from fleet.serve.web.site import Site

_CHECK_SECONDS = 0.25
_WIND_DOWN_SECONDS = 10.0


class Server:
    def __init__(self, fleet: Fleet, at: address.Address) -> None:
        self.ending = anyio.Event()
        self._fleet = fleet
        self._address = at
        self._held = HeldHosts(fleet)
        self._requests: set[Request] = set()
        self._clients = 0
        self._last_busy = time.monotonic()
        self._verbs: dict[str, Callable[[Request], Awaitable[Any]]] = {
            "do": self._do,
            "play": self._play,
            "looks": self._looks,
            "limbs": self._limbs,
            "mcp": self._mcp,
            "web": self._web,
            "stop": self._stop,
        }

    async def housekeep(self, idle: float | None) -> None:
        """Close hosts whose lease has ended, until the server ends.

        With `idle`, end the server after that many seconds with nothing open, or when its address
        file has been deleted.
        """
        while not self.ending.is_set():
            await anyio.sleep(_CHECK_SECONDS)
            await self._held.drop_ended_leases()
            if self._clients or self._held:
                self._last_busy = time.monotonic()
            if idle is not None and not self._clients:
                lost = not address.is_published(self._fleet.home)
                if lost or time.monotonic() - self._last_busy > idle:
                    self.ending.set()

    async def wind_down(self) -> None:
        """Stop every request, and give each the time to tell its client."""
        self.ending.set()
        for request in self._requests:
            request.stop("`fleet serve` was ended")
        with anyio.move_on_after(_WIND_DOWN_SECONDS, shield=True):
            while self._requests:
                await anyio.sleep(0.02)

    async def receive(self, stream: SocketStream) -> None:
        self._clients += 1
        try:
            async with Wire(stream) as wire:
                if self.ending.is_set() or not await wire.greet_client(self._address):
                    return
                if message := await wire.receive():
                    wire.post(**await self._answer(wire, message))
        finally:
            self._clients -= 1
            self._last_busy = time.monotonic()

    async def _answer(self, wire: Wire, message: Message) -> Message:
        try:
            request = Request(self._fleet, wire, message)
        except (KeyError, ValueError):
            refusal = bad_request("`fleet serve` cannot read this request.", codec.MISMATCH)
            return {"error": codec.dump_error(refusal)}
        answer: Message = {"stopped": True}
        self._requests.add(request)
        try:
            async with anyio.create_task_group() as following:
                following.start_soon(request.follow_client)
                with request.scope:
                    if not self.ending.is_set():
                        answer = await self._outcome(request)
                following.cancel_scope.cancel()
        finally:
            self._requests.discard(request)
        return answer

    async def _outcome(self, request: Request) -> Message:
        try:
            with request.client_context(), unwrapped():
                return {"result": await self._verbs[request.verb](request)}
        except Exception as error:
            return {"error": codec.dump_error(as_fleet_error(error))}

    async def _do(self, request: Request) -> Message:
        arguments = dict(request.arguments)
        arguments["action"] = codec.load_action(arguments["action"])
        with request.forwarding_events():
            return await self._recorded(await self._held.do(request, **arguments))

    async def _play(self, request: Request) -> Message:
        play = codec.load_play(request.arguments)
        with request.forwarding_events():
            return await self._recorded(await request.fleet().submit(play))

    async def _looks(self, request: Request) -> Message:
        with request.forwarding_events():
            looks, run = await request.fleet().looks(**request.arguments)
        dumped = [await anyio.to_thread.run_sync(codec.dump_look, look) for look in looks]
        return {"looks": dumped, **await self._recorded(run)}

    async def _recorded(self, run: RunResult) -> Message:
        """Flush the journal, since the next command may read it. The run reports a failed write."""
        with suppress(FleetError):
            await self._fleet.flush_journal()
        return {"run": codec.dump(run)}

    async def _limbs(self, request: Request) -> list[Message]:
        return self._held.listing()

    async def _mcp(self, request: Request) -> None:
        from fleet.serve.mcp.lines import serve_lines  # The MCP library is slow to load.

        async def write(line: str) -> None:
            request.wire.post(line=line)

        policy = codec.load(AgentPolicy, request.arguments)
        await serve_lines(request.fleet(), policy, request.lines.get, write)

    async def _web(self, request: Request) -> None:
        from fleet.serve.web.hosting import hosting  # The web libraries are slow to load.

        done = anyio.Event()
        async with hosting(request.fleet(), codec.load(Site, request.arguments), done) as port:
            request.wire.post(port=port)
            await done.wait()

    async def _stop(self, request: Request) -> None:
        self.ending.set()


@contextmanager
def unwrapped() -> Iterator[None]:
    """If an ExceptionGroup holds only one error, raise that error itself."""
    try:
        yield
    except ExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from None


@asynccontextmanager
async def serving(fleet: Fleet, idle: float | None = None) -> AsyncIterator[Server | None]:
    """Act as the state folder's server while the block lasts. Gives None if another one does."""
    async with await anyio.create_tcp_listener(local_host=LOOPBACK) as listener:
        port = listener.extra(SocketAttribute.local_port)
        if (at := address.claim(fleet.home, fleet.presence, port)) is None:
            yield None
            return
        server = Server(fleet, at)
        # Shielded, so that on Ctrl-C the clients' runs are stopped with results, not cut off.
        answering = anyio.CancelScope(shield=True)

        async def answer() -> None:
            with answering:
                await listener.serve(server.receive)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(answer)
            tasks.start_soon(server.housekeep, idle)
            try:
                yield server
            finally:
                address.withdraw(fleet.home)
                await server.wind_down()
                answering.cancel()
