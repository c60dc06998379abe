"""A second, plain record of which steps sent something, to notice a journal that lost its end.

If SQLite's write-ahead log is damaged after a crash, SQLite silently drops the last transactions.
Rows that were saved would then look untouched. A run's witness file names each step that sent
something, and is removed when the run has ended and the journal has all of it.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fleet.errors import Code, FleetError
from fleet.results import HostResult, ItemResult, Problem, Status
from fleet.store.recorded import RecordedRun, in_flight_result
from fleet.store.schema import Row, StepKey, StepRow


class Witness:
    """Its own failures are ignored, as it only backs up the journal."""

    def __init__(self, home: Path, run: str) -> None:
        self._home, self._run = home, run
        self._begun = False

    @cached_property
    def _path(self) -> Path:
        return self._home / "sent" / self._run

    def note(self, host: str, step: str, verb: str, started: float) -> None:
        with suppress(OSError):
            if not self._begun:
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                self._begun = True
            with self._path.open("ab", buffering=0) as file:
                file.write(f"\n{json.dumps([host, step, verb, started])}".encode())

    def steps(self) -> Iterator[tuple[str, str, str, float]]:
        with suppress(OSError):
            for line in self._path.read_bytes().split(b"\n"):
                with suppress(ValueError, TypeError):  # A crash may have cut a line short.
                    host, step, verb, started = json.loads(line)
                    yield host, step, verb, started

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def lost_writes(home: Path, run: RecordedRun) -> list[Row]:
    """Rows that make each host and item `unknown` whose steps the journal has lost."""
    message = "the journal has lost its last writes, and with them what became of input"
    error = Problem.of(FleetError(Code.OUTCOME_UNKNOWN, message))
    rows: list[Row] = []
    for name, key, verb, started in Witness(home, run.row.id).steps():
        if (host := run.hosts.get(name)) is None:
            continue
        known = host.step_rows.get(key)
        if known and json.loads(known.result)["started"] >= started:
            continue
        step = in_flight_result(verb, started=started).model_copy(update={"error": error})
        position = len(host.step_rows) + len(rows)
        rows.append(StepRow(run.row.id, name, key, position, step.model_dump_json(), "[]", True))
        result = HostResult(status=Status.UNKNOWN, error=error).model_dump_json()
        rows.append(host.row._replace(result=result))
        if item := run.items.get(StepKey.of(key).item or ""):
            unsure = ItemResult(status=Status.UNKNOWN, host=name, error=error, entered="maybe")
            rows.append(item._replace(host=name, result=unsure.model_dump_json(), entered=True))
    return rows
