"""A recorded run as a page, as JUnit XML or as CSV."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleet.store.history import History


def render(history: History, run: str, form: str, workers: Sequence[History] = ()) -> bytes:
    """Render a run as `html`, `junit` or `csv`. `workers` may hold its pictures. Blocking."""
    # Every command imports this package, and few need the XML and template libraries.
    from fleet.report import junit, table
    from fleet.report.account import Account

    recorded = history.run(run)
    ended_play = recorded.row.kind == "play" and not recorded.running and not recorded.row.cluster
    account = Account.of(recorded, history.job(recorded).work_left() if ended_play else None)
    if form == "html":
        from fleet.report.page import page

        return page(account, history, workers)
    if form == "csv":
        runs = history.job(recorded).runs
        earlier = [run for run in runs if run.items and run.row.started < recorded.row.started]
        return table.of_run(account, [Account.of(run) for run in earlier])
    return junit.of_run(account)
