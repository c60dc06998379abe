"""The journal's tables, the rows that go in them, and the migrations that make them."""

from __future__ import annotations

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from fleet.errors import bad_request
from fleet.results import Entered

# The schema's version is the number of migrations applied. Add to the end; never edit one.
MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE runs (id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL,
           pattern TEXT NOT NULL, caller TEXT NOT NULL, trace_id TEXT NOT NULL,
           process TEXT NOT NULL, started REAL NOT NULL, ended REAL, digest TEXT, retry_of TEXT)""",
        "CREATE INDEX runs_by_start ON runs (started)",
        """CREATE TABLE hosts (run TEXT, host TEXT, position INTEGER NOT NULL, result TEXT,
           basis TEXT, started REAL, ended REAL, PRIMARY KEY (run, host)) WITHOUT ROWID""",
        """CREATE TABLE steps (run TEXT, host TEXT, step TEXT, position INTEGER NOT NULL,
           result TEXT NOT NULL, scrubbed TEXT NOT NULL, sent INTEGER NOT NULL,
           PRIMARY KEY (run, host, step))""",
        """CREATE TABLE items (run TEXT, item TEXT, position INTEGER NOT NULL, host TEXT,
           result TEXT, entered INTEGER NOT NULL, PRIMARY KEY (run, item)) WITHOUT ROWID""",
        """CREATE TABLE audit (run TEXT, id TEXT, time REAL NOT NULL, step TEXT NOT NULL,
           caller TEXT NOT NULL, surface TEXT NOT NULL, host TEXT NOT NULL, action TEXT NOT NULL,
           detail TEXT NOT NULL, decision TEXT NOT NULL, status TEXT, code TEXT, sent INTEGER,
           PRIMARY KEY (run, id)) WITHOUT ROWID""",
        """CREATE TABLE screens (run TEXT, host TEXT, kind TEXT, width INTEGER NOT NULL,
           height INTEGER NOT NULL, tiles BLOB NOT NULL, pointer TEXT,
           PRIMARY KEY (run, host, kind))""",
        "CREATE TABLE tiles (digest BLOB PRIMARY KEY, pixels BLOB NOT NULL)",
    ],
    [
        "ALTER TABLE runs ADD COLUMN cluster TEXT",
        """UPDATE runs SET cluster = 'foreign', digest = NULL
           WHERE digest = 'cluster:another''s'""",
        """UPDATE runs SET cluster = 'pending', digest = nullif(substr(digest, 9), '')
           WHERE digest LIKE 'cluster:%'""",
        "CREATE TABLE cells (run TEXT, item TEXT, cells TEXT NOT NULL, PRIMARY KEY (run, item))",
        "ALTER TABLE runs ADD COLUMN recovers INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE hosts ADD COLUMN checked INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE steps ADD COLUMN stage TEXT",
        "ALTER TABLE steps ADD COLUMN entered TEXT",
        "ALTER TABLE items ADD COLUMN attempt TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX runs_by_retry ON runs (retry_of) WHERE retry_of IS NOT NULL",
        """CREATE TABLE traces (run TEXT, host TEXT, step TEXT, before BLOB NOT NULL,
           after BLOB NOT NULL, target TEXT, expected TEXT NOT NULL, size INTEGER NOT NULL,
           PRIMARY KEY (run, host, step))""",
        "CREATE TABLE strips (digest BLOB PRIMARY KEY, tiles BLOB NOT NULL)",
        "ALTER TABLE screens ADD COLUMN expected TEXT",
        "ALTER TABLE runs ADD COLUMN stopped TEXT",
        "ALTER TABLE hosts ADD COLUMN handling TEXT",
        "ALTER TABLE runs ADD COLUMN schedule TEXT",
    ],
]

SEEN_FRAME = "look"
"""The `kind` of the frame that a host saw last, for a resume. That of its last is `final`."""
BEFORE_INPUT = "before"
"""The `kind` of the frame from just before the input whose `expect` is not yet judged."""

Stage = Literal["in doubt", "to judge", "to repeat", "partly typed", "delivered", "void"]
"""How far an unfinished step has got. `playbook/resume.py` says what each stage means."""

SETUP, STEPS, ON_FAILURE, ALWAYS, RECOVER, INTERRUPTS = 0, 1, 2, 3, 4, 9
"""A playbook's sections. Each is the first number in the positions of its steps."""


class StepKey(NamedTuple):
    """The parts of a step's key, such as `A-17/t3f0c.1.4`."""

    item: str | None
    attempt: str
    """Empty for a host's first attempt. Otherwise a word and a dot, so that keys do not repeat."""
    position: tuple[int, ...]

    @classmethod
    def of(cls, key: str) -> StepKey:
        item, slash, place = key.rpartition("/")
        parts = place.split(".")
        attempt = "" if parts[0].isdecimal() else f"{parts[0]}."
        position = tuple(int(each) for each in parts if each.isdecimal())
        return cls(item if slash else None, attempt, position)

    @property
    def section(self) -> int | None:
        return self.position[0] if self.position else None


