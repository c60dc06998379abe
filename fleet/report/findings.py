"""What a reader wants first: the verdict and the measures."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fleet.errors import Code
from fleet.report.account import RUNNING, STOPPED, Account, Outcome
from fleet.report.differences import few_names
from fleet.report.folding import fold_names
from fleet.results import percentile_95
from fleet.wording import counted

_TOO_SLOW = (Code.TIMEOUT, Code.NOT_VERIFIED)


class Verdict(NamedTuple):
    tone: str
    """The status whose colour the headline takes."""
    headline: str
    remarks: list[str]


@dataclass
class Measure:
    name: str
    taken: list[tuple[float, str]] = field(default_factory=list)
    """Each time, with its host. A step that timed out counts as infinitely slow."""
    unmeasured: list[str] = field(default_factory=list)
    """The hosts that have no time at all: they failed in another way, or did not get so far."""

    @property
    def values(self) -> list[float]:
        return sorted(seconds for seconds, _ in self.taken if seconds < math.inf)

    @property
    def timed_out(self) -> list[str]:
        return [host for seconds, host in self.taken if seconds == math.inf]

    @property
    def figures(self) -> list[float | None]:
        """The fastest, the median, the 95th percentile and the slowest. None is a timeout."""
        every = sorted(seconds for seconds, _ in self.taken)
        figures = (every[0], statistics.median(every), percentile_95(every), every[-1])
        return [each if each < math.inf else None for each in figures]

    @property
    def slowest(self) -> str:
        return max(self.taken)[1]


def verdict(account: Account) -> Verdict:
    hosts, items = account.hosts, account.items
    bad_hosts = sum(host.status != "ok" for host in hosts)
    bad_items = any(item.status != "ok" for item in account.own_items)
    remarks = _remarks(account)
    of_hosts = f"of {counted(len(hosts), 'host')}"
    if account.state == RUNNING:
        ended = sum(host.status != RUNNING for host in hosts)
        return Verdict(RUNNING, f"Still running: {ended:,} {of_hosts} ended", remarks)
    if account.row.stopped and (bad_hosts or bad_items):
        done = f"{len(hosts) - bad_hosts:,} {of_hosts} finished"
        only_stopped = all(host.status in ("ok", "skipped", STOPPED) for host in hosts)
        return Verdict(STOPPED if only_stopped else "failed", f"Stopped: {done}", remarks)
    if bad_hosts:
        headline = f"{bad_hosts:,} {of_hosts} need{'s' * (bad_hosts == 1)} attention"
    elif bad_items:
        not_done = sum(item.status != "ok" for item in items)
        headline = f"{not_done:,} of {counted(len(items), 'item')} not done"
    elif (left := account.left) and (unsettled := len(left.uncertain) + len(left.open)):
        headline = f"{counted(unsettled, 'row')} still uncertain or open"
    elif left and left.hosts_to_check:
        headline = f"{counted(len(left.hosts_to_check), 'host')} still to be checked"
    elif not hosts:
        return Verdict("skipped", "No host had anything left to do", remarks)
    else:
        everyone = f"All {len(hosts):,} hosts are" if len(hosts) > 1 else "The host is"
        return Verdict("ok", f"{everyone} ok", remarks)
    return Verdict("failed", headline, remarks)


def _remarks(account: Account) -> list[str]:
    row, remarks = account.row, []
    if account.state == "interrupted":
        resume = " `fleet play --resume` goes on from there." * (row.kind == "play")
        remarks.append(f"Interrupted: the controller stopped before the run ended.{resume}")
    elif row.stopped:
        remarks.append(f"Stopped early: {row.stopped}.")
    elif stopped := [h.error for h in account.hosts if h.error and h.error.code is Code.STOPPED]:
        remarks.append(f"Stopped early: {stopped[0].message}.")
    if row.kind == "check":
        remarks.append("This was a check: hosts were reached, and nothing was sent.")
    if row.retry_of and account.items:
        remarks.append(
            f"This is a retry of run {row.retry_of}. The items are those of the whole job."
            " The hosts, steps and causes are of this run alone."
        )
    elif row.retry_of:
        remarks.append(f"These are the hosts that had not succeeded in run {row.retry_of}.")
    if account.other_hosts:
        remarks.append(f"Hosts of the whole job: {account.hosts_of_job}.")
    if account.items:
        done = sum(item.status == "ok" for item in account.items)
        remarks.append(f"{done:,} of {counted(len(account.items), 'item')} done.")
    if (left := account.left) and (left.uncertain or left.open):
        uncertain = f" Uncertain: {fold_names(left.uncertain)}." if left.uncertain else ""
        still_open = f" Open: {few_names(left.open)}." if left.open else ""
        remarks.append(f"Rows of this run and its retries: {left.counts}.{uncertain}{still_open}")
    not_done = {item.name for item in account.items if item.status != "ok"}
    ignored = sum(
        any(step.result.error and step.item not in not_done for step in host.steps)
        for host in account.hosts
        if host.status == "ok"
    )
    if ignored:
        remarks.append(f"A step failed and was ignored on {counted(ignored, 'host')}.")
    return remarks


def measures(hosts: list[Outcome]) -> list[Measure]:
    taken: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
    for host in hosts:
        for name, seconds in times_of(host):
            taken[name].append((seconds, host.name))
    found = [Measure(name, pairs) for name, pairs in taken.items()]
    for measure in found:
        measured = {host for _, host in measure.taken}
        measure.unmeasured = [h.name for h in hosts if h.name not in measured and h.error]
    return found


def times_of(host: Outcome) -> Iterable[tuple[str, float]]:
    """The host's result has only the last time of each measure. Its steps have them all."""
    return list(_times_in_steps(host)) or host.measures.items()


def _times_in_steps(host: Outcome) -> Iterator[tuple[str, float]]:
    for step in host.steps:
        data, error = step.result.data, step.result.error
        if not (name := data.get("measure")):
            continue
        if "measured" in data:
            yield name, data["measured"]
            yield from ((f"{name}.{phase}", it) for phase, it in data.get("phases", {}).items())
        elif error and error.code in _TOO_SLOW:
            yield name, math.inf
