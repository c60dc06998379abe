"""The page's two charts: a grid of hosts and steps, and a timeline of hosts."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fleet.report.account import BY_URGENCY, Account, Outcome, Step
from fleet.store.schema import ALWAYS, INTERRUPTS, ON_FAILURE, RECOVER, SETUP

_MOST_COLUMNS = 40
_SECTIONS = {SETUP: "setup", ON_FAILURE: "on failure", ALWAYS: "always", RECOVER: "recover"}
_TIMELINE_UNITS = 2000

_Position = tuple[int, ...]


class Column(NamedTuple):
    name: str
    section: str
    median: float | None


class Cell(NamedTuple):
    """One step on one host. Repeats from a loop, an include or items are added together."""

    status: str
    verified: bool
    seconds: float
    times: int
    step: int
    """The number, among its host's steps, of the one to show for it."""


class Grid(NamedTuple):
    columns: list[Column]
    rows: list[list[Cell | None]]


class Timeline(NamedTuple):
    units: int
    paths: dict[str, str]
    """SVG path data by style. A host is one unit high."""
    ticks: list[tuple[float, float]]
    """Each tick's position as a percentage of the width, and its time in seconds."""


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def grid(hosts: Sequence[Outcome], *, playbook: bool) -> Grid:
    positions = {step.position for host in hosts for step in host.steps}
    depth = 2 if len(positions) > _MOST_COLUMNS else None

    def column_of(step: Step) -> _Position:
        popup = playbook and step.position[:1] == (INTERRUPTS,)
        return step.position[: 1 if popup else depth]

    names: defaultdict[_Position, Counter[str]] = defaultdict(Counter)
    cells: list[dict[_Position, Cell]] = []
    for host in hosts:
        gathered = defaultdict(list)
        for number, step in enumerate(host.steps, 1):
            gathered[column_of(step)].append((number, step))
            names[column_of(step)][step.result.name] += 1
        cells.append({position: _cell(steps) for position, steps in gathered.items()})

    def column(position: _Position) -> Column:
        done = [c.seconds for row in cells if (c := row.get(position)) and c.status == "ok"]
        median = statistics.median(done) if done else None
        if playbook and position == (INTERRUPTS,):
            return Column("Interrupts", "", median)
        section = _SECTIONS.get(position[0], "") if playbook and position else ""
        return Column(names[position].most_common(1)[0][0], section, median)

    order = sorted(names)
    return Grid(list(map(column, order)), [[row.get(each) for each in order] for row in cells])


def _cell(steps: Sequence[tuple[int, Step]]) -> Cell:
    ran = [(BY_URGENCY.index(step.status), at) for at, step in steps if step.status != "skipped"]
    done = [step.result for _, step in steps if step.status != "skipped"]
    status, number = (BY_URGENCY[min(ran)[0]], min(ran)[1]) if ran else ("skipped", 0)
    verified = bool(done) and all(each.verified for each in done)
    return Cell(status, verified, sum(each.ms for each in done) / 1000, len(done), number)


def timeline(account: Account, hosts: Sequence[Outcome]) -> Timeline:
    """`hosts` are those that started, in the order drawn."""
    start = min([account.row.started, *(host.started for host in hosts if host.started)])
    length = max(account.ended - start, 0.001)
    paths: dict[str, list[str]] = {style: [] for style in ("idle", "ok", "ok other")}

    def draw(style: str, row: int, began: float, ended: float, least: int = 1) -> None:
        left, right = (round((at - start) / length * _TIMELINE_UNITS) for at in (began, ended))
        if width := max(right - left, least):
            left = min(left, _TIMELINE_UNITS - width)
            paths.setdefault(style, []).append(f"M{left} {row}.5h{width}")

    for row, host in enumerate(hosts):
        began, ended = host.started or start, host.ended or start
        blamed = host.error and not host.failed_step
        draw("idle", row, began, ended)
        timed = [step for step in host.steps if step.result.started]
        for at, step in enumerate(timed):
            if step.result.error:
                draw(step.status, row, step.result.started, step.ended, least=8)
            else:
                draw("ok other" if at % 2 else "ok", row, step.result.started, step.ended, least=0)
        if blamed:
            draw(host.status, row, timed[-1].ended if timed else began, ended, least=8)
    gap = _round_gap(length / 8)
    ticks = [(100 * at * gap / length, at * gap) for at in range(math.ceil(0.96 * length / gap))]
    return Timeline(_TIMELINE_UNITS, {name: "".join(each) for name, each in paths.items()}, ticks)


def _round_gap(least: float) -> float:
    gaps = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
    return next((gap for gap in gaps if gap >= least), 3600 * math.ceil(least / 3600))
