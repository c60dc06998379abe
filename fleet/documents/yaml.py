"""YAML that keeps scalars as written and remembers lines.

Values are built from libyaml's events, not by its composer, which recurses without a limit.
Errors never quote the file, since the line at fault may hold a password.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any

import yaml

from fleet.documents.text import Place, error_at
from fleet.documents.values import Map, Seq, scalar
from fleet.errors import FleetError

MAX_DEPTH = 64

Tags = Mapping[str, Callable[[str], Any]]

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE = "tag:yaml.org,2002:"
_CORE_TAGS: Tags = {
    f"{_CORE}str": str,
    **{f"{_CORE}{name}": scalar for name in ("int", "float", "bool", "null")},
}
_QUOTE_IT = "If it is text, put it in quotes."
_QUOTE_TEMPLATE = 'Quote the whole value, as in "{{ name }}".'
_BARE_TEMPLATE = re.compile(r"""^[^"'#]*\{[{%]""")
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")


def parse_yaml(text: str, name: str, *, tags: Tags | None = None) -> Any:
    """The one document in `text`, or None. `tags` gives meaning to tags such as `!vault`."""
    if found := _CONTROL.search(text):
        place = Place(name, text.count("\n", 0, found.start()) + 1)
        raise error_at(place, f"has the control character U+{ord(found[0]):04X}.", "Remove it.")
    try:
        return _Builder(text, name, tags or {}).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, name) from None
    except UnicodeError:
        raise error_at(Place(name), "has a malformed tag.", _QUOTE_IT) from None


