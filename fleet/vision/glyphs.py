"""Skipping lines that cannot hold a text, by the shapes of letters that were read before.

Once the digits of one clock are known, no other clock need be read to see that it is not
"Save". This only saves work: every match still comes from the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from fleet.vision.phrase import Phrase, spell
from fleet.vision.recognise import Letter
from fleet.vision.strips import Strip
from fleet.vision.work import Memo

_SURE = 0.9
_NARROW = frozenset("iIl1|jtfrJ")
# Letter widths as shares of a line's height. Every ordinary font is wider than these.
_LEAST_WIDTH, _LEAST_NARROW_WIDTH = 0.3, 0.1
_USUAL_WIDTH = 0.5
_SHORTEST_WITH_LOST_END = 5

_readings: Memo[frozenset[str]] = Memo(4, lambda _: 250)


def learn(strip: Strip, letters: Sequence[Letter]) -> None:
    """Note what each cell was read as, where letters and cells begin and end together."""
    starts = {letter.left: index for index, letter in enumerate(letters)}
    ends = {letter.right: index + 1 for index, letter in enumerate(letters)}
    if strip.cells:
        starts[strip.cells[0].left], ends[strip.cells[-1].right] = 0, len(letters)
    for cell in strip.cells:
        if cell.left in starts and cell.right in ends:
            inside = letters[starts[cell.left] : ends[cell.right]]
            wide = sum(not _is_slight(letter.char) for letter in inside)
            if cell.right - cell.left < wide * _LEAST_WIDTH * len(strip.picture):
                continue  # Only a piece of what was read.
            if inside and all(letter.confidence >= _SURE for letter in inside):
                known = _readings.peek(cell.shape) or frozenset()
                _readings.put(cell.shape, known | {spell(inside)})


def may_hold(strip: Strip, phrase: Phrase) -> bool:
    """Whether the phrase can be laid over the cells, an unknown cell being any letters that fit."""
    height, width = map(int, strip.picture.shape[:2])
    known = [_readings.peek(cell.shape) for cell in strip.cells]
    wide = _least_width(strip, known)
    needs = [height * _LEAST_NARROW_WIDTH if _is_slight(char) else wide for char in phrase.chars]
    if not any(known):
        # The height may be an icon's or a border's, so allow for much smaller letters.
        return width * 3 >= sum(needs)
    # For each match that is under way, how many letters of the phrase it has passed.
    # A line may have lost its first or last letter. It is a near miss then, and must be read.
    may_lose = len(needs) >= _SHORTEST_WITH_LOST_END
    starts = {0, int(may_lose and phrase.chars[0].isalpha())}
    enough = len(needs) - (may_lose and phrase.chars[-1].isalpha())
    laid = starts
    for cell, readings in zip(strip.cells, known, strict=True):
        onward, letters = {0}, max(map(len, readings)) if readings else 1
        if not readings or _may_be_slight(readings):
            onward |= laid  # It may be a piece of a broken letter, or a speck.
        for start in laid:
            for end in range(start + 1, len(needs) + 1):
                if end - start > letters and sum(needs[start:end]) > cell.right - cell.left + 1:
                    break
                if not readings or any(_agrees(each, phrase, start, end) for each in readings):
                    onward.add(end)
        if len(needs) in onward:
            return True
        laid = onward
    return enough in laid


def _least_width(strip: Strip, known: Sequence[frozenset[str] | None]) -> float:
    """The least room a letter that is not narrow takes, judging by the line's known letters."""
    height = len(strip.picture)
    widths = [
        cell.right - cell.left
        for cell, readings in zip(strip.cells, known, strict=True)
        if readings and all(len(each) == 1 and not _is_slight(each) for each in readings)
    ]
    return min(max(0.7 * min(widths, default=0), _LEAST_WIDTH * height), _USUAL_WIDTH * height)


def _agrees(reading: str, phrase: Phrase, start: int, end: int) -> bool:
    """Lenient, since a narrow letter that touches a cell may have been put in its neighbour."""
    wide = sum(not _is_slight(char) for char in phrase.chars[start:end])
    return wide <= len(reading) and any(
        phrase.may_be(index, char) for index in range(start, end) for char in reading
    )


@lru_cache(maxsize=1024)
def _may_be_slight(readings: frozenset[str]) -> bool:
    return any(all(map(_is_slight, reading)) for reading in readings)


def _is_slight(char: str) -> bool:
    return char in _NARROW or not char.isalnum()
