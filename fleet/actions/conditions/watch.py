"""Waiting for a condition."""

from __future__ import annotations

import time
from typing import Self

from fleet.actions import searching
from fleet.actions.base import Action
from fleet.actions.conditions.check import Check, Sighting
from fleet.actions.conditions.condition import Condition
from fleet.actions.conditions.link_checks import Connected, Disconnected
from fleet.actions.conditions.screen_checks import ScreenChanged, ScreenStable
from fleet.actions.conditions.shown import Shown
from fleet.actions.conditions.timing import Timing
from fleet.actions.model import area_of
from fleet.actions.seen_frame import let_window_finish
from fleet.actions.waiting import handled_interruption, settled
from fleet.errors import Code, FleetError
from fleet.limb.context import ActionContext
from fleet.screen import Frame

_KINDS_THAT_NEED_NEW_PIXELS = ("text", "image", "screen-changed")
_MOST_LAST_ROUNDS = 3


class Watch:
    """A condition, from before an action's input until it holds or the deadline passes."""

    def __init__(self, context: ActionContext, condition: Condition, action: Action):
        self._context = context
        self._condition = condition
        self._checks = [
            (name, check_for(context, leaf, action.settle))
            for name, leaf in named_leaves(condition)
        ]
        must_rest = "settle" in action.model_fields_set and condition.kind != "screen-stable"
        self._settle = action.settle if must_rest else 0.0
        self._hurried = not action.settle
        self._may_be_painting = False
        self._matching_frame: Frame | None = None
        self._timing: Timing | None = None

    @classmethod
    async def begin(cls, context: ActionContext, condition: Condition, action: Action) -> Self:
        if condition.watches_screen:
            await context.desktop()
            area_of(condition.region, context.frame())
            context.track_repaints()
        watch = cls(context, condition, action)
        for _, check in watch._checks:
            await check.prepare()
        if context.step.measured and condition.watches_screen:
            watch._timing = Timing(context)
            if action.is_input:
                await watch._timing.warm_up(condition)
        return watch

    @property
    def survives_disconnect(self) -> bool:
        """Whether it goes on waiting when the link breaks."""
        return any(check.survives_disconnect for _, check in self._checks)

    async def wait(self) -> None:
        context = self._context
        before = context.repaints.start if context.repaints else context.handle.seen_frame
        listeners = context.screen.listeners if self._condition.watches_screen else []
        listeners.append(self._on_frame)
        if self._timing:
            self._timing.add(context.screen.frame)
        try:
            await self._until_it_holds_at_rest()
        finally:
            listeners.remove(self._on_frame)
        if self._may_be_painting and not self._settle:
            await let_window_finish(context, before)

    def _on_frame(self, frame: Frame) -> None:
        if self._timing:
            self._timing.add(frame)
        for _, check in self._checks:
            check.on_frame(frame)

    async def _until_it_holds_at_rest(self) -> None:
        context = self._context
        await self._until_it_holds()
        while self._settle and self._matching_frame:
            # It may have held on one frame of an animation, or in a blink.
            first_seen = context.seen_at
            resting = await settled(context, self._matching_frame, self._settle, reacting=False)
            if resting is self._matching_frame:
                return
            await self._until_it_holds()
            if self._matching_frame is resting or context.remaining <= 0:
                context.seen_at = first_seen
                return

    async def _until_it_holds(self) -> None:
        context = self._context
        rounds_past_deadline = 0
        while True:
            last_round = context.remaining <= 0
            judged = context.screen.frame if self._condition.watches_screen else None
            generation = context.screen.frame.generation if context.limb.desktop else 0
            for name, check in self._checks:
                check.is_last_chance = last_round
                if sighting := await self._judge(check):
                    self._conclude(name, sighting, check)
                    return
            if last_round:
                # Reading takes time, and the verdict must be about the screen as it is.
                rounds_past_deadline += 1
                may_repeat = rounds_past_deadline < _MOST_LAST_ROUNDS
                if may_repeat and judged and context.screen.differs(judged, context.screen.frame):
                    continue
                raise await self._timeout_error()
            watching = self._condition.watches_screen or self._condition.watches_elements
            if watching and await handled_interruption(context):
                continue
            if not context.limb.desktop or context.screen.frame.generation == generation:
                await context.pause(
                    min(context.remaining, *(each.poll_seconds for _, each in self._checks))
                )

    async def _judge(self, check: Check) -> Sighting | None:
        try:
            context, condition = self._context, check.condition
            # New pixels prove that the server is answering, so these kinds skip the round trip.
            needs_new_pixels = (
                context.sent
                and condition.kind in _KINDS_THAT_NEED_NEW_PIXELS
                and context.remaining > 0
            )
            if condition.watches_screen and not needs_new_pixels:
                await context.catch_up()
            return await check.holds()
        except FleetError as error:
            if error.code is Code.LIMB_GONE and self.survives_disconnect:
                return None
            raise

    def _conclude(self, name: str | None, sighting: Sighting, check: Check) -> None:
        context = self._context
        self._matching_frame = sighting.frame
        context.mark_verified(sighting.proves)
        context.seen_at = sighting.frame.received if sighting.frame else time.monotonic()
        if self._timing and sighting.frame:
            context.seen_at = self._timing.first_seen(sighting.frame, sighting)
        context.data.update(sighting.data)
        if name is not None:
            context.data["matched"] = name
        # An agent does not see this frame. It counts as seen only if a step of the agent's
        # playbook found its text, image or look there.
        recognised = context.step.in_playbook and bool({"found", "look"} & sighting.data.keys())
        if sighting.frame and (recognised or not context.caller.agent):
            seen = sighting.seen or sighting.frame
            context.handle.saw(seen)
            context.data["generation"] = seen.generation
            self._may_be_painting = isinstance(check, Shown) and not self._hurried

    async def _timeout_error(self) -> FleetError:
        context, condition = self._context, self._condition
        if condition.watches_screen:
            context.searched = context.screen.frame
        reasons = [reason for _, check in self._checks if (reason := check.why_not)]
        sentence, data = f": {reasons[0]}" if reasons else "", dict[str, object]()
        if condition.text and not reasons:
            frame = context.screen.frame
            sentence, data = await searching.nearest(
                context, frame, condition.text, condition.region
            )
        message = f"{condition.wanted()} was not seen within {context.timeout:g} s{sentence}"
        ambiguous = any(check.error_code is Code.AMBIGUOUS for _, check in self._checks)
        code = Code.AMBIGUOUS if ambiguous and not context.sent else Code.TIMEOUT
        return FleetError(code, message, data=data)


