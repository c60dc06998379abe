"""A command's end of the channel."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from fleet import events
from fleet.actions import Action
from fleet.api import Fleet
from fleet.errors import Code, FleetError
from fleet.inventory.host import Host, SecretRef
from fleet.inventory.secrets import Secrets
from fleet.results import HostResult, Problem, RunResult, Status
from fleet.serve.daemon import codec
from fleet.serve.daemon.address import find
from fleet.serve.daemon.wire import Message, Wire, connected
from fleet.telemetry import relay

if TYPE_CHECKING:
    from fleet.playbook.prepare import Executor
    from fleet.playbook.request import PlayRequest
    from fleet.vision.looks import Look

# The environment variables that a request carries. The server asks for secrets one by one.
_VARIABLES = ("SSH_AUTH_SOCK", "FLEET_SCREENSHOTS", "TRACEPARENT")


class ServerGone(FleetError):
    def __init__(self) -> None:
        super().__init__(Code.OUTCOME_UNKNOWN, "`fleet serve` ended before it answered.")


class Stopped(FleetError):
    def __init__(self) -> None:
        super().__init__(Code.STOPPED, "`fleet serve` stopped the request.", "Run it again.")


async def list_limbs(home: Path) -> list[Message]:
    """The running server's limbs. There are none if no server is running."""
    async with connected(find(home)) as wire:
        return await submit(wire, "limbs", {}) if wire else []


async def submit(
    wire: Wire,
    verb: str,
    arguments: Message,
    fleet: Fleet | None = None,
    hear: Callable[[Message], None] = lambda message: None,
) -> Any:
    """Send one request and return its result. Meanwhile, answer the server's calls for secrets.

    The request uses `fleet`'s inventory and working folder. `hear` gets every other message.
    """
    wire.post(
        verb=verb,
        arguments=arguments,
        inventory=codec.dump(fleet.inventory) if fleet else {"hosts": {}},
        workdir=fleet.paths.workdir if fleet else Path.cwd(),
        variables={name: os.environ[name] for name in _VARIABLES if name in os.environ},
    )
    async with anyio.create_task_group() as lending:
        last = await _listen(wire, fleet.caller.secrets if fleet else Secrets(), lending, hear)
        lending.cancel_scope.cancel()
    if last is None:
        raise ServerGone
    if "stopped" in last:
        raise Stopped
    if "error" in last:
        raise codec.load_error(last["error"])
    return last["result"]


async def _listen(
    wire: Wire, own: Secrets, lending: TaskGroup, hear: Callable[[Message], None]
) -> Message | None:
    async def lend(number: int, reference: SecretRef) -> None:
        try:
            wire.post(lent=number, value=(await own.resolve(reference)).reveal())
        except FleetError as error:
            wire.post(lent=number, error=codec.dump_error(error))

    while (message := await wire.receive()) and not message.keys() & {"result", "error", "stopped"}:
        if "borrow" in message:
            lending.start_soon(lend, message["borrow"], codec.load(SecretRef, message["reference"]))
        else:
            hear(message)
    return message


class RemoteFleet(Fleet):
    """A `Fleet` that sends its runs to the server. If there is none, they run here."""

    _wire: Wire | None = None
    has_remote_run = False
    """Whether the server has started a run for us. If so, `stop` still gives a result."""

    def stop(self, reason: str = "the run was stopped", grace: float = 0.0) -> None:
        super().stop(reason, grace)
        if self._wire:
            self._wire.post(stop=reason, grace=grace)

    async def do(self, pattern: str, action: Action, **limits: Any) -> RunResult:
        arguments = {"pattern": pattern, "action": codec.dump_action(action), **limits}
        if answer := await self._ask_server("do", arguments):
            return codec.load(RunResult, answer["run"])
        return await super().do(pattern, action, **limits)

    async def looks(self, pattern: str, **limits: Any) -> tuple[list[Look], RunResult]:
        if answer := await self._ask_server("looks", {"pattern": pattern, **limits}):
            looks = [codec.load_look(each) for each in answer.get("looks", ())]
            return looks, codec.load(RunResult, answer["run"])
        return await super().looks(pattern, **limits)

    async def submit(self, request: PlayRequest, executor: Executor | None = None) -> RunResult:
        can_send = executor is None and _can_be_sent(request, self.paths.workdir)
        if can_send and (answer := await self._ask_server("play", codec.dump_play(request))):
            return codec.load(RunResult, answer["run"])
        return await super().submit(request, executor)

    async def _ask_server(self, verb: str, arguments: Message) -> Message | None:
        seen = _RemoteRun(self)

        def hear(message: Message) -> None:
            self.has_remote_run = True
            seen.hear(message)

        async with connected(find(self.home)) as self._wire:
            if self._wire is None:
                return None
            try:
                answer: Message = await submit(self._wire, verb, arguments, self, hear)
            except ServerGone as error:
                if seen.started is None:
                    raise
                answer = {"run": codec.dump(seen.cut_short(seen.started, error))}
            finally:
                self._wire, self.has_remote_run = None, False
        return answer


class _RemoteRun:
    """Passes a run's events to our listeners, and gives a result even if the server dies."""

    relayed = False

    def __init__(self, fleet: Fleet) -> None:
        self.started: events.RunStarted | None = None
        self.caller = fleet.caller
        self.hosts: Sequence[Host] = ()
        self.ended: dict[str, HostResult] = {}
        self._fleet = fleet
        self._relayed = relay.Relayed()
        self._is_over = False

    def stop(self, reason: str, grace: float = 0.0) -> None:
        """`RemoteFleet.stop` tells the server."""

    def hear(self, message: Message) -> None:
        event, runs = codec.load_event(message["event"]), self._fleet.engine.runs
        if isinstance(event, events.RunStarted):
            self.started = event
            self._relayed = relay.Relayed.of(message.get("trace_id"), message.get("exports"))
            known = self._fleet.inventory.hosts
            self.hosts = [known[name] for name in event.hosts if name in known]
            self.ended = dict.fromkeys(message.get("ended", ()), HostResult(status=Status.UNKNOWN))
            # Telemetry asks the engine about a run as it starts.
            runs[event.run] = self
        elif isinstance(event, events.HostEnded):
            self.ended[event.host] = event.result
        try:
            self._emit(event)
        finally:
            runs.pop(event.run, None)

    def cut_short(self, started: events.RunStarted, error: FleetError) -> RunResult:
        unknown = HostResult(status=Status.UNKNOWN, error=Problem.of(error))
        hosts = {name: self.ended.get(name, unknown) for name in started.hosts}
        result = RunResult(run=started.run, trace_id="", hosts=hosts)
        if not self._is_over:
            self._emit(events.RunEnded(started.run, result))
        return result

    def _emit(self, event: events.Event) -> None:
        self._is_over |= isinstance(event, events.RunEnded)
        with relay.relaying(self._relayed):
            self._fleet.engine.events.emit(event)


def _can_be_sent(request: PlayRequest, workdir: Path) -> bool:
    """Whether the server can open the playbook. /dev/stdin is another file in each process."""
    if not isinstance(request.playbook, str | os.PathLike):
        return False
    path = (workdir / request.playbook).as_posix()
    return not path.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
