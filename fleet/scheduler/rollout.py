"""The rules that a run's hosts share, as plain state that any coordinator can hold."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from itertools import chain, repeat

from fleet.results import Status

Amount = int | str
"""A count, or a percentage of all hosts such as `10%`."""

Position = tuple[int, ...]
"""Where a step is in a playbook. Earlier steps sort first."""

BATCH_FAILED = "every host of batch"
"""Starts the reason for stopping after a batch in which no host succeeded."""

_FAILURES = (Status.FAILED, Status.UNREACHABLE, Status.UNKNOWN)


def _share(amount: Amount, total: int) -> float:
    return float(amount[:-1]) * total / 100 if isinstance(amount, str) else amount


class Rollout:
    """Batches, the failure budget and barriers."""

    def __init__(
        self,
        hosts: Sequence[str],
        batches: Sequence[Amount] = (),
        max_failures: Amount | None = None,
        stop_after_failed_batch: bool = True,
    ) -> None:
        self.batches: list[Sequence[str]] = []
        self.current = 0
        self.stopped: str | None = None
        """Why no further host may start."""
        sizes = [max(1, math.ceil(_share(size, len(hosts)))) for size in batches] or [len(hosts)]
        start = 0
        for size in chain(sizes, repeat(sizes[-1])):
            if start >= len(hosts):
                break
            self.batches.append(hosts[start : start + size])
            start += size
        self._batch_of = {host: at for at, batch in enumerate(self.batches) for host in batch}
        self._unfinished = [set(batch) for batch in self.batches]
        self._blocking_next_batch = [set(batch) for batch in self.batches]
        self._claimed: set[str] = set()
        self._failed = [0] * len(self.batches)
        self._budget = math.inf if max_failures is None else _share(max_failures, len(hosts))
        self._max_failures = max_failures
        self._stop_after_failed_batch = stop_after_failed_batch
        self._at_barrier: dict[str, Position] = {}

    def is_due(self, host: str) -> bool:
        """Whether the host can stop waiting, either to start or to be skipped."""
        return self.stopped is not None or self._batch_of[host] <= self.current

    def finish(self, host: str, status: Status) -> None:
        batch = self._batch_of[host]
        if host not in self._unfinished[batch]:
            return
        self._unfinished[batch].remove(host)
        self._at_barrier.pop(host, None)
        if status in _FAILURES:
            self._failed[batch] += 1
        if sum(self._failed) > self._budget and not self.stopped:
            self.stopped = f"more hosts failed than max_failures ({self._max_failures}) permits"
        self._unblock_next_batch(host)
        self._open_barrier()

    def may_claim(self, host: str) -> bool:
        """With items, the next batch starts when every earlier host has finished one item."""
        if host in self._claimed:
            self._unblock_next_batch(host)
        self._claimed.add(host)
        return self.stopped is None

    def _unblock_next_batch(self, host: str) -> None:
        self._blocking_next_batch[self._batch_of[host]].discard(host)
        while self.current < len(self.batches) - 1 and not self._blocking_next_batch[self.current]:
            all_failed = self._failed[self.current] == len(self.batches[self.current])
            if all_failed and self._stop_after_failed_batch and not self.stopped:
                self.stopped = f"{BATCH_FAILED} {self.current + 1} failed"
            self.current += 1

    def arrive(self, host: str, position: Position) -> None:
        self._at_barrier[host] = position
        self._open_barrier()

    def leave(self, host: str) -> None:
        self._at_barrier.pop(host, None)

    def is_held(self, host: str) -> bool:
        return host in self._at_barrier

    @property
    def held(self) -> int:
        return len(self._at_barrier)

    def _open_barrier(self) -> None:
        # A host whose `when` took it past one barrier to a later one is not waited for.
        if self.stopped:
            self._at_barrier.clear()
        elif self._at_barrier and len(self._at_barrier) >= len(self._unfinished[self.current]):
            first = min(self._at_barrier.values())
            self._at_barrier = {host: at for host, at in self._at_barrier.items() if at != first}


class Items(deque[str]):
    """The keys of the items that no host has claimed. Each is handed out once."""

    def claim(self) -> str | None:
        return self.popleft() if self else None

    def give_back(self, key: str) -> None:
        """Offer an item again. Use it only if the item cannot have been entered."""
        self.appendleft(key)
