"""The rows that a playbook shares out over its hosts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from fleet.actions.paths import Paths
from fleet.documents.table import Row, fold_header, load_table
from fleet.documents.templates import render, render_text
from fleet.documents.text import error_at
from fleet.documents.values import as_written, plain
from fleet.errors import did_you_mean
from fleet.playbook.model import ItemSource, Playbook
from fleet.playbook.parse import placed

_TOTAL = re.compile(
    r"(grand |sub[- ]?|zwischen|gesamt)?(totals?|totale|totaal|totalt|sum|summe|suma|somme|gesamt"
    r"|итого|всего|合計|合计)( general| général)?\W*(\d+\W*)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\W{0,3}\d[\d.,' \xa0]*\W{0,3}")
# What a spreadsheet shows in place of a value: an error, or a long number without its last digits.
_NO_VALUE = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|#{3,})|\d[.,]\d+E\+\d\d")


def load_items(
    playbook: Playbook, values: Mapping[str, Any], paths: Paths, warn: Callable[[str], None]
) -> dict[str, Any]:
    """Each item by its key, in order."""
    source = playbook.settings.items
    if isinstance(source, ItemSource):
        with placed(playbook.place):
            name = render_text(source.csv, values)
        return _rows(replace(paths, base=playbook.folder), name, source, warn)
    items: dict[str, Any] = {}
    with placed(playbook.place):
        listed = render(plain(source or []), values)
    for number, item in enumerate(listed, 1):
        key = as_written(item) if isinstance(item, str | int | float) else str(number)
        if key in items:
            raise error_at(playbook.place, f"the item {key!r} is listed twice.")
        items[key] = item
    return items


def _rows(
    paths: Paths, name: str, source: ItemSource, warn: Callable[[str], None]
) -> dict[str, Any]:
    column = source.key
    rows = load_table(
        paths.to_read(name),
        [column] if column else [],
        encoding=source.encoding,
        sheet=source.sheet,
        warn=lambda place, message: warn(f"{place}: {message}"),
    )
    for row, kind in _rows_that_are_no_items(rows):
        warn(
            f"{row.place}: this looks like a row of {kind}, but is an item. Delete it if it is not."
        )
    spoilt = [(row, cell) for row in rows for cell in row.values() if _NO_VALUE.fullmatch(cell)]
    for row, cell in spoilt[:1]:
        more = f" So would {len(spoilt) - 1:,} more like it." * (len(spoilt) > 1)
        warn(f"{row.place}: {cell} is probably not the cell's value, but would be typed.{more}")
    if not rows:
        warn(f"{name}: there is no row under the header, so nothing is entered.")
    if column is None or not rows:
        return {str(number): dict(row) for number, row in enumerate(rows, 1)}
    header = next((each for each in rows[0] if fold_header(each) == fold_header(column)), None)
    if header is None:
        message = f"there is no column {column!r}.{did_you_mean(column, rows[0])}"
        raise error_at(rows[0].place, message, f"The columns are {', '.join(rows[0])}.")
    items: dict[str, Any] = {}
    lines: dict[str, int | None] = {}
    for row in rows:
        key = row[header].strip()
        if not key:
            hint = "Give it one. If it is a row of units or totals, delete it."
            raise error_at(row.place, f"this row has no {header!r}, which is the key.", hint)
        if key in items:
            message = f"the key {key!r} is on line {lines[key]} too, and would be entered twice."
            raise error_at(row.place, message)
        items[key], lines[key] = {**row, column: row[header]}, row.place.line
    return items


def _rows_that_are_no_items(rows: list[Row]) -> Iterator[tuple[Row, str]]:
    """Spreadsheets often have units under their header, and totals among their rows."""
    for row in rows:
        first = next((cell.strip() for cell in row.values() if cell.strip()), "")
        if _TOTAL.fullmatch(first):
            yield row, "totals"
    if len(rows) > 2:
        numeric = [
            name for name in rows[0] if all(_NUMBER.fullmatch(row[name]) for row in rows[1:-1])
        ]
        cells = "".join(rows[0][name] for name in numeric).strip()
        if cells and not any(_NUMBER.fullmatch(rows[0][name]) for name in numeric):
            yield rows[0], "units"
