"""`fleet runs`, `trust` and `auth`: commands about the state folder."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Any

import click

from fleet.cli import options, output
from fleet.cli.cluster import cluster_settings, connection_options
from fleet.store.home import state_folder
from fleet.store.pins import Pin, Pins


@click.command()
@click.option("-n", "--last", type=click.IntRange(1), default=20, metavar="N", help="How many.")
@click.option("--prune", metavar="AGE", help="Delete the runs older than this, such as 30d.")
@click.option("-i", "--inventory", multiple=True, expose_value=False, hidden=True)
@options.json_option
def runs(last: int, prune: str | None, as_json: bool) -> None:
    """List the newest runs, or prune old ones."""
    from fleet.store.history import History

    history = History(state_folder())
    if prune is not None:
        pruned = history.prune(time.time() - options.age_in_seconds(prune))
        said = f"Runs pruned: {len(pruned)}. The audit trail is kept."
        output.show({"pruned": pruned}, said, as_json=as_json)
    elif as_json:
        output.print_json({"runs": history.runs(last)})
    else:
        rows = (
            (
                run["run"],
                output.local_time(run["started"]),
                run["state"],
                run["name"][:40],
                ", ".join(f"{count} {status}" for status, count in run["summary"].items()),
            )
            for run in history.runs(last)
        )
        output.print_table(("RUN", "STARTED", "STATE", "NAME", "HOSTS"), rows)


@click.group()
def trust() -> None:
    """List or forget pinned host keys and certificates."""


def _pins(pattern: str | None, inventories: tuple[str, ...]) -> list[Pin]:
    from fleet.scheduler.sign_ins import pins_of

    if pattern is None:
        return Pins(state_folder()).all()
    inventory = options.load(inventories)
    # A gateway is no host of the inventory, so it goes by its address.
    places = {
        each.place
        for host in inventory.hosts.values()
        for each in host.endpoints()
        if each.transport.kind == "hop" and each.address == pattern
    }
    if pins := [pin for pin in Pins(state_folder()).all() if pin.place in places]:
        return pins
    return pins_of(state_folder(), inventory.select(pattern))


@trust.command("list")
@click.argument("pattern", required=False)
@options.inventory_option
@options.json_option
def list_pins(pattern: str | None, inventories: tuple[str, ...], as_json: bool) -> None:
    """Show what is pinned."""
    pins = _pins(pattern, inventories)
    if as_json:
        output.print_json({"pins": [asdict(pin) for pin in pins]})
    else:
        rows = ((pin.host, pin.place, pin.kind, pin.day, pin.fingerprint) for pin in pins)
        output.print_table(("HOST", "PLACE", "KIND", "PINNED", "FINGERPRINT"), rows)


@trust.command()
@click.argument("pattern")
@options.inventory_option
@options.json_option
def forget(pattern: str, inventories: tuple[str, ...], as_json: bool) -> None:
    """Forget the hosts' pins, so that the next connection pins afresh."""
    pins = _pins(pattern, inventories)
    for pin in pins:
        Pins(state_folder()).forget(pin.place)
    lines = [f"Forgot the {pin.kind} of {pin.host} ({pin.place})." for pin in pins]
    said = "\n".join(lines) or "Nothing was pinned for those hosts."
    output.show({"forgotten": [asdict(pin) for pin in pins]}, said, as_json=as_json)


@click.group()
def auth() -> None:
    """Let a halted password be tried again."""


@auth.command()
@click.argument("pattern")
@options.inventory_option
@connection_options
@options.json_option
def reset(pattern: str, inventories: tuple[str, ...], as_json: bool, **cluster: Any) -> None:
    """Forget the refusals of the accounts that these hosts sign in with."""
    from fleet.limb.gate import accounts_of
    from fleet.scheduler.sign_ins import reset_refusals

    hosts = options.load(inventories).select(pattern)
    if settings := cluster_settings(cluster):
        import asyncio

        from fleet.cluster.lock_client import reset_gate

        cleared = asyncio.run(reset_gate(settings, accounts_of(hosts)))
    else:
        cleared = reset_refusals(state_folder(), hosts)
    said = f"Reset: {', '.join(cleared)}" if cleared else "No refusals were recorded."
    output.show({"reset": cleared}, said, as_json=as_json)
