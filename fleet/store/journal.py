"""Writing the journal: grouped commits, on a thread of their own."""

from __future__ import annotations

import asyncio
import itertools
import json
import queue
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import anyio

from fleet.errors import Code, FleetError
from fleet.screen import Frame
from fleet.store import traces
from fleet.store.home import environment
from fleet.store.schema import Row, ScreenRow, TileRow, connect, write_rows

_CLOSING_SECONDS = 3.0
_GATHER_SECONDS = 0.02
_WRITES_PER_CHECKPOINT = 16


class KeptScreen(NamedTuple):
    """A frame to store. The writer turns it into rows, since that takes compression."""

    run: str
    host: str
    kind: str
    frame: Frame
    pointer: tuple[int, int] | None = None
    expected: str | None = None


Entry = Row | KeptScreen | traces.TracedStep


@dataclass(slots=True)
class _Write:
    rows: Sequence[Entry]
    done: asyncio.Future[None] | None = None
    durable: bool = False


def screenshots() -> Literal["all", "failures", "none"]:
    """What `FLEET_SCREENSHOTS` allows. `failures` limits the trace to what led to a failure."""
    setting = environment.get().get("FLEET_SCREENSHOTS", "").strip().lower()
    if setting in ("none", "no", "off", "false", "0"):
        return "none"
    return "failures" if setting.startswith("fail") else "all"


def keeps_screens() -> bool:
    """Pictures cannot be scrubbed, so `FLEET_SCREENSHOTS=none` keeps none."""
    return screenshots() != "none"


class Journal:
    """A new row replaces an earlier one with the same key.

    Within one transaction, rows from `put` are written after those from `commit`.
    """

    def __init__(self, home: Path) -> None:
        self._home = home
        self._queue: queue.SimpleQueue[list[_Write] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="fleet-journal", daemon=True)
        self._connection: sqlite3.Connection | None = None
        self._unwritten: list[Entry] = []
        self._gathered: list[Entry] = []
        self._awaited: list[_Write] = []
        self._waiting = 0
        self._unsynced_writes = itertools.count(1)
        self._is_gathering = False
        self._thread.start()

    def put(self, *rows: Entry) -> None:
        """Write the rows soon, all or none. Once written they survive a crash, not a power cut."""
        if not self._is_gathering:
            # Wait a little: a `commit` usually follows, and one transaction then does for both.
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._end_gathering)
            self._is_gathering = True
        self._gathered += rows

    async def commit(self, *rows: Row) -> None:
        """Return once these rows, and all put before them, are on the disk."""
        await self._wait(_Write(rows, durable=True))

    async def flush(self) -> None:
        """Return once readers can see all that was put."""
        await self._wait(_Write(()))

    async def ready(self) -> None:
        """Raise now if the journal cannot be opened."""
        if self._connection is None:
            await self.flush()

    async def aclose(self) -> None:
        self._send_to_writer()
        self._queue.put(None)
        await anyio.to_thread.run_sync(self._thread.join, _CLOSING_SECONDS)

    async def _wait(self, write: _Write) -> None:
        loop = asyncio.get_running_loop()
        write.done = loop.create_future()
        self._awaited.append(write)
        self._waiting += 1
        if self._waiting == 1:
            self._send_to_writer()
        elif len(self._awaited) == 1:
            # Waking the writer is costly, so a crowd does it once for each pass of the event loop.
            loop.call_soon(self._send_to_writer)
        try:
            await write.done
        finally:
            self._waiting -= 1

    def _end_gathering(self) -> None:
        self._is_gathering = False
        self._send_to_writer()

    def _send_to_writer(self) -> None:
        if self._awaited or self._gathered:
            # Rows from `put` go last, so that an action's intent never overwrites its outcome.
            self._queue.put([*self._awaited, _Write(self._gathered)])
        self._awaited, self._gathered = [], []

    def _serve(self) -> None:
        closing = False
        while not closing:
            batch = [self._queue.get()]
            while not self._queue.empty():
                batch.append(self._queue.get())
            closing = None in batch
            writes = [write for each in batch for write in each or ()]
            if writes or self._unwritten:
                self._answer(writes, self._attempt(writes))
        if self._connection:
            self._connection.close()

    def _attempt(self, writes: list[_Write]) -> FleetError | None:
        rows = self._unwritten + [row for write in writes for row in write.rows]
        try:
            self._write(rows, any(write.durable for write in writes))
        except Exception as error:
            # Rows from `put` are tried again later. A failed `commit` is not: nothing is sent.
            self._unwritten += [row for write in writes if not write.done for row in write.rows]
            if isinstance(error, FleetError):
                return error
            return FleetError(Code.JOURNAL_FAILED, f"the journal cannot be written: {error}")
        self._unwritten = []
        return None

    def _write(self, rows: list[Entry], durable: bool) -> None:
        connection = self._connection = self._connection or connect(self._home)
        if not rows:
            return
        with nullcontext() if durable else self._without_sync(connection), connection:
            connection.execute("BEGIN IMMEDIATE")
            write_rows(connection, _expanded(connection, rows))

    @contextmanager
    def _without_sync(self, connection: sqlite3.Connection) -> Iterator[None]:
        """For a write that no input waits for. It needs no sync, and may empty SQLite's log."""
        connection.execute("PRAGMA synchronous = NORMAL")
        try:
            if next(self._unsynced_writes) % _WRITES_PER_CHECKPOINT == 0:
                # SQLite then writes over its log, which syncs sooner than a file that grows.
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            yield
        finally:
            connection.execute("PRAGMA synchronous = FULL")

    def _answer(self, writes: list[_Write], error: FleetError | None) -> None:
        if waiting := [write.done for write in writes if write.done]:
            with suppress(RuntimeError):  # The loop has closed.
                waiting[0].get_loop().call_soon_threadsafe(_resolve, waiting, error)


def _resolve(waiting: list[asyncio.Future[None]], error: FleetError | None) -> None:
    for future in waiting:
        if future.done():
            continue
        if error:
            future.set_exception(error.again())
        else:
            future.set_result(None)


def _expanded(connection: sqlite3.Connection, rows: list[Entry]) -> Iterator[Row]:
    tiles, traced = {}, []
    for row in rows:
        if isinstance(row, traces.TracedStep):
            traced.append(row)
        elif isinstance(row, KeptScreen):
            frame = row.frame
            tiles.update({tile.digest: tile for tile in frame.tiles})
            digests = zlib.compress(b"".join([tile.digest for tile in frame.tiles]))
            pointer = json.dumps(row.pointer) if row.pointer else None
            yield ScreenRow(*row[:3], *frame.size, digests, pointer, row.expected)
        else:
            yield row
    for row in traces.rows_of(connection, traced) if traced else ():
        if isinstance(row, TileRow):
            tiles.pop(row.digest, None)
        yield row
    for digest in traces.missing(connection, "tiles", tiles):
        yield TileRow(digest, zlib.compress(tiles[digest].data, 1))
