"""Runs written straight into the journal, for shapes and sizes that real ones take too long for."""

import time
from contextlib import closing

from fleet.errors import Code
from fleet.report import render
from fleet.results import HostResult, ItemResult, Problem, Status, StepResult
from fleet.store.history import History
from fleet.store.home import state_folder
from fleet.store.schema import TABLES, HostRow, ItemRow, RunRow, StepRow, connect

RUN = "20260301-090000-0a0b0c0d"


def step(name, code=None, message="it went wrong", **data):
    error = Problem(code=Code(code), message=message, hint="Do `this`.") if code else None
    status = Status.of(error.code) if error else Status.OK
    return StepResult(name=name, action="run", status=status, ms=500, data=data, error=error)


def record(hosts, *, items=None, name="Patch", unfinished=(), process="gone", rows=()):
    """Each host has a list of steps, or steps by their keys. Each item names its host, or None."""
    began = time.time() - 60
    ended = None if unfinished else began + 50
    rows = [RunRow(RUN, "play", name, "all", "ann", "c" * 32, process, began, ended), *rows]
    for position, (host, steps) in enumerate(hosts.items()):
        keyed = steps if isinstance(steps, dict) else {f"1.{at}": s for at, s in enumerate(steps)}
        for at, (key, result) in enumerate(keyed.items()):
            result = result.model_copy(update={"started": began + at})
            rows.append(StepRow(RUN, host, key, at, result.model_dump_json(), "[]", True))
        if host in unfinished:
            rows.append(HostRow(RUN, host, position))
            continue
        outcome = HostResult.of(result).model_copy(update={"measures": {"logon": position + 1}})
        as_json = outcome.model_dump_json(exclude={"steps"})
        rows.append(HostRow(RUN, host, position, as_json, began, began + len(steps)))
    for position, (key, host) in enumerate((items or {}).items()):
        done = ItemResult(status=Status.OK, host=host).model_dump_json() if host else None
        rows.append(ItemRow(RUN, key, position, host, done))
    with closing(connect(state_folder())) as database, database:
        database.execute("BEGIN")
        for row in rows:
            slots = ",".join("?" * len(row))
            database.execute(f"INSERT INTO {TABLES[type(row)]} VALUES ({slots})", row)


def rendered(form):
    return render(History(state_folder()), "last", form)
