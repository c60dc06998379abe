"""Grouping failures by their real cause.

Two failures have one cause if they have the same step, code and message, and the machines said
the same about them: in a command's last line, or in text that came up on the screen. What differs
between machines anyway is left out of that: names, paths, counts, and texts that only resemble a
missing one. A number counts if it is an error's code.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from fleet.errors import Code
from fleet.report.account import BY_URGENCY, Account, Outcome, Step
from fleet.report.astray import Astray, Majority, Sight, differing, path_to, read_places
from fleet.report.folding import gist
from fleet.report.traces import Traces, expected_from
from fleet.results import Problem
from fleet.vision.looks import MAX_REGION_HEIGHT

# With more causes than this, the texts probably differ by host in a way that is not known here.
_MOST_CAUSES = 12
_MOST_COMPARED = 200
_ALIKE = 0.5
_NEAREST = re.compile(r"; the nearest texts are .*", re.DOTALL)
_CODE = re.compile(
    r"\b0x[0-9a-f]+|\b(?:error|errno|code|status|http|fehler|erreur)\W{0,3}(\d+)", re.IGNORECASE
)
_PARTICULAR = re.compile(r"\S*[/\\@\d]\S*|\[name\]|\[time\]")
_WORD = re.compile(r"\w+")
_TROUBLE = re.compile(
    r"\b(error|fail|denied|invalid|unable|cannot|could not|expired|refused|unavailable)",
    re.IGNORECASE,
)
_ON_SCREEN = (Code.NOT_FOUND, Code.NOT_VERIFIED, Code.TIMEOUT, Code.SCREEN_CHANGED, Code.AMBIGUOUS)


@dataclass
class Failure:
    """Of a host, or of an item after which its host went on."""

    outcome: Outcome
    error: Problem
    host: Outcome
    astray: Astray | None = None
    came_up: list[str] = field(default_factory=list)
    """The texts that came up on its screen."""
    compared: bool = False

    @property
    def is_item(self) -> bool:
        return self.outcome.entered is not None

    @cached_property
    def step(self) -> Step | None:
        return self.outcome.failed_step

    @cached_property
    def path(self) -> list[Step]:
        return path_to(self.host, self.step) if self.step else []

    def number_of(self, step: Step | None) -> int:
        """A step's place among all those of its host, from 1. With no step it is 0."""
        return next((at for at, each in enumerate(self.host.steps, 1) if each is step), 0)

    @cached_property
    def signs(self) -> frozenset[str]:
        """What must be the same in failures of one cause."""
        data = self.step.result.data if self.step else {}
        seen = [*self.came_up, *data.get("nearest", ())]
        seen += [each.text for each in self.astray.places] if self.astray else []
        said = [each for each in seen if _TROUBLE.search(each) or _CODE.search(each)]
        if self.error.code is Code.COMMAND_FAILED:
            said += (data.get("stderr") or data.get("stdout") or "").strip().splitlines()[-1:]
        codes = (found[1] or found[0] for each in said for found in _CODE.finditer(each))
        return frozenset([*self._words(said), *codes])

    def says_the_same_as(self, other: Failure) -> bool:
        ours, theirs = self._words(self.came_up), other._words(other.came_up)
        return self.signs == other.signs and len(ours & theirs) >= _ALIKE * len(ours | theirs)

    def _words(self, texts: list[str]) -> set[str]:
        own = [self.host.name, self.outcome.name, *self.outcome.cells.values()]
        words = _WORD.findall(_PARTICULAR.sub(" ", " ".join(texts)).lower())
        return set(words).difference(_WORD.findall(" ".join(own).lower()))


@dataclass
class Cause:
    failures: list[Failure]
    mixed: bool = False
    """Whether they share only the step and the code."""

    @property
    def first(self) -> Failure:
        return self.failures[0]

    @property
    def varies(self) -> bool:
        return any(each.error != self.first.error for each in self.failures)


def went_astray(failures: list[Failure]) -> list[list[Failure]]:
    """Those whose screens left the majority's, by the step at which they did. Most first."""
    groups = defaultdict(list)
    for each in failures:
        if astray := each.astray:
            groups[astray.step.position, astray.from_start, astray.earlier, each.is_item].append(
                each
            )
    return sorted(groups.values(), key=lambda group: -len(group))


