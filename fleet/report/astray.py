"""The step at which a failed host's screen began to differ from those of the others.

Its *peers* are the hosts, or the items, that got past the step at which it failed. After each
earlier step, its screen is compared with a typical peer's. A difference does not count if it is

- a caret, a clock, the host's own name, or in an ambient or ignored area;
- in a place where the peers differ from each other, as with a typed value or an order number;
- something that a peer showed too.

A difference that is gone again after the next step may only be a late repaint. So the step named
is the first of the unbroken series that leads to the failure, if there is such a series.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleet.report.account import Outcome, Step
from fleet.report.traces import Traces, expected_from
from fleet.screen import Frame, Rect
from fleet.screen.changes.differences import changed_mask, changes_by_area
from fleet.screen.geometry import merge_near
from fleet.store.schema import SETUP, STEPS, StepKey
from fleet.vision.differences import Comparer, Expected
from fleet.vision.looks import MAX_REGION_HEIGHT

_FEWEST_PEERS, _MOST_PEERS, _SAMPLES = 2, 200, 15
_MOST_STEPS = 60
_MOST_READ = 6
_WORD_GAP = (16, 2)

_Position = tuple[int, ...]


class Sight(NamedTuple):
    """One host's screen at one moment."""

    host: str
    frame: Frame
    expected: Expected


class Unlike(NamedTuple):
    """A place where two screens differ, and the text that each shows there."""

    box: Rect
    text: str
    usual: str


@dataclass(frozen=True, slots=True)
class Astray:
    step: Step
    number: int
    """The step's number among those of its host or its item, from 1."""
    earlier: int
    """How many steps before the failure it is."""
    from_start: bool
    """Whether the screen differed already before the first step, and in nothing new later."""
    own: Sight
    usual: Sight
    peers: int
    places: list[Unlike]
    """The largest first."""


def path_to(host: Outcome, failed: Step) -> list[Step]:
    """The steps of one try of an item, or of a host without items, up to one that failed."""
    if (own := _try_of(failed)) is None:
        return [failed]
    steps = [step for step in host.steps if step.item == failed.item and _try_of(step) == own]
    return steps[: steps.index(failed) + 1]


def _try_of(step: Step) -> tuple[str | None, str] | None:
    key = StepKey.of(step.key)
    return key[:2] if key.section in (SETUP, STEPS) else None


class Majority:
    def __init__(self, hosts: Iterable[Outcome], traces: Traces) -> None:
        self._traces = traces
        tries: defaultdict[object, dict[_Position, Step]] = defaultdict(dict)
        self._passed: defaultdict[_Position, list[tuple[str, dict[_Position, Step]]]]
        self._passed = defaultdict(list)
        for host in hosts:
            for step in host.steps:
                if step.result.status == "ok" and (own := _try_of(step)):
                    tries[host.name, own][step.position] = step
                    self._passed[step.position].append((host.name, tries[host.name, own]))
        self._crowds: dict[object, _Crowd] = {}

    async def astray(self, host: str, path: Sequence[Step]) -> Astray | None:
        """`path` ends with the step that failed."""
        found: list[Astray | None] = []
        at_start: list[Rect] = []
        first = None
        for number, step in list(enumerate(path, 1))[-_MOST_STEPS:]:
            if not (shot := self._traces.shot(host, step)):
                continue
            own = Sight(host, shot.after, expected_from(host, shot.expected))
            crowd = self._crowd(path[-1], step, own.frame, "after")
            if len(crowd.sights) < _FEWEST_PEERS:
                continue
            usual, places = await crowd.compare(own)
            here = Astray(step, number, len(path) - number, False, own, usual, crowd.count, places)
            if not found:
                first, before = here, self._crowd(path[-1], step, shot.before, "before")
                if before.sights:
                    start = await before.compare(own._replace(frame=shot.before))
                    at_start = [each.box.grown(*_WORD_GAP) for each in start[1]]
            new = [each for each in places if not any(box.contains(each.box) for box in at_start)]
            found.append(replace(here, places=new) if new else None)
        lasting = None
        for each in reversed(found):
            if each is None:
                break
            lasting = each
        earlier = [each for each in (lasting, *found) if each and each.earlier]
        if not earlier and first and at_start and first.places:
            return replace(first, from_start=True)
        return earlier[0] if earlier else lasting

    def _crowd(self, failed: Step, step: Step, like: Frame, moment: str) -> _Crowd:
        key = failed.position, step.position, like.size, moment
        if key not in self._crowds:
            peers, sights = self._passed[failed.position], []
            shots = (
                (host, self._traces.shot(host, steps[step.position]))
                for host, steps in peers
                if step.position in steps
            )
            for host, shot in shots:
                if shot and (frame := getattr(shot, moment)).size == like.size:
                    sights.append(Sight(host, frame, expected_from(host, shot.expected)))
                    if len(sights) == _MOST_PEERS:
                        break
            self._crowds[key] = _Crowd(sights, len(peers))
        return self._crowds[key]


