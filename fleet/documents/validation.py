"""Checking data against a model, with one error in plain words that names the line.

The text of a validator's `ValueError` follows the field's name, so write it as "must be ...".
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, Union, get_args, get_origin

from fleet.documents.text import Place, error_at, with_full_stop
from fleet.documents.values import Map, Seq
from fleet.errors import FleetError, did_you_mean

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

_Model = TypeVar("_Model", bound="BaseModel")
_Path = tuple[str | int, ...]

# By the first word of pydantic's error type.
_KINDS = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "path": "a path",
    "none": "empty",
    **dict.fromkeys(("list", "tuple", "set", "frozen", "iterable", "sequence"), "a list"),
    **dict.fromkeys(("dict", "mapping", "model", "dataclass"), "a mapping of names to values"),
}
_LIMITS = {
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than": "must be less than {lt:g}",
    "less_than_equal": "must be at most {le:g}",
    "too_short": "must have at least {min_length} entries",
    "too_long": "must have at most {max_length} entries",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "must have at most {max_length} characters",
    "string_pattern_mismatch": "is not in the form expected",
    "union_tag_invalid": "must be one of {expected_tags}",
    "union_tag_not_found": "is in none of the forms expected",
    "recursion_loop": "is nested too deeply",
}


def validate(model: type[_Model], data: Any, *, place: Place | None, what: str) -> _Model:
    """`data` as a `model`. `what` names it in an error, as in "host fin-003" or "step 4"."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = [_locate(model, each) for each in error.errors(include_url=False)[:200]]
        raise _explain(faults, data, place, what) from None
    except FleetError as error:
        where = _nearest_place(data, (), place)
        raise error.again(f"{where}: {error.message}" if where else error.message) from None


def unknown_key(key: str, known: Iterable[str], place: Place | None, where: str) -> FleetError:
    """The error for a setting that does not exist. `where` is such as "on host fin-003"."""
    known = list(known)
    # In {password:hunter2} the missing space makes the secret a part of the key.
    name, *rest = re.split("[:=]", key, maxsplit=1)
    if rest:
        return error_at(place, f"{name!r} {where} must be followed by a colon and a space.")
    hint = f"The settings here are {', '.join(known)}." if known else None
    return error_at(place, f"unknown setting {key!r} {where}.{did_you_mean(key, known)}", hint)


@dataclass(frozen=True, slots=True)
class _Fault:
    error: ErrorDetails
    path: _Path
    """The keys and indexes that lead to it, without pydantic's names for a union's members."""
    siblings: list[str]


def _locate(model: type[BaseModel], error: ErrorDetails) -> _Fault:
    types: list[Any] = list(_members(model))
    path: list[str | int] = []
    siblings: list[str] = []
    in_union = False
    for count, part in enumerate(error["loc"], 1):
        models = [each for each in types if _is_model(each)]
        siblings = list(dict.fromkeys(name for each in models for name in _fields(each)))
        names_a_key = count == len(error["loc"]) and error["type"] in ("extra_forbidden", "missing")
        inner = [child for each in types for child in _children(each, part)]
        if names_a_key or (inner and not in_union):
            path.append(part)
            types = [member for each in inner for member in _members(each)]
            in_union = len(types) > 1
        else:
            named = [each for each in models if re.search(rf"\b{each.__name__}\b", str(part))]
            types, in_union = named or types, False
    return _Fault(error, tuple(path), siblings)


