"""Bounded threads, and bounded caches that do each piece of work once.

Neither belongs to an event loop, so both serve one loop after another.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar
from weakref import WeakSet

from cachetools import LRUCache, cached

P = ParamSpec("P")
V = TypeVar("V")

_ENTRY_BYTES = 300


class Memo(Generic[V]):
    """Keeps the results most recently used, up to about `megabytes` as told by `size_of`."""

    every: ClassVar[WeakSet[Memo[Any]]] = WeakSet()

    def __init__(self, megabytes: float, size_of: Callable[[V], int]) -> None:
        limit = megabytes * 2**20
        # A result that is larger than the limit is kept too, on its own.
        self._kept: LRUCache[Hashable, V] = LRUCache(
            limit, lambda value: min(size_of(value) + _ENTRY_BYTES, limit)
        )
        self._lock = threading.Condition()

        @cached(self._kept, key=lambda key, make: key, condition=self._lock)
        def get(key: Hashable, make: Callable[[], V]) -> V:
            """For worker threads: blocks while another thread is making the same thing."""
            return make()

        self.get = get
        Memo.every.add(self)

    def peek(self, key: Hashable) -> V | None:
        with self._lock:
            return self._kept.get(key)

    def put(self, key: Hashable, value: V) -> None:
        with self._lock:
            self._kept[key] = value

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()


class Workers:
    """A few threads for one kind of work, so that a queue of OCR never delays a picture."""

    def __init__(self, name: str, most: int) -> None:
        self._pool = ThreadPoolExecutor(min(most, os.cpu_count() or 1), f"fleet-{name}")

    async def run(self, work: Callable[P, V], *args: P.args, **kwargs: P.kwargs) -> V:
        """Cancelling drops work that has not begun. What has begun ends, and is cached."""
        return await asyncio.wrap_future(self._pool.submit(work, *args, **kwargs))

    async def cached(self, memo: Memo[V], key: Hashable, make: Callable[[], V]) -> V:
        value = memo.peek(key)
        return value if value is not None else await self.run(memo.get, key, make)
