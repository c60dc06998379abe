"""An open RDP desktop. One task connects, follows redirections and keeps the picture current.

Input goes from `send` through `InputEncoder.events` and `Session.send_input` to
`RdpConnection.write`. A `Receiver` passes the server's packets to the `Session`. A second task,
the `Pacer`, makes round trips and keeps the picture from falling behind.
"""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import cast

import anyio

from fleet.errors import FINAL_CODES, Code, FleetError
from fleet.screen import Canvas, Rect
from fleet.transport import stages
from fleet.transport.base import Desktop, Route, Signal, Signals, Watcher
from fleet.transport.inputs import Button, Character, Input, Move, only_releases
from fleet.transport.limit import ConnectLimit
from fleet.transport.rdp import credentials, mcs
from fleet.transport.rdp.capabilities import Server
from fleet.transport.rdp.clipboard import Clipboard
from fleet.transport.rdp.connection import Closed, RdpConnection
from fleet.transport.rdp.encoder import InputEncoder
from fleet.transport.rdp.endings import AtDialog, Ended
from fleet.transport.rdp.logon import log_on
from fleet.transport.rdp.negotiation import NLA, Security, greet_console, secure
from fleet.transport.rdp.pacer import Pacer
from fleet.transport.rdp.receiver import Receiver
from fleet.transport.rdp.redirection import Redirected
from fleet.transport.rdp.remote_app import RemoteApp
from fleet.transport.rdp.session import Session
from fleet.transport.rdp.target import Target, client_name, first_target
from fleet.transport.tcp import ADDRESS_TIMEOUT

CHANNELS = (Clipboard,)
"""The virtual channels that every connection asks for."""

_MOST_REDIRECTIONS = 4
_CLOSE_TIMEOUT = 1.0
# Windows's logon banner holds a RemoteApp back, so after this long the screen is shown as it is.
_APP_SECONDS = 10.0
_PLUGGING_SECONDS = 1.0
_POINTER_SIDE = 64
# A round trip after typing waits this long first, so that its answer brings the desktop's reaction
# with it. RDP servers look at their screen only every 30 to 60 ms.
_DRAWING_TIME_A_KEY, _LONGEST_DRAWING_TIME = 0.004, 0.1


