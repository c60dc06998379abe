"""Writing the journal: grouped commits, on a thread of their own."""

from __future__ import annotations

import asyncio
import json
import queue
import sqlite3
import threading
import zlib
from collections import defaultdict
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
from fleet.store.schema import TABLES, Row, ScreenRow, TileRow, connect

_ROWS_PER_STATEMENT = 500
_CLOSING_SECONDS = 3.0
_GATHER_SECONDS = 0.02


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
    """Rows are written in the order given, each replacing the one with the same key."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._queue: queue.SimpleQueue[list[_Write] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="fleet-journal", daemon=True)
        self._connection: sqlite3.Connection | None = None
        self._unwritten: list[Entry] = []
        self._gathered: list[Entry] = []
        self._awaited: list[_Write] = []
        self._due: asyncio.Handle | None = None
        self._thread.start()

    def put(self, *rows: Entry) -> None:
        """Write the rows soon, all or none. Once written they survive a crash, not a power cut."""
        if self._due is None:
            # Wait a little: a `commit` usually follows, and one transaction then does for both.
            self._due = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._send_to_writer)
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
        if not self._awaited:
            # Waking the writer is costly, so do it once for each pass of the event loop.
            if self._due:
                self._due.cancel()
            self._due = loop.call_soon(self._send_to_writer)
        self._awaited.append(write)
        await write.done

    def _send_to_writer(self) -> None:
        if self._due:
            self._due.cancel()
            # Rows from `put` go last, so that an action's intent never overwrites its outcome.
            self._queue.put([*self._awaited, _Write(self._gathered)])
        self._due, self._awaited, self._gathered = None, [], []

    def _serve(self) -> None:
        closing = False
        while not closing:
            batch = [self._queue.get()]
            while not self._queue.empty():
                batch.append(self._queue.get())
            closing = None in batch
            if writes := [write for each in batch for write in each or ()]:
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
        with nullcontext() if durable else _without_syncing(connection), connection:
            connection.execute("BEGIN IMMEDIATE")
            by_table: defaultdict[str, list[Row]] = defaultdict(list)
            for row in _expanded(connection, rows):
                by_table[TABLES[type(row)]].append(row)
            for table, table_rows in by_table.items():
                _insert(connection, table, table_rows)

    def _answer(self, writes: list[_Write], error: FleetError | None) -> None:
        if waiting := [write.done for write in writes if write.done]:
            with suppress(RuntimeError):  # The loop has closed.
                waiting[0].get_loop().call_soon_threadsafe(_resolve, waiting, error)


@contextmanager
def _without_syncing(connection: sqlite3.Connection) -> Iterator[None]:
    """The writes that no input waits for change these settings, and also keep the log short.

    SQLite then writes over the old log, which the disk confirms sooner than a file that grows.
    """
    connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 200")
    try:
        yield
    finally:
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 1000")


def _resolve(waiting: list[asyncio.Future[None]], error: FleetError | None) -> None:
    for future in waiting:
        if future.done():
            continue
        if error:
            future.set_exception(FleetError(error.code, error.message, error.hint))
        else:
            future.set_result(None)


def _insert(connection: sqlite3.Connection, table: str, rows: list[Row]) -> None:
    # One statement for many rows: each call into SQLite must win the GIL back from a busy loop.
    slots = f"({','.join('?' * len(rows[0]))})"
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        some = rows[start : start + _ROWS_PER_STATEMENT]
        statement = f"INSERT OR REPLACE INTO {table} VALUES {','.join([slots] * len(some))}"
        values = [value for row in some for value in row]
        try:
            connection.execute(statement, values)
        except UnicodeEncodeError:
            connection.execute(statement, [_encodable(value) for value in values])


def _encodable(value: object) -> object:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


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
