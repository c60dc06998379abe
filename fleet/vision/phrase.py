"""When letters that were read count as the text that was asked for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from fleet.errors import bad_request
from fleet.vision.recognise import Letter

# Shapes that many fonts draw alike. A dotted i is not among them: "fail" is not "fall".
_LOOKALIKES = ("Il1|", "Oo0", "'‘’`´", '"“”„', "-–—−‐")
_LABEL_END = ":.…"
_ENDING = re.compile(r"\s*(:|\.{3})$")


class Span(NamedTuple):
    start: int
    end: int
    whole: bool


class Phrase:
    def __init__(self, text: str) -> None:
        text = unicodedata.normalize("NFKC", text).strip()
        words = (_ENDING.sub("", text) or text).split()
        if not words:
            raise bad_request("the text to find is empty", "Give the words as the screen has them.")
        self.text = " ".join(words)
        self.chars = "".join(words)
        self._starts_word = [index == 0 for word in words for index in range(len(word))]
        choices = [_spellings(char) for char in self.chars]
        self._pattern = re.compile(
            "(?=" + "".join(f"[{''.join(map(re.escape, each))}]" for each in choices) + ")"
        )
        self._folded = [{char.casefold() for char in each} for each in choices]

    def may_be(self, index: int, char: str) -> bool:
        """Generous: out of context a comma may be an apostrophe, and an l an i."""
        if not (char.isalnum() or self.chars[index].isalnum()):
            return True
        return any(each.casefold() in self._folded[index] for each in _spellings(char))

    def spans(self, letters: Sequence[Letter]) -> Iterator[Span]:
        """Each place in a line where the phrase stands as whole words."""
        end = 0
        for found in self._pattern.finditer("".join(letter.char for letter in letters)):
            start, stop = found.start(), found.start() + len(self.chars)
            if start < end or not (_parts_words(letters, start) and _parts_words(letters, stop)):
                continue
            if self._spaced_alike(letters[start:stop]):
                end = stop
                yield Span(start, end, _is_label(letters, start, end))

    def _spaced_alike(self, letters: Sequence[Letter]) -> bool:
        """Spacing is free, but "1 2" is not "12", and no word spans two labels."""
        return all(
            letter.starts_word == wanted
            for before, letter, wanted in zip(
                letters, letters[1:], self._starts_word[1:], strict=False
            )
            if letter.starts_label or (before.char + letter.char).isdigit()
        )


def spell(letters: Sequence[Letter]) -> str:
    return "".join(" " * letter.starts_word + letter.char for letter in letters).lstrip()


@lru_cache(maxsize=4096)
def _spellings(char: str) -> frozenset[str]:
    cases = frozenset(each for each in (char, char.lower(), char.upper()) if len(each) == 1)
    return cases.union(*(group for group in _LOOKALIKES if char in group))


def _parts_words(letters: Sequence[Letter], at: int) -> bool:
    if at in (0, len(letters)) or letters[at].starts_word:
        return True
    pair = letters[at - 1].char + letters[at].char
    # Chinese and Japanese have no spaces between words.
    if any(unicodedata.east_asian_width(char) == "W" for char in pair):
        return True
    in_number = any(
        re.fullmatch(r"\d[.,]\d", spell(letters[first : first + 3]))
        for first in (at - 2, at - 1)
        if first >= 0
    )
    return not (pair.isalnum() or in_number)


def _is_label(letters: Sequence[Letter], start: int, end: int) -> bool:
    if any(letter.starts_label for letter in letters[start + 1 : end]):
        return False
    first, last = start, end
    while not letters[first].starts_label:
        first -= 1
    while last < len(letters) and not letters[last].starts_label:
        last += 1
    before, after = spell(letters[first:start]), spell(letters[end:last])
    return all(map(_is_ornament, before)) and all(
        char in _LABEL_END or _is_ornament(char) for char in after
    )


def _is_ornament(char: str) -> bool:
    """A check box, a bullet, a bracket or a caret beside a label is not a part of it."""
    return char in " |[]<>•·√" or unicodedata.category(char) == "So"
