"""`fleet play`."""

from __future__ import annotations

import sys
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from fleet.cli import options
from fleet.cli.cluster import cluster_options, cluster_settings
from fleet.cli.report import Outputs

_REPEATING = ("every", "rounds", "keep", "rest", "metrics", "metrics_token_files")

if TYPE_CHECKING:
    from fleet import Fleet, RunResult


@click.command()
@click.argument("playbook")
@options.inventory_option
@click.option("-l", "--limit", metavar="PATTERN", help="Only those of its hosts that match.")
@options.extra_vars_option
@click.option("--check", is_flag=True, help="Fill in the steps and reach each host; send nothing.")
@options.concurrency_option
@click.option(
    "--resume", metavar="RUN", help="Go on from each host's next step. RUN may be `last`."
)
@click.option(
    "--failed", metavar="RUN", help="Start its failed, unreachable and skipped hosts over."
)
@click.option("--deadline", metavar="DURATION", help="Stop the run after this long, like Ctrl-C.")
@click.option("--timeout", metavar="DURATION", help="For each step that sets none. Default: 30s.")
@click.option("--report", metavar="FILE.html", help="Write a report that stands by itself.")
@click.option("--junit", metavar="FILE", help="Write JUnit XML, a test case for each host.")
@click.option("--csv", metavar="FILE", help="Write a row for each host and each item.")
@click.option("--every", metavar="DURATION", help="Repeat until stopped, from start to start.")
@click.option("--rounds", type=click.IntRange(1), metavar="N", help="With --every: end after N.")
@click.option(
    "--keep",
    metavar="N|all",
    help="With --every: keep the last N good rounds, and the last N others. Default: 100.",
)
@click.option(
    "--rest",
    metavar="DURATION",
    help="With --every: leave a machine alone this long after a person used it. Default: 30m.",
)
@click.option("--metrics", metavar="[ADDRESS:]PORT", help="With --every: serve /metrics there.")
@click.option(
    "--metrics-token-file",
    "metrics_token_files",
    metavar="FILE",
    multiple=True,
    help="With --metrics: a bearer token that a scraper must give.",
)
@cluster_options
@options.json_option
def play(
    inventories: tuple[str, ...],
    extra_vars: tuple[str, ...],
    report: str | None,
    junit: str | None,
    csv: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Run a playbook across its hosts."""
    from fleet.cli import next_steps, session
    from fleet.events import Event, RunStarted
    from fleet.playbook.request import PlayRequest

    outputs = Outputs(html=report, junit=junit, csv=csv)
    given["vars"] = options.variables(extra_vars)
    # The options are named like the request's fields. Those that remain are the cluster's.
    request = PlayRequest(**{each.name: given.pop(each.name) for each in fields(PlayRequest)})
    repeating = {name: given.pop(name) for name in _REPEATING}
    settings = cluster_settings(given)
    if repeating["every"] is not None:
        from fleet.cli.every import play_rounds

        if settings:
            raise click.UsageError("--every plays in this process, and cannot use a cluster.")
        play_rounds(request, inventories, outputs, as_json=as_json, **repeating)
    if any(repeating.values()):
        raise click.UsageError("--rounds, --keep, --rest and --metrics need --every.")
    executor = None
    if settings:
        from fleet.cluster.submit import cluster_executor

        executor = partial(cluster_executor, settings)

    def on_start(event: Event) -> None:
        if isinstance(event, RunStarted):
            outputs.remove_old()
            next_steps.note_invocation(event.run, sys.argv[1:], inventories, extra_vars)

    async def submit(fleet: Fleet) -> RunResult:
        with fleet.listening(on_start):
            return await fleet.submit(request, executor)

    ended = session.call(inventories, submit, steps=True)
    outputs.write(ended.value.run)
    last_lines = "" if request.check else next_steps.after_play(ended.value.run, sys.argv[1:])
    session.print_and_exit(ended, as_json=as_json, playbook=True, last_lines=last_lines)
