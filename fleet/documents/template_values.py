"""What may come out of a template, and how it reads as text."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from fleet.documents.values import as_written
from fleet.errors import bad_request

MAX_LENGTH = 16 * 1024 * 1024
MAX_ITEMS = 1_000_000


class Raw(str):
    """Text marked with `| raw`, which goes into a command unquoted."""

    __slots__ = ()


class Withheld:
    """Stands in for a value that is not available."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def refuse(self, *_: object) -> NoReturn:
        raise bad_request(self._reason)

    __str__ = __bool__ = __len__ = __iter__ = __getitem__ = __int__ = __float__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = refuse
    __hash__ = object.__hash__


def refuse_if(too_large: bool) -> None:
    if too_large:
        raise OverflowError("the result is too large")


def to_plain_data(value: Any) -> Any:
    """`value` as ordinary data, with nothing undefined, withheld or lazy left inside."""
    items = 0

    def convert(each: Any) -> Any:
        nonlocal items
        items += 1 + (len(each) // 32 if isinstance(each, str) else 0)
        refuse_if(items > MAX_ITEMS)
        if each is None or isinstance(each, str | int | float):
            return each
        if isinstance(each, Mapping):
            return {key: convert(inner) for key, inner in each.items()}
        # Iterating over what is undefined or withheld raises the error that says so.
        if isinstance(each, Iterable):
            return [convert(inner) for inner in each]
        if callable(each):
            name = getattr(each, "__name__", "it")
            raise TypeError(f"{name!r} is a function here, not a value")
        return str(each)

    return convert(value)


def to_text(value: Any) -> str:
    """Booleans become true or false, None becomes empty text, and lists and mappings JSON."""
    value = to_plain_data(value)
    if isinstance(value, Raw):
        return value
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else as_written(value)
