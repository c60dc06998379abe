"""Keeping secrets and terminal escapes out of everything that fleet prints or stores."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import quote

MASK = "[secret]"

# Masking every "ab" would ruin all output, so a shorter secret is masked only as a whole word.
_SHORTEST_FRAGMENT = 4
_QUOTING = "'\"\\`^"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_T = TypeVar("_T")
_spellings: set[str] = set()


class Secret:
    """A value that only `reveal` shows. Once one is made, `scrub` masks its value everywhere."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value
        _remember(value)

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return MASK

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and other._value == self._value

    def __hash__(self) -> int:
        return hash(self._value)


def scrub(text: str) -> str:
    """Mask every secret that this process has seen."""
    return _pattern().sub(MASK, text) if _spellings else text


def scrub_cut(text: str) -> str:
    """Scrub text that was cut short, perhaps in the middle of a secret."""
    text = scrub(text)
    for spelling in _spellings:
        for length in range(min(len(spelling) - 1, len(text)), _SHORTEST_FRAGMENT - 1, -1):
            if text.endswith(spelling[:length]):
                return text[:-length] + MASK
    return text


def scrub_continued(earlier: str, text: str) -> str:
    """Like `scrub_cut`, for text that follows `earlier`, in which a secret may have begun."""
    for spelling in sorted(_spellings, key=len, reverse=True):
        for length in range(min(len(spelling) - 1, len(earlier)), 0, -1):
            rest = spelling[length:]
            if len(spelling) < _SHORTEST_FRAGMENT or not earlier.endswith(spelling[:length]):
                continue
            if text.startswith(rest):
                return MASK + scrub_cut(text.removeprefix(rest))
            if text and rest.startswith(text) and length + len(text) >= _SHORTEST_FRAGMENT:
                return MASK
    return scrub_cut(text)


def secret_pieces(pieces: Sequence[str]) -> set[int]:
    """Return the indexes of the pieces that spell a secret when they are joined."""
    owners = [at for at, piece in enumerate(pieces) for _ in piece]
    joined, found = "".join(pieces), set[int]()
    for spelling in {"".join(each.split()) for each in _spellings}:
        if len(spelling) >= _SHORTEST_FRAGMENT:
            for match in re.finditer(re.escape(spelling), joined):
                found.update(owners[match.start() : match.end()])
    return found


def scrub_data(value: _T) -> _T:
    """Scrub every string in JSON-like data. The keys of dicts are not changed."""
    scrubbed: Any = value
    if isinstance(value, str):
        scrubbed = scrub(value)
    elif isinstance(value, dict):
        scrubbed = {key: scrub_data(each) for key, each in value.items()}
    elif isinstance(value, list | tuple):
        scrubbed = [scrub_data(each) for each in value]
    return cast(_T, scrubbed)


def printable(text: str) -> str:
    """Spell out control characters, so that a machine's text cannot drive a terminal."""
    return _UNPRINTABLE.sub(
        lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n")
    )


def safe_text(text: str) -> str:
    """Text that may be shown anywhere: secrets are masked, and control characters spelt out."""
    return printable(scrub(text))


def _remember(value: str) -> None:
    if not value.strip() or value in _spellings:
        return
    # A secret may come back quoted for a shell, or escaped for JSON or a URL.
    escaped = (shlex.quote(value), json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
    _spellings.update((value, *escaped))
    _pattern.cache_clear()


@cache
def _pattern() -> re.Pattern[str]:
    longest_first = sorted(_spellings, key=len, reverse=True)
    return re.compile("|".join(map(_expression, longest_first)))


def _expression(spelling: str) -> str:
    literal = re.escape(spelling)
    if len(spelling) < _SHORTEST_FRAGMENT:
        return rf"(?<!\w){literal}(?!\w)"
    if sum(each not in _QUOTING for each in spelling) < _SHORTEST_FRAGMENT:
        return literal
    # Shells escape punctuation in different ways, so allow any quoting characters around it.
    quoting = f"[{re.escape(_QUOTING)}]"
    parts = re.findall(rf"{quoting}+|\w+|.", spelling, re.DOTALL)
    body = f"{quoting}*".join(re.escape(part) for part in parts if part[0] not in _QUOTING)
    before, after = (
        f"{quoting}{{0,{len(part)}}}" if part[0] in _QUOTING else ""
        for part in (parts[0], parts[-1])
    )
    return before + body + after
