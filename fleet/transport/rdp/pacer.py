"""Knows how old the picture is, and keeps it from falling behind.

A VNC client asks for each update. An RDP server sends them unasked, so on a slow link they queue
up, and bytes keep arriving while the picture grows older. Only a round trip tells its age: when
the answer is here, the picture is at least as new as the question.

The pacer makes a round trip when a caller wants one, and often while the screen is busy. If an
answer is stuck behind a flood of repaints, the link is congested. The pacer then turns updates
off, waits for the queue to empty, and fetches one whole picture at a time until the flood is over.
A busy screen that nobody watches stays turned off.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio

from fleet.transport.rdp.probes import BUSY_BYTES, LAG, Flooded, NewScreen, Probes
from fleet.transport.rdp.session import Session

# Input is refused if the picture is known to be older than this, plus the time of a round trip.
_OLDEST_FOR_INPUT = 1.5
_BUSY_PAUSE = 0.2
# A screen is busy if it sends `BUSY_BYTES` within this time, and does so three times in a row.
_BUSY_SECONDS, _BUSY_TIMES = 1.0, 3
# A flood is over when a whole picture comes this fast, or changes no more tiles than a clock does.
_QUICK_PICTURE, _FEW_TILES = 0.1, 4
_FIRST_RECALIBRATION = 15.0


class Pacer:
    def __init__(self, session: Session) -> None:
        self.closed = False
        self._session = session
        self._probes = Probes(session)
        self._shown_at = time.monotonic()
        self._wanted = self._answered = self._confirmed = 0
        """Numbers of round trips: the last that was asked for, that ended, and that gave proof."""
        self._ended = asyncio.Event()
        self._idle = self._congested = self._calibrated = False
        self._busy_times = self._callers = 0

    @property
    def age(self) -> float:
        """At most how many seconds the picture is behind the screen."""
        return time.monotonic() - self._shown_at

    @property
    def behind(self) -> bool:
        """Whether the picture is too old for input. A quiet link gives no reason to think so."""
        limit = _OLDEST_FOR_INPUT + self._probes.usual_time
        unanswered = self._probes.work and time.monotonic() - self._probes.asked_at > limit
        return self.age > limit and (self._session.paused or self._congested or unanswered)

    @property
    def expects_answer(self) -> bool:
        """Whether silence after `ask` means that the connection is dead."""
        can_ask = self._session.markers.work or not (self._idle and self._session.paused)
        return self._calibrated and self._probes.work and can_ask

    def ask(self) -> int:
        self._wanted += 1
        self._session.news.set()
        return self._wanted

    def idle(self) -> None:
        self._idle = not self._callers

    async def round_trip(self) -> bool:
        """Return True once the server has read all that was sent, or False if there is no proof."""
        self._idle, number = False, self.ask()
        self._callers += 1
        try:
            while self._answered < number and not self.closed:
                if self._calibrated and not (self._probes.work or self._session.paused):
                    break
                self._ended.clear()
                await self._ended.wait()
        finally:
            self._callers -= 1
        return self._confirmed >= number

    async def catch_up(self, *, doubt: bool) -> None:
        """Wait until the picture is current, or as new as this link can make it."""
        self._idle = False
        # The first answer may come after a long queue or a stall, and then be old itself.
        for _ in range(2):
            stopped = self._session.paused and not self._congested
            if not (doubt or stopped) and self.age <= LAG + self._probes.usual_time:
                return
            if not await self.round_trip() or (self._congested and not self.behind):
                return
            doubt = False

    @asynccontextmanager
    async def running(self, on_fault: Callable[[], None]) -> AsyncIterator[None]:
        """Run the pacer's task. If it fails, call `on_fault`, and raise its error at the end."""
        task = asyncio.create_task(self._run())
        task.add_done_callback(lambda _: None if task.cancelled() else on_fault())
        try:
            yield
        finally:
            self.closed = True
            self._ended.set()
            task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])
            if not task.cancelled():
                task.result()

    async def _run(self) -> None:
        session = self._session
        while True:
            while not session.picture.current:
                session.news.clear()
                await session.news.wait()
            self._probes, self._calibrated, self._congested = Probes(session), False, False
            with suppress(NewScreen):
                await self._follow_screen()

    async def _follow_screen(self) -> None:
        probes, log = self._probes, self._session.picture.log
        calibrate_at, gap = 0.0, _FIRST_RECALIBRATION
        while True:
            try:
                good = self._session.markers.work or probes.spots_work
                if time.monotonic() >= calibrate_at and not (good or self._session.paused):
                    # A server that gave no answer may only have been slow or busy, so try again.
                    calibrate_at, gap = time.monotonic() + gap, gap * 2
                    self._begin()
                    await probes.calibrate()
                if not self._calibrated:
                    self._calibrated = True
                    self._ended.set()
                    self.ask()
                probes.asked_at = math.inf
                await self._next_round_trip()
            except Flooded:
                self._session.pause()
                self._congested = self._calibrated = True
            log.restart()

    async def _next_round_trip(self) -> None:
        session, probes, log = self._session, self._probes, self._session.picture.log
        began = time.monotonic()

        def wanted() -> bool:
            return self._wanted > self._answered or (session.paused and not self._idle)

        if not await probes.until(wanted, _BUSY_PAUSE):
            await probes.until(lambda: wanted() or (log.volume > BUSY_BYTES and not session.paused))
        if not wanted():
            quickly = time.monotonic() - began < _BUSY_SECONDS
            self._busy_times = self._busy_times + 1 if quickly else 0
            if self._idle and self._busy_times >= _BUSY_TIMES and probes.work and session.can_pause:
                session.pause()
                return
            if not (session.markers.work or probes.spots_work):
                return  # A whole repaint would only make the screen busier.
        if session.paused:
            number = self._wanted
            await probes.drain()
            if self._idle:
                self._answered = number  # It was only the keepalive that asked.
                self._ended.set()
                return
        busy, number = log.volume > BUSY_BYTES, self._wanted
        began = self._begin()
        if await (self._resume() if session.paused else probes.round_trip(busy=busy)):
            self._confirmed, self._shown_at = number, began
        self._answered, probes.asked_at = number, math.inf
        self._ended.set()

    async def _resume(self) -> bool:
        session, probes = self._session, self._probes
        before, began = session.picture.frame, time.monotonic()
        probes.resuming = True
        answered = await probes.repaint(only_once=self._congested)
        probes.resuming = False
        slow = time.monotonic() - began > _QUICK_PICTURE + probes.usual_time
        changing = len(session.picture.frame.changed_tiles(before)) > _FEW_TILES
        self._congested &= answered and slow and changing
        self._busy_times = 0
        if self._congested:
            session.pause()
            return answered
        return answered or await probes.round_trip(busy=False)

    def _begin(self) -> float:
        self._session.picture.log.restart()
        self._probes.asked_at = time.monotonic()
        return self._probes.asked_at
