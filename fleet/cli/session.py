"""Running one call to `Fleet` from the command line, with progress and Ctrl-C."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

import click

from fleet.api import Fleet
from fleet.cli import options, summary
from fleet.cli.progress import progress
from fleet.errors import Code
from fleet.limb.caller import Caller
from fleet.results import RunResult, Status

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Ended(Generic[_T]):
    value: _T
    interrupted: bool


def call(
    inventories: Sequence[str], work: Callable[[Fleet], Awaitable[_T]], *, steps: bool = False
) -> Ended[_T]:
    """`steps` shows each step as it ends. Without it, progress shows only on a terminal."""
    inventory = options.load(inventories)
    interrupted = False

    async def main() -> _T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def interrupt() -> None:
            nonlocal interrupted
            if interrupted:
                return
            interrupted = True
            if fleet.engine.runs:
                fleet.stop("the run was interrupted")
            elif task:
                task.cancel()

        with progress(steps=steps) as listener:
            caller = Caller(surface="cli")
            async with Fleet(inventory, on_event=listener, caller=caller) as fleet:
                before = {
                    number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(interrupt))
                    for number in (signal.SIGINT, signal.SIGTERM)
                }
                try:
                    return await work(fleet)
                finally:
                    for number, handler in before.items():
                        signal.signal(number, handler)

    try:
        return Ended(asyncio.run(main()), interrupted)
    except asyncio.CancelledError:
        raise click.Abort from None


def finish(ended: Ended[RunResult], *, as_json: bool, playbook: bool = False) -> NoReturn:
    if as_json:
        options.print_json(ended.value.to_json())
    else:
        summary.show(ended.value, playbook=playbook)
    leave(ended.value, interrupted=ended.interrupted)


def leave(result: RunResult, *, interrupted: bool) -> NoReturn:
    raise click.exceptions.Exit(130 if interrupted else 0 if result.ok else _failure(result))


def _failure(result: RunResult) -> int:
    # A secret that is not set, say, stops every host before it is touched.
    untouched = all(
        host.error
        and host.error.code is Code.BAD_REQUEST
        and host.status is Status.FAILED
        and not host.steps
        for host in result.hosts.values()
    )
    return 2 if untouched and result.hosts else 1


call_here = call
