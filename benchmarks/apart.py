"""A fresh process that runs one coroutine function and prints its result as JSON."""

from __future__ import annotations

import asyncio
import cProfile
import importlib
import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from benchmarks.figures import Broken


def main() -> None:
    order = json.load(sys.stdin)
    function = getattr(importlib.import_module(order["module"]), order["function"])
    new_loop = importlib.import_module(order["loop"]).new_event_loop
    profiler = cProfile.Profile() if order["profile"] else None
    try:
        with asyncio.Runner(loop_factory=new_loop) as runner, profiler or nullcontext():
            print(json.dumps(runner.run(function(*order["arguments"]))))
    except Broken as error:
        sys.exit(str(error))
    if profiler:
        folder = Path(order["profile"])
        folder.mkdir(parents=True, exist_ok=True)
        name = order["module"].rpartition(".")[2]
        profiler.dump_stats(folder / f"{name}.{order['function']}.{os.getpid()}.prof")


if __name__ == "__main__":
    main()
