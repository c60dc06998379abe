"""Bounded threads, and bounded caches that do each piece of work once.

Neither belongs to an event loop, so both serve one loop after another.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

V = TypeVar("V")

_ENTRY_BYTES = 300


class Memo(Generic[V]):
    """Keeps the results most recently used, up to about `megabytes` as told by `size_of`."""

    def __init__(self, megabytes: float, size_of: Callable[[V], int]) -> None:
        self._limit = megabytes * 2**20
        self._size_of = size_of
        self._size = 0
        self._kept: OrderedDict[Hashable, V] = OrderedDict()
        self._making: dict[Hashable, threading.Event] = {}
        self._lock = threading.RLock()

    def peek(self, key: Hashable) -> V | None:
        with self._lock:
            value = self._kept.get(key)
            if value is not None:
                self._kept.move_to_end(key)
            return value

    def put(self, key: Hashable, value: V) -> None:
        with self._lock:
            if key in self._kept:
                self._drop(key)
            self._kept[key] = value
            self._size += self._size_of(value) + _ENTRY_BYTES
            while self._size > self._limit and len(self._kept) > 1:
                self._drop(next(iter(self._kept)))

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        """For worker threads: blocks while another thread is making the same thing."""
        while True:
            with self._lock:
                if (value := self.peek(key)) is not None:
                    return value
                if (made := self._making.get(key)) is None:
                    made = self._making[key] = threading.Event()
                    break
            made.wait()
        try:
            value = make()
            self.put(key, value)
            return value
        finally:
            with self._lock:
                del self._making[key]
            made.set()

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self._size = 0

    def _drop(self, key: Hashable) -> None:
        self._size -= self._size_of(self._kept.pop(key)) + _ENTRY_BYTES


class Workers:
    """A few threads for one kind of work, so that a queue of OCR never delays a picture."""

    def __init__(self, name: str, most: int) -> None:
        self._pool = ThreadPoolExecutor(min(most, os.cpu_count() or 1), f"fleet-{name}")

    async def run(self, work: Callable[[], V]) -> V:
        """Cancelling drops work that has not begun. What has begun ends, and is cached."""
        return await asyncio.wrap_future(self._pool.submit(work))

    async def cached(self, memo: Memo[V], key: Hashable, make: Callable[[], V]) -> V:
        value = memo.peek(key)
        return value if value is not None else await self.run(lambda: memo.get(key, make))
