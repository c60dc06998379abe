"""How the `element` condition is judged."""

from __future__ import annotations

import time
from collections.abc import Hashable

from fleet.actions.conditions.check import Check, Sighting
from fleet.actions.ui.finding import (
    POLL_SECONDS,
    is_passing,
    note_exceptions,
    survey_of,
    traits,
)
from fleet.errors import Code, FleetError
from fleet.ui.likeness import state_of
from fleet.ui.secrecy import refuse_secret
from fleet.ui.tree import Node


class ElementShown(Check):
    def __post_init__(self) -> None:
        assert self.condition.element
        self.poll_seconds = POLL_SECONDS
        self._wanted = self.condition.element
        self._old: set[Hashable] = set()
        """What matched before the input, and has been the same ever since."""
        self._unseen = False
        """Whether the latest reading may have missed a match."""
        self._knows_old = True
        self._next_reading = 0.0

    async def prepare(self) -> None:
        self.context.before_sending.append(self._note_old)

    async def _note_old(self) -> None:
        self._old = set(await self._matches())
        self._knows_old = not self._unseen

    async def holds(self) -> Sighting | None:
        if time.monotonic() < self._next_reading and self.context.remaining > 0:
            return None
        matches = await self._matches()
        self._next_reading = time.monotonic() + POLL_SECONDS
        if not self._unseen:
            self._old &= matches.keys()
        for state, (node, value) in matches.items():
            if not (self.context.sent and state in self._old):
                note_exceptions(self.context, [node])
                proves = self._knows_old or not self.context.sent
                return Sighting(proves=proves, data={"seen": node.describe(value)})
        if matches:
            self.why_not = "it was there before the input, and has not changed since"
        return None

    async def _matches(self) -> dict[Hashable, tuple[Node, str | None]]:
        wanted = self._wanted
        self._unseen = False
        try:
            survey = await survey_of(self.context)
            self._unseen = bool(survey.listing.silent)
            windows = survey.some_windows(traits(wanted.window))
            found = await survey.some_elements(windows, wanted.traits)
            shown = [e for e in found if "showing" in e.states and not e.window.minimised]
            for node in found if wanted.value is not None else ():
                refuse_secret(node)
            values = await survey.values(shown)
        except FleetError as error:
            if not is_passing(error):
                raise
            self._unseen |= error.code is Code.TIMEOUT
            self.why_not = error.message
            return {}
        self.why_not = "it holds something else" if shown else "it is not showing"
        return {
            (node.ref, state_of(node, value)): (node, value)
            for node, value in zip(shown, values, strict=True)
            if wanted.value in (None, value)
        }
