"""Clicks with the `fleet` on PYTHONPATH, which may be an earlier release.

Its arguments are an inventory and a position. For each line that it reads, it pauses as
`sampling.pause` does, makes one verified click, and prints the seconds that the click took.
"""

from __future__ import annotations

import asyncio
import random
import sys
import time

from fleet import Click, Fleet


async def click_on_request(inventory: str, x: str, y: str) -> None:
    async with Fleet(inventory) as fleet, await fleet.open("all") as group:
        while await asyncio.to_thread(sys.stdin.readline):
            await asyncio.sleep(random.uniform(2 / 60, 4 / 60))
            started = time.perf_counter()
            run = await group.do(Click.model_validate({"x": x, "y": y, "expect": "screen-changed"}))
            seconds = time.perf_counter() - started
            if not (run.ok and all(host.steps[-1].verified for host in run.hosts.values())):
                sys.exit(f"a click was not verified: {run}")
            print(seconds, flush=True)


if __name__ == "__main__":
    asyncio.run(click_on_request(*sys.argv[1:]))
