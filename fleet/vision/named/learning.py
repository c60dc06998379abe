"""Making a saved look from what a group's screens showed while they were watched."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from fleet.errors import FleetError
from fleet.screen import Rect
from fleet.screen.changes.clocks import time_spans
from fleet.screen.changes.differences import Change
from fleet.screen.geometry import merge_near
from fleet.vision.differences import Difference, Expected, name_pattern, phrase_at
from fleet.vision.looks import Look
from fleet.vision.named.files import Area, Holds, SavedLook
from fleet.vision.named.matching import own_names
from fleet.vision.text import Word, read, text_of

_NEAR = (12, 2)
_WITH_SECONDS = re.compile(r"\d\s?:\s?\d\d\s?:\s?\d\d")
_TIME_OF_DAY = re.compile(r"\d\s?:\s?\d\d")


class Learned(NamedTuple):
    look: SavedLook
    left_out: list[Difference]
    """What only a few members show. It gets no area, or their fault would pass for ever."""
    still_clocks: list[Rect]
    """Times that did not change while they were watched, so they cannot tell a frozen screen."""


def moving_on_most(changed: Mapping[str, Sequence[Rect]]) -> list[Rect]:
    """The areas that changed by themselves on at least half of the hosts."""
    boxes = {box for each in changed.values() for box in each if not Change(box, 0).is_caret}
    return [
        area
        for area in merge_near(sorted(boxes), *_NEAR)
        if 2 * sum(any(map(area.overlaps, each)) for each in changed.values()) >= len(changed)
    ]


async def learn(name: str, look: Look, expected: Expected) -> Learned:
    """`expected` is that of the member that `look` shows."""
    frame, areas, still = look.frame, [], []
    try:
        words = (await read(frame, languages=expected.languages)).words
    except FleetError:
        words = []
    for holds, box, text in _times_and_names(words, own_names(expected)):
        ticks = None
        if holds == "clock" and _TIME_OF_DAY.search(text):
            if any(map(box.overlaps, look.moving)):
                ticks = 1.0 if _WITH_SECONDS.search(text) else 60.0
            else:
                still.append(box)
        areas.append(Area(box.grown(max(3, box.h // 3), 3).clipped(frame.bounds), holds, ticks))
    left_out = [each for each in look.differences if _is_rare(each)]
    others = [(box, "changes by itself") for box in look.moving] + [
        (each.region, "differs between hosts")
        for each in look.differences
        if each.cause != "ignored" and not _is_rare(each) and not Change(each.region, 0).is_caret
    ]
    for box, remark in others:
        if not any(_covers(area, box) for area in areas):
            whole = await _with_its_words(look, box, expected)
            areas.append(Area(whole.grown(2, 2).clipped(frame.bounds), remark=remark))
    areas.sort(key=lambda area: (area.box.y, area.box.x))
    return Learned(SavedLook(name, frame, areas), left_out, still)


def _times_and_names(words: list[Word], names: Sequence[str]) -> Iterator[tuple[Holds, Rect, str]]:
    for phrase in _phrases(words):
        text = text_of(phrase)
        boxes = [word.box for word in phrase for _ in f"{word.text} "]
        spans: list[tuple[Holds, tuple[int, int]]] = [("clock", each) for each in time_spans(text)]
        spans += [("name", it.span()) for it in re.finditer(name_pattern(names), text, re.I)]
        for holds, (start, end) in spans:
            yield holds, reduce(Rect.joined, boxes[start:end]), text[start:end]


def _phrases(words: list[Word]) -> list[list[Word]]:
    phrases: list[list[Word]] = []
    for word in words:
        if phrases and word.box.grown(2 * word.box.h, 0).overlaps(phrases[-1][-1].box):
            phrases[-1].append(word)
        else:
            phrases.append([word])
    return phrases


def _is_rare(difference: Difference) -> bool:
    usual, odd = len(difference.usual.members), len(difference.odd_members)
    return odd > 0 and usual >= 2 * odd


def _covers(area: Area, box: Rect) -> bool:
    """A clock or a name may also run on from its area, so anything in its line is taken for it."""
    if area.holds == "anything":
        return area.box.contains(box)
    return area.box.overlaps(box) and area.box.grown(box.w, area.box.h // 2).contains(box)


async def _with_its_words(look: Look, box: Rect, expected: Expected) -> Rect:
    """Only the last digits of a counter were seen to change, but the others will change too."""
    try:
        words = await phrase_at(look.frame, box, look.frame.bounds, expected.languages)
    except FleetError:
        return box
    touched = [word.box for word in words if word.box.overlaps(box) and word.box.h >= box.h // 2]
    return reduce(Rect.joined, (each.grown(each.h, 0) for each in touched), box)