class RdpDesktop:
    def __init__(self, route: Route, canvas: Canvas, watcher: Watcher) -> None:
        self.signals = Signals(takeover=Signal.ABSENT)
        self._route = route
        self._canvas = canvas
        self._watcher = watcher
        self._target = first_target(route)
        self._encoder = InputEncoder(route.endpoint.layout)
        self._connection = RdpConnection(self._received)
        self._limit: ConnectLimit | None = None
        self._session: Session | None = None
        self._password_unchecked = False
        self._shown = self._gone = False
        self._first_move: int | None = None
        """The frame's generation when we first moved the pointer."""
        self._typed = 0
        self._dragging = self._prepared = False
        self._pacer: Pacer
        self._opened: asyncio.Future[BaseException | None]
        self._task: asyncio.Task[None]
        self._server: Server

    async def open(self) -> Desktop:
        self._opened = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run(), name=f"rdp {self._route.endpoint.name}")
        try:
            if error := await asyncio.shield(self._opened):
                raise error
        except BaseException:
            try:
                await self._stop()
            finally:
                self._connection.abort()
            raise
        return self

    @property
    def paints_pointer(self) -> bool:
        """weston always does. xrdp shows what its VNC server paints, until our first move."""
        if self._session and self._session.sends_surfaces:
            return True
        if self._server.is_rdp10 or not self._server.claims_windows:
            return False
        return self._first_move in (None, self._canvas.frame.generation)

    def check(self, inputs: Sequence[Input]) -> list[str]:
        return self._encoder.check(inputs, self._server)

    async def prepare_input(self) -> None:
        """GNOME plugs in a connection's keyboard and mouse when each is first used. What they
        send is lost until the applications have noticed them."""
        if self._server.shares_wayland and not self._prepared:
            self._live_session().send_input(self._encoder.idle_touch())
            await self._pacer.round_trip()
            await asyncio.sleep(_PLUGGING_SECONDS)
            self._prepared = True

    def send(self, inputs: Sequence[Input]) -> None:
        session = self._live_session()
        if not (session.picture.current or only_releases(inputs)):
            # The fence cannot catch this: the canvas keeps the old frame until the new one is done.
            raise FleetError(Code.GEOMETRY_CHANGED, "the server is setting up a new screen")
        if session.picture.spoilt and not (self._dragging or only_releases(inputs)):
            raise FleetError(Code.SCREEN_CHANGED, "a part of the picture is being fetched again")
        # A drag goes on, because stopping it would drop its load in the wrong place.
        if self._pacer.behind and not (self._dragging or only_releases(inputs)):
            raise FleetError(
                Code.SCREEN_CHANGED,
                f"the picture is {self._pacer.age:.1f} s behind the screen",
                "Try again. On a slow link, stop any video on the desktop, or lower its `size`.",
            )
        session.send_input(self._encoder.events(inputs, self._server))
        for each in inputs:
            self._typed += isinstance(each, Character)
            self._dragging = each.down if isinstance(each, Button) else self._dragging
        moves = (each for each in inputs if isinstance(each, Move))
        if self._first_move is None and (move := next(moves, None)):
            frame = self._canvas.frame
            if self.paints_pointer:
                # A move to where the pointer already is would leave its image in xrdp's picture.
                around = Rect(move.x, move.y, 1, 1).grown(_POINTER_SIDE, _POINTER_SIDE)
                session.ask_for(around.clipped(frame.bounds))
            self._first_move = frame.generation

    async def sync(self) -> bool:
        self._live_session()
        pacer, typed, self._typed = self._pacer, self._typed, 0
        await asyncio.sleep(min(typed * _DRAWING_TIME_A_KEY, _LONGEST_DRAWING_TIME))
        if await pacer.round_trip():
            return True
        await self._connection.drain()
        if pacer.closed:
            raise FleetError(Code.LIMB_GONE, "the RDP connection has ended")
        return False

    def idle(self) -> None:
        self._pacer.idle()

    async def refresh(self, *, doubt: bool = False) -> None:
        await self._pacer.catch_up(doubt=doubt)
        if doubt:
            self._live_session()

    async def get_clipboard(self) -> str | None:
        return await self._clipboard().get()

    async def offer_clipboard(self, text: str) -> None:
        await self._clipboard().offer(text)

    async def aclose(self) -> None:
        if self._gone and self._task.done():
            return
        first = not self._gone
        try:
            await self._stop()
            if first and self._session is not None:
                self._connection.write(mcs.disconnect_request())
                with anyio.move_on_after(_CLOSE_TIMEOUT, shield=True), suppress(FleetError):
                    await self._connection.linger()
        finally:
            if first:
                self._connection.abort()

    async def _stop(self) -> None:
        self._gone = True
        self._task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._task])

    def _live_session(self) -> Session:
        if self._gone or self._session is None or not self._connection.writable:
            raise FleetError(Code.LIMB_GONE, "the RDP connection has ended")
        return self._session

    def _clipboard(self) -> Clipboard:
        return cast(Clipboard, self._live_session().virtual[Clipboard])

    async def _run(self) -> None:
        try:
            await self._follow_redirections()
        except Exception as error:
            self._connection.abort()
            closing, self._gone = self._gone, True
            cause = error
            if isinstance(error, Closed) and (via := self._route.endpoint.via):
                cause = FleetError(error.code, f"the server or {via.name} closed the connection")
            if not self._shown:
                self._opened.set_result(cause)
            elif not closing:
                self._report(cause)

    def _report(self, error: Exception) -> None:
        if not isinstance(error, FleetError):
            fault = FleetError(Code.INTERNAL, f"the RDP client failed: {type(error).__name__}")
            fault.__cause__ = error
            self._watcher.lost("dropped", fault)
            return
        ending = error.ending if isinstance(error, Ended) else "dropped"
        gone = error.code is Code.UNREACHABLE
        self._watcher.lost(ending, FleetError(Code.LIMB_GONE, error.message) if gone else error)

    async def _follow_redirections(self) -> None:
        for redirections in range(_MOST_REDIRECTIONS + 1):
            try:
                await self._run_session(self._target)
            except Redirected as redirected:
                if self._route.endpoint.admin:
                    raise _not_redirected(redirected.target) from None
                stages.note(redirected_to=redirected.target.addresses[0])
                self._target = redirected.target
                self._connection.abort()
                self._connection, self._session = RdpConnection(self._received), None
            except FleetError as error:
                if redirections and not self._shown:
                    where = self._target.name or self._target.addresses[0]
                    raise error.again(f"redirected to {where}: {error.message}") from None
                raise
        raise FleetError(
            Code.UNREACHABLE,
            f"the server redirected more than {_MOST_REDIRECTIONS} times",
            "Check the broker, and the host's `load_balance_info`.",
        )

    async def _run_session(self, target: Target) -> None:
        """Connect to `target` and receive until the connection ends. Always raises the reason."""
        limit = None
        if self._shown:
            # The connector's stages and limit ended at the first picture, so a later redirection
            # needs a limit of its own.
            limit = self._limit = ConnectLimit(self._route.endpoint)
            self._route = replace(
                self._route, entering=lambda stage: None, be_patient=limit.set_patient
            )
        try:
            with limit.scope if limit else nullcontext():
                session, receiver = await self._reach_picture(target)
            self._limit = None
            if limit and limit.scope.cancelled_caught:
                raise Ended("dropped", "the machine redirected to did not answer")
            if not self._shown:
                self._shown = True
                self._opened.set_result(None)
            async with receiver.pacer.running(self._connection.abort):
                await receiver.until(
                    lambda: target.account.password is not None and session.refusal
                )
            assert session.refusal
            # Report a logoff, so that fleet does not reconnect with the same password.
            raise Ended("logoff", session.refusal.message, Code.AUTH_FAILED)
        finally:
            if self._session is not None:
                for channel in self._session.virtual.values():
                    channel.close()

    async def _reach_picture(self, target: Target) -> tuple[Session, Receiver]:
        route, connection = self._route, self._connection
        route.entering("tcp")
        address, sock = await self._dial(target)
        await connection.attach(sock)
        name = target.name or address
        security, certificate = await secure(connection, route, target, name)

        route.entering("sign-in")
        if security & NLA:
            await credentials.sign_in_by_nla(connection, route, name, certificate)
        if security == Security.NLA_WITH_VERDICT:
            await credentials.read_verdict(connection, route)
        if security == Security.RDSTLS:
            await credentials.sign_in_by_rdstls(connection, target)
        if route.endpoint.vm_id:
            security = await greet_console(connection)
        layout_id = self._encoder.layout.identifier
        data = mcs.client_data(
            route.endpoint.size, layout_id, client_name(), security, target.session_id
        )
        wanted = (*CHANNELS, RemoteApp) if route.endpoint.remote_app else CHANNELS
        channels = await mcs.open_channels(connection, data, wanted)

        session = Session(
            connection.write, channels, target, self._canvas, self._encoder, self.signals
        )
        receiver = Receiver(connection, session)
        if session.app and route.endpoint.remote_app:
            session.app.prepare(
                route.endpoint.remote_app,
                route.endpoint.machine,
                route.remembered,
                lambda windows: session.picture.show_only(windows, time.monotonic()),
            )
        has_password = target.account.password is not None
        self._password_unchecked = security == Security.TLS and has_password
        if self._password_unchecked:
            await self._log_on_gated(channels, target, session, receiver)
        else:
            # Windows says nothing while it fetches a licence, or while a broker starts a desktop.
            route.be_patient()
            await log_on(connection, channels, target, route)
        route.entering("picture")
        await receiver.until(lambda: session.picture.current or (has_password and session.refusal))
        if has_password and session.refusal:
            route.entering("sign-in")
            raise session.refusal
        if app := session.app:
            route.be_patient()
            end = time.monotonic() + _APP_SECONDS
            await receiver.until(lambda: app.started or time.monotonic() > end)
            if not (app.started or channels.is_rdp10):
                # xrdp offers RemoteApp, and may then show its whole desktop.
                raise app.not_started("no window of it appeared")
            await receiver.until(lambda: session.picture.current and session.picture.settled)
        assert session.server is not None
        self._session, self._server, self._pacer = session, session.server, receiver.pacer
        return session, receiver

    @property
    def logon_unconfirmed(self) -> bool:
        if self._session and self._session.app:
            return not self._session.app.started
        return self._password_unchecked and not (self._session and self._session.logged_on)

    async def _log_on_gated(
        self, channels: mcs.Channels, target: Target, session: Session, receiver: Receiver
    ) -> None:
        """Without NLA the password is part of the logon, and the server may never confirm it."""
        async with self._route.sign_in() as attempt:
            await log_on(self._connection, channels, target, self._route)
            try:
                await receiver.until(lambda: session.active)
                self._route.entering("picture")
                await receiver.until(
                    lambda: session.logged_on or session.refusal or session.picture.current
                )
            except AtDialog:
                attempt.accepted = True
                raise
            if session.refusal:
                self._route.entering("sign-in")
                raise session.refusal
            attempt.accepted = session.logged_on

    async def _dial(self, target: Target) -> tuple[str, socket.socket]:
        *earlier, last = target.addresses
        port, via = self._route.endpoint.port, self._route.endpoint.via
        # A gateway has its own time limit, and a sign-in that we cut short would count as refused.
        seconds = None if via and via.transport.kind == "hop" else ADDRESS_TIMEOUT
        for address in earlier:
            try:
                async with asyncio.timeout(seconds):
                    return address, await self._route.dial(address, port)
            except (FleetError, TimeoutError) as error:
                if isinstance(error, FleetError) and error.code in FINAL_CODES:
                    raise
        return last, await self._route.dial(last, port)

    def _received(self, count: int) -> None:
        self._watcher.received(count)
        if self._limit:
            self._limit.renew()


def _not_redirected(target: Target) -> Ended:
    return Ended(
        "logoff",
        f"`admin` means this very machine, but it redirects to {target.addresses[0]}",
        hint="Check that the account is an administrator there, or remove `admin`.",
    )
