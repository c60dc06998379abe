"""Whether uvloop would pay: fleet on uvloop, against fleet on asyncio's own loop.

The work and its checks are those of `click_to_pixels` (3 rounds of 40 samples),
`simulated_desktops` and `ssh_fanout` (the median of 2 each), in fresh processes that take turns
on the same servers. A ratio under 1 favours uvloop.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

from benchmarks import click_to_pixels, simulated_desktops
from benchmarks.figures import Figure, Row, latency, typical
from benchmarks.rig import Loop, Rig, require_clicks
from benchmarks.sampling import WARM_UP, in_turns
from benchmarks.ssh_fanout import SshHosts

_ON_UVLOOP = (
    "import asyncio, uvloop; asyncio.set_event_loop_policy(uvloop.EventLoopPolicy());"
    "from fleet.cli import main; main()"
)

T = TypeVar("T")


def measure(rig: Rig) -> Iterator[Row]:
    for part in (_clicks, _group, _ssh):
        yield from part(rig)
        rig.close()  # Its servers would otherwise run on beside the next part's.


def _clicks(rig: Rig) -> Iterator[Row]:
    rounds, count = rig.size((3, 40), quick=(1, 10))
    [desktop] = rig.patch_desktops(1)
    order: tuple[object, ...] = (
        rig.inventory_of([desktop]),
        desktop.port,
        rig.password,
        [],
        1,
        count,
    )
    sides = _on_both(lambda loop: rig.apart(click_to_pixels.sample, *order, loop=loop), rounds)
    require_clicks([desktop], 2 * rounds * (WARM_UP + count))
    figures = [latency(each for turn in side for each in turn["fleet"]) for side in sides]
    yield _row("Click to pixels", figures)


def _group(rig: Rig) -> Iterator[Row]:
    count, rounds = rig.size((1000, 2), quick=(30, 1))
    simulator = rig.simulator(count)
    sides = _on_both(
        lambda loop: simulated_desktops.visit(rig, simulator, count, loop=loop), rounds
    )
    for name, label in (("open", "opening"), ("later", "later verified group clicks")):
        figures = [typical(each[name] for each in side) for side in sides]
        yield _row(f"{count:,} simulated desktops: {label}", figures)


def _ssh(rig: Rig) -> Iterator[Row]:
    hosts = SshHosts(rig)
    commands = {"asyncio": rig.fleet, "uvloop": [sys.executable, "-c", _ON_UVLOOP]}
    sides = _on_both(lambda loop: hosts.by_fleet(commands[loop]), rig.size(2, quick=1))
    yield _row(hosts.work, [typical(side) for side in sides])


def _on_both(work: Callable[[Loop], T], rounds: int) -> list[list[T]]:
    """uvloop's results, then asyncio's."""
    results: dict[Loop, list[T]] = {"uvloop": [], "asyncio": []}
    for loop in in_turns(results, rounds):
        results[loop].append(work(loop))
    return list(results.values())


def _row(work: str, figures: list[Figure]) -> Row:
    return Row(f"{work}, on uvloop", figures[0], "on asyncio", figures[1])
