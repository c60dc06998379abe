"""Finding a text that begins on one line and goes on beneath, as on a button of two lines."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

from fleet.screen import Rect
from fleet.vision.match import Match
from fleet.vision.passage import Passage
from fleet.vision.phrase import Phrase, spell
from fleet.vision.rows import share_columns

Beneath = Callable[[Rect], Iterable[Passage]]
"""Gives at least the lines that lie close beneath a box."""


def wrapped_matches(phrase: Phrase, line: Passage, beneath: Beneath) -> list[Match]:
    """The phrase where it begins in `line`, or in one of its labels, and runs on below."""
    labels = line.labels()
    found = [match for label in labels for match in _from(phrase, label, beneath, Passage.labels)]
    return found or _from(phrase, line, beneath, lambda each: [each])


def is_close_beneath(box: Rect, other: Rect) -> bool:
    short, tall = sorted((box.h, other.h))
    # The detector's boxes have a margin, so those of two lines may overlap a little.
    is_close = -short / 3 <= other.y - box.bottom <= 1.2 * tall
    return is_close and tall <= 2 * short and share_columns(box, other)


def _from(
    phrase: Phrase, head: Passage, beneath: Beneath, pieces: Callable[[Passage], list[Passage]]
) -> list[Match]:
    paragraph, letters = [head], list(head.letters)
    own = len(letters)
    owners = [head] * own
    while len(letters) - own < len(phrase.chars):
        box = paragraph[-1].box
        below = [each for line in beneath(box) for each in pieces(line) if _goes_on(box, each.box)]
        if not below:
            break
        paragraph.append(more := min(below, key=lambda each: each.line.y))
        letters += [more.letters[0]._replace(starts_label=False), *more.letters[1:]]
        owners += [more] * len(more.letters)
    return [
        Match(
            reduce(
                Rect.joined,
                (Passage(owners[at].line, [letters[at]]).box for at in range(start, end)),
            ),
            spell(letters[start:end]),
            whole and _is_caption([each.box for each in paragraph]),
        )
        for start, end, whole in phrase.spans(letters)
        if start < own < end
    ]


def _goes_on(box: Rect, other: Rect) -> bool:
    """Whether a sentence would go on in `other`: close below, and aligned left or by its centre."""
    offset = min(abs(other.x - box.x), abs(other.centre[0] - box.centre[0]))
    return is_close_beneath(box, other) and offset <= max(box.h, other.h)


def _is_caption(boxes: list[Rect]) -> bool:
    """Whether aligned lines are one caption. The entries of a list begin in one column."""
    first, second = boxes[:2]
    is_tight = second.y - first.bottom <= 0.8 * max(first.h, second.h)
    return is_tight and abs(first.x - second.x) > 1
