"""A machine's screen as it changes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

from fleet.screen.canvas import Canvas
from fleet.screen.changes.causes import STOPS_INPUT, WORTH_SHOWING, Causes, ignored_areas
from fleet.screen.changes.differences import Change
from fleet.screen.frame import Frame
from fleet.screen.geometry import Rect


class LiveScreen:
    """The current frame, and a way to wait for the next."""

    def __init__(self, paints_pointer: Callable[[], bool] = lambda: False) -> None:
        self.canvas = Canvas(self._arrived)
        self.frame = self.canvas.frame
        self.causes = Causes(paints_pointer)
        self.listeners: list[Callable[[Frame], None]] = []
        self._waiters: set[asyncio.Future[None]] = set()

    async def wait(self, seconds: float) -> None:
        """Until the next frame, a `wake`, or the time is up."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[None] = loop.create_future()
        timer = loop.call_later(seconds, _finish, waiter)
        self._waiters.add(waiter)
        try:
            await waiter
        finally:
            timer.cancel()
            self._waiters.discard(waiter)

    def wake(self) -> None:
        for waiter in self._waiters:
            _finish(waiter)

    def changes(
        self, before: Frame, after: Frame, area: Rect | None = None, *, strict: bool = False
    ) -> list[Change]:
        """The changes that are not ambient, ours or ignored. `strict` adds motion and hover."""
        return self.causes.having(WORTH_SHOWING if strict else STOPS_INPUT, before, after, area)

    def differs(self, before: Frame, after: Frame) -> bool:
        """Whether the screen was reset between two frames, or has `changes`."""
        return before.epoch != after.epoch or bool(self.changes(before, after))

    def restless_areas(self, ignore: Sequence[tuple[int, int, int, int]] = ()) -> list[Rect]:
        """The areas that are known to change by themselves, and those of an `ignore` setting."""
        return self.causes.ambient_areas() + ignored_areas(ignore, self.frame)

    def _arrived(self, frame: Frame) -> None:
        before, self.frame = self.frame, frame
        self.causes.learn(before, frame)
        for listener in self.listeners:
            listener(frame)
        self.wake()


def _finish(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
