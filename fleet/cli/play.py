"""`fleet play`."""

from __future__ import annotations

import click

from fleet.cli import options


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
    as_json: bool,
) -> None:
    """Run a playbook across its hosts."""
    from fleet.cli import session

    values = options.variables(extra_vars)
    ended = session.call(
        inventories,
        lambda fleet: fleet.play(
            playbook,
            limit=limit,
            vars=values,
            check=check,
            concurrency=concurrency,
            deadline=deadline,
            timeout=timeout,
            resume=resume,
            failed=failed,
        ),
        steps=True,
    )
    session.finish(ended, as_json=as_json, playbook=True)