class RunRow(NamedTuple):
    id: str
    kind: str
    name: str
    pattern: str
    caller: str
    trace_id: str
    process: str
    started: float
    ended: float | None = None
    digest: str | None = None
    """A digest of the playbook, its includes, items and variables."""
    retry_of: str | None = None
    cluster: Literal["pending", "foreign"] | None = None
    """`pending`: only a cluster has the run's outcome so far. `foreign`: it was submitted from
    another state folder. Only that one may resume or retry it, or both would send what is left."""
    recovers: bool = False
    """Whether the playbook has `recover` steps."""
    stopped: str | None = None
    """Why the run was stopped before its work was done."""
    schedule: str | None = None
    """The same for all rounds of one `fleet play --every`, also after it is started again."""


class HostRow(NamedTuple):
    run: str
    host: str
    position: int
    result: str | None = None
    """A `HostResult` without its steps, once the host has ended."""
    vars_digest: str | None = None
    """A digest of the inventory's values that the playbook uses. Its column is named `basis`."""
    started: float | None = None
    ended: float | None = None
    checked: bool = False
    """Whether an operator has checked the host since it ended, with `fleet resolve`."""
    handling: str | None = None
    """The `Problem` whose handlers the host was running, if a stop or a worse one then hid it."""


class StepRow(NamedTuple):
    run: str
    host: str
    step: str
    """The step's position in the playbook, by which a resume finds its result."""
    position: int
    result: str
    scrubbed: str
    """The names of the `data` fields that held a secret, as JSON."""
    sent: bool
    stage: Stage | None = None
    """None once the step has ended for good."""
    entered: Entered | None = None
    """What the step says of its item. With None, all that was sent may have committed."""


class ItemRow(NamedTuple):
    run: str
    item: str
    position: int
    host: str | None = None
    result: str | None = None
    entered: bool = False
    """Whether it may have been entered. The result says more."""
    attempt: str = ""
    """Starts the positions in the keys of the steps that `host` performs for it."""


class CellsRow(NamedTuple):
    run: str
    item: str
    cells: str
    """The item's row of its table, as JSON."""


class AuditRow(NamedTuple):
    """One action. It is written without a `status` before sending, and again with the outcome."""

    run: str
    id: str
    time: float
    step: str
    caller: str
    surface: str
    host: str
    action: str
    detail: str
    decision: str = "allowed"
    status: str | None = None
    code: str | None = None
    sent: bool | None = None


class ScreenRow(NamedTuple):
    run: str
    host: str
    kind: str
    width: int
    height: int
    tiles: bytes
    pointer: str | None
    expected: str | None = None


class TraceRow(NamedTuple):
    """The screens around one step. `traces.py` says how they are packed."""

    run: str
    host: str
    step: str
    before: bytes
    after: bytes
    target: str | None
    expected: str
    """What may differ on this screen from those of other hosts, as JSON."""
    size: int
    """What it added to the journal, with its new strips and tiles."""


class StripRow(NamedTuple):
    digest: bytes
    tiles: bytes


class TileRow(NamedTuple):
    digest: bytes
    pixels: bytes


Row = (
    RunRow
    | HostRow
    | StepRow
    | ItemRow
    | CellsRow
    | AuditRow
    | ScreenRow
    | TileRow
    | TraceRow
    | StripRow
)

TABLES: dict[type[Row], str] = {
    RunRow: "runs",
    HostRow: "hosts",
    StepRow: "steps",
    ItemRow: "items",
    CellsRow: "cells",
    AuditRow: "audit",
    ScreenRow: "screens",
    TileRow: "tiles",
    TraceRow: "traces",
    StripRow: "strips",
}

_ROWS_PER_STATEMENT = 500
BUSY_SECONDS = 10.0


def write_rows(connection: sqlite3.Connection, rows: Iterable[Row]) -> None:
    """Write rows in the caller's transaction. A run writes through `Journal`, which calls this."""
    by_table: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_table[TABLES[type(row)]].append(row)
    for table, table_rows in by_table.items():
        _insert(connection, table, table_rows)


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


def connect(home: Path) -> sqlite3.Connection:
    """Open the journal and bring its schema up to date. A newer one is refused untouched."""
    path = home / "journal.db"
    try:
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            if _version(connection, path) < len(MIGRATIONS):
                _migrate(connection, path)
        except BaseException:
            connection.close()
            raise
    except sqlite3.Error as error:
        raise bad_request(
            f"{path}: the journal cannot be opened: {error}",
            "Check the state folder (FLEET_HOME), or move a damaged journal aside.",
        ) from None
    return connection


def _version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise bad_request(
            f"{path}: the journal is from a newer fleet "
            f"(schema {version}; this one knows {len(MIGRATIONS)})",
            "Upgrade fleet, or point FLEET_HOME at another folder.",
        )
    return version


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    _use_wal(connection)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have done it while this one waited.
        for migration in MIGRATIONS[_version(connection, path) :]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_wal(connection: sqlite3.Connection) -> None:
    # Two processes that switch at once get SQLITE_BUSY without SQLite's own waiting.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
