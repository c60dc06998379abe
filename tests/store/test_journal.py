import sqlite3
import time
from contextlib import closing

import pytest

from fleet.errors import FleetError
from fleet.screen import Canvas, Rect
from fleet.store import schema
from fleet.store.history import History
from fleet.store.journal import Journal, KeptScreen
from fleet.store.schema import AuditRow, HostRow, RunRow


def frame(colour):
    canvas = Canvas()
    canvas.reset(100, 70)
    canvas.fill(Rect(5, 5, 20, 20), colour)
    canvas.commit()
    return canvas.frame


async def record(home, run, started, colour=1):
    journal = Journal(home)
    journal.put(RunRow(run, "play", "p", "all", "ann", "t", "gone", started), HostRow(run, "h", 0))
    journal.put(KeptScreen(run, "h", "look", frame(colour), (3, 4)))
    await journal.commit(AuditRow(run, "1", started, "1.0", "ann", "cli", "h", "key", "a"))
    await journal.aclose()


def count(home, table):
    with closing(sqlite3.connect(home / "journal.db")) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


async def test_an_intent_without_an_outcome_reads_as_unknown(tmp_path):
    await record(tmp_path, "r", 1.0, colour=0x123456)
    history = History(tmp_path)
    assert history.run("last").result.summary == {"unknown": 1}
    kept, pointer = history.screens("r", "look")["h"]
    assert kept.tiles == frame(0x123456).tiles and pointer == (3, 4)


async def test_every_intent_is_synced_whatever_was_written_before_it(tmp_path, monkeypatch):
    insert, levels = schema._insert, []

    def noting(connection, table, rows):
        levels.append((table, connection.execute("PRAGMA synchronous").fetchone()[0]))
        insert(connection, table, rows)

    monkeypatch.setattr(schema, "_insert", noting)
    journal = Journal(tmp_path)
    for run in "ab":
        await journal.commit(AuditRow(run, "1", 1.0, "1.0", "ann", "cli", "h", "key", "a"))
        journal.put(HostRow(run, "h", 0))
        await journal.flush()
    await journal.aclose()
    normal, full = 1, 2
    assert levels == [("audit", full), ("hosts", normal)] * 2


async def test_rows_that_could_not_be_written_are_tried_again_on_closing(tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    journal = Journal(tmp_path)
    with monkeypatch.context() as disk:
        disk.setattr(schema, "_insert", full)
        journal.put(HostRow("r", "h", 0))
        with pytest.raises(FleetError, match="disk is full"):
            await journal.flush()
    await journal.aclose()
    assert count(tmp_path, "hosts") == 1


async def test_pruning_drops_old_runs_and_their_tiles_but_not_the_audit_trail(tmp_path):
    await record(tmp_path, "old", 1.0, colour=1)
    await record(tmp_path, "new", time.time(), colour=2)
    history = History(tmp_path)
    history.folder_of("old").mkdir(parents=True)
    assert count(tmp_path, "tiles") == 3
    assert history.prune(before=2.0) == ["old"]
    assert [run["run"] for run in history.runs()] == ["new"] and count(tmp_path, "tiles") == 2
    assert history.screens("new", "look")["h"][0].tiles == frame(2).tiles
    assert len(history.audit()) == 2 and not history.folder_of("old").exists()


async def test_a_newer_schema_is_refused_untouched(tmp_path):
    await record(tmp_path, "r", 1.0)
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "journal.db").read_bytes()
    journal = Journal(tmp_path)
    with pytest.raises(FleetError, match="newer fleet"):
        await journal.ready()
    await journal.aclose()
    with pytest.raises(FleetError, match="newer fleet"):
        History(tmp_path).runs()
    assert (tmp_path / "journal.db").read_bytes() == before


async def test_a_migration_is_applied_whole_or_not_at_all(tmp_path, monkeypatch):
    await record(tmp_path, "r", 1.0)
    later = ["CREATE TABLE later (a)", "not SQL"]
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
    with pytest.raises(FleetError, match="cannot be opened"):
        History(tmp_path).runs()
    later.pop()
    assert [run["run"] for run in History(tmp_path).runs()] == ["r"]
    assert count(tmp_path, "later") == 0


def test_a_damaged_journal_is_a_clear_error(tmp_path):
    (tmp_path / "journal.db").write_bytes(b"not a database" * 100)
    with pytest.raises(FleetError, match=r"journal\.db: the journal cannot be opened"):
        History(tmp_path).runs()


@pytest.mark.parametrize(
    ("stored", "digest", "cluster"),
    [
        (None, None, None),
        ("ab.cd", "ab.cd", None),
        ("cluster:ab.cd", "ab.cd", "pending"),
        ("cluster:", None, "pending"),
        ("cluster:another's", None, "foreign"),
    ],
)
def test_schema_1_kept_the_cluster_state_in_the_digest(
    tmp_path, monkeypatch, stored, digest, cluster
):
    before = ("r", "play", "p", "all", "ann", "t", "gone", 1.0, 2.0)
    with monkeypatch.context() as older:
        older.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        with closing(schema.connect(tmp_path)) as database:
            database.execute("INSERT INTO runs VALUES (?,?,?,?,?,?,?,?,?,?,'q')", (*before, stored))
    assert History(tmp_path).run("r").row == RunRow(*before, digest, "q", cluster)
