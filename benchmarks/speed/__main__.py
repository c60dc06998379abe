"""The command behind `scripts/bench`. It runs the named benchmarks and prints their figures."""

from __future__ import annotations

import importlib
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.speed import table
from benchmarks.speed.figures import Row, WorkNotDone
from benchmarks.speed.testbed import Testbed
from fleet import FleetError
from fleet.lab.simulated.__main__ import allow_descriptors

MODULES = {
    "click": "click_to_pixels",
    "form": "form_rows",
    "mcp": "mcp_cycle",
    "typing": "typing_speed",
    "ssh": "ssh_fanout",
    "real": "real_desktops",
    "simulated": "simulated_desktops",
    "rdp": "rdp_connections",
    "startup": "startup",
    "release": "against_release",
    "different": "different_desktops",
    "busy": "busy_desktops",
    "text": "text_search",
    "dense": "dense_screens",
    "office": "office_desktops",
    "takeover": "takeover",
    "traces": "traces",
    "inventory": "inventory_loading",
}


@click.command(epilog=f"Names: {', '.join(MODULES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(MODULES)), metavar="[NAME]...")
@click.option("--quick", is_flag=True, help="Small sizes and few samples; no target is judged.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option(
    "--profile",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Write cProfile files of fleet's processes here; no target is judged.",
)
def main(names: tuple[str, ...], quick: bool, as_json: bool, profile: Path | None) -> None:
    """Measure fleet beside its peers. Exits 1 if a benchmark broke, but not for a missed target."""
    # The servers are in sessions of their own, and would outlive an abrupt end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    allow_descriptors(8192)
    machine = table.hardware()
    rows: dict[str, list[Row]] = {}
    broken: dict[str, str] = {}
    for name in names or MODULES:
        started = time.monotonic()
        try:
            rows[name] = _measure(name, quick, profile)
        except (WorkNotDone, FleetError, ModuleNotFoundError, subprocess.TimeoutExpired) as error:
            broken[name] = str(error)
        outcome = f"BROKEN: {broken[name]}" if name in broken else "done"
        click.echo(f"{name} ({time.monotonic() - started:.0f} s): {outcome}", err=True)
    judged = not (quick or profile)
    if as_json:
        click.echo(json.dumps(table.document(machine, rows, broken, judged), indent=2))
    else:
        click.echo(table.markdown(machine, rows, broken, judged))
    sys.exit(1 if broken else 0)


def _measure(name: str, quick: bool, profile: Path | None) -> list[Row]:
    module = importlib.import_module(f"benchmarks.speed.{MODULES[name]}")
    with (
        tempfile.TemporaryDirectory(prefix="fleet-bench-", ignore_cleanup_errors=True) as folder,
        Testbed(Path(folder), quick, profile) as testbed,
    ):
        return list(module.measure(testbed))


if __name__ == "__main__":
    main(prog_name="scripts/bench")
