"""`fleet looks`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fleet.cli import options, output
from fleet.errors import Code

if TYPE_CHECKING:
    from fleet.api import Fleet
    from fleet.results import HostResult, RunResult
    from fleet.vision.looks import Look

_WATCH = "4s"


@click.command()
@click.argument("pattern")
@click.argument("more", nargs=-1, metavar="")
@click.option("--save", metavar="NAME", help="Keep the commonest look as looks/NAME.png and .yaml.")
@click.option(
    "--against",
    metavar="NAME...",
    multiple=True,
    help="Sort by these saved looks. Exit 1 if a host has none of them.",
)
@click.option(
    "--watch",
    metavar="DURATION",
    help="How long to watch for what changes by itself. Default with --save: 4s.",
)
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
    more: tuple[str, ...],
    save: str | None,
    against: tuple[str, ...],
    watch: str | None,
    out: Path,
    inventories: tuple[str, ...],
    as_json: bool,
    concurrency: int,
    timeout: float,
) -> None:
    """Sort screens into sets that look alike, odd ones first."""
    from fleet.actions.paths import write_file
    from fleet.cli import saving_looks, session, summary
    from fleet.cli.report import writable
    from fleet.report.differences import as_json as difference_as_json
    from fleet.report.differences import sentence
    from fleet.report.folding import fold_names
    from fleet.vision.looks import needing_attention
    from fleet.vision.sheet import contact_sheet

    if more and not against:
        raise click.UsageError(f"Got unexpected extra argument ({more[0]})")
    if save is not None and against:
        raise click.UsageError("Give --save or --against, not both.")
    file = None if save is None else saving_looks.file_for(save)
    asked: dict[str, Any] = {"against": [*against, *more]} if against else {}
    if watch or file:
        asked["watch"] = options.seconds(watch or _WATCH)
    saved = None
    sheet = writable(out if out.suffix.lower() == ".png" else out / "looks.png")

    async def work(fleet: Fleet) -> tuple[list[Look], RunResult]:
        nonlocal saved
        found, run = await fleet.looks(
            pattern, concurrency=concurrency, connect_within=timeout, **asked
        )
        if found and file and not any(map(_was_stopped, run.hosts.values())):
            saved = await saving_looks.save(file, found, fleet.inventory)
        if found:
            write_file(sheet, await contact_sheet(found))
        return found, run

    ended = session.call(inventories, work)
    found, run = ended.value
    unseen = {name: host for name, host in run.hosts.items() if host.error}
    if as_json:
        listed = [
            {
                "lookId": look.id,
                "name": look.name,
                "nearest": look.nearest,
                "frozen": look.frozen,
                "members": look.members,
                "regions": look.regions,
                "differences": [difference_as_json(each) for each in look.differences],
            }
            for look in found
        ]
        errors = {
            name: host.model_dump(include={"status", "error"}) for name, host in unseen.items()
        }
        document = {"looks": listed, "sheet": str(sheet) if found else None, "unseen": errors}
        output.print_json(document | ({"saved": saved and saved.as_json()} if file else {}))
    else:
        news = [f"{sentence(each)}, at {list(each.region)}" for each in needing_attention(found)]
        for look in found if against else ():
            news += [f"{fold_names(look.members)}: {why}"] if (why := _unnamed(look)) else []
        for line in news:
            output.say(output.one_line(line))
        if news:
            output.say("")
        output.print_table(
            ("LOOK", "HOSTS", "MARKED", "MEMBERS"),
            (
                (_title(k, bool(against)), len(k.members), len(k.regions), fold_names(k.members))
                for k in found
            ),
        )
        if unseen:
            summary.show(run.model_copy(update={"hosts": unseen}), playbook=False)
        if found:
            output.say(f"Contact sheet: {sheet}")
        if saved:
            saved.show()
    if against and run.ok and not ended.interrupted and not all(look.name for look in found):
        raise click.exceptions.Exit(1)
    session.exit_with_status(run, interrupted=ended.interrupted)


def _was_stopped(host: HostResult) -> bool:
    return host.error is not None and host.error.code is Code.STOPPED


def _title(look: Look, against: bool) -> str:
    return look.name or ("(frozen)" if look.frozen else "(none)" if against else look.id)


def _unnamed(look: Look) -> str:
    """Why its members have no saved look, where no difference says so."""
    if look.frozen:
        return f"frozen in the look {look.nearest}, whose clock does not tick"
    if not (look.name or look.nearest):
        return f"a screen of {look.frame.width}x{look.frame.height}, and no look has that size"
    return ""
