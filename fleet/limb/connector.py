"""Opens connections: loads the transport, opens the hops, and applies the limits and the gate."""

from __future__ import annotations

import asyncio
import importlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from socket import socket
from typing import Any, TypeVar

import anyio

from fleet.errors import Code, FleetError
from fleet.faults import internal_error
from fleet.inventory.host import Endpoint
from fleet.inventory.secrets import Secrets
from fleet.limb.gate import Gate, account_of
from fleet.limb.ticket import redeemed
from fleet.protocols import TRANSPORTS, TransportSpec
from fleet.redact import Secret
from fleet.store.pins import Pins
from fleet.store.remembered import Remembered
from fleet.transport import stages
from fleet.transport.base import Attempt, Dialer, Route, Shell, Stage
from fleet.transport.hops import Hop, StreamDialer, dialer_through, naming_hop
from fleet.transport.limit import ConnectLimit
from fleet.transport.tcp import handshake_limit
from fleet.transport.trust import Trust

_T = TypeVar("_T")

Connect = Callable[..., Awaitable[Any]]
"""A transport's `connect` function."""


_WAITED_FOR: dict[Stage, str] = {
    "protocol": "accepted the connection but did not answer",
    "tls": "did not finish the TLS handshake",
    "trust": "did not identify itself",
    "sign-in": "did not finish the sign-in",
    "picture": "sent no picture",
    "forwarding": "did not reach the machine behind it",
}


@dataclass(frozen=True, slots=True)
class ConnectOptions:
    """One caller's settings for opening a connection."""

    secrets: Secrets
    gate: Gate
    within: float = math.inf
    """Seconds to wait at most. A `connect_timeout` that the host sets applies too."""
    sign_in: bool = True
    """If false, the attempt raises `Reached` before any credential is sent."""


class Reached(FleetError):
    """The server answered and is trusted, and the attempt stopped there as asked."""

    def __init__(self) -> None:
        super().__init__(Code.STOPPED, "stopped before the sign-in")


class TransportFault(FleetError):
    """A transport's code could not be imported, or raised something other than `FleetError`."""

    def __init__(self, spec: TransportSpec, what: str, cause: BaseException, stage: str) -> None:
        package = TRANSPORTS.distribution_of(spec.name)
        super().__init__(
            Code.INTERNAL,
            f"the {spec.name} transport ({spec.module}) {what}: {internal_error(cause).message}",
            f"This is a fault in {package}. FLEET_DEBUG=1 prints the traceback to report.",
            data={"stage": stage},
        )


@dataclass(slots=True)
class _Tunnel:
    """The one connection to a `via` host, which all the hosts behind it share."""

    shell: Shell | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0
    failure: FleetError | None = None
    failed_at: float = 0.0


