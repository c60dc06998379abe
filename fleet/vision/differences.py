"""What the members of a look show in the regions where they differ.

In each region the members are first grouped by their pixels, and one screen of each group is read.
Times and the host's own name are then replaced by `[time]` and `[name]`, and groups that now say
the same are joined. If one group is left, a clock or a name explains the region.

A thousand names would take too long to read. So fleet reads the most typical pictures and then the
least typical ones, and stops when several of those in a row hold nothing new.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from fleet.errors import FleetError
from fleet.redact import MASK, printable, scrub, secret_pieces
from fleet.screen import Frame, Rect
from fleet.screen.changes.clocks import time_spans
from fleet.screen.changes.differences import Change, changes
from fleet.screen.changes.shapes import is_speck
from fleet.vision import layout
from fleet.vision.png import png
from fleet.vision.text import Word, read, text_of
from fleet.vision.work import Workers

Cause = Literal["clock", "name", "ambient", "ignored"]

MOST_PICTURED = 4
"""How many of a region's minorities get a picture."""

_TIME, _NAME = "[time]", "[name]"
_MOST_READ, _MOST_READ_IN_ALL, _ENOUGH_ALIKE = 24, 240, 5
_SAMPLES = 31
_LONGEST_TEXT = 80
# What a checkbox means is said by the label beside it, so a picture takes in some surroundings.
SURROUNDINGS = (90, 8)
_LOOKALIKES = {char: f"[{group}]" for group in ("0o", "1il|", "5s") for char in group}

_workers = Workers("differences", 1)


@dataclass(frozen=True, slots=True)
class Expected:
    """What may differ on one host's screen without being news."""

    names: Sequence[str] = ()
    ambient: Sequence[Rect] = ()
    ignored: Sequence[Rect] = ()
    languages: Sequence[str] = ()

    @property
    def areas(self) -> tuple[Rect, ...]:
        return (*self.ignored, *self.ambient)


@dataclass(frozen=True, slots=True)
class Variant:
    """The members that show the same thing in a region."""

    members: tuple[str, ...]
    text: str | None
    """Scrubbed and printable. It is empty where there is no text, and None if it was not read."""
    picture: bytes = b""
    """A PNG of the region and its surroundings. Only the first few variants have one."""


@dataclass(frozen=True, slots=True)
class Difference:
    region: Rect
    usual: Variant
    """What most members show."""
    others: tuple[Variant, ...] = ()
    """What the rest show, the most common first."""
    cause: Cause | None = None
    """Why the region needs no attention. It is None if there are `others`."""
    unread: int = 0
    """How many of the usual members were judged by their pixels alone."""
    saved: str | None = None
    """The saved look that `usual` comes from. It then has no members."""

    @property
    def odd_members(self) -> list[str]:
        return [name for variant in self.others for name in variant.members]


class _Said(NamedTuple):
    text: str
    cause: Cause | None


class Comparer:
    """Compares the members of one look after another, within one budget for reading."""

    def __init__(self, frames: Mapping[str, Frame], expected: Mapping[str, Expected]) -> None:
        self._frames = frames
        self._expected = expected
        self._position = {name: at for at, name in enumerate(frames)}
        self._reads_left = _MOST_READ_IN_ALL

    async def compare(self, members: Sequence[str], region: Rect, within: Rect) -> Difference:
        """What `members` show in `region`. Nothing outside `within` is quoted or pictured."""
        everyone = Variant(self._in_order(members), None)
        if Change(region, region.area).is_caret:
            return Difference(region, everyone, cause="ambient")
        excuses = {name: self._excuse(name, region) for name in members}
        judged = [name for name in members if not excuses[name]]
        alike = await _workers.run(_by_pixels, self._frames, judged, region)
        moving = [name for name in members if excuses[name] == "ambient"]
        presumed = 0
        if 0 < len(judged) < len(moving):
            # An error may stand still where the rest show a spinner. One of those stands for all.
            alike, presumed = [moving, *alike], len(moving) - 1
        if len(alike) < 2:
            cause = next(filter(None, excuses.values()), None)
            return Difference(region, everyone, cause=cause)
        groups, unread = await self._by_meaning(alike, region, within)
        if groups and groups[0][0].cause:
            presumed += len(unread)
            groups[0][1].extend(unread)
            unread = []
        typical = groups[:1]
        groups.sort(key=lambda group: -len(group[1]))
        variants = [Variant(self._in_order(names), quoted(said.text)) for said, names in groups]
        if not variants:
            variants, unread = [Variant(self._in_order(alike[0]), None)], unread[len(alike[0]) :]
        if unread:
            variants.append(Variant(self._in_order(unread), None))
        if len(variants) == 1:
            cause = groups[0][0].cause or "ambient"
            return Difference(region, variants[0], cause=cause, unread=presumed)
        surroundings = region.grown(*SURROUNDINGS).clipped(within)
        for at, variant in enumerate(variants[: 1 + MOST_PICTURED]):
            picture = await png(self._frames[variant.members[0]], surroundings)
            variants[at] = replace(variant, picture=picture)
        presumed = presumed if groups[:1] == typical else 0
        return Difference(region, variants[0], tuple(variants[1:]), unread=presumed)

    async def _by_meaning(
        self, alike: list[list[str]], region: Rect, within: Rect
    ) -> tuple[list[tuple[_Said, list[str]]], list[str]]:
        """Join groups that say the same. Also gives the members that were not read."""
        groups: list[tuple[_Said, list[str]]] = []
        alike_in_a_row = 0
        for at, names in enumerate(alike):
            if at == _MOST_READ or not self._reads_left or alike_in_a_row > _ENOUGH_ALIKE:
                break
            self._reads_left -= 1
            languages = self._expected.get(names[0], Expected()).languages
            try:
                words = await phrase_at(self._frames[names[0]], region, within, languages)
            except FleetError:  # Who differs can be told without reading.
                break
            by_saying: dict[_Said, list[str]] = {}
            for name in names:
                own_names = self._expected.get(name, Expected()).names or (name,)
                by_saying.setdefault(_said(words, region, own_names), []).append(name)
            for said, sayers in by_saying.items():
                group = self._group_for(groups, said, sayers[0], region)
                group.extend(sayers)
                is_usual = said.cause and group is groups[0][1]
                alike_in_a_row = alike_in_a_row + 1 if is_usual else 0
        else:
            return groups, []
        return groups, [name for names in alike[at:] for name in names]

    def _group_for(
        self, groups: list[tuple[_Said, list[str]]], said: _Said, name: str, region: Rect
    ) -> list[str]:
        for other, names in groups:
            ours, theirs = self._frames[name], self._frames[names[0]]
            if (said.cause and said == other) or (
                not (said.cause or other.cause) and _only_carets_or_specks(ours, theirs, region)
            ):
                return names
        groups.append((said, []))
        return groups[-1][1]

    def _excuse(self, name: str, region: Rect) -> Cause | None:
        expected = self._expected.get(name, Expected())
        if any(area.contains(region) for area in expected.ignored):
            return "ignored"
        return "ambient" if any(area.contains(region) for area in expected.ambient) else None

    def _in_order(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted(names, key=self._position.__getitem__))


