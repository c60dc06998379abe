"""The audit trail, for export."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fleet.report import table
from fleet.report.account import timestamp
from fleet.store.schema import AuditRow

FIELDS = (
    "time", "caller", "surface", "host", "action", "detail",
    "decision", "status", "code", "sent", "run", "step",
)  # fmt: skip


def entry(row: AuditRow) -> dict[str, Any]:
    """An intent with no outcome is `unknown`, and whether it was sent is None."""
    return {name: getattr(row, name) for name in FIELDS} | {
        "time": timestamp(row.time),
        "status": row.status or "unknown",
        "sent": None if row.sent is None else bool(row.sent),
    }


def as_csv(rows: Iterable[AuditRow]) -> bytes:
    return table.as_csv(FIELDS, (entry(row).values() for row in rows))
