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
    job = history.job(recorded)
    ended_play = recorded.row.kind == "play" and not recorded.running and not recorded.row.cluster
    account = Account.of(recorded, job.work_left() if ended_play else None)
    account = account.after(
        [Account.of(each) for each in job.runs if each.row.started < recorded.row.started]
    )
    if form == "html":
        from fleet.report.page import page

        return page(account, history, workers)
    return table.of_run(account) if form == "csv" else junit.of_run(account)
