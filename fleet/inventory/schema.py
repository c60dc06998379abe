"""The JSON Schema of fleet's YAML inventories, for editors."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

from fleet.documents.fields import TEXT_SCHEMA
from fleet.inventory.settings import SETTINGS, SIDE_CHANNEL_SETTINGS, SIDE_CHANNELS
from fleet.inventory.sources import SOURCES, FileFormat, Source

_NULL = {"type": "null"}
_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}


def inventory_schema() -> dict[str, Any]:
    host_settings = {
        **_settings(SETTINGS),
        **{
            name: {
                "description": "A side channel for a desktop's commands: a URL, settings, or true.",
                "anyOf": [
                    {"type": ["string", "boolean"]},
                    _closed(_settings(SIDE_CHANNEL_SETTINGS)),
                ],
            }
            for name in SIDE_CHANNELS
        },
        "vars": {"description": "Values for templates.", "type": ["object", "null"]},
    }
    by_name = {
        "type": ["object", "null"],
        "additionalProperties": {"anyOf": [{"type": "string"}, _ref("settings")]},
    }
    entry = {"anyOf": [TEXT_SCHEMA, {**by_name, "minProperties": 1, "maxProperties": 1}]}
    host_list = {"type": "array", "items": entry}
    children = {
        "description": "The groups inside this one.",
        "anyOf": [{"type": "array", "items": TEXT_SCHEMA}, TEXT_SCHEMA, _ref("groups")],
    }
    group = _closed({**host_settings, "hosts": _ref("hosts"), "children": children})
    sections: dict[str, Any] = {
        "defaults": _ref("settings"),
        "hosts": _ref("hosts"),
        "groups": _ref("groups"),
        "sources": {
            "description": "Files and plugins that give more hosts.",
            "type": ["array", "null"],
            "items": {"anyOf": [_source(each) for each in SOURCES.values()]},
        },
    }
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "fleet inventory",
        **_closed(sections),
        "patternProperties": {r"^(x-|\.)": {"description": "A place for YAML anchors."}},
        "$defs": {
            "settings": _closed(host_settings),
            "hosts": {
                "description": "Names, ranges such as vdi-[001:200], or URLs.",
                "anyOf": [by_name, host_list, TEXT_SCHEMA],
            },
            "groups": {
                "type": ["object", "null"],
                "additionalProperties": {"anyOf": [group, host_list]},
            },
        },
    }
    return copy.deepcopy(schema)


def _settings(names: Iterable[str]) -> dict[str, Any]:
    return {name: _setting(name) for name in names}


def _setting(name: str) -> dict[str, Any]:
    schema = SETTINGS[name].schema
    forms = [schema() if callable(schema) else schema, _TEMPLATE]
    if name != "allow":
        forms.append(_NULL)
    return {"description": SETTINGS[name].description, "anyOf": forms}


def _source(source: Source) -> dict[str, Any]:
    keys: dict[str, Any] = {source.name: {}, "group": TEXT_SCHEMA}
    if isinstance(source, FileFormat):
        keys |= {source.name: {"type": "string"}, "encoding": TEXT_SCHEMA}
        keys |= dict.fromkeys(source.options, True)
    return {**_closed(keys), "type": "object", "required": [source.name]}


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}
