"""`fleet play --every`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NoReturn

import anyio
import click

from fleet import events
from fleet.api import Fleet
from fleet.cli import output, summary
from fleet.cli.flags import with_flags
from fleet.cli.report import Outputs
from fleet.cli.session import on_signals
from fleet.documents.fields import parse_duration
from fleet.errors import HINTS, Code, FleetError, bad_request
from fleet.inventory.loading import load_inventory
from fleet.limb.caller import Caller
from fleet.playbook.request import PlayRequest
from fleet.results import Problem, RunResult
from fleet.scheduler.fanout import RETRY_HINT
from fleet.scheduler.stopping import GRACE_SECONDS
from fleet.serve.daemon.tokens import load_tokens
from fleet.store.home import state_folder
from fleet.watch.metrics_page import serving_metrics
from fleet.watch.rounds import Round, Rounds, Schedule

_KEEP, _REST = "100", "30m"
_NEXT_ROUND = "The next round starts from the first step, so put right anything left half done."
_AFTER_CTRL_C = f"To go on, run the same command again. {_NEXT_ROUND}"


def play_rounds(
    request: PlayRequest,
    inventories: Sequence[str],
    outputs: Outputs,
    *,
    as_json: bool,
    every: str,
    rounds: int | None,
    keep: str | None,
    rest: str | None,
    metrics: str | None,
    metrics_token_files: Sequence[str],
) -> NoReturn:
    """Being stopped is no failure. With `rounds`, the status says whether all were ok."""
    if not (seconds := parse_duration(every)):
        raise bad_request("--every must be longer than 0.", "Give a duration such as 5m.")
    if metrics_token_files and metrics is None:
        raise bad_request("--metrics-token-file needs --metrics.")
    schedule = Schedule(seconds, parse_duration(rest or _REST), _kept(keep or _KEEP), rounds)
    inventory = load_inventory(inventories)

    async def main() -> bool:
        all_ok, interrupted = True, False
        caller = Caller(surface="cli")
        async with Fleet(inventory, caller=caller, on_event=_Notices()) as fleet:
            played = Rounds(fleet, request, schedule, inventories)

            def interrupt() -> None:
                nonlocal interrupted
                played.stop("the run was interrupted", 0.0 if interrupted else GRACE_SECONDS)
                interrupted = True

            with on_signals(interrupt):
                async for each in played:
                    if isinstance(each.outcome, RunResult) and outputs.paths:
                        await anyio.to_thread.run_sync(outputs.write, each.outcome.run)
                    (_print_json if as_json else _show)(_with_hints_for_rounds(each, interrupted))
                    all_ok &= isinstance(each.outcome, RunResult) and each.outcome.ok
        return all_ok

    with ExitStack() as stack:
        if metrics is not None:
            tokens = load_tokens(state_folder(), {"scraper": metrics_token_files})
            url = stack.enter_context(serving_metrics(metrics, [each.value for each in tokens]))
            output.say(f"Metrics  {url}", err=True)
        all_ok = asyncio.run(main())
    raise click.exceptions.Exit(0 if all_ok or rounds is None else 1)


def _kept(keep: str) -> int | None:
    if keep != "all" and not (keep.isdecimal() and 0 < int(keep[:10]) < 10**9):
        raise bad_request(f"--keep takes a number of rounds from 1, or `all`, but got {keep!r}.")
    return None if keep == "all" else int(keep)


class _Notices:
    """Shows a notice once, unless it goes away for a round and comes back."""

    def __init__(self) -> None:
        self._before: set[str] = set()
        self._now: set[str] = set()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.RoundEnded):
            self._before, self._now = self._now, set()
        elif isinstance(event, events.Notice):
            if event.message not in self._before:
                output.warn(with_flags(event.message))
            self._now.add(event.message)


def _with_hints_for_rounds(each: Round, interrupted: bool) -> Round:
    """The usual hints name `--resume` and `--failed`, which `--every` does not take."""
    if isinstance(each.outcome, FleetError):
        return each
    advice = _AFTER_CTRL_C if interrupted else _NEXT_ROUND
    result = each.outcome.model_copy(deep=True)
    for host in result.hosts.values():
        for error in filter(None, [host.error, *(step.error for step in host.steps)]):
            error.hint = error.hint.replace(HINTS[Code.STOPPED], advice)
            error.hint = error.hint.replace(RETRY_HINT, f"Mend the cause. {advice}")
    return replace(each, outcome=result)


def _show(each: Round) -> None:
    output.say(f"Round {each.number} at {output.local_time(each.started)}, {each.seconds:.1f} s")
    if isinstance(each.outcome, FleetError):
        message, hint = with_flags(each.outcome.message), with_flags(each.outcome.hint)
        output.say(f"It could not run: {message}\n{hint}")
    else:
        summary.show(each.outcome, playbook=True)


def _print_json(each: Round) -> None:
    if isinstance(each.outcome, FleetError):
        told = {"error": Problem.of(each.outcome).model_dump(mode="json")}
    else:
        told = each.outcome.to_json()
    click.echo(json.dumps({"round": each.number, **told}, default=str))
