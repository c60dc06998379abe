"""CSV that a spreadsheet opens as text, whatever a machine has said."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence

from fleet.documents.templates import to_text
from fleet.redact import printable
from fleet.report.account import Account, Outcome, timestamp

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
# Where the list separator is a semicolon, Excel starts a new cell at each, and at each line's end.
_FORMULA_WITHIN = re.compile(r'(?<=[;\n])(?=[ "]*[=+\-@])')
_LONGEST_CELL = 32_000
_HEADER = ("run", "host", "item", "status", "code", "step", "message", "started", "seconds")


def of_run(account: Account) -> bytes:
    items = account.items
    measures = list(dict.fromkeys(name for host in account.hosts for name in host.measures))
    columns = list(dict.fromkeys(name for item in items for name in item.cells))
    outcomes = [*account.hosts, *items]
    outputs = list(dict.fromkeys(name for each in outcomes for name in each.outputs))

    def row(outcome: Outcome, item: str | None) -> list[object]:
        error, step = outcome.error, outcome.failed_step
        return [
            outcome.run,
            outcome.host,
            item,
            outcome.status,
            error and error.code.value,
            step and step.result.name,
            error and error.message,
            timestamp(outcome.started) if outcome.started else None,
            round(outcome.seconds, 3),
            *(outcome.measures.get(name) for name in measures),
            outcome.output,
            *([outcome.entered] if items else []),
            *(outcome.cells.get(name) for name in columns),
            *(_value(outcome.outputs.get(name)) for name in outputs),
        ]

    rows = [row(host, None) for host in account.hosts]
    rows += [row(item, item.name) for item in items]
    header = [*_HEADER, *(f"measure:{name}" for name in measures), "output"]
    header += ["entered"] if items else []
    header += [*(f"item:{name}" for name in columns), *(f"output:{name}" for name in outputs)]
    return as_csv(header, rows)


def _value(output: object) -> object:
    return output if type(output) in (int, float) else to_text(output)


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """The result starts with a byte order mark, which Excel needs to read UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in (header, *rows))
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = _FORMULA_WITHIN.sub("'", printable(value))
    if len(text) > _LONGEST_CELL:
        text = f"{text[:_LONGEST_CELL]} [cut short]"
    return f"'{text}" if _FORMULA.match(text) else text
