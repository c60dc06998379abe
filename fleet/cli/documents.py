"""`fleet hosts`, `check` and `schema`: commands about files, which send nothing to a machine."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fleet.cli import options, output
from fleet.cli.flags import with_flags
from fleet.errors import FleetError, bad_request
from fleet.redact import Secret, scrub_data

if TYPE_CHECKING:
    from fleet.inventory.host import Host


@click.command()
@click.argument("pattern", default="all")
@options.inventory_option
@options.json_option
def hosts(pattern: str, inventories: tuple[str, ...], as_json: bool) -> None:
    """List the hosts that a pattern matches."""
    chosen = options.load(inventories).select(pattern)
    if as_json:
        for reference in {each for host in chosen for each in host.vaulted}:
            Secret(reference.value)  # From now on it is masked.
        keys = ("name", "protocol", "address", "port", "user", "groups", "vars")
        values = (host.template_values() | {"vars": scrub_data(dict(host.vars))} for host in chosen)
        output.print_json({"hosts": [{key: each[key] for key in keys} for each in values]})
    else:
        output.print_table(
            ("NAME", "PROTOCOL", "ADDRESS", "PORT", "USER", "GROUPS"), map(_row, chosen)
        )


def _row(host: Host) -> tuple[object, ...]:
    at = host.endpoint
    return host.name, at.protocol, at.address, at.port, at.user, ",".join(host.groups)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.inventory_option
@options.extra_vars_option
@click.option(
    "--live", is_flag=True, help="Look for the first targets on the screens. Sends nothing."
)
@click.option("-l", "--limit", metavar="PATTERN", help="With --live: only the hosts that match.")
@click.option(
    "--logon", is_flag=True, help="With --live: log on where looking takes that, as in RDP."
)
@options.json_option
def check(
    files: tuple[str, ...],
    inventories: tuple[str, ...],
    extra_vars: tuple[str, ...],
    live: bool,
    limit: str | None,
    logon: bool,
    as_json: bool,
) -> None:
    """Check playbooks and inventories without touching a machine.

    With -i, a playbook's hosts and templates are checked against that inventory. With --live,
    fleet connects, and says for each look whether the playbook's first targets are on the screen.
    """
    from fleet.actions.paths import Paths
    from fleet.playbook.check import check_file

    if (limit or logon) and not live:
        raise click.UsageError("--limit and --logon need --live.")
    inventory = options.load(inventories) if inventories or live else None
    values = options.variables(extra_vars)
    reports: dict[str, dict[str, Any]] = {}
    for name in files:
        try:
            what, warnings = check_file(name, Paths(Path.cwd()), values, inventory)
            seen = None
            if live and inventory:
                from fleet.cli import live as live_check  # It loads the readers.

                if not what.startswith("a playbook"):
                    raise bad_request(f"{name}: is {what}.", "--live takes a playbook.")
                seen = live_check.look_for_targets(name, inventory, values, limit, logon=logon)
        except FleetError as error:
            hint = with_flags(error.hint)
            output.say(f"{error.message}\n{hint}", err=True)
            problem = {"code": error.code, "message": error.message, "hint": hint}
            reports[name] = {"ok": False, "warnings": [], "error": problem}
            continue
        for warning in warnings:
            output.warn(warning)
        reports[name] = {"ok": True, "warnings": warnings, "error": None}
        if not as_json:
            output.say(f"{name}: ok, {what}")
        if seen:
            reports[name]["live"] = live_check.as_json(seen)
            if not as_json:
                live_check.show(seen)
    if as_json:
        output.print_json({"files": reports})
    if not all(report["ok"] for report in reports.values()):
        raise click.exceptions.Exit(2)
    if live and not all(report["live"]["ok"] for report in reports.values()):
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("kind", type=click.Choice(["inventory", "playbook"]))
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def schema(kind: str) -> None:
    """Print the JSON Schema of an inventory or a playbook, for editors."""
    from fleet.inventory.schema import inventory_schema
    from fleet.playbook.schema import playbook_schema

    output.print_json(inventory_schema() if kind == "inventory" else playbook_schema())
