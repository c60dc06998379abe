"""The one call that makes each kind of change to an AT-SPI element."""

from __future__ import annotations

import math
from typing import Any

from fleet.errors import Code, FleetError, bad_request
from fleet.ui.atspi.bus import Bus, Call
from fleet.ui.atspi.objects import PREFIX, ask, get, method, put_number, states, typed
from fleet.ui.backend import Change
from fleet.ui.tree import Node

_DEFAULT_ACTIONS = ("click", "press", "activate", "toggle", "jump", "open", "showmenu")
_MOST_ACTIONS = 8
_FEWEST_STOPS, _MOST_STOPS = 10, 200
_ANYWHERE = 6  # ATSPI_SCROLL_ANYWHERE


async def request_for(bus: Bus, node: Node, change: Change) -> Call | None:
    """None if the element has no way to make the change."""
    match change.op:
        case "set_value":
            return await _set_value(bus, node, change.value)
        case "invoke":
            return await _invoke(bus, node)
        case "focus":
            return method(node.ref, "Component.GrabFocus")
        case "scroll":
            return await _scroll(bus, node, change.axis, float(change.value))
    return method(node.ref, "Component.ScrollTo", "u", _ANYWHERE)


def chosen_by(call: Call, node: Node) -> Node | None:
    """The element that a call names by its place alone, which another may have taken since."""
    if call.member != "SelectChild":
        return None
    if f"{call.peer} {call.path}" != node.ref:
        return node
    return next(each for each in _options(node) if (each.index,) == call.arguments)


def _options(combo_box: Node) -> list[Node]:
    """Those of its own menu. A submenu's are numbered afresh, and so cannot be chosen."""
    return [
        each for menu in combo_box.children for each in menu.children if each.role == "menu item"
    ]


async def _interfaces(bus: Bus, nodes: list[Node]) -> list[set[str]]:
    questions = [[method(node.ref, "Accessible.GetInterfaces")] for node in nodes]
    return [
        {str(each).removeprefix(PREFIX) for each in typed(answer, list[Any]())}
        for [answer] in await ask(bus, nodes[0].window, questions)
    ]


async def scroll_range(bus: Bus, node: Node, axis: str) -> tuple[Node, float, float, float] | None:
    """The scroll bar that moves an element, with its least, greatest and present value."""
    for pane in (node, *node.ancestors()):
        for bar in _bars(pane):
            names = ("MinimumValue", "MaximumValue", "CurrentValue")
            questions = [get(bar.ref, f"Value.{name}") for name in names]
            [[*numbers, state]] = await ask(
                bus, node.window, [[*questions, method(bar.ref, "Accessible.GetState")]]
            )
            least, greatest, present = (typed(each, 0.0) for each in numbers)
            if greatest > least and _is_vertical(bar, state) == (axis == "vertical"):
                return bar, least, greatest, present
    return None


def _bars(pane: Node) -> list[Node]:
    # Qt wraps each bar in a container of its own.
    wrapped = [each.children[0] for each in pane.children if len(each.children) == 1]
    return [each for each in (pane, *pane.children, *wrapped) if each.role == "scroll bar"]


def _is_vertical(bar: Node, state: Any) -> bool:
    told = states(state) & {"vertical", "horizontal"}
    return "vertical" in told if told else bool(bar.box and bar.box.h > bar.box.w)


async def _set_value(bus: Bus, node: Node, value: str) -> Call | None:
    [offered] = await _interfaces(bus, [node])
    if "Value" in offered and node.role in ("spin button", "slider"):
        return put_number(node.ref, "Value.CurrentValue", _number(node, value))
    if "EditableText" in offered and "editable" in node.states:
        return method(node.ref, "EditableText.SetTextContents", "s", value)
    if node.role == "combo box" and "Selection" in offered:
        chosen = [each for each in _options(node) if each.name == value]
        if len(chosen) != 1:
            code = Code.AMBIGUOUS if chosen else Code.NOT_FOUND
            message = f"{node.called()} has {len(chosen)} options with that text"
            raise FleetError(code, message, "`op: inspect_window` shows its options.")
        return method(node.ref, "Selection.SelectChild", "i", chosen[0].index)
    return None


def _number(node: Node, value: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise bad_request(f"{node.called()} takes a number")


async def _invoke(bus: Bus, node: Node) -> Call | None:
    own, parents = await _interfaces(bus, [node, node.parent or node])
    if "Action" in own:
        [[count]] = await ask(bus, node.window, [[get(node.ref, "Action.NActions")]])
        numbers = range(min(typed(count, 0), _MOST_ACTIONS))
        questions = [method(node.ref, "Action.GetName", "i", at) for at in numbers]
        [answers] = await ask(bus, node.window, [questions])
        names = [typed(each, "").casefold() for each in answers]
        for name in _DEFAULT_ACTIONS:
            if name in names:
                return method(node.ref, "Action.DoAction", "i", names.index(name))
    if node.parent and "Selection" in parents:
        return method(node.parent.ref, "Selection.SelectChild", "i", node.index)
    return None


async def _scroll(bus: Bus, node: Node, axis: str, percent: float) -> Call | None:
    if (found := await scroll_range(bus, node, axis)) is None:
        return None
    bar, least, greatest, _ = found
    return put_number(bar.ref, "Value.CurrentValue", least + (greatest - least) * percent / 100)


async def stops(bus: Bus, node: Node) -> list[float]:
    """GTK 3 and Qt 5 ignore `ScrollTo`, and GTK does not say where a hidden element is."""
    if (found := await scroll_range(bus, node, "vertical")) is None:
        return []
    bar, least, greatest, _ = found
    pane = next(each for each in (node, *node.ancestors()) if bar in _bars(each))
    content = [each for each in pane.descendants() if each.name or each is node]
    likeliest = content.index(node) / max(len(content) - 1, 1) * 100 if node in content else 0.0
    pages = math.ceil((greatest - least) / (pane.box.h if pane.box else 1))
    count = min(max(pages, _FEWEST_STOPS), _MOST_STOPS)
    spread = (at / count * 100 for at in range(count + 1))
    return sorted({likeliest, *spread}, key=lambda each: abs(each - likeliest))
