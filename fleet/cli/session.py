"""Runs one call to `Fleet` from the command line, shows its progress and handles Ctrl-C."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

import anyio
import click

from fleet.api import Fleet
from fleet.cli import options, output, summary
from fleet.cli.progress import progress
from fleet.errors import Code
from fleet.inventory.inventory import Inventory
from fleet.limb.caller import Caller
from fleet.results import RunResult, Status
from fleet.scheduler.stopping import GRACE_SECONDS
from fleet.serve.daemon.background import ensure_server
from fleet.serve.daemon.client import RemoteFleet, ServerGone, Stopped

_T = TypeVar("_T")

FOLD_PROGRESS = "fleet.fold_progress"
"""A command sets this in `Context.meta` to get one line for each step, not for each host."""

_STOP_SECONDS = GRACE_SECONDS + 5.0


@dataclass(frozen=True, slots=True)
class Ended(Generic[_T]):
    value: _T
    interrupted: bool


def call_in_server(
    inventories: Sequence[str], pattern: str, work: Callable[[Fleet], Awaitable[_T]]
) -> Ended[_T]:
    """Like `call`, for work that must outlast this command. Starts a server if there is none."""

    async def in_server(fleet: Fleet) -> _T:
        fleet.hosts(pattern)  # A wrong pattern raises here, before a server is started.
        await ensure_server(fleet.home)
        return await work(fleet)

    return call(inventories, in_server)


def call(
    inventories: Sequence[str],
    work: Callable[[Fleet], Awaitable[_T]],
    *,
    steps: bool = False,
    here: bool = False,
) -> Ended[_T]:
    """Call `work` with a Fleet. If `fleet serve` is running, it does the work, unless `here`.

    The server may already hold the hosts' connections. `steps` shows each step as it ends. Without
    it, progress shows only on a terminal.
    """
    kind = Fleet if here else RemoteFleet
    inventory = options.load(inventories)
    folded = click.get_current_context().meta.get(FOLD_PROGRESS, False)
    interrupted = False

    async def main() -> _T:
        task = asyncio.current_task()
        assert task is not None

        def interrupt() -> None:
            nonlocal interrupted
            remote = isinstance(fleet, RemoteFleet) and fleet.has_remote_run
            if remote and not interrupted:
                # A server that is stalled must not keep this command from ending.
                task.get_loop().call_later(_STOP_SECONDS, task.cancel)
            if fleet.runs or remote:
                fleet.stop("the run was interrupted", 0.0 if interrupted else GRACE_SECONDS)
            elif not interrupted:
                task.cancel()
            interrupted = True

        with progress(steps=steps, folded=folded) as listener:
            caller = Caller(surface="cli")
            async with kind(inventory, on_event=listener, caller=caller) as fleet:
                with on_signals(interrupt):
                    return await work(fleet)

    try:
        return Ended(asyncio.run(main()), interrupted)
    except asyncio.CancelledError:
        raise click.Abort from None
    except (ServerGone, Stopped) as error:
        # Not status 2, which promises that no machine was touched.
        output.show_error(error)
        raise click.exceptions.Exit(1) from None


def run_until_signal(inventory: Inventory, work: Callable[[Fleet], Awaitable[None]]) -> None:
    """Run `work` until it ends or a signal arrives. For a server, Ctrl-C is no failure."""

    async def main() -> None:
        scope = anyio.CancelScope()
        with on_signals(scope.cancel):
            async with Fleet(inventory, caller=Caller(surface="cli")) as fleet:
                with scope:
                    await work(fleet)

    asyncio.run(main())


@contextmanager
def on_signals(handle: Callable[[], None]) -> Iterator[None]:
    """Have the running loop call `handle` on Ctrl-C and on SIGTERM."""
    loop = asyncio.get_running_loop()
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(handle))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def print_and_exit(
    ended: Ended[RunResult], *, as_json: bool, playbook: bool = False, last_lines: str = ""
) -> NoReturn:
    if as_json:
        output.print_json(ended.value.to_json())
    else:
        summary.show(ended.value, playbook=playbook)
    if last_lines:
        output.say(last_lines, err=as_json)
    exit_with_status(ended.value, interrupted=ended.interrupted)


def exit_with_status(result: RunResult, *, interrupted: bool) -> NoReturn:
    raise click.exceptions.Exit(130 if interrupted else 0 if result.ok else _failure(result))


def _failure(result: RunResult) -> int:
    # Status 2 means that no machine was touched, as when a secret is not set.
    untouched = all(
        host.error
        and host.error.code is Code.BAD_REQUEST
        and host.status is Status.FAILED
        and not host.steps
        for host in result.hosts.values()
    )
    return 2 if untouched and result.hosts else 1
