"""1,000 simulated 1080p desktops, alike but for name and clock, open in one process.

The simulator is another process on the same cores, speaks real RFB, and ticks every clock. A
fresh process opens the group, then clicks on all of it 4 times, on "Save" and "Save as" by turns,
with `expect="screen-changed"` and a random pause before each. Every host must be verified, and
every desktop must have recorded exactly those clicks. The first click also takes the leases, so
it is given apart from the median of the others. Memory is the whole process's RSS at the end,
beside the size that flat 32-bit buffers would have, which is computed.

The same is done with 100 desktops, by turns; a figure is the median of 3 processes.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.speed.figures import Figure, Row, Target, median_of, require, require_ok
from benchmarks.speed.sampling import interleaved, pause, resident_megabytes
from benchmarks.speed.testbed import FULL_HD, TIMEOUT, Testbed
from fleet import Click, Fleet
from fleet.lab.design import where
from fleet.lab.simulator import Simulator

_BUTTONS = ("save", "save_as") * 2


def measure(testbed: Testbed) -> Iterator[Row]:
    many, repeats = testbed.size((1000, 3), quick=(100, 1))
    few = many // 10
    simulator = testbed.simulator(many)
    visits: dict[int, list[dict[str, float]]] = {many: [], few: []}
    for count in interleaved(visits, repeats):
        visits[count].append(visit(testbed, simulator, count))

    def figure(name: str, count: int = many, unit: str = "s") -> Figure:
        return median_of((each[name] for each in visits[count]), unit)

    work, scaling = f"{many:,} simulated desktops", Target("times", 12)
    memory = figure("memory", unit="MB")
    yield Row(f"{work}: memory", memory, *flat_buffers(many), Target("most", 306))
    yield Row(f"{work}: first verified group click", figure("first"), target=Target("most", 2))
    yield Row(f"{work}: later verified group clicks", figure("later"), target=Target("most", 2))
    for name, label in (("open", "opening"), ("later", "later clicks")):
        yield Row(f"{work}: {label}", figure(name), f"{few} of them", figure(name, few), scaling)


def flat_buffers(count: int) -> tuple[str, Figure]:
    return "flat buffers, computed", Figure(count * FULL_HD[0] * FULL_HD[1] * 4 / 1e6, "MB")


def visit(
    testbed: Testbed,
    simulator: Simulator,
    count: int,
    *,
    different: bool = False,
) -> dict[str, float]:
    simulator.tell(None, "reset")
    simulator.tell(None, "different", different)
    hosts = dict(list(simulator.hosts.items())[:count])
    figures = testbed.in_fresh_process(open_and_click, testbed.inventory(hosts))
    events = simulator.events(None)
    for name in hosts:
        clicks = [(each["x"], each["y"]) for each in events[name] if each.get("down")]
        require(clicks == list(map(where, _BUTTONS)), f"{name} received the clicks {clicks}")
    return figures


async def open_and_click(inventory: str) -> dict[str, float]:
    async with Fleet(inventory) as fleet:
        started = time.perf_counter()
        group = await fleet.open("all")
        opening = time.perf_counter() - started
        require_ok(group.opened)
        clicks = []
        for x, y in map(where, _BUTTONS):
            fields = {"x": x, "y": y, "expect": "screen-changed", "timeout": TIMEOUT}
            await pause()
            started = time.perf_counter()
            run = await group.do(Click.model_validate(fields))
            clicks.append(time.perf_counter() - started)
            require_ok(run, verified=True)
        memory = resident_megabytes()
    return {"open": opening, "first": clicks[0], "later": median(clicks[1:]), "memory": memory}
