"""Ruling a strip out by letters already read elsewhere, without running the model.

Once the digits of one clock are known, no other clock need be read to see that it is not
"Save". This only ever spares a reading: every match comes from the model.
"""

from __future__ import annotations

from collections.abc import Sequence

from fleet.vision.phrase import Phrase, spell
from fleet.vision.recognise import Letter
from fleet.vision.strips import Strip
from fleet.vision.work import Memo

_SURE = 0.9
_NARROW = frozenset("iIl1|jtfrJ")
# Widths as shares of a line's height, under those of any ordinary font.
_LEAST_WIDTH, _LEAST_NARROW_WIDTH = 0.36, 0.12

_readings: Memo[frozenset[str]] = Memo(16, lambda _: 250)


def learn(strip: Strip, letters: Sequence[Letter]) -> None:
    """Note what each cell was read as, where letters and cells begin and end together."""
    starts = {letter.left: index for index, letter in enumerate(letters)}
    ends = {letter.right: index + 1 for index, letter in enumerate(letters)}
    if strip.cells:
        starts[strip.cells[0].left], ends[strip.cells[-1].right] = 0, len(letters)
    for cell in strip.cells:
        if cell.left in starts and cell.right in ends:
            inside = letters[starts[cell.left] : ends[cell.right]]
            if inside and all(letter.confidence >= _SURE for letter in inside):
                known = _readings.peek(cell.shape) or frozenset()
                _readings.put(cell.shape, known | {spell(inside)})


def may_hold(strip: Strip, phrase: Phrase) -> bool:
    """Whether some stretch without a letter foreign to the phrase is wide enough for it."""
    height, width = map(int, strip.picture.shape[:2])
    least = height * sum(
        _LEAST_NARROW_WIDTH if char in _NARROW or not char.isalnum() else _LEAST_WIDTH
        for char in phrase.chars
    )
    start = 0
    for cell in strip.cells:
        known = _readings.peek(cell.shape)
        if known and not any(_may_be_part(reading, phrase) for reading in known):
            if cell.left - start >= least:
                return True
            start = cell.right
    # With nothing ruled out the height may be an icon's or a border's, so allow more.
    return width - start >= (least if start else least / 3)


def _may_be_part(reading: str, phrase: Phrase) -> bool:
    # A match is whole words, so it takes all or none of some touching letters of one word.
    if reading.isalnum() and reading.isascii():
        return all(map(phrase.may_contain, reading))
    return any(map(phrase.may_contain, reading))


def forget() -> None:
    _readings.clear()
