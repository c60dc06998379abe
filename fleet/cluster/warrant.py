"""A worker's proof that its shard has not been handed to another."""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

import anyio
from temporalio.client import AsyncActivityCancelledError
from temporalio.service import RPCError, RPCStatusCode

from fleet.errors import Code, FleetError

# The rest is for clocks that run at different rates, and for a write that is on its way.
_TRUSTED_SHARE = 0.75
_RENEWALS = 8

Moment = tuple[float, ...]


def now() -> Moment:
    """The time on two clocks. One cannot be set back; the other counts any suspension."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME), time.time()
    return time.monotonic(), time.time()


class Warrant:
    """The server gives a shard up `timeout` after the last heartbeat that it received.

    This counts from the moment at which the last acknowledged one was sent, which is earlier.
    """

    def __init__(self, timeout: float, clock: Callable[[], Moment] = now) -> None:
        self.granted = anyio.Event()
        self._timeout = timeout
        self._clock = clock
        self._since = clock()
        self._valid = False

    def check(self) -> None:
        if not self._valid or self._age() > self._timeout * _TRUSTED_SHARE:
            raise FleetError(
                Code.LEASE_NOT_HELD,
                "this worker has lost touch with the cluster, so it sends nothing more",
                "Look at the machine before going on.",
            )

    async def keep(self, heartbeat: Callable[[timedelta], Awaitable[None]]) -> None:
        """Renew it, and return once it is gone for good."""
        try:
            while self._age() < self._timeout:
                sent = self._clock()
                try:
                    await heartbeat(timedelta(seconds=self._timeout / 2))
                except AsyncActivityCancelledError:
                    return
                except RPCError as error:
                    if error.status is RPCStatusCode.NOT_FOUND:
                        return
                else:
                    self._since, self._valid = sent, True
                    self.granted.set()
                await anyio.sleep(self._timeout / _RENEWALS)
        finally:
            self._valid = False

    def _age(self) -> float:
        return max(later - then for later, then in zip(self._clock(), self._since, strict=True))
