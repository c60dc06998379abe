"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import click

from fleet.cli.output import warn
from fleet.errors import bad_request

if TYPE_CHECKING:
    from fleet.inventory.inventory import Inventory

inventory_option = click.option(
    "-i",
    "--inventory",
    "inventories",
    multiple=True,
    metavar="SOURCE",
    help="A file, a folder or a comma list of URLs. Default: FLEET_INVENTORY, or inventory.yaml.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    metavar="N",
    help="How many hosts at a time.",
)
timeout_option = click.option(
    "--timeout",
    metavar="DURATION",
    callback=lambda context, option, given: seconds(given),
    help="How long to give each host, connecting included.",
)
extra_vars_option = click.option(
    "-e",
    "--extra-var",
    "extra_vars",
    multiple=True,
    metavar="NAME=VALUE",
    help="A value for templates, which overrides all others.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator for several options. `--help` lists them in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def load(sources: Sequence[str]) -> Inventory:
    from fleet.inventory.loading import load_inventory

    inventory = load_inventory(sources)
    for warning in inventory.warnings:
        warn(warning)
    return inventory


def seconds(duration: str | None) -> float:
    """Infinite if none is given."""
    from fleet.documents.fields import parse_duration

    return float("inf") if duration is None else parse_duration(duration)


def pairs(option: str, written: Iterable[str]) -> dict[str, str]:
    found = {}
    for each in written:
        name, equals, value = each.partition("=")
        if not (equals and name.isidentifier()):
            raise bad_request(f"{option} takes NAME=VALUE, but got {name!r}{equals and '=...'}.")
        found[name] = value
    return found


def variables(extra_vars: Iterable[str]) -> dict[str, Any]:
    """Typed as they would be in a file, except that an empty one is empty text."""
    from fleet.documents.values import scalar

    written = pairs("-e", extra_vars)
    return {name: text if scalar(text) is None else scalar(text) for name, text in written.items()}


def age_in_seconds(age: str) -> float:
    """A duration that may also be in days, such as 30d."""
    days = re.fullmatch(r"(\d{1,6})d", age)
    return int(days[1]) * 86400 if days else seconds(age)
