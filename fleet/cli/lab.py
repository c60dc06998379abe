"""`fleet lab` and `fleet demo`."""

from __future__ import annotations

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from fleet.cli.options import together

_MANY_REAL = click.IntRange(0, 200)
_MOST_SIMULATED = 25_000  # About as many ports as a system hands out.
_UP_TO_AN_HOUR = click.IntRange(0, 3_600_000)


_link_options = together(
    click.option(
        "--delay", type=_UP_TO_AN_HOUR, metavar="MS", help="Make a round trip take so long."
    ),
    click.option(
        "--jitter",
        type=_UP_TO_AN_HOUR,
        metavar="MS",
        help="Add up to so much to each round trip, at random.",
    ),
    click.option(
        "--rate",
        type=float,
        metavar="MBIT",
        help="Limit each connection to so many Mbit/s; 0 for no limit.",
    ),
)


def _quality(delay: int | None, jitter: int | None, rate: float | None) -> dict[str, float]:
    """The options that were given, in seconds and bits a second."""
    if rate and not 0.001 <= rate <= 1e6:
        raise click.BadParameter("give 0, or 0.001 to 1000000.", param_hint="'--rate'")
    given = {"delay": (delay, 1e-3), "jitter": (jitter, 1e-3), "rate": (rate, 1e6)}
    return {name: value * unit for name, (value, unit) in given.items() if value is not None}


@click.group()
def lab() -> None:
    """Start and end desktops on this machine to try things on."""


@lab.command()
@click.option("--vnc", type=_MANY_REAL, metavar="N", help="Real VNC desktops.")
@click.option("--rdp", type=_MANY_REAL, metavar="N", help="Real RDP desktops.")
@click.option(
    "--simulated",
    type=click.IntRange(0, _MOST_SIMULATED),
    metavar="N",
    help="Light 1080p VNC desktops, which need nothing installed.",
)
@_link_options
@click.option("--json", "as_json", is_flag=True, help='Print {"inventory": PATH}.')
def up(vnc: int | None, rdp: int | None, simulated: int | None, as_json: bool, **link: Any) -> None:
    """Start a lab, which runs until `fleet lab down`.

    Without options it has 4 VNC desktops, 1 RDP desktop and an SSH server where those servers
    are installed, and 5 simulated desktops elsewhere. --delay, --jitter or --rate puts every host
    behind a simulated link, which `fleet lab link` controls.
    """
    from fleet.lab import lifecycle
    from fleet.lab.link import Quality

    quality = _quality(**link)
    started = lifecycle.up(vnc, rdp, simulated, Quality(**quality) if quality else None)
    state = "already up" if started.was_up else "up"
    click.echo(f"The lab is {state}, with {started.plan}.", err=True)
    if as_json:
        click.echo(json.dumps({"inventory": str(started.inventory)}))
    else:
        click.echo(f"export FLEET_INVENTORY={shlex.quote(str(started.inventory))}")


@lab.command()
@click.argument("fault", type=click.Choice(["stall", "resume", "die", "reset"]), required=False)
@_link_options
@click.option("--json", "as_json", is_flag=True, help="Print the link's delay, jitter and rate.")
def link(fault: str | None, as_json: bool, **options: Any) -> None:
    """Change the lab's simulated link, or break it.

    `stall` holds every byte until `resume`. `die` makes the open connections lose every byte,
    and tells neither side. `reset` cuts them.
    """
    from fleet.lab import lifecycle

    quality = lifecycle.tell_link("change", _quality(**options))
    if fault:
        lifecycle.tell_link(fault)
    done = f"Done: {fault}. " if fault else ""
    click.echo(json.dumps(asdict(quality)) if as_json else f"{done}The link has {quality}.")


@lab.command()
@click.option("--json", "as_json", is_flag=True, help='Print {"stopped": true or false}.')
def down(as_json: bool) -> None:
    """End the lab and delete its files."""
    from fleet.lab import lifecycle

    stopped = lifecycle.down()
    said = "The lab is down." if stopped else "No lab was up."
    click.echo(json.dumps({"stopped": stopped}) if as_json else said)


@click.command()
@click.option(
    "--simulated",
    type=click.IntRange(1, _MOST_SIMULATED),
    metavar="N",
    help="Use so many simulated desktops, even where real servers are installed.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="shots",
    metavar="DIR",
    show_default=True,
    help="Where the screenshots and the report go.",
)
@click.option("--wall", is_flag=True, help="Then keep the desktops, and show them until Ctrl-C.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="The wall's port.")
@click.pass_context
def demo(
    ctx: click.Context, simulated: int | None, out: Path, wall: bool, port: int | None
) -> None:
    """Fill in a form on desktops started for the purpose."""
    from fleet.cli.play import play
    from fleet.cli.session import FOLD_PROGRESS
    from fleet.lab.demo import PLAYBOOK, Screenshots, passing_lab
    from fleet.lab.plan import choose

    screenshots = Screenshots(out)
    report, ctx.meta[FOLD_PROGRESS] = screenshots.folder / "report.html", True
    plan = choose(simulated=simulated)
    click.echo(f"Starting {plan}.", err=True)
    with passing_lab(plan) as started:
        try:
            ctx.invoke(
                play,
                playbook=PLAYBOOK,
                inventories=(str(started.inventory),),
                extra_vars=(f"out={screenshots.folder}",),
                report=str(report),
            )
        except click.exceptions.Exit as ended:
            if not wall or ended.exit_code not in (0, 1):
                raise
        finally:
            if taken := screenshots.taken():
                click.echo(f"Screenshots: {taken} in {screenshots.folder}")
            if report.exists():
                click.echo(f"Report: {report}")
        if wall:
            from fleet.cli.serve import serve_http

            again = ["fleet", "play", PLAYBOOK, "-i", started.inventory]
            again += ["-e", f"out={screenshots.folder}"]
            click.echo(f"To watch it run: {shlex.join(map(str, again))}", err=True)
            click.echo("Ctrl-C ends the wall and the desktops.", err=True)
            serve_http([str(started.inventory)], port=port)
