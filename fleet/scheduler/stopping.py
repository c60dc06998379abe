"""Stopping a run without losing sight of what it has sent.

A stop cancels all of the run's work at once, except each action that has recorded its intent. That
is shielded for a few seconds, in which it starts no new input but may see the outcome of the last.
"""

from __future__ import annotations

from collections.abc import Awaitable
from typing import Any, TypeVar

import anyio

from fleet.errors import Code, FleetError
from fleet.screen import Frame

GRACE_SECONDS = 5.0

_T = TypeVar("_T")


class Stop:
    def __init__(self) -> None:
        self.reason: str | None = None
        self.scope = anyio.CancelScope()
        """Holds all of the run's work."""
        self.sending: set[anyio.CancelScope] = set()
        """The scope of each action that may have sent something."""

    def request(self, reason: str, grace: float) -> None:
        for scope in self.sending:
            scope.deadline = min(scope.deadline, anyio.current_time() + grace)
            # The first request shields the action. A request without grace cancels it at once.
            scope.shield = bool(grace) and (scope.shield or not self.reason)
        self.reason = self.reason or reason
        self.scope.cancel()


class StopObserver:
    """The `StepObserver` of one action. Perform the action through `watch`."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._scope = anyio.CancelScope()

    async def watch(self, action: Awaitable[_T]) -> _T:
        try:
            with self._scope:
                result = await action
        finally:
            self._stop.sending.discard(self._scope)
        if self._scope.cancelled_caught:
            await anyio.sleep_forever()  # The time is up, so the run's own cancellation arrives.
        return result

    def check_stop(self) -> None:
        if self._stop.reason:
            raise FleetError(Code.STOPPED, self._stop.reason)

    def about_to_send(self, screen: Frame | None) -> None:
        self._stop.sending.add(self._scope)

    def delivered(self, data: dict[str, Any], before: Frame | None) -> None:
        """Only a playbook records this."""
