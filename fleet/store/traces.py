"""The trace of a run: the screen before and after each step.

A screen is stored in two levels. Each row of its tiles is a *strip*, a list of tile digests that is
stored once under a digest of its own. The screen is then a list of strip digests, some 270 bytes
at 1080p. A step changes few strips, and alike desktops share the rest.
"""

from __future__ import annotations

import json
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import starmap
from typing import NamedTuple

import xxhash

from fleet.screen import Frame, Rect, Tile, tiles
from fleet.store.schema import Row, StripRow, TileRow, TraceRow

CAP_BYTES = 100_000_000
"""The most that one run's trace adds to the journal."""
_SHARE_FOR_FAILURES = 0.2
_DIGEST_BYTES = 16
_SIZE = struct.Struct(">HH")
_ROW_BYTES = 100
_DIGESTS_PER_QUERY = 500


@dataclass(slots=True)
class TraceBudget:
    """What one run's trace has added. Only the journal's thread changes it."""

    spent: int | None = None

    @property
    def is_low(self) -> bool:
        """Whether the rest is to be saved for failures."""
        return (self.spent or 0) >= CAP_BYTES * (1 - _SHARE_FOR_FAILURES)


class TracedStep(NamedTuple):
    """A step to store. The journal's thread turns it into rows."""

    run: str
    host: str
    step: str
    before: Frame
    after: Frame
    target: list[int] | None
    expected: str
    budget: TraceBudget


def rows_of(connection: sqlite3.Connection, steps: list[TracedStep]) -> Iterator[Row]:
    """The rows for as many of the steps as their budgets allow, with what the journal lacks."""
    frames = {frame: _strips_of(frame) for step in steps for frame in (step.before, step.after)}
    strips = {digest: row for each in frames.values() for digest, row in each}
    new_strips = missing(connection, "strips", strips)
    new_tiles = missing(connection, "tiles", {t.digest for s in new_strips for t in strips[s]})
    for step in steps:
        budget = step.budget
        if budget.spent is None:  # A resumed run has spent some already.
            query = "SELECT total(size) FROM traces WHERE run = ?"
            budget.spent = int(connection.execute(query, (step.run,)).fetchone()[0])
        if budget.spent >= CAP_BYTES:
            continue
        own = {d: row for d, row in (*frames[step.before], *frames[step.after]) if d in new_strips}
        pixels = {t.digest: t.data for row in own.values() for t in row if t.digest in new_tiles}
        shared: list[StripRow | TileRow] = [
            *(StripRow(digest, _joined(row)) for digest, row in own.items()),
            *(TileRow(digest, zlib.compress(data, 1)) for digest, data in pixels.items()),
        ]
        before, after = (
            _SIZE.pack(*frame.size) + b"".join([digest for digest, _ in frames[frame]])
            for frame in (step.before, step.after)
        )
        size = len(before + after) + len(step.expected) + _ROW_BYTES
        size += sum(len(row[1]) + _ROW_BYTES for row in shared)
        budget.spent += size
        if budget.spent <= CAP_BYTES:
            new_strips.difference_update(own)
            new_tiles.difference_update(pixels)
            yield from shared
            target = json.dumps(step.target) if step.target else None
            yield TraceRow(*step[:3], before, after, target, step.expected, size)


def missing(connection: sqlite3.Connection, table: str, digests: Iterable[bytes]) -> set[bytes]:
    wanted, stored = list(digests), set()
    for start in range(0, len(wanted), _DIGESTS_PER_QUERY):
        some = wanted[start : start + _DIGESTS_PER_QUERY]
        slots = ",".join("?" * len(some))
        # One row, because fetching each must win the GIL back from a busy event loop.
        query = f"SELECT group_concat(hex(digest), '') FROM {table} WHERE digest IN ({slots})"
        stored.update(split(bytes.fromhex(connection.execute(query, some).fetchone()[0] or "")))
    return set(wanted) - stored


def prune_strips(database: sqlite3.Connection) -> set[bytes]:
    """Delete the strips that no trace uses. Gives the tiles that the others need."""
    used, needed, unused = set(), set(), []
    for screens in database.execute("SELECT before, after FROM traces"):
        for packed in screens:
            used.update(split(packed[_SIZE.size :]))
    for digest, joined in database.execute("SELECT digest, tiles FROM strips"):
        if digest in used:
            needed.update(split(joined))
        else:
            unused.append(digest)
    database.executemany("DELETE FROM strips WHERE digest = ?", zip(unused))
    return needed


def split(joined: bytes) -> list[bytes]:
    return [joined[at : at + _DIGEST_BYTES] for at in range(0, len(joined), _DIGEST_BYTES)]


def _joined(row: tuple[Tile, ...]) -> bytes:
    return b"".join([tile.digest for tile in row])


def _strips_of(frame: Frame) -> list[tuple[bytes, tuple[Tile, ...]]]:
    columns = frame.columns
    rows = (frame.tiles[at : at + columns] for at in range(0, len(frame.tiles), columns))
    return [(xxhash.xxh3_128_digest(_joined(row)), row) for row in rows]


class Shot(NamedTuple):
    """One step's part of a trace."""

    before: Frame
    after: Frame
    target: Rect | None
    expected: str


class Trace:
    """Reads one run's trace. It loads only the screens that are asked for."""

    def __init__(self, database: sqlite3.Connection, run: str) -> None:
        found = database.execute("SELECT * FROM traces WHERE run = ?", (run,))
        self._rows = {(row.host, row.step): row for row in starmap(TraceRow, found)}
        self._database = database
        # Screens share most of their strips and tiles, so each is loaded only once.
        self._frame, self._strip = cache(self._load_frame), cache(self._load_strip)
        self._tile = cache(partial(load_tile, database))
        self.was_cut = TraceBudget(sum(row.size for row in self._rows.values())).is_low
        """Whether it came so near the cap that steps were left out."""

    def shot(self, host: str, step: str) -> Shot | None:
        if (row := self._rows.get((host, step))) is None:
            return None
        target = Rect(*json.loads(row.target)) if row.target else None
        return Shot(self._frame(row.before), self._frame(row.after), target, row.expected)

    def _load_frame(self, packed: bytes) -> Frame:
        every = [tile for each in split(packed[_SIZE.size :]) for tile in self._strip(each)]
        width, height = _SIZE.unpack_from(packed)
        return Frame(0, width, height, tuple(every))

    def _load_strip(self, digest: bytes) -> list[Tile]:
        query = "SELECT tiles FROM strips WHERE digest = ?"
        (joined,) = self._database.execute(query, (digest,)).fetchone()
        return [self._tile(each) for each in split(joined)]


def load_tile(database: sqlite3.Connection, digest: bytes) -> Tile:
    (packed,) = database.execute("SELECT pixels FROM tiles WHERE digest = ?", (digest,)).fetchone()
    return tiles.intern(zlib.decompress(packed))
