"""Whether a window or an element is the one that was asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from fleet.ui.tree import Node, Window, folded

Traits = Mapping[str, str]

_OTHER_ROLE_NAMES = {
    **dict.fromkeys(("edit", "textbox", "textfield"), "entry"),
    "pushbutton": "button",
    "radio": "radiobutton",
}


def window_matches(window: Window, wanted: Traits) -> bool:
    return ("title" not in wanted or title_matches(window.title, wanted["title"])) and (
        "process" not in wanted or window.runs(wanted["process"])
    )


def title_matches(title: str, pattern: str) -> bool:
    """Only `*` is a wildcard, so the other special characters of `fnmatch` are quoted."""
    return fnmatchcase(folded(title), re.sub(r"[?[]", r"[\g<0>]", folded(pattern)))


def elements_matching(nodes: Sequence[Node], wanted: Traits) -> list[Node]:
    found = [node for node in nodes if all(_has(node, *trait) for trait in wanted.items())]
    found = [node for node in found if "hidden" not in node.states] or found
    # A control is often named after its label, or holds one that repeats its name.
    controls = {node.ref for node in found if node.role != "label"}
    captions = {node.labelled_by for node in found if node.role != "label"}
    return [
        node
        for node in found
        if node.role != "label"
        or not (node.ref in captions or (node.parent and node.parent.ref in controls))
    ]


def _has(node: Node, trait: str, text: str) -> bool:
    match trait:
        case "id":
            return text == node.own_id or (text.startswith("@") and text == node.handle)
        case "role":
            role = _squeezed(text)
            roles = _squeezed(node.role), _squeezed(node.native_role)
            return role in roles or _OTHER_ROLE_NAMES.get(role) in roles
        case "label":
            # A checkbox carries its label as its name.
            own = node.name if node.role not in ("label", "window") else ""
            return folded(text) == folded(node.label or own)
        case "name":
            return folded(text) == folded(node.name)
    return folded(text) == folded(node.class_name)


def _squeezed(role: str) -> str:
    return "".join(filter(str.isalnum, role.casefold()))
