"""Lease files, which need no lock.

A machine has a folder, and each lease is a file in it named by its token. The highest token is
the lease in force, and its modification time is its deadline. To replace a lease, a process
creates the file with the next token, which only one process can do.

A person must be able to take a machine when the disk is full. An empty file needs no space, so it
means that a person has the machine: until its deadline, or until further notice if that is 0.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from fleet.store.home import create_whole, name_for

Kind = Literal["free", "program", "taken", "detected"]
"""A person has `taken` a machine on purpose, or was `detected` at it."""


@dataclass(frozen=True, slots=True)
class LeaseRecord:
    token: int = 0
    kind: Kind = "free"
    holder: str = ""
    process: str = ""
    deadline: float = 0.0


class LeaseFiles:
    def __init__(self, home: Path) -> None:
        self._root = str(home / "leases")

    def top_token(self, machine: str) -> int:
        return max(self._tokens(machine), default=0)

    def current(self, machine: str) -> LeaseRecord:
        while token := self.top_token(machine):
            try:
                with self._path(machine, token).open("rb") as file:
                    content, deadline = file.read(), os.fstat(file.fileno()).st_mtime
                if not content:
                    kind: Kind = "detected" if deadline else "taken"
                    return LeaseRecord(token, kind, "a person", "", deadline)
                kind, holder, process = json.loads(content)
                return LeaseRecord(token, kind, holder, process, deadline)
            except FileNotFoundError:
                continue  # It was replaced between the listing and the read.
            except PermissionError:
                # Windows says this of a file that is being deleted.
                if self.top_token(machine) == token:
                    raise
            except (ValueError, TypeError):
                return LeaseRecord(token)  # A power cut damaged it, and ended its holder too.
        return LeaseRecord()

    def write(self, machine: str, record: LeaseRecord) -> bool:
        """Put `record` in force, unless another process has used its token or a higher one."""
        content = json.dumps([record.kind, record.holder, record.process]).encode()
        path = self._path(machine, record.token)
        try:
            created = create_whole(path, content, record.deadline)
        except OSError:
            if record.kind == "program":
                raise
            created = create_whole(path, b"", record.deadline)
        if not created:
            return False
        *older, top = sorted(self._tokens(machine))
        for token in older:
            with suppress(OSError):
                self._path(machine, token).unlink()
        return top == record.token

    def set_deadline(self, machine: str, token: int, deadline: float) -> None:
        with suppress(FileNotFoundError):
            os.utime(self._path(machine, token), (deadline, deadline))

    def _tokens(self, machine: str) -> list[int]:
        try:
            names = os.listdir(_folder(self._root, machine))  # noqa: PTH208 (Path is slower)
        except FileNotFoundError:
            return []
        return [int(name) for name in names if name.isdecimal()]

    def _path(self, machine: str, token: int) -> Path:
        return Path(_folder(self._root, machine), str(token))


@lru_cache(maxsize=4096)
def _folder(root: str, machine: str) -> str:
    return str(Path(root, name_for(machine)))
