"""Saying once what many limbs have in common."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

FOLD_ABOVE = 8
"""A list of up to so many limbs is left as it is."""

_MOST_CHARACTERS = 24_000
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)", re.DOTALL)
_OWN = ("limbId", "hostId", "index", "address", "port")
_PASSING = ("generation", "planned_on", "token", "expires_in")


def folded(document: dict[str, Any]) -> dict[str, Any]:
    """A result in which long lists of limbs are grouped by outcome, and their names are ranges."""
    short = {key: _folded_rows(value) for key, value in document.items()}
    if looks := document.get("looks"):
        short["looks"] = [{**look, "members": ranges(look["members"])} for look in looks]
    if closed := document.get("closed"):
        short["closed"] = ranges(closed)
    return short


def ranges(names: Sequence[str]) -> list[str]:
    """Runs of numbered names as a pattern has them, such as fin-[001:200]."""

    def run_of(entry: tuple[int, str]) -> object:
        at, name = entry
        found = _NUMBERED.fullmatch(name)
        return (found[1], found[3], len(found[2]), int(found[2]) - at) if found else at

    written = []
    for _, entries in groupby(enumerate(names), run_of):
        run = [name for _, name in entries]
        first, last = _NUMBERED.fullmatch(run[0]), _NUMBERED.fullmatch(run[-1])
        if len(run) > 2 and first and last:
            run = [f"{first[1]}[{first[2]}:{last[2]}]{first[3]}"]
        written += run
    return written


def _folded_rows(rows: Any) -> Any:
    if not (isinstance(rows, list) and len(rows) > FOLD_ABOVE and all(map(_name_of, rows))):
        return rows
    alike: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for row in rows:
        outcome = _lasting({key: value for key, value in row.items() if key not in _OWN})
        if outcome.get("error"):  # Just where the fence tripped seldom matches, or matters.
            outcome.get("data", {}).pop("changed", None)
        alike.setdefault(json.dumps(outcome), (outcome, []))[1].append(_name_of(row))
    entries: list[dict[str, Any]] = []
    room, left_out = _MOST_CHARACTERS, dict[Any, list[str]]()
    # Failures first: if anything is to be left out, it must not be those.
    for text, (outcome, names) in sorted(alike.items(), key=lambda e: not e[1][0].get("error")):
        if entries and len(text) > room:
            left_out.setdefault(outcome.get("status"), []).extend(names)
            continue
        room -= len(text)
        entries.append({"count": len(names), "limbIds": ranges(names), **outcome})
    note = "too long for this text: see structuredContent, or ask about fewer"
    return entries + [
        {"count": len(names), "limbIds": ranges(names), "status": status, "leftOut": note}
        for status, names in left_out.items()
    ]


def _name_of(row: Any) -> str:
    return (row.get("limbId") or row.get("hostId") or "") if isinstance(row, dict) else ""


def _lasting(value: Any) -> Any:
    """Without the counters that differ between limbs whose outcome is the same."""
    if isinstance(value, dict):
        return {key: _lasting(each) for key, each in value.items() if key not in _PASSING}
    return value