class Connector:
    """Opens connections for all the limbs of a process, and holds the tunnels that they share."""

    def __init__(self, pins: Pins, remembered: Remembered | None = None) -> None:
        self._pins = pins
        self._remembered = remembered
        self._tunnels: dict[Endpoint, _Tunnel] = {}
        self._loaded: dict[str, Connect] = {}
        self._importing = asyncio.Lock()

    def retain(self, endpoint: Endpoint) -> None:
        """Count a user of each tunnel on the way to `endpoint`."""
        if endpoint.via:
            self._tunnels.setdefault(endpoint.via, _Tunnel()).users += 1
            self.retain(endpoint.via)

    async def release(self, endpoint: Endpoint) -> None:
        if endpoint.via:
            tunnel = self._tunnels[endpoint.via]
            tunnel.users -= 1
            if not tunnel.users:
                del self._tunnels[endpoint.via]
                if tunnel.shell:
                    await tunnel.shell.aclose()
            await self.release(endpoint.via)

    async def connect(
        self,
        endpoint: Endpoint,
        options: ConnectOptions,
        start: Callable[[Connect, Route], Awaitable[_T]],
        dial: Dialer | None = None,
    ) -> _T:
        """Call `start` with the transport's `connect` and a route, within the connect timeout.

        Without `dial`, the endpoint's hops are opened first. An error's data names its `stage`.
        """
        if endpoint.ticket:
            endpoint = await redeemed(endpoint, endpoint.ticket)
        try:
            password, phrase = [
                await options.secrets.resolve(reference) if reference else None
                for reference in (endpoint.password, endpoint.passphrase)
            ]
        except FleetError as error:
            raise FleetError(
                error.code, error.message, error.hint, data={"stage": "settings"}
            ) from None
        spec = endpoint.transport
        connect = await self._load(spec)
        dial = dial or await dialer_through(self._hops_to(endpoint, options))
        async with handshake_limit(endpoint.place, spec.max_handshakes):
            limit = ConnectLimit(endpoint, options.within)
            with limit.scope:
                progress = _Progress(endpoint, options, password, limit)
                trust = Trust(endpoint, self._pins)
                route = Route(
                    endpoint, progress.dialling(dial), trust, password, phrase, progress.sign_in,
                    progress.entering, options.secrets.resolve, progress.heard, limit.set_patient,
                    self._remembered,
                )  # fmt: skip
                try:
                    return await start(connect, route)
                except FleetError as error:
                    error.data.setdefault("stage", progress.stage)
                    raise
                except (Exception, SystemExit) as error:
                    raise TransportFault(spec, "failed", error, progress.stage) from None
        what = _WAITED_FOR.get(progress.stage)
        within = f"within {limit.seconds:g} s"
        raise FleetError(
            Code.TIMEOUT if what else Code.UNREACHABLE,
            f"{endpoint.address}:{endpoint.port} {what or 'did not answer'} {within}",
            f"Check that it serves {endpoint.protocol.upper()} there, or raise `connect_timeout`."
            + (f" {spec.hint_if_silent}".rstrip() if progress.stage == "protocol" else ""),
            data={"stage": progress.stage},
        )

    def _hops_to(self, endpoint: Endpoint, options: ConnectOptions) -> list[Hop]:
        if not (via := endpoint.via):
            return []
        opening = self._open_hop if via.transport.kind == "hop" else self._open_tunnel
        tunnel = Hop(via.name, partial(opening, via, replace(options, sign_in=True)))
        return [*self._hops_to(via, options), tunnel]

    async def _open_hop(self, hop: Endpoint, options: ConnectOptions, dial: Dialer) -> StreamDialer:
        """A proxy or a gateway keeps nothing open. Each machine has its own connection to it."""

        async def dial_through(address: str, port: int) -> Any:
            try:
                return await self.connect(
                    hop, options, lambda connect, route: connect(route, address, port), dial
                )
            except FleetError as error:
                raise naming_hop(hop.name, error) from None

        return dial_through

    async def _open_tunnel(
        self, via: Endpoint, options: ConnectOptions, dial: Dialer
    ) -> StreamDialer:
        tunnel, asked_at = self._tunnels[via], time.monotonic()
        async with tunnel.lock:
            if tunnel.shell and not tunnel.shell.closed:
                return tunnel.shell.open_tunnel
            # Hosts that waited for a failed attempt share its error. A refused sign-in is final.
            if tunnel.failure and (
                tunnel.failed_at >= asked_at or tunnel.failure.code is Code.AUTH_FAILED
            ):
                raise tunnel.failure.with_traceback(None)
            if tunnel.shell:
                await tunnel.shell.aclose()
            try:
                shell: Shell = await self.connect(
                    via, options, lambda connect, route: connect(route), dial
                )
            except FleetError as error:
                tunnel.failure, tunnel.failed_at = error, time.monotonic()
                raise
            tunnel.shell, tunnel.failure = shell, None
            return shell.open_tunnel

    async def _load(self, spec: TransportSpec) -> Connect:
        """Import a transport in a thread, so that open connections keep running meanwhile."""
        if spec.name not in self._loaded:
            async with self._importing:
                if spec.name not in self._loaded:
                    self._loaded[spec.name] = await anyio.to_thread.run_sync(_import, spec)
        return self._loaded[spec.name]


def _import(spec: TransportSpec) -> Connect:
    try:
        connect: Connect = importlib.import_module(spec.module).connect
    except (Exception, SystemExit) as error:
        raise TransportFault(spec, "could not be loaded", error, "settings") from None
    return connect


@dataclass(slots=True)
class _Progress:
    """Tracks the stage of one attempt to connect, and takes its password through the gate."""

    endpoint: Endpoint
    options: ConnectOptions
    password: Secret | None
    limit: ConnectLimit
    stage: Stage = "tcp"

    def entering(self, stage: Stage) -> None:
        if stage == "sign-in" and not self.options.sign_in:
            raise Reached
        self.stage = stage
        stages.note(server=self.endpoint.name, stage=stage)
        if stage == "tcp":
            self.limit.set_patient(False)
        self.limit.renew()

    def heard(self) -> None:
        # Earlier stages are short. A server that keeps talking in one is not making progress.
        if self.stage in ("sign-in", "picture"):
            self.limit.renew()

    def dialling(self, dial: Dialer) -> Dialer:
        """A proxy or a gateway has its own timeout, whose error names it. Ours waits meanwhile."""

        async def dial_untimed(address: str, port: int) -> socket:
            with self.limit.paused():
                return await dial(address, port)

        via = self.endpoint.via
        return dial_untimed if via and via.transport.kind == "hop" else dial

    @asynccontextmanager
    async def sign_in(self) -> AsyncIterator[Attempt]:
        self.entering("sign-in")
        if self.password is None:
            yield Attempt()
            return
        async with AsyncExitStack() as stack:
            # The timeout is paused while this host waits for its turn at the gate.
            with self.limit.paused():
                turn = self.options.gate.sign_in(account_of(self.endpoint), self.password)
                attempt = await stack.enter_async_context(turn)
            yield attempt
