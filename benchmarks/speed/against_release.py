"""`fleet --help`, `fleet hosts` and a click to its pixels, against release 81c39f1.

The release comes from this clone's history, and runs on the same interpreter and libraries. The
commands are those of `startup`, and take turns; a figure is the median of 41.

The click is that of `click`. Each version has a process and a desktop, and they take turns click by
click, because the machine's speed drifts by more than they differ. After 200 samples each, both
start afresh and swap desktops.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import patch
from benchmarks.speed.figures import Row, Target, latency, median_of, require
from benchmarks.speed.peers import clicks_on_request
from benchmarks.speed.sampling import WARM_UP, interleaved
from benchmarks.speed.startup import commands
from benchmarks.speed.testbed import RELEASE, ROOT, Testbed, output_of, require_clicks
from fleet.lab.desktop import Desktop

_NO_SLOWER = Target("times", 1)
# With -P, the `fleet` in the working folder does not come before the one on PYTHONPATH.
_PYTHON = [sys.executable, "-P"]


def measure(testbed: Testbed) -> Iterator[Row]:
    versions = [ROOT, testbed.release()]
    for folder in versions:
        argv = [*_PYTHON, "-c", "import fleet; print(fleet.__file__)"]
        found = output_of(argv, _environment(testbed, folder))
        require(found.startswith(str(folder)), f"{folder} runs {found}")
    for name, (arguments, word) in commands(testbed).items():
        argv = [*_PYTHON, "-m", "fleet", *arguments]
        seconds: dict[Path, list[float]] = {folder: [] for folder in versions}
        for folder in versions:
            require(word in output_of(argv, _environment(testbed, folder)), f"{name} lacks {word}")
        for folder in interleaved(versions, testbed.size(41, quick=3)):
            seconds[folder].append(testbed.timed(argv, PYTHONPATH=str(folder)))
        now, then = map(median_of, seconds.values())
        yield Row(f"`fleet {name}`", now, RELEASE, then, _NO_SLOWER)

    desktops, count = testbed.patch_desktops(2), testbed.size(200, quick=5)
    first, second = (_click(testbed, versions, each, count) for each in (desktops, desktops[::-1]))
    require_clicks(desktops, 2 * (WARM_UP + count))
    now, then = (latency(first[folder] + second[folder]) for folder in versions)
    yield Row("Click to pixels, Python API", now, RELEASE, then, _NO_SLOWER)


def _click(
    testbed: Testbed, versions: Sequence[Path], desktops: Sequence[Desktop], count: int
) -> dict[Path, list[float]]:
    samples: dict[Path, list[float]] = {folder: [] for folder in versions}
    with ExitStack() as running:
        clickers = {
            folder: running.enter_context(_start_clicker(testbed, folder, desktop))
            for folder, desktop in zip(versions, desktops, strict=True)
        }
        for folder in interleaved(versions, WARM_UP + count):
            clicker = clickers[folder]
            assert clicker.stdin and clicker.stdout
            print(file=clicker.stdin, flush=True)
            answer = clicker.stdout.readline()
            require(answer, f"the fleet in {folder} stopped clicking")
            samples[folder].append(float(answer))
    return {folder: seconds[WARM_UP:] for folder, seconds in samples.items()}


def _start_clicker(testbed: Testbed, folder: Path, desktop: Desktop) -> subprocess.Popen[str]:
    arguments = [testbed.inventory_of([desktop]), *map(str, patch.CENTRE)]
    return subprocess.Popen(
        [*_PYTHON, clicks_on_request.__file__, *arguments],
        env=_environment(testbed, folder),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _environment(testbed: Testbed, folder: Path) -> dict[str, str]:
    return {**testbed.environment(), "PYTHONPATH": str(folder)}
