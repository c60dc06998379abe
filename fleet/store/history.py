"""Reading the journal, and pruning it. Blocking: use a worker thread beside an event loop."""

from __future__ import annotations

import json
import shutil
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from itertools import starmap
from pathlib import Path
from typing import Any

from fleet.errors import Code, FleetError, bad_request
from fleet.screen import Frame
from fleet.store.home import run_folder
from fleet.store.job import Job
from fleet.store.outcomes import LastOutcome, last_outcomes
from fleet.store.presence import Presence
from fleet.store.recorded import RecordedHost, RecordedRun
from fleet.store.schema import (
    AuditRow,
    HostRow,
    ItemRow,
    RunRow,
    ScreenRow,
    StepRow,
    connect,
    write_rows,
)
from fleet.store.traces import Trace, load_tile, prune_strips, split
from fleet.store.witness import Witness, lost_writes

KeptFrames = dict[str, tuple[Frame, tuple[int, int] | None]]
"""By host: a frame, and where we had left the pointer."""


class History:
    """The runs and the audit trail that one state folder has recorded."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._presence = Presence(home)

    def folder_of(self, run: str) -> Path:
        return run_folder(self._home, run)

    def runs(self, limit: int = 20) -> list[dict[str, Any]]:
        """The newest runs, each with its state and the count of hosts by status."""
        with self._transaction() as database:
            query = "SELECT * FROM runs ORDER BY started DESC LIMIT ?"
            rows = [RunRow(*row) for row in database.execute(query, (limit,))]
            return [self._listed(database, row) for row in rows]

    def overview(self, playbooks: int, actions: int) -> list[dict[str, Any]]:
        """Like `runs`, but actions cannot push playbooks out, and takeovers are left out."""
        query = """SELECT * FROM runs WHERE (kind = 'action') = ?1
                   AND NOT (?1 AND (name LIKE 'control %' OR name LIKE 'reconnect%'))
                   ORDER BY started DESC LIMIT ?2"""
        with self._transaction() as database:
            found = [database.execute(query, each) for each in ((0, playbooks), (1, actions))]
            rows = sorted(
                (RunRow(*row) for some in found for row in some), key=lambda r: -r.started
            )
            return [self._listed(database, row) for row in rows]

    def last_outcomes(self, since: float) -> dict[str, LastOutcome]:
        with self._transaction() as database:
            return last_outcomes(database, self._presence.is_gone, since)

    def run(self, run: str, kind: str | None = None) -> RecordedRun:
        """A run by its id, or `last`: the newest, of `kind` if one is given."""
        with self._transaction() as database:
            recorded = self._read(database, self._find(database, run, kind))
        if recorded.running or not (lost := lost_writes(self._home, recorded)):
            return recorded
        with self._transaction("IMMEDIATE") as database:
            write_rows(database, lost)
            return self._read(database, recorded.row)

    def job(self, recorded: RecordedRun) -> Job:
        """A run with the runs that it retried and those that retried it."""
        query = """WITH RECURSIVE family (id, retry_of, started) AS (
                     SELECT id, retry_of, started FROM runs WHERE id = ?
                     UNION SELECT runs.id, runs.retry_of, runs.started FROM runs, family
                     WHERE runs.id = family.retry_of OR runs.retry_of = family.id
                   ) SELECT id FROM family ORDER BY started"""
        with self._transaction() as database:
            ids = [each for (each,) in database.execute(query, (recorded.row.id,))]
        return Job([recorded if each == recorded.row.id else self.run(each) for each in ids])

    def shard_of_step(self, run: str, host: str, step: str, started: float) -> str | None:
        """The shard of a cluster's run that performed this very step, if it ran here."""
        query = """SELECT steps.run, result FROM runs JOIN steps ON steps.run = id
                   WHERE id BETWEEN :run || '.' AND :run || '/' AND host = :host AND step = :step"""
        with self._transaction() as database:
            found = database.execute(query, {"run": run, "host": host, "step": step}).fetchall()
        return next((shard for shard, it in found if json.loads(it)["started"] == started), None)

    def _read(self, database: sqlite3.Connection, row: RunRow) -> RecordedRun:
        hosts = {each[1]: RecordedHost(HostRow(*each)) for each in _rows(database, "hosts", row.id)}
        for step in starmap(StepRow, _rows(database, "steps", row.id)):
            hosts[step.host].step_rows[step.step] = step
        # A cluster's entry stands for all of a host's steps, until those have been collected.
        query = """SELECT * FROM audit WHERE run = ? AND sent IS NOT 0
                   AND NOT (step = 'cluster' AND status IS NOT NULL)"""
        for entry in starmap(AuditRow, database.execute(query, (row.id,))):
            if entry.host in hosts and entry.step not in hosts[entry.host].step_rows:
                hosts[entry.host].in_flight = entry
        items = {each[1]: ItemRow(*each) for each in _rows(database, "items", row.id)}
        query = "SELECT host, run FROM runs JOIN hosts ON run = id WHERE retry_of = ?"
        retried = dict(database.execute(query, (row.id,)))
        query = "SELECT item, cells FROM cells WHERE run = ?"
        cells = {key: json.loads(each) for key, each in database.execute(query, (row.id,))}
        return RecordedRun(row, self._state(row) == "running", hosts, items, retried, cells)

    def screens(self, run: str, kind: str, host: str | None = None) -> KeptFrames:
        screens = {}
        with self._transaction() as database:
            tile_of = cache(partial(load_tile, database))
            query = "SELECT * FROM screens WHERE run = ? AND kind = ? AND host = coalesce(?, host)"
            for row in starmap(ScreenRow, database.execute(query, (run, kind, host)).fetchall()):
                frame = Frame(0, row.width, row.height, tuple(map(tile_of, _digests(row.tiles))))
                screens[row.host] = frame, tuple(json.loads(row.pointer)) if row.pointer else None
        return screens

    def expected_at_end(self, run: str) -> dict[str, str]:
        """By host: what may differ on its final screen, as JSON."""
        query = "SELECT host, expected FROM screens WHERE run = ? AND expected IS NOT NULL"
        with self._transaction() as database:
            return dict(database.execute(query, (run,)))

    @contextmanager
    def trace(self, run: str) -> Iterator[Trace]:
        with self._transaction() as database:
            yield Trace(database, run)

    def audit(
        self, *, since: float = 0.0, run: str | None = None, limit: int = -1
    ) -> list[AuditRow]:
        """The newest `limit` entries, oldest first. A cluster run includes its shards' entries."""
        with self._transaction() as database:
            run = self._find(database, run, None).id if run == "last" else run
            query = """SELECT * FROM audit WHERE time >= :since
                       AND (:run IS NULL OR run = :run OR instr(run, :run || '.') = 1)
                       ORDER BY time DESC LIMIT :limit"""
            found = database.execute(query, {"since": since, "run": run, "limit": limit})
            return [AuditRow(*each) for each in found][::-1]

    def prune(self, before: float) -> list[str]:
        """Drop the runs that started before a time, with their pictures. The audit trail stays."""
        with self._transaction("IMMEDIATE") as database:
            old = database.execute("SELECT * FROM runs WHERE started < ?", (before,)).fetchall()
            runs = [row[0] for row in old if self._state(RunRow(*row)) != "running"]
            _delete(database, runs)
        self._delete_files(runs)
        if runs:
            self._shrink()
        return runs

    def prune_rounds(self, schedule: str, keep: int) -> None:
        """Keep a schedule's newest `keep` good rounds, and as many others. The rest go with their
        audit entries. Good rounds are counted apart, so that they never push out a failure."""
        query = """SELECT *, EXISTS (SELECT 1 FROM hosts WHERE run = id
                                     AND json_extract(result, '$.status') IS NOT 'ok')
                   FROM runs WHERE schedule = ? ORDER BY started DESC"""
        with self._transaction() as database:
            rounds = database.execute(query, (schedule,)).fetchall()
        kinds = ([RunRow(*row) for *row, bad in rounds if bad == kind] for kind in (0, 1))
        runs = [row.id for rows in kinds for row in rows[keep:] if self._state(row) != "running"]
        # Finding the unused tiles reads every kept screen, so several rounds go at a time.
        if len(runs) <= keep // 10:
            return
        with self._transaction("IMMEDIATE") as database:
            database.executemany("DELETE FROM audit WHERE run = ?", zip(runs))
            _delete(database, runs)
        self._delete_files(runs)

    def _delete_files(self, runs: Sequence[str]) -> None:
        for run in runs:
            shutil.rmtree(self.folder_of(run), ignore_errors=True)
            Witness(self._home, run).remove()

    def _shrink(self) -> None:
        """Give the free space back, unless a run is under way: its writes would have to wait."""
        with closing(connect(self._home)) as database, suppress(sqlite3.OperationalError):
            unended = database.execute("SELECT * FROM runs WHERE ended IS NULL").fetchall()
            if all(self._state(RunRow(*row)) != "running" for row in unended):
                database.execute("VACUUM")
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect(self._home)) as database, database:
                database.execute(f"BEGIN {mode}")
                yield database
        except sqlite3.Error as error:
            raise FleetError(Code.JOURNAL_FAILED, f"the journal cannot be read: {error}") from None

    def _find(self, database: sqlite3.Connection, run: str, kind: str | None) -> RunRow:
        if run == "last":
            query = "SELECT * FROM runs WHERE kind = coalesce(?, kind) ORDER BY started DESC"
            found = database.execute(query, (kind,)).fetchone()
        else:
            found = database.execute("SELECT * FROM runs WHERE id = ?", (run,)).fetchone()
        if found is None:
            what = "no run yet" if run == "last" else f"no run {run!r}"
            raise bad_request(f"the journal has {what}", "`fleet runs` lists them.")
        row = RunRow(*found)
        if run == "last" and kind is None and row.kind == "shard":
            # If a worker shares the submitter's state folder, a shard is newer than its run.
            with suppress(FleetError):
                return self._find(database, row.id.rsplit(".", 2)[0], None)
        return row

    def _state(self, row: RunRow) -> str:
        if row.ended is not None:
            return "ended"
        return "interrupted" if self._presence.is_gone(row.process) else "running"

    def _listed(self, database: sqlite3.Connection, row: RunRow) -> dict[str, Any]:
        query = """SELECT coalesce(json_extract(result, '$.status'), 'unfinished'), count(*)
                   FROM hosts WHERE run = ? GROUP BY 1 ORDER BY 2 DESC"""
        return {
            "run": row.id,
            "kind": row.kind,
            "name": row.name,
            "pattern": row.pattern,
            "caller": row.caller,
            "trace_id": row.trace_id,
            "state": self._state(row),
            "started": row.started,
            "ended": row.ended,
            "summary": dict(database.execute(query, (row.id,))),
        }


def _delete(database: sqlite3.Connection, runs: Sequence[str]) -> None:
    for table in ("hosts", "steps", "items", "cells", "screens", "traces"):
        database.executemany(f"DELETE FROM {table} WHERE run = ?", zip(runs))
    database.executemany("DELETE FROM runs WHERE id = ?", zip(runs))
    unused = {digest for (digest,) in database.execute("SELECT digest FROM tiles")}
    unused -= prune_strips(database)
    for (packed,) in database.execute("SELECT tiles FROM screens"):
        unused.difference_update(_digests(packed))
    database.executemany("DELETE FROM tiles WHERE digest = ?", zip(unused))


def _rows(database: sqlite3.Connection, table: str, run: str) -> list[Any]:
    query = f"SELECT * FROM {table} WHERE run = ? ORDER BY position"
    return database.execute(query, (run,)).fetchall()


def _digests(packed: bytes) -> list[bytes]:
    return split(zlib.decompress(packed))
