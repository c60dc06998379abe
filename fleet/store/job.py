"""A run together with its retries: the latest result of each row and host, and what is left."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fleet.results import ItemResult, Status
from fleet.store.recorded import RecordedRun
from fleet.store.standing import Standing


@dataclass(frozen=True, slots=True)
class WorkLeft:
    run: str
    """The run to name in the next command."""
    entered: int
    uncertain: list[str]
    open: list[str]
    rows_to_check: list[str]
    """The uncertain rows that no resume will settle."""
    hosts_to_check: list[str]
    option: Literal["resume", "failed"] | None
    """How `play` goes on, after those checks."""

    def __bool__(self) -> bool:
        return self.option is not None

    @property
    def counts(self) -> str:
        uncertain, still_open = len(self.uncertain), len(self.open)
        return f"{self.entered:,} entered, {uncertain:,} uncertain, {still_open:,} open"


class Job:
    def __init__(self, runs: list[RecordedRun]) -> None:
        """`runs` are oldest first. A retry that found no host to start did nothing."""
        self.runs = [run for run in runs if run.hosts] or runs
        self.newest = self.runs[-1]

    @cached_property
    def run_of_item(self) -> dict[str, RecordedRun]:
        return {key: run for run in self.runs for key in run.items}

    @cached_property
    def items(self) -> dict[str, ItemResult]:
        return {key: run.result.items[key] for key, run in self.run_of_item.items()}

    def standings(self, recovers: bool | None = None) -> dict[str, Standing]:
        """Each host, as the last run that had it left it."""
        recovers = bool(self.newest.row.recovers) if recovers is None else recovers
        return {name: Standing(run, name, recovers) for run in self.runs for name in run.hosts}

    def left_mid_item(self, host: str) -> bool:
        """Whether the last run that did anything on the host left it part-way through an item."""
        for run in reversed(self.runs):
            if host in run.hosts:
                standing = Standing(run, host, True)
                if standing.left_mid_item or standing.began_items or standing.status is Status.OK:
                    return standing.left_mid_item
        return False

    def work_left(self) -> WorkLeft:
        hosts, run = self.standings().values(), self.newest
        uncertain = [key for key, item in self.items.items() if item.entered == "maybe"]
        still_open = [key for key, item in self.items.items() if item.entered == "no"]
        resumed = [each for each in hosts if each.run is run and _resume_helps(each)]
        finishing = {each.item_to_finish.item for each in resumed if each.item_to_finish}
        if self.items:
            retry = bool(uncertain or still_open)
        else:
            retry = any(each.status is not Status.OK for each in hosts)
        return WorkLeft(
            run.row.id,
            len(self.items) - len(uncertain) - len(still_open),
            uncertain,
            still_open,
            [key for key in uncertain if key not in finishing],
            [each.name for each in hosts if each.needs_check and retry],
            "resume" if resumed else "failed" if retry else None,
        )


def _resume_helps(standing: Standing) -> bool:
    """False for a host that would only end as it did, such as one that a rollout skipped."""
    if not standing.may_resume:
        return False
    error = standing.host.result.error
    if standing.was_cut_short:
        return error is None or "--failed" not in error.hint
    return standing.status is not Status.UNREACHABLE and not standing.yielded_untouched
