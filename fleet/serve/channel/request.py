"""The server's end of one client's request."""

from __future__ import annotations

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import anyio

from fleet import events
from fleet.actions.paths import Paths
from fleet.api import Fleet
from fleet.errors import Code, FleetError
from fleet.inventory.host import SecretRef
from fleet.inventory.inventory import Inventory
from fleet.inventory.secrets import Secrets
from fleet.limb.caller import Caller
from fleet.redact import Secret
from fleet.serve.channel import codec
from fleet.serve.channel.wire import Message, Wire
from fleet.store.home import environment
from fleet.telemetry.parent import joined

current: ContextVar[Request] = ContextVar("request")
"""The request that this task works for."""

_NO_LENDER: Message = {
    "error": codec.dump_error(FleetError(Code.STOPPED, "the command that has the secret has gone"))
}


class Borrowed(Secrets):
    """Secrets as the client resolves them: in its environment, and never in the server's."""

    def __init__(self, wire: Wire) -> None:
        super().__init__()
        self.lent: dict[SecretRef, Secret] = {}
        self._wire = wire
        self._gone = False
        self._numbers = itertools.count()
        self._answers: dict[int, asyncio.Future[Message]] = {}
        self._asking: defaultdict[SecretRef, anyio.Lock] = defaultdict(anyio.Lock)

    async def resolve(self, ref: SecretRef) -> Secret:
        async with self._asking[ref]:
            if ref not in self.lent:
                answer = await self._ask(ref)
                if "error" in answer:
                    raise codec.load_error(answer["error"])
                self.lent[ref] = Secret(answer["value"])
            return self.lent[ref]

    def answered(self, message: Message) -> None:
        if (answer := self._answers.get(message["lent"])) and not answer.done():
            answer.set_result(message)

    def client_left(self) -> None:
        """An agent's plan that has yet to begin cannot be cancelled, and must not wait for ever."""
        self._gone = True
        for number in self._answers:
            self.answered({"lent": number, **_NO_LENDER})

    async def _ask(self, ref: SecretRef) -> Message:
        if self._gone:
            return _NO_LENDER
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._wire.post(borrow=number, reference=codec.dump(ref))
        try:
            return await self._answers[number]
        finally:
            del self._answers[number]


class Request:
    def __init__(self, fleet: Fleet, wire: Wire, message: Message) -> None:
        self.wire = wire
        self.verb: str = message["verb"]
        self.arguments: Message = message["arguments"]
        self.secrets = Borrowed(wire)
        self.scope = anyio.CancelScope()
        self.lines: asyncio.Queue[str | None] = asyncio.Queue()
        """What the client read on its stdin, for `fleet mcp`. None ends it."""
        self._fleet = fleet
        self._inventory = codec.load(Inventory, message["inventory"])
        self._paths = Paths(Path(message["workdir"]))
        self._variables: dict[str, str] = message["variables"]
        self._runs: set[str] = set()

    def fleet(self, caller: Caller | None = None) -> Fleet:
        """The server's limbs, with the client's inventory and working folder."""
        caller = caller or Caller(surface="cli", secrets=self.secrets)
        return self._fleet.view(caller, self._inventory, self._paths)

    @contextmanager
    def adopted(self) -> Iterator[None]:
        """Make the running task, and those that it starts, work as the client would have."""
        current.set(self)
        environment.set(self._variables)
        with joined(self._variables.get("TRACEPARENT")):
            yield

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Tell the client of the runs that are started for it."""

        def hear(event: events.Event) -> None:
            if isinstance(event, events.RunStarted) and current.get(None) is self:
                self._runs.add(event.run)
            if event.run in self._runs:
                self.wire.post(event=codec.dump_event(event))

        with self._fleet.engine.events.listening(hear):
            yield

    async def follow_client(self) -> None:
        while message := await self.wire.receive():
            if "lent" in message:
                self.secrets.answered(message)
            elif "line" in message:
                self.lines.put_nowait(message["line"])
            else:
                self.stop(message["stop"])
        self.stop("the command that started the run has gone")
        self.secrets.client_left()

    def stop(self, reason: str) -> None:
        """A run that is under way still gives its result."""
        runs = self._fleet.engine.runs
        for name in self._runs & runs.keys():
            runs[name].stop(reason)
        if not self._runs:
            self.scope.cancel()


class ShellSecrets(Secrets):
    """For the caller that outlasts commands: the asking command's, or else those kept."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[SecretRef, Secret] = {}
        """The credentials of the hosts that are held open, for when they reconnect."""

    async def resolve(self, ref: SecretRef) -> Secret:
        try:
            secret = await current.get().secrets.resolve(ref)
        except FleetError:
            if ref not in self.kept:
                raise
            return self.kept[ref]
        if ref in self.kept:
            self.kept[ref] = secret
        return secret
