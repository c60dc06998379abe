"""`fleet control`."""

from __future__ import annotations

import click

from fleet.cli import options


@click.command()
@click.argument("action", type=click.Choice(["acquire", "release", "status", "take", "give"]))
@click.argument("pattern")
@click.option("--reason", help="Why, for the audit trail.")
@click.option("--timeout", metavar="DURATION", help="How long `acquire` waits for another program.")
@click.option("--wait-ms", type=click.IntRange(0), hidden=True)  # What dvv calls --timeout.
@options.inventory_option
@options.json_option
def control(
    action: str,
    pattern: str,
    reason: str | None,
    timeout: str | None,
    wait_ms: int | None,
    inventories: tuple[str, ...],
    as_json: bool,
) -> None:
    """Take machines from every program, give them back, or hold a lease.

    `take` stops all input at once, and keeps the machines for you until `give`. `acquire` holds
    the lease for this user's shell commands until `release`. `status` names each holder.
    """
    from fleet.actions import Control
    from fleet.cli import session

    wait = options.seconds(timeout or f"{wait_ms or 0}ms")
    request = Control.model_validate({"action": action, "reason": reason, "wait": wait})
    if action == "acquire":
        ended = session.call_in_server(inventories, pattern, lambda f: f.do(pattern, request))
    else:
        # A person's takeover must work while the server is stalled.
        ended = session.call(
            inventories, lambda f: f.do(pattern, request), here=action != "release"
        )
    session.print_and_exit(ended, as_json=as_json)
