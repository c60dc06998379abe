"""A load test: each measure against the number of hosts that were active when it began."""

from __future__ import annotations

import math
import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from fleet.redact import printable
from fleet.report.account import Outcome
from fleet.results import percentile_95
from fleet.wording import counted

_MOST_POINTS = 100
_WIDTH, _HEIGHT = 720, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 704, 24, 216


class Point(NamedTuple):
    active: int
    samples: int
    median: float
    p95: float
    gave_up: int
    """The samples whose step timed out. They count with the time that they waited."""


@dataclass(frozen=True, slots=True)
class Load:
    name: str
    limit: float | None
    points: list[Point]

    def first_over(self, statistic: Callable[[Point], float] = lambda it: it.p95) -> Point | None:
        limit = math.inf if self.limit is None else self.limit
        return next((point for point in self.points if statistic(point) > limit), None)

    @property
    def verdict(self) -> str:
        most = counted(self.points[-1].active, "active host")
        if self.limit is None:
            return f"It has no limit. At {most} its median was {self.points[-1].median:.2f} s."
        limit = f"the limit of {self.limit:g} s"
        if (over := self.first_over()) is None:
            return f"The 95th percentile stayed within {limit}, up to {most}."
        median = self.first_over(lambda point: point.median)
        also = f"at {median.active}" if median else "never does"
        at = counted(over.active, "active host")
        return f"The 95th percentile first passes {limit} at {at}; the median {also}."

    @property
    def chart(self) -> Markup:
        return _Chart(self).svg()


def loads(hosts: Sequence[Outcome]) -> list[Load]:
    """One for each measure that has a limit, or was taken in a ramp."""
    starts = sorted(host.started for host in hosts if host.started)
    ends = sorted(host.ended for host in hosts if host.started and host.ended)
    # In a large test, neighbouring counts share a point, so that each has enough samples.
    width = math.ceil(len(starts) / _MOST_POINTS) or 1
    taken = defaultdict[str, defaultdict[int, list[tuple[int, float, bool]]]](
        lambda: defaultdict(list)
    )
    limits: dict[str, float | None] = {}
    for result in (step.result for host in hosts for step in host.steps):
        if sample := result.data.get("sample"):
            name, began = sample["measure"], sample["began"]
            active = max(1, bisect_right(starts, began) - bisect_left(ends, began))
            taken[name][(active - 1) // width].append(
                (active, sample["seconds"], bool(result.error))
            )
            limits[name] = limits.get(name) if sample["limit"] is None else sample["limit"]
    return [
        Load(name, limits[name], [_point(by_count[at]) for at in sorted(by_count)])
        for name, by_count in taken.items()
    ]


def _point(samples: list[tuple[int, float, bool]]) -> Point:
    values = sorted(seconds for _, seconds, _ in samples)
    gave_up = sum(failed for _, _, failed in samples)
    return Point(
        max(samples)[0], len(values), statistics.median(values), percentile_95(values), gave_up
    )


def _round_step(span: float, most: int) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that divides `span` into at most `most`."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(each * power for each in (1, 2, 5, 10) if each * power * most >= span)


class _Chart:
    def __init__(self, load: Load) -> None:
        self._load = load
        highest = 1.05 * max(0.01, load.limit or 0, *(point.p95 for point in load.points))
        self._step = _round_step(highest, 6)
        self._rules = math.ceil(highest / self._step)
        self._most = load.points[-1].active

    def svg(self) -> Markup:
        opening = Markup(
            '<svg class="load" viewBox="0 0 {} {}" role="img" aria-label="{}" font-size="12" '
            'fill="var(--quiet)" style="display:block;width:100%;max-width:900px">'
        ).format(_WIDTH, _HEIGHT, printable(f"{self._load.name}: {self._load.verdict}"))
        parts = [*self._axes(), *self._limit(), *self._series()]
        return opening + Markup("".join(parts)) + Markup("</svg>")

    def _x(self, active: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * active / self._most, 1)

    def _y(self, seconds: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * seconds / (self._rules * self._step), 1)

    def _axes(self) -> list[str]:
        parts = [_text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, "hosts active", "middle")]
        for seconds in (at * self._step for at in range(self._rules + 1)):
            y = self._y(seconds)
            parts.append(f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="var(--rule)"/>')
            parts.append(_text(_LEFT - 8, y + 4, f"{seconds:g} s", "end"))
        for active in range(0, self._most + 1, max(1, round(_round_step(self._most, 12)))):
            parts.append(_text(self._x(active), _BOTTOM + 18, str(active), "middle"))
        return parts

    def _limit(self) -> list[str]:
        if (limit := self._load.limit) is None:
            return []
        y, red = self._y(limit), "var(--failed)"
        parts = [
            f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="{red}" stroke-dasharray="6 4"/>',
            _text(_LEFT + 4, y - 5, f"limit {limit:g} s", "start", red),
        ]
        if over := self._load.first_over():
            x = self._x(over.active)
            parts += [
                f'<path d="M{x} {_TOP}V{_BOTTOM}" stroke="{red}"/>',
                f'<circle class="over" data-active="{over.active}" cx="{x}" '
                f'cy="{self._y(over.p95)}" r="7" fill="none" stroke="{red}" stroke-width="2"/>',
            ]
        return parts

    def _series(self) -> list[str]:
        parts, points = [], self._load.points
        for at, label, colour, values in (
            (_LEFT, "95th percentile", "var(--unreachable)", [point.p95 for point in points]),
            (_LEFT + 130, "median", "var(--link)", [point.median for point in points]),
        ):
            places = [
                (self._x(point.active), self._y(seconds))
                for point, seconds in zip(points, values, strict=True)
            ]
            line = "L".join(f"{x} {y}" for x, y in places)
            parts.append(
                f'<path d="M{line}M{at} 8h16" fill="none" stroke="{colour}" stroke-width="2"/>'
            )
            parts += [f'<circle cx="{x}" cy="{y}" r="2.5" fill="{colour}"/>' for x, y in places]
            parts.append(_text(at + 22, 12, label, "start"))
        return parts


def _text(x: float, y: float, words: str, anchor: str, colour: str = "var(--quiet)") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
