"""The values in a document: scalars as they were written, and containers with line numbers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from fleet.documents.text import Place, error_at

TRUTHS = {
    spelling: truth
    for truth, words in ((True, ("true", "yes", "on")), (False, ("false", "no", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_KEYWORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")


class Flag(str):
    """A word such as `yes` or `off`. It stays text, but in a condition it is true or false."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return TRUTHS.get(self, True)

    def __eq__(self, other: object) -> bool:
        return bool(self) is other if isinstance(other, bool) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class Map(dict[str, Any]):
    """A mapping that knows where it and each of its keys were written."""

    __slots__ = ("place", "places")

    def __init__(self, place: Place, values: Mapping[str, Any] | None = None) -> None:
        super().__init__(values or {})
        self.place = place
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def place_of(self, key: str) -> Place:
        return self.places.get(key, self.place)


class Seq(list[Any]):
    """A list that knows where it and each of its entries were written."""

    __slots__ = ("place", "places")

    def __init__(self, place: Place, values: Iterable[Any] = ()) -> None:
        super().__init__(values)
        self.place = place
        self.places: list[Place] = []

    def put(self, value: Any, place: Place) -> None:
        self.append(value)
        self.places.append(place)

    def place_of(self, index: int) -> Place:
        return self.places[index] if 0 <= index < len(self.places) else self.place


def scalar(text: str) -> Any:
    """The value of unquoted text. It is a number only if it would print back as written."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text in TRUTHS:
        return Flag(text)
    if found := _NUMBER.fullmatch(text):
        number = float(text) if found[1] else int(text)
        if str(number) == text:
            return number
    return text


def as_written(value: str | float | bool) -> str:
    """The reverse of `scalar`, always as a plain str."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_mapping(value: Any, place: Place, what: str) -> Map:
    if value is None:
        return Map(place)
    if not isinstance(value, Map):
        raise error_at(place, f"{what} must be a mapping of names to values.")
    return value


def plain(value: Any, convert: Callable[[Any], Any] = lambda scalar: scalar) -> Any:
    """A copy in ordinary dicts and lists. Everything else in it goes through `convert`."""
    if isinstance(value, dict):
        return {key: plain(each, convert) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each, convert) for each in value]
    return convert(value)


def texts_in(value: Any) -> Iterator[str]:
    """Every text in a value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