def _by_pixels(frames: Mapping[str, Frame], members: list[str], region: Rect) -> list[list[str]]:
    """Group members by their pixels: the most typical group first, then the least typical."""
    groups: dict[bytes, list[str]] = {}
    for name in sorted(members):
        groups.setdefault(frames[name].content_key(region), []).append(name)
    if len(groups) < 2:
        return list(groups.values())
    samples = sorted(members)[:: 1 + len(members) // _SAMPLES]
    median = np.sort([frames[name].pixels(region) for name in samples], axis=0)[len(samples) // 2]

    def oddness(names: list[str]) -> tuple[int, int]:
        return int(np.count_nonzero(frames[names[0]].pixels(region) != median)), -len(names)

    typical, *others = sorted(groups.values(), key=oddness)
    return [typical, *reversed(others)]


def _only_carets_or_specks(ours: Frame, theirs: Frame, region: Rect) -> bool:
    inside = (each for each in changes(ours, theirs) if each.box.overlaps(region))
    return all(each.is_caret or is_speck(ours, theirs, each) for each in inside)


async def phrase_at(
    frame: Frame, region: Rect, within: Rect, languages: Sequence[str]
) -> list[Word]:
    """The words that touch a region, and those that run on from them. Secrets are masked."""
    lines = await _workers.run(layout.lines_of, frame)
    if not (boxes := [line.box for line in lines if line.box.overlaps(region)]):
        return []
    # Whole lines are read, because half of a secret would not be recognised.
    words = (await read(frame, reduce(Rect.joined, boxes), languages=languages)).words
    for at in secret_pieces([word.text for word in words]):
        words[at] = replace(words[at], text=MASK)
    words = [word for word in words if word.box.overlaps(within)]
    phrase = [word for word in words if word.box.overlaps(region)]
    while near := [
        word
        for word in words
        if word not in phrase
        and any(word.box.grown(word.box.h, -2).overlaps(w.box) for w in phrase)
    ]:
        phrase += near
    return [word for word in words if word in phrase]


def _said(words: list[Word], region: Rect, names: Sequence[str]) -> _Said:
    """The words as one text. A time or an own name that touches the region is replaced."""
    text = text_of(words)
    boxes = [word.box for word in words for _ in f"{word.text} "]
    spans = [(span, _TIME) for span in time_spans(text)]
    spans += [
        (found.span(), _NAME) for found in re.finditer(name_pattern(names), text, re.IGNORECASE)
    ]
    cause: Cause | None = None
    limit = len(text)
    for (start, end), label in sorted(spans, reverse=True):
        if end <= limit and any(box.overlaps(region) for box in boxes[start:end]):
            text, limit = text[:start] + label + text[end:], start
            cause = "clock" if label == _TIME else "name"
    return _Said(text, cause)


def without_time_or_name(text: str, names: Sequence[str]) -> str:
    """The text with `[time]` for each time, and `[name]` for each of a host's own names."""
    for start, end in sorted(time_spans(text), reverse=True):
        text = text[:start] + _TIME + text[end:]
    return re.sub(name_pattern(names), _NAME, text, flags=re.IGNORECASE)


def name_pattern(names: Sequence[str]) -> str:
    """Matches any of the names as whole words, though OCR has confused a 0 with an O."""
    spellings = (
        r"[\W_]{0,2}".join(_LOOKALIKES.get(char, char) for char in name.lower() if char.isalnum())
        for name in sorted(names, key=len, reverse=True)
    )
    return rf"(?<![^\W_])(?:{'|'.join(filter(None, spellings)) or '(?!)'})(?![^\W_])"


def quoted(text: str) -> str:
    text = printable(scrub(text))
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."
