"""`fleet play`."""

from __future__ import annotations

from typing import Any

import click

from fleet.cli import options
from fleet.cli.cluster import cluster_options, cluster_settings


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
@click.option("--deadline", metavar="DURATION", help="Stop the whole run after this long.")
@click.option("--timeout", metavar="DURATION", help="For each step that sets none. Default: 30s.")
@click.option("--report", metavar="FILE.html", help="Write a report that stands by itself.")
@click.option("--junit", metavar="FILE", help="Write JUnit XML, a test case for each host.")
@click.option("--csv", metavar="FILE", help="Write a row for each host and each item.")
@cluster_options
@options.json_option
def play(
    playbook: str,
    inventories: tuple[str, ...],
    limit: str | None,
    extra_vars: tuple[str, ...],
    check: bool,
    concurrency: int,
    resume: str | None,
    failed: str | None,
    deadline: str | None,
    timeout: str | None,
    report: str | None,
    junit: str | None,
    csv: str | None,
    as_json: bool,
    **cluster: Any,
) -> None:
    """Run a playbook across its hosts."""
    from fleet.cli import session
    from fleet.cli.report import Outputs

    outputs = Outputs(html=report, junit=junit, csv=csv)
    request: dict[str, Any] = {
        "limit": limit,
        "vars": options.variables(extra_vars),
        "check": check,
        "concurrency": concurrency,
        "deadline": deadline,
        "timeout": timeout,
        "resume": resume,
        "failed": failed,
    }
    if settings := cluster_settings(cluster):
        from fleet.cluster.submit import play_on_cluster

        ended = session.call_here(
            inventories, lambda f: play_on_cluster(f, playbook, settings, **request), steps=True
        )
    else:
        ended = session.call(inventories, lambda f: f.play(playbook, **request), steps=True)
    outputs.write(ended.value.run)
    session.finish(ended, as_json=as_json, playbook=True)
