"""Waiting for a condition, or for the screen to settle."""

from __future__ import annotations

import time
from typing import Self

from fleet.actions.base import Action
from fleet.actions.condition import Condition
from fleet.actions.doing import sight
from fleet.actions.doing.checks import Check, Sighting, check_for
from fleet.actions.model import area_of
from fleet.errors import Code, FleetError
from fleet.limb.turn import Turn
from fleet.screen import Frame

FIRST_CHANGE_SECONDS = 0.5
_PAINTED = ("text", "image", "screen-changed")
# A screen that never rests, with a video on it, must not hold up every step until its timeout.
_LONGEST_SETTLING = 5.0


class Watch:
    """A condition, from before an action's input until it holds or the deadline passes."""

    def __init__(self, turn: Turn, condition: Condition, checks: list[tuple[str | None, Check]]):
        self._turn = turn
        self._condition = condition
        self._checks = checks
        self._at_rest = 0.0
        self._held_on: Frame | None = None

    @classmethod
    async def begin(cls, turn: Turn, condition: Condition, action: Action) -> Self:
        settle = action.settle
        if condition.watches_screen:
            await turn.desktop()
            area_of(condition.region, turn.frame())
            turn.track_repaints()
        checks = [(name, check_for(turn, leaf, settle)) for name, leaf in _named(condition)]
        for _, check in checks:
            await check.prepare()
        watch = cls(turn, condition, checks)
        if "settle" in action.model_fields_set and condition.kind != "screen-stable":
            watch._at_rest = settle
        return watch

    @property
    def survives_loss(self) -> bool:
        """Whether a link that breaks is something that it waits for, or waits out."""
        return any(check.survives_loss for _, check in self._checks)

    async def wait(self) -> None:
        turn = self._turn
        await self._until_it_holds()
        while self._at_rest and self._held_on:
            # It may have held on one frame of an animation, or in a blink.
            first_seen = turn.seen_at
            resting = await settled(turn, self._held_on, self._at_rest, reacting=False)
            if resting is self._held_on:
                return
            await self._until_it_holds()
            if self._held_on is resting or turn.remaining <= 0:
                turn.seen_at = first_seen
                return

    async def _until_it_holds(self) -> None:
        turn = self._turn
        while True:
            last_round = turn.remaining <= 0
            generation = turn.screen.frame.generation if turn.limb.desktop else 0
            for name, check in self._checks:
                if sighting := await self._tried(check):
                    self._conclude(name, sighting)
                    return
            if last_round:
                raise await self._never()
            watching = self._condition.watches_screen or self._condition.watches_elements
            if watching and await handled_interruption(turn):
                continue
            if not turn.limb.desktop or turn.screen.frame.generation == generation:
                await turn.pause(min(turn.remaining, *(each.patience for _, each in self._checks)))

    async def _tried(self, check: Check) -> Sighting | None:
        try:
            turn, condition = self._turn, check.condition
            # What must be newly painted shows by itself that the link is alive.
            self_evident = turn.sent and condition.kind in _PAINTED and turn.remaining > 0
            if condition.watches_screen and not self_evident:
                await turn.catch_up()
            return await check.holds()
        except FleetError as error:
            if error.code is Code.LIMB_GONE and self.survives_loss:
                return None
            raise

    def _conclude(self, name: str | None, sighting: Sighting) -> None:
        turn = self._turn
        self._held_on = sighting.frame
        turn.verified = sighting.proves
        turn.seen_at = sighting.frame.received if sighting.frame else time.monotonic()
        turn.data.update(sighting.data)
        if name is not None:
            turn.data["matched"] = name
        # An agent's plan has seen a screen only by finding on it the text or image that it named.
        recognised = turn.occasion.in_playbook and "found" in sighting.data
        if sighting.frame and (recognised or not turn.caller.agent):
            turn.grip.saw(sighting.frame)
            turn.data["generation"] = sighting.frame.generation

    async def _never(self) -> FleetError:
        turn, condition = self._turn, self._condition
        if condition.watches_screen:
            turn.searched = turn.screen.frame
        reasons = [reason for _, check in self._checks if (reason := check.why_not)]
        sentence, data = f": {reasons[0]}" if reasons else "", dict[str, object]()
        if condition.text and not reasons:
            frame = turn.screen.frame
            sentence, data = await sight.nearest(turn, frame, condition.text, condition.region)
        message = f"{condition.wanted()} was not seen within {turn.timeout:g} s{sentence}"
        return FleetError(Code.TIMEOUT, message, data=data)


async def holds_now(turn: Turn, condition: Condition) -> bool:
    """Judge a condition once. If it holds, that is a look."""
    if condition.watches_screen:
        await turn.desktop()
    for _, leaf in _named(condition):
        if sighting := await check_for(turn, leaf, 0.0).holds():
            if sighting.frame:
                turn.grip.saw(sighting.frame)
            return True
    return False


def _named(condition: Condition) -> list[tuple[str | None, Condition]]:
    if condition.any is None:
        return [(None, condition)]
    return [
        (name, leaf if leaf.region else leaf.model_copy(update={"region": condition.region}))
        for name, each in condition.any.items()
        for leaf in each.leaves()
    ]


async def handled_interruption(turn: Turn) -> bool:
    if turn.occasion.on_waiting is None:
        return False
    with turn.unhurried():
        handled = await turn.occasion.on_waiting()
    if handled and turn.repaints:
        turn.repaints.forget_passing()
    return handled


async def next_frame(turn: Turn, after: Frame) -> bool:
    """Wait for a frame other than `after`. False if the deadline comes first."""
    if turn.remaining <= 0:
        return False
    await handled_interruption(turn)
    while turn.frame() is after:
        if turn.remaining <= 0:
            return False
        await turn.pause(turn.remaining)
    return True


async def settled(turn: Turn, since: Frame, quiet: float, *, reacting: bool = True) -> Frame:
    """The screen once it has reacted to input and come to rest, clocks and carets aside."""
    now = time.monotonic()
    give_up = now + min(max(turn.remaining, 0.0), _LONGEST_SETTLING + quiet)
    rest_at = now + (FIRST_CHANGE_SECONDS if reacting and quiet else quiet)
    start = since
    while True:
        frame = turn.frame()
        now = time.monotonic()
        if frame is not since and (frame.epoch != since.epoch or turn.screen.news(since, frame)):
            rest_at = now + quiet
        since = frame
        if now >= min(rest_at, give_up):
            if quiet and frame is start:
                await turn.catch_up(silence=0)  # On RDP, nothing else says that the input arrived.
            return frame
        await turn.pause(min(rest_at, give_up) - now)
