"""Scrolling through the panes of a screen.

Panes whose texts are like the one sought are searched before any other is touched. Each is scrolled
to its top first, because a sheet or a feed may have no bottom. The scrolling needs the lease and
passes the fence, but does not count as the action's input.
"""

from __future__ import annotations

from difflib import SequenceMatcher

from fleet.actions.model import Region, area_of
from fleet.actions.waiting import settled
from fleet.errors import FleetError
from fleet.limb import fence
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.transport.inputs import Direction, Move, Wheel
from fleet.vision.panes import Pane, is_same_pane, panes_of, scrolled
from fleet.vision.text import labels

_QUIET_SECONDS = 0.1
_REACTION_SECONDS = 0.4
_LOADING_SECONDS = 1.0
_MOST_NOTCHES = 15
# Each view overlaps the last, so that a row that was cut in two shows whole in one of them.
_SHARE_OF_PANE = 0.7
_FEWEST_NEW_TEXTS = 3
_ALIKE = 0.55
_LARGE_CHANGE = 0.08


class Seeker:
    def __init__(self, context: ActionContext, region: Region | None, sought: str = "") -> None:
        self._context = context
        self._region = region
        self._sought = sought.casefold()
        self._down, self._only_promising = False, True
        self._searched: list[Rect] = []
        self._at_end: list[Rect] = []
        self._last: tuple[Pane, int, int] | None = None
        """The pane that scrolled last, its pixels for each notch, and the height that moved."""

    async def show_more(self) -> bool:
        """Bring something new into view. False when every pane is at its end, or time is up."""
        context = self._context
        while context.remaining > 0:
            frame = context.frame()
            if pane := await self._next_pane(frame):
                if context.remaining > 0 and await self._scroll(frame, pane):
                    return True
            elif not self._down:
                self._down, self._at_end = True, list(self._searched)
            elif self._only_promising:
                self._down = self._only_promising = False
                self._searched = list(self._at_end)
            elif await self._more_was_loaded(frame):
                self._at_end = []
                return True
            else:
                break
        return False

    async def _next_pane(self, frame: Frame) -> Pane | None:
        """The smallest that is not at its end."""
        area, languages = area_of(self._region, frame) or frame.bounds, self._context.host.languages
        with self._context.deadline_paused(uses_up_timeout=True):
            known = self._last[0].box if self._last else None
            panes = await panes_of(frame, area, down=self._down, languages=languages, known=known)
            texts = await labels(frame, area, languages=languages)
        alike = [
            each.box
            for each in texts
            if SequenceMatcher(None, self._sought, each.text.casefold()).ratio() >= _ALIKE
        ]
        untried = [p for p in panes if not any(is_same_pane(p.box, box) for box in self._at_end)]

        def is_promising(box: Rect) -> bool:
            is_empty = not any(box.overlaps(each.box) for each in texts)
            goes_on = known and (is_same_pane(known, box) or (is_empty and box.overlaps(known)))
            return bool(goes_on) or sum(map(box.overlaps, alike)) > 1

        promising = [pane for pane in untried if is_promising(pane.box)]
        return next(iter(promising if promising or self._only_promising else untried), None)

    async def _scroll(self, frame: Frame, pane: Pane) -> bool:
        """False if the pane is at its end."""
        context, notches = self._context, self._notches(pane)
        wheel = Wheel("down" if self._down else "up")
        if not await self._send(frame, [Move(*pane.point), *[wheel] * notches]):
            await settled(context, frame, _QUIET_SECONDS, reacting=False)
            return True
        await context.confirm()
        # A likely pane is not tried again, so a slow program gets more time there.
        for patience in (_QUIET_SECONDS, *[_REACTION_SECONDS] * (1 + self._only_promising)):
            await context.sleep(patience)
            after = await settled(context, frame, _QUIET_SECONDS, reacting=False)
            if moved := await scrolled(frame, after, pane.box, down=self._down):
                self._at_end = [box for box in self._at_end if not box.overlaps(moved.area)]
                # The last turn before the end moves less than a full one would.
                known = self._last[1] if self._last and (notches > 1 or not moved.pixels) else 0
                per_notch = max(known, moved.pixels // notches) or moved.area.h
                self._last = pane, per_notch, moved.area.h
                return True
        self._at_end.append(pane.box)
        if notches > 1 and fence.has_moved_on(context.screen, frame):
            self._at_end.pop()
            self._last = None
            return True
        if frame.size == after.size and (frame.pixels() != after.pixels()).mean() > _LARGE_CHANGE:
            # That was no scrolling. On a desktop's background, the wheel changes the workspace.
            back: Direction = "up" if self._down else "down"
            await self._send(after, [Wheel(back)])
            await settled(context, after, _REACTION_SECONDS)
        return False

    def _notches(self, pane: Pane) -> int:
        if self._last is None or not is_same_pane(self._last[0].box, pane.box):
            return 1
        _, per_notch, height = self._last
        # The first notch is turned at the point itself, so it needs no clear stretch.
        most = min(1 + pane.clear // per_notch, int(_SHARE_OF_PANE * height) // per_notch)
        return max(1, min(_MOST_NOTCHES, most))

    async def _send(self, frame: Frame, inputs: list[Move | Wheel]) -> bool:
        """False if the screen has moved on from `frame`, so that nothing was sent."""
        context = self._context
        (await context.desktop()).check(inputs)
        context.note("scrolled to find the target")
        await context.commit()
        try:
            fence.check(context.screen, frame)
        except FleetError:
            return False
        for each in inputs:
            context.move_aside(each)
        return True

    async def _more_was_loaded(self, frame: Frame) -> bool:
        """A list may fetch more rows when its end is reached, or may still be opening."""
        context = self._context
        await context.sleep(min(_LOADING_SECONDS, context.remaining))
        area, languages = area_of(self._region, frame), context.host.languages
        with context.deadline_paused(uses_up_timeout=True):
            before = {each.text for each in await labels(frame, area, languages=languages)}
            now = {each.text for each in await labels(context.frame(), area, languages=languages)}
        return len(now - before) >= _FEWEST_NEW_TEXTS
