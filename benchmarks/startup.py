"""`fleet --help`, and `fleet hosts` on an inventory of 50, from the process's start to its end.

The floor is the same interpreter with nothing to do. Each runs once to warm the caches and show
that its output is right; then they take turns, and a figure is the median of 11.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

from benchmarks.figures import Row, Target, require, typical
from benchmarks.rig import Rig, output_of
from benchmarks.sampling import in_turns


def measure(rig: Rig) -> Iterator[Row]:
    inventory = rig.inventory({f"desk-{number}": {"protocol": "vnc"} for number in range(1, 51)})
    commands = {
        "empty": [sys.executable, "-c", "pass"],
        "--help": [*rig.fleet, "--help"],
        "hosts": [*rig.fleet, "hosts", "-i", inventory],
    }
    for name, word in (("--help", "play"), ("hosts", "desk-50")):
        require(word in output_of(commands[name], rig.environment()), f"{name} lacks {word!r}")
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for name in in_turns(commands, rig.size(11, quick=3)):
        seconds[name].append(rig.timed(commands[name]))
    floor = "an empty interpreter", typical(seconds["empty"])
    for name, limit in (("--help", 0.25), ("hosts", 0.5)):
        yield Row(f"`fleet {name}`", typical(seconds[name]), *floor, Target("most", limit))
