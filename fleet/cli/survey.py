"""`fleet looks` and `fleet doctor`: what state a pool is in."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fleet.cli import options

if TYPE_CHECKING:
    from fleet.api import Fleet
    from fleet.results import RunResult
    from fleet.vision.looks import Look

_STAGE_NAMES = {"tcp": "TCP", "tls": "TLS", "picture": "first picture"}


@click.command()
@click.argument("pattern")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="looks.png",
    show_default=True,
    help="The contact sheet, or a folder for it.",
)
@options.inventory_option
@options.json_option
@options.concurrency_option
@options.timeout_option
def looks(
    pattern: str,
    out: Path,
    inventories: tuple[str, ...],
    as_json: bool,
    concurrency: int,
    timeout: str | None,
) -> None:
    """Sort screens into sets that look alike, odd ones first."""
    from fleet.actions.paths import write_file
    from fleet.cli import session, summary
    from fleet.vision.sheet import contact_sheet

    sheet = (out if out.suffix.lower() == ".png" else out / "looks.png").absolute()
    within = options.seconds(timeout)

    async def work(fleet: Fleet) -> tuple[list[Look], RunResult]:
        found, run = await fleet.looks(pattern, concurrency=concurrency, connect_within=within)
        if found:
            write_file(sheet, await contact_sheet(found))
        return found, run

    ended = session.call(inventories, work)
    found, run = ended.value
    unseen = {name: host for name, host in run.hosts.items() if host.error}
    if as_json:
        listed = [
            {"lookId": look.id, "members": look.members, "regions": look.regions} for look in found
        ]
        errors = {
            name: host.model_dump(include={"status", "error"}) for name, host in unseen.items()
        }
        options.print_json(
            {"looks": listed, "sheet": str(sheet) if found else None, "unseen": errors}
        )
    else:
        options.print_table(
            ("LOOK", "HOSTS", "MARKED", "MEMBERS"),
            ((k.id, len(k.members), len(k.regions), summary.fold_names(k.members)) for k in found),
        )
        if unseen:
            summary.show(run.model_copy(update={"hosts": unseen}), playbook=False)
        if found:
            options.say(f"Contact sheet: {sheet}")
    session.leave(run, interrupted=ended.interrupted)


@click.command()
@click.argument("pattern", default="all")
@click.option(
    "--no-logon", is_flag=True, help="Stop short of RDP logons, which can displace people."
)
@options.inventory_option
@options.json_option
@options.concurrency_option
@options.timeout_option
def doctor(
    pattern: str,
    no_logon: bool,
    inventories: tuple[str, ...],
    as_json: bool,
    concurrency: int,
    timeout: str | None,
) -> None:
    """Say for each host which stage of connecting fails, and what to do."""
    from fleet.actions.link import Diagnose
    from fleet.cli import session

    action, within = Diagnose(logon=not no_logon), options.seconds(timeout)
    ended = session.call(
        inventories, lambda f: f.do(pattern, action, concurrency=concurrency, connect_within=within)
    )
    if as_json:
        options.print_json(ended.value.to_json())
    else:
        _show_diagnosis(ended.value)
    session.leave(ended.value, interrupted=ended.interrupted)


def _show_diagnosis(run: RunResult) -> None:
    width = max(len(options.one_line(name)) for name in run.hosts)
    for name, host in run.hosts.items():
        data: dict[str, Any] = host.steps[0].data if host.steps else {}
        lead = options.one_line(name).ljust(width)
        if not data.get("channels") and host.error:
            options.say(f"{lead}  {host.error.code}  {host.error.message}")
        for protocol, channel in data.get("channels", {}).items():
            if error := channel["error"]:
                stage = _STAGE_NAMES.get(channel["failed_stage"], channel["failed_stage"])
                options.say(
                    f"{lead}  {protocol}  fails at {stage}: {error['code']}  {error['message']}"
                )
                options.say(f"{'':{width}}       {error['hint']}")
            elif not channel["signed_in"]:
                options.say(f"{lead}  {protocol}  ok as far as trust; no logon was tried")
            else:
                picture = (
                    ", {}x{}".format(*data["size"]) if protocol != "ssh" and data["size"] else ""
                )
                options.say(f"{lead}  {protocol}  ok{picture}")
