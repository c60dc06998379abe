"""A run's result for a person, with equal results folded together."""

from __future__ import annotations

import json
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import click

from fleet.actions import ACTIONS, Action
from fleet.cli.output import one_line
from fleet.errors import Code
from fleet.redact import printable
from fleet.report.folding import fold_names, gist
from fleet.results import HostResult, Problem, RunResult, Status, StepResult

COLOURS = {
    Status.OK: "green",
    Status.FAILED: "red",
    Status.UNREACHABLE: "red",
    Status.YIELDED: "cyan",
    Status.UNKNOWN: "magenta",
    Status.SKIPPED: "yellow",
}
_MOST_CAUSES = 5


def show(result: RunResult, *, playbook: bool) -> None:
    folded: defaultdict[tuple[Any, ...], list[str]] = defaultdict(list)
    for name, host in result.hosts.items():
        cause = gist(name, host.error) if host.error else None
        folded[host.status, cause, _failed_step(host), _told(host, playbook)].append(name)
    # Failures come last, so that they are still on the screen when the output ends.
    for key, names in sorted(folded.items(), key=lambda each: list(Status).index(each[0][0])):
        _show_fold(
            names, [result.hosts[name] for name in names], key[2] if playbook else "", key[3]
        )
    _show_items(result)
    for name, values in _measures(result).items():
        spread = (
            f"median {statistics.median(values):.2f} s, {min(values):.2f} to {max(values):.2f} s"
        )
        click.echo(one_line(f"{name}: {spread}"))
    if again := [name for name, host in result.hosts.items() if _timed_a_reconnect(host)]:
        click.echo(f"{fold_names(again)}: the session was not new, so a reconnect was timed")
    counts = [
        click.style(f"{n} {status}", COLOURS[Status(status)])
        for status, n in result.summary.items()
    ]
    click.echo(f"{', '.join(counts) or 'No host had anything left to do'}  (run {result.run})")


def _timed_a_reconnect(host: HostResult) -> bool:
    return any(step.data.get("new_session") is False for step in host.steps)


def _show_fold(names: Sequence[str], hosts: Sequence[HostResult], step: str, told: str) -> None:
    first = hosts[0]
    verified = first.status is Status.OK and all(h.steps and h.steps[-1].verified for h in hosts)
    count = f" ({len(names)})" if len(names) > 1 else ""
    note = click.style("  verified", dim=True) if verified and len(first.steps) == 1 else ""
    status = click.style(first.status, COLOURS[first.status], bold=True)
    click.echo(f"{status}  {fold_names(names)}{count}{note}")
    lines = []
    if error := first.error:
        where = f"at {step!r}: " if step else ""
        varies = any(host.error and host.error.message != error.message for host in hosts)
        whose = f" (on {names[0]}; the others alike)" if varies else ""
        lines = [f"{error.code}  {where}{error.message}{whose}", error.hint, *_screenshots(hosts)]
    for line in printable("\n".join([*lines, told]).strip("\n")).splitlines():
        click.echo(f"    {line}")


def _screenshots(hosts: Sequence[HostResult]) -> list[str]:
    kept: defaultdict[str, list[str]] = defaultdict(list)
    for data in (step.data for host in hosts for step in _steps_to_blame(host)):
        if "screenshot" in data:
            kept[""].append(data["screenshot"])
        elif "screenshot_on_worker" in data:
            kept[f" on the worker {data['worker']}"].append(data["screenshot_on_worker"])
    return [
        f"Screenshot{where}: {paths[0]}"
        if len(paths) == 1
        else f"Screenshots{where}: {os.path.commonpath(paths)}"
        for where, paths in kept.items()
    ]


def _steps_to_blame(host: HostResult) -> list[StepResult]:
    """A host may have gone on after other failures, whose pictures would mislead."""
    code = host.error and host.error.code
    return [step for step in host.steps if step.error and step.error.code == code]


def _failed_step(host: HostResult) -> str:
    return next((step.name for step in host.steps if step.error and step.error == host.error), "")


def _told(host: HostResult, playbook: bool) -> str:
    """The lines under a host's name: a single action's data, and any step's warnings."""
    warnings = [f"warning: {each}" for step in host.steps for each in step.data.get("warnings", ())]
    data = [] if playbook else [_data(step) for step in host.steps]
    return "\n".join(filter(None, [*data, *dict.fromkeys(warnings)]))


def _data(step: StepResult) -> str:
    data: dict[str, Any] = dict(step.data)
    output = ACTIONS.get(step.action, Action).output(data, failed=step.error is not None)
    if output is not None:
        return output
    unsaid = ("warnings", "generation", "found")
    return "\n".join(_lines(name, value) for name, value in data.items() if name not in unsaid)


def _lines(name: str, value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "\n".join(_flat(each) for each in value)
    return f"{name}: {_flat(value)}"


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({_flat(each)})" if isinstance(each, dict) else f"{key} {_flat(each)}"
            for key, each in value.items()
            if each is not None
        )
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _show_items(result: RunResult) -> None:
    if not result.items:
        return
    counts = Counter(item.status for item in result.items.values())
    click.echo("Items: " + ", ".join(f"{counts[each]} {each}" for each in Status if counts[each]))
    for status in (each for each in Status if counts[each] and each is not Status.OK):
        keys = fold_names(key for key, item in result.items.items() if item.status is status)
        click.echo(f"    {click.style(status, COLOURS[status])}  {keys}")
    _show_causes_of_items(result)


def _show_causes_of_items(result: RunResult) -> None:
    """A host that recovers from a bad row ends well, so its own lines do not give the cause."""
    shown = [host.error for host in result.hosts.values()]
    causes: defaultdict[tuple[Code, str], dict[str, Problem]] = defaultdict(dict)
    for key, item in result.items.items():
        if item.error and item.status is not Status.SKIPPED and item.error not in shown:
            causes[gist(item.host or key, item.error)][key] = item.error
    for errors in list(causes.values())[:_MOST_CAUSES]:
        key, error = next(iter(errors.items()))
        varies = any(each.message != error.message for each in errors.values())
        whose = f" (for {key}; the others alike)" if varies else ""
        click.echo("    " + one_line(f"{fold_names(errors)}: {error.code}  {error.message}{whose}"))
    if len(causes) > _MOST_CAUSES:
        click.echo(f"    `fleet report {result.run}` has all {len(causes)} causes.")


def _measures(result: RunResult) -> dict[str, list[float]]:
    measures = defaultdict(list)
    for host in result.hosts.values():
        for name, seconds in host.measures.items():
            measures[name].append(seconds)
    return measures
