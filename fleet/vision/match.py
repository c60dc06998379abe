"""Something found on a screen."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from fleet.screen import Rect

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Match:
    box: Rect
    text: str = ""
    """The words as they were read. Empty for an image."""
    whole: bool = True
    """False for words that are only a part of a longer label."""


@dataclass(frozen=True, slots=True)
class Doubt:
    """A character that could be another."""

    at: int
    """Its index in the text that was read."""
    char: str
    others: tuple[str, ...]
    """What else may stand there. "" is nothing, and two characters mean that one was missed."""


def in_rows(things: Iterable[T], box_of: Callable[[T], Rect]) -> list[list[T]]:
    """Reading order: rows from the top, each from the left."""
    rows: list[list[T]] = []
    first = Rect(0, 0, 0, 0)
    for thing in sorted(things, key=lambda each: box_of(each).centre[::-1]):
        box = box_of(thing)
        if rows and box.centre[1] - first.centre[1] <= min(box.h, first.h) * 0.6:
            rows[-1].append(thing)
        else:
            rows.append([thing])
            first = box
    return [sorted(row, key=box_of) for row in rows]


def without_repeats(things: Iterable[T], is_same: Callable[[T, T], bool]) -> list[T]:
    """Each thing that is not the same as an earlier one that was kept."""
    kept: list[T] = []
    for thing in things:
        if not any(is_same(thing, earlier) for earlier in kept):
            kept.append(thing)
    return kept


def in_reading_order(matches: Iterable[Match]) -> list[Match]:
    return [match for row in in_rows(matches, lambda match: match.box) for match in row]
