"""`fleet --help`, and `fleet hosts` on an inventory of 50, from the process's start to its end.

The floor is the same interpreter with nothing to do. Each runs once to warm the caches and show
that its output is right; then they take turns, and a figure is the median of 11.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

from benchmarks.speed.figures import Row, Target, median_of, require
from benchmarks.speed.sampling import interleaved
from benchmarks.speed.testbed import Testbed, output_of


def measure(testbed: Testbed) -> Iterator[Row]:
    timed = {"empty": [sys.executable, "-c", "pass"]}
    for name, (arguments, word) in commands(testbed).items():
        timed[name] = [*testbed.fleet, *arguments]
        require(word in output_of(timed[name], testbed.environment()), f"{name} lacks {word!r}")
    seconds: dict[str, list[float]] = {name: [] for name in timed}
    for name in interleaved(timed, testbed.size(11, quick=3)):
        seconds[name].append(testbed.timed(timed[name]))
    floor = "an empty interpreter", median_of(seconds["empty"])
    for name, limit in (("--help", 0.25), ("hosts", 0.5)):
        yield Row(f"`fleet {name}`", median_of(seconds[name]), *floor, Target("most", limit))


def commands(testbed: Testbed) -> dict[str, tuple[list[str], str]]:
    """Each command's arguments, and a word that it must print."""
    hosts = {f"desk-{number}": {"protocol": "vnc"} for number in range(1, 51)}
    return {
        "--help": (["--help"], "play"),
        "hosts": (["hosts", "-i", testbed.inventory(hosts)], "desk-50"),
    }
