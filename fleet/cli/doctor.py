"""`fleet doctor`."""

from __future__ import annotations

from typing import Any

import click

from fleet.actions import Diagnose, ProveUi
from fleet.actions.paths import write_file
from fleet.api import Fleet
from fleet.cli import options, output, session
from fleet.cli.doctor_bundle import bundle_of
from fleet.cli.report import writable
from fleet.protocols import TRANSPORTS
from fleet.results import RunResult

_STAGE_NAMES = {"tcp": "TCP", "tls": "TLS", "picture": "first picture"}
_UNCONFIRMED = "The server has not said that the logon succeeded. Look with `fleet screen`."


@click.command()
@click.argument("pattern", required=False)
@click.option(
    "--no-logon", is_flag=True, help="Stop short of RDP logons, which can displace people."
)
@click.option(
    "--ui", is_flag=True, help="Prove the `ui` operations on a scratch window of each host."
)
@click.option(
    "--bundle", metavar="FILE", help="Write each stage, with no secret, for a bug report."
)
@options.inventory_option
@options.json_option
@options.concurrency_option
@options.timeout_option
def doctor(
    pattern: str | None,
    no_logon: bool,
    ui: bool,
    bundle: str | None,
    inventories: tuple[str, ...],
    as_json: bool,
    concurrency: int,
    timeout: float,
) -> None:
    """Say for each host which stage of connecting fails, and what to do."""
    if ui and pattern is None:
        raise click.UsageError("--ui shows a window on each host, so name the hosts, or `all`.")
    action = ProveUi() if ui else Diagnose(logon=not no_logon)
    file = writable(bundle) if bundle else None

    async def diagnose(fleet: Fleet) -> RunResult:
        run = await fleet.do(
            pattern or "all", action, concurrency=concurrency, connect_within=timeout
        )
        if file:
            write_file(file, bundle_of(run, fleet.inventory.hosts))
        return run

    ended = session.call(inventories, diagnose)
    if as_json:
        output.print_json(ended.value.to_json())
    else:
        _show_diagnosis(ended.value)
    session.exit_with_status(ended.value, interrupted=ended.interrupted)


def _show_diagnosis(run: RunResult) -> None:
    width = max(len(output.one_line(name)) for name in run.hosts)
    for name, host in run.hosts.items():
        data: dict[str, Any] = dict(host.steps[0].data) if host.steps else {}
        lead = output.one_line(name).ljust(width)
        if not data.get("channels") and host.error:
            output.say(f"{lead}  {host.error.code}  {host.error.message}")
            output.say(f"{'':{width}}  {host.error.hint}")
        for op in data.get("proven", ()):
            output.say(f"{lead}  {data['backend']}  {op}  proven")
        for op, why in data.get("failed", {}).items():
            output.say(f"{lead}  {data['backend']}  {op}  not proven: {why}")
        for protocol, channel in data.get("channels", {}).items():
            if error := channel["error"]:
                stage = _STAGE_NAMES.get(channel["failed_stage"], channel["failed_stage"])
                output.say(
                    f"{lead}  {protocol}  fails at {stage}: {error['code']}  {error['message']}"
                )
                output.say(f"{'':{width}}       {error['hint']}")
            elif not channel["signed_in"]:
                output.say(f"{lead}  {protocol}  ok as far as trust; no logon was tried")
            elif channel["logon_unconfirmed"]:
                output.say(f"{lead}  {protocol}  connected, but the logon is unconfirmed")
                output.say(f"{'':{width}}       {_UNCONFIRMED}")
            else:
                has_picture = TRANSPORTS[protocol].kind == "desktop" and data["size"]
                picture = ", {}x{}".format(*data["size"]) if has_picture else ""
                output.say(f"{lead}  {protocol}  ok{picture}")
