"""A limb's desktop and shell channels. Each connects on first use, and again after a drop."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

import anyio

from fleet.errors import FINAL_CODES, Code, FleetError
from fleet.inventory.host import Endpoint
from fleet.limb.connector import Connect, ConnectOptions, Connector, TransportFault
from fleet.limb.phases import Phases
from fleet.screen.live import LiveScreen
from fleet.transport.base import Desktop, Ending, Route, Shell

_Connection = TypeVar("_Connection", Desktop, Shell)

_BACKOFF = (0.25, 0.5, 1.0)
_PING_TIMEOUT = 3.0

Report = Callable[[Endpoint, float, FleetError | None], None]
"""Called after each attempt to connect, with the endpoint, the seconds taken and any error."""


class Channel(ABC, Generic[_Connection]):
    def __init__(self, endpoint: Endpoint, connector: Connector) -> None:
        self.endpoint = endpoint
        self.opened: float | None = None
        """When the latest connection was opened, as Unix time."""
        self.dialled = 0.0
        """When the latest attempt began, after any queueing, on the monotonic clock."""
        self.new_session: bool | None = None
        """Whether the account had no session before the latest logon, if the machine was asked."""
        self.phases = Phases()
        """Those of the latest attempt. The last, `desktop`, begins when the connection is open."""
        self.failure: FleetError | None = None
        """Why the latest attempt failed."""
        self._connector = connector
        self._link: _Connection | None = None
        self._lock = asyncio.Lock()
        self._attempts = 0

    @property
    def link(self) -> _Connection | None:
        """The connection, if it is alive."""
        return self._link if self._link and self.loss is None else None

    @property
    @abstractmethod
    def loss(self) -> FleetError | None:
        """Why the connection ended, or None if it is alive or was never opened."""

    @property
    def state(self) -> str:
        if self.link:
            return "connected"
        if self._lock.locked():
            return "connecting"
        return "lost" if self.opened else "failed" if self.failure else "closed"

    async def open(
        self, options: ConnectOptions, report: Report, *, explicit: bool = False
    ) -> _Connection:
        """Return the connection, and open it if needed. `explicit` is for an explicit reconnect."""
        attempts = self._attempts
        async with self._lock:
            if link := self.link:
                return link
            if not explicit:
                self._check_may_reconnect(waited_for_another=attempts != self._attempts)
            try:
                if self.opened and not explicit:
                    return await self._redial(options, report)
                return await self._dial(options, report)
            finally:
                self._attempts += 1

    async def probe(self, options: ConnectOptions) -> None:
        """Connect as far as `options` permit, and then disconnect."""
        async with self._lock:
            if not self.link:
                await (await self._connect(options)).aclose()

    async def answers(self) -> bool:
        """Whether the connection is alive and the server answers."""
        if link := self.link:
            with anyio.move_on_after(_PING_TIMEOUT):
                try:
                    await self._ping(link)
                except FleetError:
                    return False
                return True
        return False

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            with anyio.CancelScope(shield=True):
                await link.aclose()

    async def _connect(self, options: ConnectOptions) -> _Connection:
        async def start(connect: Connect, route: Route) -> _Connection:
            self.dialled, self.phases = time.monotonic(), Phases()
            link = await self._start(connect, self.phases.timing(route))
            self.phases.begin("desktop")
            return link

        return await self._connector.connect(self.endpoint, options, start)

    @abstractmethod
    async def _start(self, connect: Connect, route: Route) -> _Connection: ...

    @abstractmethod
    async def _ping(self, link: _Connection) -> None: ...

    def _check_may_reconnect(self, *, waited_for_another: bool) -> None:
        # A refused sign-in is not retried. Callers that waited for a failed attempt get its error.
        if (failure := self.failure) and (waited_for_another or failure.code is Code.AUTH_FAILED):
            raise failure.again()

    async def _dial(self, options: ConnectOptions, report: Report) -> _Connection:
        await self.close()
        began = time.monotonic()
        try:
            link = self._link = await self._connect(options)
        except FleetError as error:
            self.failure = error
            report(self.endpoint, time.monotonic() - began, error)
            raise
        self.failure, self.opened = None, time.time()
        report(self.endpoint, time.monotonic() - began, None)
        return link

    async def _redial(self, options: ConnectOptions, report: Report) -> _Connection:
        pauses = iter(_BACKOFF)
        give_up = time.monotonic() + min(self.endpoint.connect_timeout, options.within)
        while True:
            try:
                return await self._dial(options, report)
            except FleetError as error:
                final = error.code in (*FINAL_CODES, Code.LEASE_REVOKED)
                if final or isinstance(error, TransportFault):
                    raise
                if (pause := next(pauses, None)) is None or time.monotonic() + pause > give_up:
                    message = f"the link was lost and could not be re-made: {error.message}"
                    self.failure = FleetError(Code.LIMB_GONE, message)
                    raise self.failure from None
            await anyio.sleep(pause)


class ShellChannel(Channel[Shell]):
    _earlier_bytes = 0

    @property
    def loss(self) -> FleetError | None:
        if self._link and self._link.closed:
            message = f"the {self.endpoint.protocol.upper()} connection ended"
            return FleetError(Code.LIMB_GONE, message)
        return None

    @property
    def bytes_received(self) -> int:
        return self._earlier_bytes + (self._link.bytes_received if self._link else 0)

    async def close(self) -> None:
        self._earlier_bytes = self.bytes_received
        await super().close()

    async def _start(self, connect: Connect, route: Route) -> Shell:
        shell: Shell = await connect(route)
        return shell

    async def _ping(self, link: Shell) -> None:
        await link.ping()


class DesktopChannel(Channel[Desktop]):
    """Holds the live screen, and is the `Watcher` that the transport reports to."""

    loss: FleetError | None = None

    def __init__(
        self, endpoint: Endpoint, connector: Connector, on_person: Callable[[str], None]
    ) -> None:
        super().__init__(endpoint, connector)
        self.screen = LiveScreen(lambda: not self._link or self._link.paints_pointer)
        self.bytes_received = 0
        self.last_heard = 0.0
        self.ending: Ending | None = None
        self._on_person = on_person
        self._connecting: Route | None = None

    def pointer_moved(self) -> None:
        self._on_person("the mouse moved at the machine")
        self.screen.wake()

    def received(self, count: int) -> None:
        self.bytes_received += count
        self.last_heard = time.monotonic()
        if self._connecting:
            self._connecting.heard()

    def lost(self, ending: Ending, error: FleetError) -> None:
        self.ending, self.loss = ending, error
        if ending == "displaced":
            self._on_person("someone else logged on to the session")
        self.screen.wake()

    def gone(self) -> FleetError:
        """Return the error for an action that needs the connection after it has ended."""
        again = "It is not re-made unasked: use `reconnect`."
        why = self.loss.message if self.loss else "the link closed"
        if self.ending == "displaced":
            return FleetError(Code.LEASE_REVOKED, why, again)
        return FleetError(Code.LIMB_GONE, why, again if self.ending == "logoff" else None)

    def _check_may_reconnect(self, *, waited_for_another: bool) -> None:
        if self.ending in ("displaced", "logoff"):
            raise self.gone()
        super()._check_may_reconnect(waited_for_another=waited_for_another)

    async def _start(self, connect: Connect, route: Route) -> Desktop:
        earlier, self._connecting = self.loss, route
        try:
            desktop: Desktop = await connect(route, self.screen.canvas, self)
        finally:
            self._connecting = None
        if self.loss is earlier:
            self.ending = self.loss = None
        if self.opened:
            self.screen.causes.pointer = None
        return desktop

    async def _ping(self, link: Desktop) -> None:
        await link.sync()
        await link.refresh(doubt=True)
