"""An action's time limit. It is paused for work that must not be cut off half-way."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

GRACE_SECONDS = 3.0
"""After its deadline, an action has this long to report its own error before it is cancelled."""


class TimeLimit:
    def __init__(self, timeout: float) -> None:
        self._loop = asyncio.get_running_loop()
        self.timeout = timeout
        self.deadline = self._loop.time() + timeout
        self.scope = anyio.CancelScope()
        self._cancel_at = self.deadline + GRACE_SECONDS
        self._timer: asyncio.TimerHandle | None = None

    @property
    def remaining(self) -> float:
        """Seconds until the deadline."""
        return self.deadline - self._loop.time()

    def allow_more(self, seconds: float) -> None:
        self.deadline += seconds
        self._cancel_at += seconds

    @contextmanager
    def deadline_enforced(self) -> Iterator[None]:
        """Cancel the block if it outlasts the deadline and its grace. The code after it runs."""
        self._cancel_if_overdue()
        try:
            with self.scope:
                yield
        finally:
            if self._timer:
                self._timer.cancel()

    @contextmanager
    def deadline_paused(self, *, uses_up_timeout: bool = False) -> Iterator[None]:
        """Keep the deadline from cancelling work that ends by itself, such as one search.

        Afterwards the action has as much time left as before, unless `uses_up_timeout` is true.
        """
        left, was_paused = self.remaining, self._cancel_at == math.inf
        self._cancel_at = math.inf
        try:
            yield
        finally:
            now = self._loop.time()
            if not uses_up_timeout:
                self.deadline = max(self.deadline, now + left)
            if not was_paused:
                self._cancel_at = max(self.deadline, now) + GRACE_SECONDS

    def _cancel_if_overdue(self) -> None:
        # A pause always leaves the whole grace, so looking this often is never late. That spares
        # each pause the cost of moving a timer.
        left = self._cancel_at - self._loop.time()
        if left > 0:
            self._timer = self._loop.call_later(min(left, GRACE_SECONDS), self._cancel_if_overdue)
        else:
            self.scope.cancel()