async def examined(account: Account, traces: Traces) -> list[Failure]:
    failures, majority = list(_failures(account)), Majority(account.hosts, traces)
    for failure in failures[:_MOST_COMPARED]:
        failure.compared = True
        if failure.path and failure.outcome.status not in ("yielded", "stopped"):
            failure.astray = astray = await majority.astray(failure.host.name, failure.path)
            if failure.error.code not in _ON_SCREEN:
                continue
            if astray and astray.earlier and not astray.from_start:
                places = astray.places
                failure.came_up = [
                    each.text for each in places if each.text not in ("", each.usual)
                ]
            else:
                failure.came_up = await _since_last_input(failure, traces)
    return failures


def _failures(account: Account) -> Iterator[Failure]:
    hosts = {host.name: host for host in account.hosts}
    for host in account.hosts:
        if host.error:
            yield Failure(host, host.error, host)
        if host.handling:
            yield Failure(host.before_handlers(), host.handling, host)
    for item in account.own_items:
        if item.error and (step := item.failed_step) and item.host:
            host = hosts[item.host]
            if step is not host.failed_step and item.error != host.handling:
                yield Failure(item, item.error, host)


async def _since_last_input(failure: Failure, traces: Traces) -> list[str]:
    """What the application answered, in place of what was expected."""
    host, since = failure.host.name, failure.path[-1]
    earlier = failure.path[-2].result if len(failure.path) > 1 else None
    unchecked = earlier and earlier.action in ("click", "key") and not earlier.verified
    if unchecked and not since.result.data.get("sent"):
        since = failure.path[-2]
    first, last = traces.shot(host, since), traces.shot(host, failure.path[-1])
    if not (first and last and first.before.size == last.after.size):
        return []
    now = Sight(host, last.after, expected_from(host, last.expected))
    then = now._replace(frame=first.before)
    places = await read_places(now, then, differing(now, then))
    if since.result.action in ("type", "fill", "choose"):  # A line is only their echo.
        places = [each for each in places if each.box.h > MAX_REGION_HEIGHT]
    # The ring of a button that took the focus is read as stray letters beside its label.
    return [each.text for each in places if _long_words(each.text) - _long_words(each.usual)]


def _long_words(text: str) -> set[str]:
    return {word for word in text.split() if len(word) > 1}


def causes(failures: list[Failure]) -> list[Cause]:
    """Sorted by urgency, and then by the number of failures."""
    by_place: defaultdict[object, defaultdict[object, list[Cause]]]
    by_place = defaultdict(lambda: defaultdict(list))
    for each in failures:
        place = each.outcome.status, each.is_item, each.step and each.step.position[:2]
        message = _NEAREST.sub("", each.error.message)
        if each.step and each.step.item and each.error.code in _ON_SCREEN:
            message = ""  # It may quote the item's own values.
        error = each.error.model_copy(update={"message": message})
        found = by_place[place, each.error.code][gist(each.host.name, error)]
        same = next(
            (one for one in found[:_MOST_COMPARED] if one.first.says_the_same_as(each)), None
        )
        if not (same or each.compared) and len(found) == 1 and each.error.code in _ON_SCREEN:
            same = found[0]
        if same:
            same.failures.append(each)
        else:
            found.append(Cause([each]))
    groups = [[cause for found in place.values() for cause in found] for place in by_place.values()]
    if sum(map(len, groups)) > _MOST_CAUSES:
        groups = [_with_few_cards(group) for group in groups]
    return sorted(
        (cause for group in groups for cause in group),
        key=lambda each: (BY_URGENCY.index(each.first.outcome.status), -len(each.failures)),
    )


def _with_few_cards(group: list[Cause]) -> list[Cause]:
    """Keep the causes that several hosts share, and gather the rest."""
    group = sorted(group, key=lambda each: -len(each.failures))
    shared = [each for each in group[: _MOST_CAUSES // 2] if len(each.failures) > 1]
    if len(rest := group[len(shared) :]) < 2:
        return group
    return [*shared, Cause([each for cause in rest for each in cause.failures], mixed=True)]
