"""Letters that were read, together with their place on the screen."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from fleet.screen import Rect
from fleet.vision.match import Match
from fleet.vision.phrase import Phrase, spell
from fleet.vision.recognise import Letter


class Passage(NamedTuple):
    """A line, or a part of one such as a label or a word."""

    line: Rect
    """The box from whose left side the letters count their columns."""
    letters: Sequence[Letter]

    @property
    def text(self) -> str:
        return spell(self.letters)

    @property
    def box(self) -> Rect:
        # Hebrew and Arabic begin on the right.
        left = min(letter.left for letter in self.letters)
        right = max(letter.right for letter in self.letters)
        return Rect(self.line.x + left, self.line.y, max(1, right - left), self.line.h)

    @property
    def confidence(self) -> float:
        """That of the least sure letter."""
        return min((letter.confidence for letter in self.letters), default=0)

    def part(self, start: int, end: int) -> Passage:
        return Passage(self.line, self.letters[start:end])

    def words(self) -> list[Passage]:
        return self._cut([letter.starts_word for letter in self.letters])

    def labels(self) -> list[Passage]:
        return self._cut([letter.starts_label for letter in self.letters])

    def matches(self, phrase: Phrase) -> list[Match]:
        return [
            Match(found.box, found.text, span.whole)
            for span in phrase.spans(self.letters)
            for found in [self.part(span.start, span.end)]
        ]

    def _cut(self, begins: list[bool]) -> list[Passage]:
        starts = [at for at, flag in enumerate(begins) if flag or not at]
        return [self.part(start, end) for start, end in pairwise([*starts, len(begins)])]


def is_in(box: Rect, area: Rect) -> bool:
    """Whether the centre of `box` lies in `area`."""
    return area.has_point(*box.centre)