class _Builder:
    """Each method reads the value that starts with its event.

    A value's *depth* is the number of lists and mappings around it, and its *height* is the
    number of levels inside it. Its *size* counts every alias in it as a copy.
    """

    def __init__(self, text: str, name: str, tags: Tags) -> None:
        self._events = iter(_Loader(text).get_event, None)
        self._name = name
        self._tags = {**_CORE_TAGS, **tags}
        self._budget = 500_000 + 2 * len(text)
        self._size = 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchor's value, size and height."""

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value, _ = self._value(event, 0)
                if document is None:
                    document = value
                elif value is not None:
                    message = "a second YAML document starts here."
                    raise error_at(self._place(event), message, "Remove the `---`.")
        return document

    def _value(self, event: Any, depth: int, *, is_key: bool = False) -> tuple[Any, int]:
        """Returns the value and its height."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size_before = self._size
        if isinstance(event, yaml.ScalarEvent):
            value, height = self._scalar(event, is_key), 0
        else:
            value, height = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, height)
        return value, height

    def _scalar(self, event: Any, is_key: bool) -> Any:
        self._size += 1 + len(event.value) // 32
        self._check_tag(event)
        if event.anchor and not event.style and not event.value:
            message = "a value that starts with & is an anchor."
            raise error_at(self._place(event), message, _QUOTE_IT)
        if event.tag is not None:
            return self._tags[event.tag](event.value)
        return event.value if is_key or event.style else scalar(event.value)

    def _alias(self, event: Any, depth: int) -> tuple[Any, int]:
        if event.anchor not in self._anchors:
            message = "a value that starts with * is an alias, and no anchor above completes it."
            raise error_at(self._place(event), message, _QUOTE_IT)
        value, size, height = self._anchors[event.anchor]
        self._size += size
        if self._size > self._budget:
            message = f"aliases expand to more than {self._budget:,} values."
            raise error_at(self._place(event), message, "Use fewer aliases inside aliases.")
        self._check_depth(event, depth + height)
        return value, height

    def _collection(self, event: Any, depth: int) -> tuple[Map | Seq, int]:
        self._check_tag(event, f"{_CORE}map", f"{_CORE}seq")
        self._check_depth(event, depth + 1)
        self._anchors.pop(event.anchor, None)
        self._size += 1
        inside = takewhile(lambda each: not isinstance(each, yaml.CollectionEndEvent), self._events)
        read = self._mapping if isinstance(event, yaml.MappingStartEvent) else self._list
        return read(self._place(event), inside, depth + 1)

    def _list(self, place: Place, inside: Iterator[Any], depth: int) -> tuple[Seq, int]:
        entries, tallest = Seq(place), 0
        for event in inside:
            value, height = self._value(event, depth)
            tallest = max(tallest, height)
            entries.put(value, self._place(event))
        return entries, tallest + 1

    def _mapping(self, place: Place, inside: Iterator[Any], depth: int) -> tuple[Map, int]:
        mapping, tallest = Map(place), 0
        merged: list[Map] = []
        for event in inside:
            key, where = self._key(event, depth), self._place(event)
            merges = key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style
            if key in mapping and not merges:
                lines = f"lines {mapping.place_of(key).line} and {where.line}"
                message = f"{key!r} is given twice, on {lines}."
                raise error_at(where, message, "Remove or rename one of them.")
            value, height = self._value(next(inside), depth)
            tallest = max(tallest, height)
            if merges:
                merged += _to_merge(value, where)
            else:
                mapping.put(key, value, where)
        for source in merged:
            for key, value in source.items():
                if key not in mapping:
                    mapping.put(key, value, source.place_of(key))
        return mapping, tallest + 1

    def _key(self, event: Any, depth: int) -> str:
        if isinstance(event, yaml.MappingStartEvent):
            raise error_at(self._place(event), "a template needs quotes here.", _QUOTE_TEMPLATE)
        if isinstance(event, yaml.SequenceStartEvent):
            raise error_at(self._place(event), "a key cannot be a list.", _QUOTE_IT)
        value, _ = self._value(event, depth, is_key=True)
        key = event.value if isinstance(event, yaml.ScalarEvent) else value
        if not isinstance(key, str):
            raise error_at(self._place(event), "a key must be text.")
        return str(key)

    def _check_tag(self, event: Any, *others: str) -> None:
        if event.tag is not None and event.tag not in (*self._tags, *others):
            message = "a value that starts with ! is a tag, and this one is not supported."
            raise error_at(self._place(event), message, _QUOTE_IT)

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise error_at(self._place(event), f"is nested more than {MAX_DEPTH} levels deep.")

    def _place(self, event: Any) -> Place:
        return Place(self._name, event.start_mark.line + 1)


def _to_merge(value: Any, place: Place) -> list[Map]:
    sources = value if isinstance(value, Seq) else [value]
    if not all(isinstance(source, Map) for source in sources):
        raise error_at(place, "<< merges a mapping, or a list of mappings.")
    return sources


def _syntax_error(error: yaml.MarkedYAMLError, text: str, name: str) -> FleetError:
    lines = text.split("\n")
    mark = error.problem_mark or error.context_mark
    problem = error.problem or "it is malformed"
    # Report the line of the unclosed quote or bracket, not the line where the parser stopped.
    if error.context_mark and re.search("end of stream|expected ':'|expected ','", problem):
        mark = error.context_mark
    number = min(mark.line + 1 if mark else 1, len(lines))
    place, line = Place(name, number), lines[number - 1]
    if _BARE_TEMPLATE.match(line):
        return error_at(place, "a template needs quotes here.", _QUOTE_TEMPLATE)
    if re.match(r" *\t", line):
        return error_at(place, "is indented with a tab.", "YAML is indented with spaces.")
    if re.match(" *\xa0", line):
        return error_at(place, "is indented with no-break spaces.", "Use ordinary spaces.")
    for near in (number, number - 1):
        if near and re.match("[^#]*[:-]\xa0", lines[near - 1]):
            return error_at(Place(name, near), "has a no-break space.", "Use an ordinary space.")
    hint = "Check the indentation, and quote text that has ': ' in it or starts with a symbol."
    if re.search("escape|hexdecimal", problem):
        hint = "Put text with backslashes in single quotes, as in 'C:\\Users'."
    return error_at(place, f"is not valid YAML: {problem}.", hint)