class _Crowd:
    """The peers' screens at one moment of the playbook."""

    def __init__(self, sights: list[Sight], count: int) -> None:
        self.sights = sights
        self.count = count
        self._shown: dict[Rect, Counter[bytes]] = {}

    @cached_property
    def _samples(self) -> list[Sight]:
        """The most typical first."""
        some = self.sights[:: 1 + len(self.sights) // _SAMPLES]
        return sorted(some, key=lambda one: sum(_apart(one, other) for other in some))

    async def compare(self, own: Sight) -> tuple[Sight, list[Unlike]]:
        typical = self._samples[0]
        nearest = min(self._samples, key=lambda each: _apart(own, each))
        # A pool may have two kinds of desktop, and both may be right.
        usual = nearest if 4 * _apart(own, nearest) < _apart(own, typical) else typical
        boxes = [box for box in differing(own, usual) if self._counts(own, usual, box)]
        return usual, await read_places(own, usual, boxes)

    def _counts(self, own: Sight, usual: Sight, box: Rect) -> bool:
        if box not in self._shown:
            self._shown[box] = Counter(each.frame.content_key(box) for each in self.sights)
        shown = self._shown[box]
        if own.frame.content_key(box) in shown:
            return False
        if 2 * max(shown.values()) > len(self.sights):
            return True
        if box.h <= MAX_REGION_HEIGHT:
            return False
        # A list differs on every peer too, but only in its letters. A dialog covers the rest.
        alike = self._samples[: max(2, len(self._samples) * 2 // 3)]
        varies = np.logical_or.reduce([changed_mask(usual.frame, e.frame, box) for e in alike])
        differs = changed_mask(own.frame, usual.frame, box)
        return bool(np.count_nonzero(differs & ~varies) > 0.6 * np.count_nonzero(differs))


def differing(own: Sight, usual: Sight) -> list[Rect]:
    """A spinner that only `own` shows is a difference, so its ambient areas count too."""
    excused = [*own.expected.ignored, *(box.grown(2, 2) for box in usual.expected.areas)]
    rest = changes_by_area(usual.frame, own.frame, excused)[-1]
    return merge_near((each.box for each in rest if not each.is_caret), *_WORD_GAP)


async def read_places(own: Sight, usual: Sight, boxes: Iterable[Rect]) -> list[Unlike]:
    """The largest of the boxes, with their text. Clocks and the hosts' own names are left out."""
    sights = {"own": own, "usual": usual}
    comparer = Comparer(
        {key: each.frame for key, each in sights.items()},
        {key: replace(each.expected, ambient=(), ignored=()) for key, each in sights.items()},
    )
    places = []
    for box in sorted(boxes, key=lambda each: -each.area)[:_MOST_READ]:
        difference = await comparer.compare(list(sights), box, own.frame.bounds)
        if difference.others:
            texts = {e.members[0]: e.text or "" for e in (difference.usual, *difference.others)}
            places.append(Unlike(box, texts["own"], texts["usual"]))
    return places


def _apart(one: Sight, other: Sight) -> int:
    return len(one.frame.changed_tiles(other.frame))
