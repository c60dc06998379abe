"""Whether the process that wrote something is still alive.

Each process holds an operating-system lock on a file of its own. SQLite supplies the lock,
because it is the same on every platform. A stopped process keeps it; a dead one does not.
"""

from __future__ import annotations

import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path


class Presence:
    def __init__(self, home: Path) -> None:
        self._folder = home / "processes"
        self._id = secrets.token_hex(8)
        self._lock: sqlite3.Connection | None = None

    def announce(self) -> str:
        """This process's id, which others will find alive from now on."""
        if self._lock is None:
            self._folder.mkdir(exist_ok=True)
            self._lock = _lock(self._folder / self._id)
        return self._id

    def is_gone(self, process: str) -> bool:
        path = self._folder / process
        if process == self._id or not process.isalnum():
            return False
        if not path.exists():
            return True
        try:
            with closing(_lock(path)):
                pass
        except sqlite3.Error:
            return False
        with suppress(OSError):
            path.unlink()
        return True

    def close(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None
            with suppress(OSError):
                (self._folder / self._id).unlink()


def _lock(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
