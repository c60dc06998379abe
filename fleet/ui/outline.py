"""What a `ui` step found, as lines for a person."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any


def outline(data: Mapping[str, Any]) -> str:
    if "windows" in data:
        return "\n".join(map(_window, data["windows"]))
    if "elements" in data:
        nested = "window" in data
        lines = ["  " * each["depth"] * nested + _element(each) for each in data["elements"]]
        return "\n".join(lines + ["(cut short)"] * data["truncated"])
    if "value" in data:
        return str(data["value"] or "")
    return _element(data["element"]) if "element" in data else ""


def _window(window: Mapping[str, Any]) -> str:
    states = [each for each in ("minimised", "blocked") if window[each]]
    return "  ".join([_quoted(window["title"]), window["process"], *states])


def _element(element: Mapping[str, Any]) -> str:
    parts = [element["role"]]
    parts += [f"{key}={_quoted(element[key])}" for key in ("name", "label") if element[key]]
    parts += [f"{key}={element[key]}" for key in ("id", "class") if element[key]]
    if element["value"] not in (None, element["name"] or None):
        parts.append(f"value={_quoted(element['value'])}")
    parts += ["secret"] * element["secret"]
    parts += [f"not {each}" for each in ("enabled", "showing") if each not in element["states"]]
    return "  ".join(parts)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
