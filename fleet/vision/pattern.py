"""Choosing, among the characters that a line could have, those that fit a regular expression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from fleet.errors import bad_request
from fleet.vision.doubt import UNKNOWN, Slot
from fleet.vision.match import Doubt

_MOST_READINGS = 64
_SHORTEST_NEAR_FIT = 6
_MERE_GUESS = 0.6
_LONGEST_SECONDS = 2
# Between these characters a value cannot begin or end: "100" is not in "-100" or "A-100".
_INSIDE_A_VALUE = regex.compile(
    r"(?<=\w)(?=\w)|(?<=\w)(?=[-./@]\w)|(?<=\w[-./@])(?=\w)|(?<=\d)(?=[,:]\d)|(?<=\d[,:]|[-−])(?=\d)"
)
_WITHOUT_SPACES = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


class Fit(NamedTuple):
    start: int
    end: int
    text: str
    doubtful: tuple[Doubt, ...]


class Pattern:
    def __init__(self, source: str) -> None:
        try:
            self._exact = regex.compile(source)
        except regex.error as error:
            hint = r"Write a regular expression, such as 'SO-\d{5}'."
            raise bad_request(f"pattern {source!r}: {error}", hint) from None
        self._source = source
        self.letters = "".join(filter(str.isalpha, source))
        """The letters that it spells out, which say what script it is in."""

    def near_fits(self, text: str) -> list[tuple[int, int]]:
        """Where a text would fit, but for one wrong, missing or added character."""
        try:
            near = regex.compile(f"(?:{self._source}){{e<=1}}", regex.IGNORECASE)
            found = list(near.finditer(text, timeout=_LONGEST_SECONDS))
        except (regex.error, TimeoutError):
            return []
        return [each.span() for each in found if len(each[0].strip()) >= _SHORTEST_NEAR_FIT]

    def fits(self, slots: Sequence[Slot]) -> list[Fit]:
        """The longest fits that begin and end with a word, from the left, with no overlap."""
        text = _WITHOUT_SPACES.sub("¦", "".join(slot.char for slot in slots))
        edges = set(range(len(text) + 1)) - {
            each.start() for each in _INSIDE_A_VALUE.finditer(text)
        }
        fits: list[Fit] = []
        for start in sorted(edges - {len(text)}):
            if text[start] == " " or (fits and start < fits[-1].end):
                continue
            ends = [
                (end, whole)
                for end, readings in self._beginnings(slots, start)
                if end in edges and text[end - 1] != " "
                if (whole := [each for each in readings if self._match(each)])
            ]
            if ends:
                fits.append(_fit(slots, start, *ends[-1]))
        return fits

    def _beginnings(
        self, slots: Sequence[Slot], start: int
    ) -> Iterator[tuple[int, list[tuple[str, ...]]]]:
        """For each end, the readings up to it that could still fit. The likeliest come first."""
        readings: list[tuple[str, ...]] = [()]
        for end, slot in enumerate(slots[start:], start + 1):
            options = [each for each in slot.options if UNKNOWN not in each]
            longer = ((*reading, option) for reading in readings for option in options)
            readings = [each for each in longer if self._match(each, partial=True)]
            if not readings:
                return
            # Keep the readings with the fewest changes, so that each single doubt is still seen.
            likeliest = readings[0]
            readings.sort(key=lambda each: sum(map(str.__ne__, each, likeliest)))
            del readings[_MOST_READINGS:]
            yield end, readings

    def _match(self, reading: tuple[str, ...], *, partial: bool = False) -> bool:
        try:
            return bool(
                self._exact.fullmatch("".join(reading), partial=partial, timeout=_LONGEST_SECONDS)
            )
        except TimeoutError:
            message = f"pattern {self._source!r} takes too long to match"
            raise bad_request(message, "Avoid a repetition inside another.") from None


def _fit(slots: Sequence[Slot], start: int, end: int, readings: list[tuple[str, ...]]) -> Fit:
    best, text = readings[0], "".join(readings[0])
    rivals = [each for each in readings if "".join(each) != text]
    doubts = []
    for index, slot in enumerate(slots[start:end]):
        others = [each[index] for each in rivals if each[index] != best[index]]
        others += [each for each in slot.others if UNKNOWN in each]
        # A pattern chooses among letters. It cannot make one of what may be a stray mark.
        may_be_mark = slot.char.isalnum() and not all(e.strip().isalnum() for e in slot.others)
        if may_be_mark and slot.letter and slot.letter.confidence < _MERE_GUESS:
            others.append(UNKNOWN)
        if others:
            at = min(len("".join(best[:index])), len(text) - 1)
            doubts.append(Doubt(at, text[at], tuple(dict.fromkeys(others))))
    return Fit(start, end, text, tuple(doubts))
