"""What each changing `ui` operation asks for, and how its effect is recognised."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import suppress
from typing import Literal

from fleet.actions.ui.settings import UiSettings
from fleet.errors import Code, FleetError, bad_request
from fleet.screen.changes.ambient import LONGEST_TICK
from fleet.ui.backend import Backend, Change
from fleet.ui.likeness import Likeness, State, differences, likeness, may_be_a_tick
from fleet.ui.survey import Survey
from fleet.ui.tree import TOGGLES, Node

Verdict = Literal["seen", "unseen", "unreadable"]

_TRUTHS = {
    **dict.fromkeys(("true", "yes", "on", "1"), "true"),
    **dict.fromkeys(("false", "no", "off", "0"), "false"),
}
_MASKS = set("●•*")
# A list scrolls by whole rows.
_NEAR_ENOUGH_PERCENT = 3.0


class Effect(ABC):
    def __init__(self, action: UiSettings, backend: Backend, node: Node, value: str) -> None:
        self.action = action
        self.backend = backend
        self.node = node
        self.value = value
        self.change: Change | None = Change(action.op, value, action.axis)
        """None when there is nothing to send."""
        self.further: list[Change] = []
        """Other changes to try, for as long as the effect is not seen."""
        self.why_not = ""

    async def prepare(self, survey: Survey) -> None:  # noqa: B027 (most need nothing)
        """Called with the reading in which the element was found."""

    async def judge(self, survey: Survey) -> Verdict:
        """Only the very element that was changed can show the effect."""
        windows = [each for each in survey.listing.windows if each.ref == self.node.window.ref]
        for node in await survey.tree(windows[0]) if windows else ():
            if node.ref == self.node.ref:
                return await self._judge(survey, node)
        return self._unless(True, f"{self.node.called()} is no longer there")

    @abstractmethod
    async def _judge(self, survey: Survey, node: Node) -> Verdict: ...

    def _unless(self, wrong: bool, why_not: str) -> Verdict:
        self.why_not = why_not
        return "unseen" if wrong else "seen"


class _Value(Effect):
    async def prepare(self, survey: Survey) -> None:
        node = self.node
        if node.role in TOGGLES:
            if self.value.casefold() not in _TRUTHS or self.action.secret is not None:
                raise bad_request(f"{node.called()} takes true or false")
            self.value = _TRUTHS[self.value.casefold()]
            self.change = None if await survey.value(node) == self.value else Change("invoke")
        elif node.role == "entry" and "editable" not in node.states:
            raise FleetError(Code.NOT_INTERACTABLE, f"{node.called()} is read-only")

    async def _judge(self, survey: Survey, node: Node) -> Verdict:
        if self.action.secret is None:
            if node.secret:
                return self._unless(True, f"{node.called()} has since become a secret field")
            held = await survey.value(node)
            told = "nothing that can be read" if held is None else f"{len(held)} other characters"
            return self._unless(not self._is_wanted(held), f"{node.called()} holds {told}")
        held = await survey.filled_secret(node)
        lengths = len(self.value), len(self.value.encode("utf-16-le")) // 2
        masked = held is None or (len(held) in lengths and set(held) <= _MASKS)
        if held != self.value and masked and "password" in node.states:
            return "unreadable"
        return self._unless(held != self.value, f"{node.called()} holds something else")

    def _is_wanted(self, held: str | None) -> bool:
        if held and self.node.role in ("spin button", "slider"):
            with suppress(ValueError):
                return float(held) == float(self.value)
        return held == self.value


class _Focus(Effect):
    async def _judge(self, survey: Survey, node: Node) -> Verdict:
        focused = any("focused" in each.states for each in (node, *node.descendants()))
        return self._unless(not focused, f"{node.called()} does not have the focus")


class _Position(Effect):
    async def prepare(self, survey: Survey) -> None:
        self.value = self.value.rstrip("%")
        self.change = Change("scroll", self.value, self.action.axis)
        self._was = await self.backend.position(self.node, self.action.axis)

    async def _judge(self, survey: Survey, node: Node) -> Verdict:
        position, wanted = await self.backend.position(node, self.action.axis), float(self.value)
        if position is None:
            return self._unless(True, f"{node.called()} has no position")
        near = _NEAR_ENOUGH_PERCENT if position != self._was else 0.5
        return self._unless(abs(position - wanted) > near, f"it is scrolled to {position:.0f}")


class _InView(Effect):
    async def prepare(self, survey: Survey) -> None:
        if "showing" in self.node.states:
            self.change = None
        elif stops := await self.backend.stops(self.node):
            self.change, *self.further = (Change("scroll", str(each)) for each in stops)

    async def _judge(self, survey: Survey, node: Node) -> Verdict:
        return self._unless("showing" not in node.states, f"{node.called()} is not showing")


class _AnyChange(Effect):
    async def prepare(self, survey: Survey) -> None:
        program = self.node.window.program
        first = await likeness(survey, program)
        second = (
            first if self.action.expect else await likeness(await Survey.of(self.backend), program)
        )
        if first is None or second is None:
            raise FleetError(Code.TIMEOUT, f"{self.node.window.names[0]} does not answer")
        self._before: Likeness = second
        # What changes by itself proves nothing.
        self._restless: set[Hashable] = differences(first, second)
        self._since: dict[tuple[Hashable, State], float] = {}
        """When each figure that may be ticking was first seen as it is now."""

    async def judge(self, survey: Survey) -> Verdict:
        return await self._judge(survey, self.node)

    async def _judge(self, survey: Survey, node: Node) -> Verdict:
        began = time.monotonic()
        now = await likeness(survey, node.window.program)
        if now is None:
            return self._unless(True, "it has not answered since")
        changed = differences(self._before, now) - self._restless
        figures = {at for at in changed if may_be_a_tick(self._before.get(at), now.get(at))}
        shown = [(at, now[at]) for at in figures]
        self._since = {each: self._since.get(each, time.monotonic()) for each in shown}
        at_rest = any(began - since >= LONGEST_TICK for since in self._since.values())
        why_not = (
            "only figures changed, as if ticking" if figures else "nothing in its windows changed"
        )
        return self._unless(changed == figures and not at_rest, why_not)


EFFECTS: dict[str, type[Effect]] = {
    "set_value": _Value,
    "invoke": _AnyChange,
    "focus": _Focus,
    "scroll": _Position,
    "scroll_into_view": _InView,
}
