"""Feeding a session from its link: fairly to other hosts, and noticing when it goes dead."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from fleet.transport.rdp.endings import Ended
from fleet.transport.rdp.link import Closed, Link
from fleet.transport.rdp.mcs import Disconnected
from fleet.transport.rdp.session import Session

# The event loop is given back after this much decoding.
_TURN = 0.002
KEEPALIVE = 15.0


class Pump:
    def __init__(self, link: Link, session: Session) -> None:
        self._link = link
        self._session = session
        self._quiet_since = self._turn_began = time.monotonic()
        self._probing = False

    async def until(self, condition: Callable[[], bool]) -> None:
        try:
            while not condition():
                await self._step()
        except (Closed, Disconnected) as error:
            if self._session.last_words:
                raise self._session.last_words from None
            if isinstance(error, Disconnected) and error.requested:
                # Servers that send no error info end a session this way.
                raise Ended("logoff", "the session ended") from None
            raise

    async def _step(self) -> None:
        picture = self._session.picture
        if (packet := self._link.take_packet()) is not None:
            for _ in self._session.receive(packet):
                await self._share()
            await self._share()
            if time.monotonic() >= picture.due(silent=False):
                picture.settle(time.monotonic())
            return
        due, probe_due = picture.due(silent=True), self._quiet_since + KEEPALIVE
        arrived = await self._link.more(max(0, min(due, probe_due) - time.monotonic()))
        now = self._turn_began = time.monotonic()
        if arrived:
            self._quiet_since, self._probing = now, False
        elif self._link.closed:
            return
        elif due <= probe_due:
            picture.settle(now)
        else:
            self._probe(now)

    async def _share(self) -> None:
        if time.monotonic() - self._turn_began > _TURN:
            await asyncio.sleep(0)
            self._turn_began = time.monotonic()

    def _probe(self, now: float) -> None:
        if self._probing and self._session.answers:
            raise Ended("dropped", "the server stopped answering")
        self._quiet_since, self._probing = now, True
        self._session.probe()
