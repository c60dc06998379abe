"""The CPU time of the first search for a label on a dense 1080p screen, against release 81c39f1.

The screens are LibreOffice Calc with and without a dialog, and a table of 56 rows in Chromium.
Three labels are sought on each, and fleet must find them all. The model is loaded first, and
every cache is emptied before each search. A figure is the median of the nine. The release comes
from this clone's history. Last, the three screens are searched at once, to see how many cores work.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.figures import Figure, Row, Target, median_of, require
from benchmarks.speed.peers import first_search
from benchmarks.speed.testbed import FULL_HD, RELEASE, ROOT, Testbed, output_of
from tests.apps.application import running
from tests.apps.calc import Calc
from tests.apps.chromium import Chromium
from tests.support.servers import RealDesktop
from tests.support.waiting import until

_SCENES = {
    Calc: {
        "sheet": ["Format", "Monitor arm", "Suppliers"],
        "format": ["Alignment", "Cancel", "Currency"],
    },
    Chromium: {"table": ["Machine", "VDI-061", "Orders 2014"]},
}


def measure(testbed: Testbed) -> Iterator[Row]:
    labels = {}
    for kind, scenes in _SCENES.items():
        with running(kind, size=FULL_HD) as application:
            for scene, wanted in scenes.items():
                application.open(scene)
                _wait_until_painted(application.desktop)
                application.save_picture(picture := testbed.new_path(f"{scene}.png"))
                labels[str(picture)] = wanted

    def searched_by(folder: Path) -> str:
        argv = [sys.executable, first_search.__file__, str(folder), json.dumps(labels)]
        return output_of(argv, testbed.environment())

    ours, theirs = (json.loads(searched_by(each)) for each in (ROOT, testbed.release()))
    require(not ours["missed"], f"fleet did not find {ours['missed']}")
    now, then = median_of(ours["seconds"]), median_of(theirs["seconds"])
    yield Row("CPU for a first search on a dense screen", now, RELEASE, then, Target("times", 0.25))
    yield Row("Searching three different screens at once", Figure(ours["cores"], "cores"))


def _wait_until_painted(desktop: RealDesktop) -> None:
    def is_still_but_for_a_caret() -> bool:
        before = desktop.screenshot()
        time.sleep(2)
        return bool((before != desktop.screenshot()).sum() < 200)

    until(is_still_but_for_a_caret, 60)