def _is_model(annotation: Any) -> bool:
    return get_origin(annotation) is None and hasattr(annotation, "model_fields")


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _members(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _members(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for each in get_args(annotation):
            yield from _members(each)
    elif _is_model(annotation) and annotation.__pydantic_root_model__:
        yield from _members(annotation.model_fields["root"].annotation)
    elif annotation is not type(None):
        yield annotation


def _children(annotation: Any, part: str | int) -> list[Any]:
    """The types that a value of this type may hold under `part`."""
    if _is_model(annotation):
        return [inner for name, inner in _fields(annotation).items() if name == part]
    arguments = [each for each in get_args(annotation) if each is not Ellipsis]
    if get_origin(annotation) in (dict, Mapping):
        return arguments[1:]
    return arguments[:1] if isinstance(part, int) else []


def _explain(faults: list[_Fault], data: Any, place: Place | None, what: str) -> FleetError:
    # Each member of a union reports a fault. Report the deepest, as the author probably meant
    # that member. Prefer an unknown key to a missing one, since a misspelling causes both.
    def relevance(fault: _Fault) -> tuple[bool, int, bool, bool]:
        kind = fault.error["type"]
        return kind != "missing", len(fault.path), kind == "extra_forbidden", not _expected(fault)

    related = [each for each in faults if each.path[:1] == faults[0].path[:1]]
    if len(faults[0].path) == 1 and faults[0].error["type"] == "missing":
        related = faults
    missing = [each for each in related if each.error["type"] == "missing"]
    fault = max(related, key=relevance)
    if missing and _expected(fault) and len(missing[0].path) > len(fault.path):
        fault = missing[0]
    path, kind = fault.path, fault.error["type"]
    where = _nearest_place(data, path, place)
    if kind == "extra_forbidden":
        inside = f"in {_subject(path[:-1], what)}" if path[:-1] else f"on {what}"
        return unknown_key(str(path[-1]), fault.siblings, where, inside)
    if kind == "missing" and path:
        lacking = "more entries" if isinstance(path[-1], int) else repr(path[-1])
        return error_at(where, f"{_subject(path[:-1], what)} needs {lacking}.")
    if _expected(fault):
        kinds = dict.fromkeys(filter(None, (_expected(f) for f in faults if f.path == path)))
        message = f"must be {' or '.join(kinds)}{_instead(fault)}"
    else:
        message = _complaint(fault.error)
    joint = " " if re.match(r"(must|needs|is|has|takes|cannot)\b", message) else ": "
    return error_at(where, f"{_subject(path, what)}{joint}{with_full_stop(message)}")


def _expected(fault: _Fault) -> str | None:
    """What the value should have been, if it is of the wrong kind altogether."""
    kind = fault.error["type"]
    if kind in ("literal_error", "enum"):
        return str(fault.error["ctx"]["expected"])
    return None if kind in _LIMITS else _KINDS.get(kind.partition("_")[0])


def _instead(fault: _Fault) -> str:
    """Describes the value without quoting it, as it may be a secret in the wrong place."""
    value = fault.error["input"]
    if value is None:
        return ", but is empty"
    if isinstance(value, str) and fault.error["type"] in ("literal_error", "enum"):
        return "." + did_you_mean(value, re.findall("'([^']*)'", fault.error["ctx"]["expected"]))
    if fault.error["type"] == "string_type" and isinstance(value, dict | list):
        return ". Put it in quotes"
    return ""


def _complaint(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    if error["type"].endswith("too_short") and context["min_length"] == 1:
        return "cannot be empty"
    if error["type"] in _LIMITS:
        return _LIMITS[error["type"]].format(**context)
    return str(context.get("error", error["msg"])).replace("Input should", "must")


def _subject(path: _Path, what: str) -> str:
    if not path:
        return what
    if isinstance(path[-1], int):
        return f"entry {path[-1] + 1} of {_subject(path[:-1], what)}"
    start = max((at + 1 for at, part in enumerate(path) if isinstance(part, int)), default=0)
    name = ".".join(map(str, path[start:]))
    return f"{name!r} in {_subject(path[:start], what)}" if start else f"{name!r} on {what}"


def _nearest_place(data: Any, path: _Path, place: Place | None) -> Place | None:
    if isinstance(data, Map | Seq):
        place = data.place
    for part in path:
        if isinstance(data, dict) and isinstance(part, str) and part in data:
            place = data.place_of(part) if isinstance(data, Map) else place
            data = data[part]
        elif isinstance(data, list) and isinstance(part, int) and part < len(data):
            place = data.place_of(part) if isinstance(data, Seq) else place
            data = data[part]
    return place
