"""Says in words how the screens of a group differ: between its looks, and inside each."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from fleet.errors import FleetError
from fleet.redact import MASK, safe_text, secret_pieces
from fleet.report.differences import few_names, needs_no_picture, sentence
from fleet.report.folding import ranges
from fleet.screen import Rect
from fleet.vision.differences import Difference, Expected, Variant, without_time_or_name
from fleet.vision.looks import Look, needing_attention
from fleet.vision.match import Match
from fleet.vision.text import labels

_MOST_LOOKS_READ = 16
_MOST_DIFFERENCES = 16
_MOST_VARIANTS_APART = 8
_MOST_CLOSE_UPS = 4
_MOST_RANGES_OF_MANY = 12
_LONGEST_TEXT = 240
_LOOKALIKES = str.maketrans("0i1|", "olll")


class Findings(NamedTuple):
    differences: list[Difference]
    """Those of the fewest members first."""
    summaries: dict[int, str]
    """By their index, the looks whose text gives no reason for attention."""


async def find_minorities(
    looks: Sequence[Look], expected: Mapping[str, Expected], region: Rect | None
) -> Findings:
    """`looks` begins with the largest. The rest are compared with the look that they are like."""
    looks, differences, summaries = list(looks), [], {}
    for at, look in enumerate(looks[1:_MOST_LOOKS_READ], 1):
        usual = _nearest_larger(look, looks)
        try:
            own = await _texts_of(look, expected, region)
            theirs = await _texts_of(usual, expected, region)
        except FleetError:  # The pictures still show it.
            continue
        inside = [_with_usual_from(each, theirs) for each in look.differences]
        looks[at] = replace(look, differences=inside)
        # Differences among this look's own members are reported separately.
        told = [each.region for each in look.differences if each.others]
        own_areas, their_areas = (_expected(each, expected).areas for each in (look, usual))
        extra = _only_in(own, theirs, [*own_areas, *told])
        missing = _only_in(theirs, own, [*own_areas, *their_areas])
        if _letters(_joined(extra)) == _letters(_joined(missing)) or (
            not extra and all(any(map(each.box.overlaps, told)) for each in missing)
        ):
            summaries[at] = (
                f"{few_names(look.members)}: a different picture from {few_names(usual.members)}, "
                "but no different text was found"
            )
        else:
            area = reduce(Rect.joined, (each.box for each in extra or missing))
            odd = Variant(look.members, _cut(extra))
            difference = Difference(area, Variant(usual.members, _cut(missing)), (odd,))
            if len(extra) == 1 and _joined(missing) == "[name]":
                # Machines of another kind often show a name that the inventory does not have.
                summaries[at] = sentence(difference)
            else:
                differences.append(difference)
    differences += [each for whole in needing_attention(looks) for each in _apart(whole)]
    differences.sort(key=lambda each: (len(each.others) > 1, len(each.odd_members)))
    return Findings(differences, summaries)


def described(
    differences: Sequence[Difference], first_image: int
) -> tuple[dict[str, Any], list[bytes]]:
    """Describe each difference. Those that words cannot tell get a close-up of both sides."""
    listed, close_ups = [], list[bytes]()
    for difference in differences[:_MOST_DIFFERENCES]:
        about: dict[str, Any] = {"summary": sentence(difference), "region": list(difference.region)}
        members = ranges(difference.odd_members)
        if len(difference.others) == 1 or len(members) <= _MOST_RANGES_OF_MANY:
            about["members"] = members
        odd, usual = difference.others[0], difference.usual
        if odd.picture and not needs_no_picture(odd, usual) and len(close_ups) < _MOST_CLOSE_UPS:
            at = first_image + len(close_ups)
            about |= {"image": at, "usualImage": at + 1}
            close_ups += [odd.picture, usual.picture]
        listed.append(about)
    document: dict[str, Any] = {"differences": listed} if listed else {}
    if more := len(differences) - len(listed):
        document["moreDifferences"] = more
    return document, close_ups


def _apart(difference: Difference) -> list[Difference]:
    """One for each minority, unless the members differ in many ways, as by a serial number."""
    if len(difference.others) > _MOST_VARIANTS_APART or len(difference.usual.members) == 1:
        return [difference]
    return [replace(difference, others=(each,)) for each in difference.others]


def _with_usual_from(difference: Difference, larger: list[Match]) -> Difference:
    """In a small look a fault may be the commonest thing. What the larger look shows is usual."""
    known = {_letters(each.text) for each in larger}
    variants = [difference.usual, *difference.others]
    usual = next((each for each in variants if each.text and _letters(each.text) in known), None)
    if usual is None or usual is difference.usual:
        return difference
    others = tuple(each for each in variants if each is not usual)
    return replace(difference, usual=usual, others=others, unread=0)


def _nearest_larger(look: Look, looks: Sequence[Look]) -> Look:
    """The largest look, unless another larger one is much more alike, as in a mixed fleet."""

    def distance(other: Look) -> float:
        if other.frame.size != look.frame.size:
            return math.inf
        return len(list(look.frame.changed_tiles(other.frame))) / (2 if other is looks[0] else 1)

    return min([looks[0], *(e for e in looks if len(e.members) > len(look.members))], key=distance)


def _expected(look: Look, expected: Mapping[str, Expected]) -> Expected:
    return expected.get(look.shown, Expected())


async def _texts_of(
    look: Look, expected: Mapping[str, Expected], region: Rect | None
) -> list[Match]:
    own = _expected(look, expected)
    # The whole screen is read, because half of a secret would not be recognised.
    found = await labels(look.frame, languages=own.languages)
    secret = secret_pieces(["".join(each.text.split()) for each in found])
    names = own.names or (look.shown,)
    return [
        Match(each.box, MASK if at in secret else without_time_or_name(each.text, names))
        for at, each in enumerate(found)
        if region is None or region.has_point(*each.box.centre)
    ]


def _only_in(texts: list[Match], others: list[Match], skipped: list[Rect]) -> list[Match]:
    """A second "Failed" counts, though the other screen has one too."""
    known, found = Counter(_letters(each.text) for each in others), []
    for each in texts:
        known[letters := _letters(each.text)] -= 1
        # A caret or an icon may be read as one character.
        is_text = len(letters) > 1 or each.text in tuple("23456789")
        if known[letters] < 0 and is_text and not any(map(each.box.overlaps, skipped)):
            found.append(each)
    return found


def _letters(text: str) -> str:
    """A text without what two readings of it may differ in."""
    return "".join(filter(str.isalnum, text.casefold().translate(_LOOKALIKES)))


def _joined(texts: list[Match]) -> str:
    return " | ".join(each.text for each in texts)


def _cut(texts: list[Match]) -> str:
    text = safe_text(_joined(texts))
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."
