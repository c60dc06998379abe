"""`fleet audit`."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

import click

from fleet.cli import options, output
from fleet.cli.report import save, writable
from fleet.errors import FleetError, bad_request
from fleet.store.home import state_folder

if TYPE_CHECKING:
    from fleet.store.schema import AuditRow


@click.command()
@click.argument("pattern", required=False)
@click.option("--run", metavar="RUN", help="Only this run: its id, or `last`.")
@click.option("--since", metavar="WHEN", help="An age such as 2h or 30d, or a date and time.")
@click.option("--csv", metavar="FILE", help="Write the entries to a file for a spreadsheet.")
@options.inventory_option
@options.json_option
def audit(
    pattern: str | None,
    run: str | None,
    since: str | None,
    csv: str | None,
    inventories: tuple[str, ...],
    as_json: bool,
) -> None:
    """List who did what to which host, refusals included.

    PATTERN chooses hosts. It may name hosts that have left the inventory.
    """
    from fleet.report import trail
    from fleet.store.history import History

    path = None if csv is None else writable(csv)
    history = History(state_folder())
    rows = history.audit(since=0.0 if since is None else _moment(since), run=run)
    if run is not None and not rows and not history.audit(run=run, limit=1):
        history.run(run)  # Refuses an id that was never a run's.
    if pattern is not None:
        chosen = _hosts(pattern, {row.host for row in history.audit()}, inventories)
        rows = [row for row in rows if row.host in chosen]
    if path:
        save(path, trail.as_csv(rows))
        output.say(f"Wrote {path}", err=True)
    if as_json:
        output.print_json({"audit": [trail.entry(row) for row in rows]})
    elif not path:
        output.print_table(
            ("TIME", "WHO", "SURFACE", "HOST", "DECISION", "OUTCOME", "SENT", "ACTION"),
            ((output.local_time(row.time), *_cells(row)) for row in rows),
        )


def _hosts(pattern: str, recorded: set[str], inventories: tuple[str, ...]) -> set[str]:
    from fleet.inventory.inventory import Inventory

    try:
        inventory = options.load(inventories)
    except FleetError as unloaded:
        if inventories:
            raise
        try:
            return set(Inventory({}).select_names(pattern, recorded))
        except FleetError as error:
            hint = f"A group's name needs the inventory: {unloaded.message}"
            raise bad_request(error.message, hint) from None
    return set(inventory.select_names(pattern, recorded))


def _cells(row: AuditRow) -> tuple[str, ...]:
    outcome = f"{row.status or 'unknown'} {row.code or ''}".strip()
    sent = "perhaps" if row.sent is None else "yes" if row.sent else "no"
    action = f"{row.action} {row.detail}"
    return row.caller, row.surface, row.host, row.decision, outcome, sent, action


def _moment(since: str) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(since).timestamp()
    try:
        return time.time() - options.age_in_seconds(since)
    except FleetError:
        hint = "Give an age such as 90m or 30d, or a date such as 2026-03-01 or 2026-03-01T09:30."
        raise bad_request(f"--since {since!r} is neither an age nor a date.", hint) from None
