"""Turns events into metrics. They are labelled by playbook and group, and never by host."""

from __future__ import annotations

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fleet import events
from fleet.results import HostResult, Problem, RunResult, Status, percentile_95
from fleet.telemetry.instruments import Instruments
from fleet.telemetry.sources import FactsOf, RunFacts

NONE = "(none)"
FROZEN = "(frozen)"
UNSEEN = "(unseen)"


class _Run(NamedTuple):
    playbook: str | None
    whole: bool
    """False for a shard. Only the whole run counts outcomes, as a host may reach no shard."""
    facts: RunFacts


class Metrics:
    def __init__(self, instruments: Instruments, facts_of: FactsOf) -> None:
        self._instruments = instruments
        self._facts_of = facts_of
        self._runs: dict[str, _Run] = {}

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            facts = self._facts_of(event.run)
            # An action's name holds a user's text, and a `--check` says nothing of the playbook.
            is_named = event.kind in ("play", "shard") or event.name == events.COMPARING_LOOKS
            # An agent makes up its plans' names, and one that fails is no fault of the hosts.
            is_named &= facts.surface != "mcp"
            playbook = self._instruments.bounded("playbook", event.name) if is_named else None
            self._runs[event.run] = _Run(playbook, event.kind != "shard", facts)
        elif isinstance(event, events.RunEnded):
            if (run := self._runs.pop(event.run, None)) and run.whole:
                self._remember(run, event.result)
        elif isinstance(event, events.RoundEnded):
            playbook = self._instruments.bounded("playbook", event.playbook)
            self._instruments.period[(playbook,)] = event.period
            # Each outcome has a series from the start, or `increase` would miss its first round.
            for outcome in ("ok", "failed", "error"):
                labels = {"playbook": playbook, "outcome": outcome}
                self._instruments.rounds.add(int(outcome == event.outcome), labels)
        elif isinstance(event, events.HostEvent):
            run = self._runs.get(event.run)
            if _is_ours_to_count(event, run):
                self._count(event, run)

    def _count(self, event: events.HostEvent, run: _Run | None) -> None:
        to = self._instruments
        labels = {"playbook": (run and run.playbook) or NONE, "group": self._group(run, event.host)}
        match event:
            case events.StepEnded(result=step) if step.status is not Status.SKIPPED:
                labels["action"] = step.action
                to.actions.record(step.ms / 1000, labels)
                to.action_outcomes.add(
                    1, labels | {"status": step.status.value} | _type(step.error)
                )
            case events.HostEnded(result=host):
                to.host_outcomes.add(1, labels | {"status": host.status.value} | _type(host.error))
            case events.ConnectEnded(protocol=protocol, seconds=seconds, error=error):
                labels["network.protocol.name"] = protocol
                to.connects.record(seconds, labels | _type(error))
            case events.Measured(name=name, seconds=seconds):
                to.measures.record(seconds, {**labels, "measure": to.bounded("measure", name)})
            case events.FenceRefused(error=error):
                to.refusals.add(1, labels | _type(error))
            case events.TakenOver():
                to.takeovers.add(1, labels)

    def _group(self, run: _Run | None, host: str) -> str:
        """A host counts under one group only, so that sums over groups are right."""
        if run is None:
            return NONE
        groups = run.facts.groups.get(host)
        return self._instruments.bounded("group", groups[-1]) if groups else "ungrouped"

    def _remember(self, run: _Run, result: RunResult) -> None:
        if run.playbook is None or not result.hosts:
            return
        by_group: defaultdict[str, list[HostResult]] = defaultdict(list)
        for name, host in result.hosts.items():
            by_group[self._group(run, name)].append(host)
        to, now = self._instruments, time.time()
        is_looking = any(_look_of(host) for host in result.hosts.values())
        for group, hosts in by_group.items():
            where, counts = (run.playbook, group), Counter(host.status for host in hosts)
            to.last_run[where] = now
            to.hosts.update({(*where, status.value): counts[status] for status in Status})
            # Earlier measures stay, or a slow logon that starts to fail would look cured.
            to.statistics.update({where + key: it for key, it in self._statistics(hosts).items()})
            before = [key[-1] for key in to.looks if key[:-1] == where]
            if is_looking or before:
                looks = self._looks(hosts, before)
                to.looks.update({(*where, look): count for look, count in looks.items()})
        if result.ok:
            to.last_success[(run.playbook,)] = now

    def _looks(self, hosts: Sequence[HostResult], before: Sequence[str]) -> dict[str, int]:
        """A look that no host has any longer stays as 0, so that its graph and its alert end."""
        counts = dict.fromkeys((NONE, FROZEN, UNSEEN, *before), 0)
        for host in hosts:
            if look := _look_of(host):
                label = look if look in counts else self._instruments.bounded("look", look)
                counts[label] = counts.get(label, 0) + 1
            elif host.status in (Status.FAILED, Status.UNREACHABLE, Status.UNKNOWN):
                counts[UNSEEN] += 1
        return counts

    def _statistics(self, hosts: Sequence[HostResult]) -> dict[tuple[str, str], float]:
        measures: defaultdict[str, list[float]] = defaultdict(list)
        for host in hosts:
            for name, seconds in host.measures.items():
                measures[self._instruments.bounded("measure", name)].append(seconds)
        found = {}
        for name, values in measures.items():
            found[name, "median"] = statistics.median(values)
            found[name, "p95"] = percentile_95(values)
            found[name, "max"] = max(values)
        for sample in (step.data.get("sample") for host in hosts for step in host.steps):
            if sample and sample["limit"] is not None:
                name = self._instruments.bounded("measure", sample["measure"])
                found[name, "limit"] = sample["limit"]
        return found


def _look_of(host: HostResult) -> str | None:
    """What the last step that compared the host's screen with the saved looks found."""
    for step in reversed(host.steps):
        if "look" in step.data:
            return step.data["look"] or (FROZEN if "frozen" in step.data else NONE)
    return None


def _is_ours_to_count(event: events.HostEvent, run: _Run | None) -> bool:
    if run is None:
        return True
    if isinstance(event, events.HostEnded):
        return run.whole and event.host not in run.facts.carried_over
    return not run.facts.relayed


def _type(error: Problem | None) -> dict[str, str]:
    return {"error.type": error.code.value} if error else {}