async def holds_now(context: ActionContext, condition: Condition) -> bool:
    """Judge a condition once. If it holds, that frame counts as seen."""
    if condition.watches_screen:
        await context.desktop()
    for _, leaf in named_leaves(condition):
        if sighting := await check_for(context, leaf, 0.0).holds():
            if sighting.frame:
                context.handle.saw(sighting.frame)
            return True
    return False


def named_leaves(condition: Condition) -> list[tuple[str | None, Condition]]:
    if condition.any is None:
        return [(None, condition)]
    return [
        (name, leaf if leaf.region else leaf.model_copy(update={"region": condition.region}))
        for name, each in condition.any.items()
        for leaf in each.leaves()
    ]


_CHECKS: dict[str, type[Check]] = {
    **dict.fromkeys(("text", "text_gone", "image", "image_gone"), Shown),
    "screen-changed": ScreenChanged,
    "screen-stable": ScreenStable,
    "connected": Connected,
    "disconnected": Disconnected,
}


def check_for(context: ActionContext, condition: Condition, settle: float) -> Check:
    if condition.element:
        from fleet.actions.ui.element_check import ElementShown  # Its backends are slow to load.

        return ElementShown(context, condition, settle)
    if condition.look:
        from fleet.actions.conditions.look_check import HasLook  # It loads the reader of text.

        return HasLook(context, condition, settle)
    return _CHECKS[condition.kind](context, condition, settle)
