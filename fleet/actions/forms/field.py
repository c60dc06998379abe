"""One control while an action works it: the input to it, and the fence around that input.

The usual fence cannot be used after the first click, because the control answers: it shows a focus
ring, text, or a list. So changes in the control and in a list that hangs on it are let through,
and so is a form that makes room or updates a preview. A new window stops the action. So does any
larger change, unless the field visibly keeps the focus, as a search box does over its results.
"""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

from fleet.actions import pointer
from fleet.actions.base import InputAction
from fleet.actions.forms.finding import find_controls
from fleet.actions.model import shortened
from fleet.actions.searching import CannotTell, Search
from fleet.actions.targets.settings import Targeting
from fleet.errors import Code, FleetError
from fleet.limb import fence
from fleet.screen import Frame, Rect
from fleet.screen.changes import shapes
from fleet.screen.changes.differences import Change
from fleet.screen.changes.windows import has_closed, new_windows
from fleet.screen.geometry import merge_near
from fleet.transport.inputs import Button, Input, Key, Move
from fleet.vision.controls import contents
from fleet.vision.controls.control import Control

if TYPE_CHECKING:
    from fleet.limb.context import ActionContext

REACTION_SECONDS = 4.0
"""How long a program may take to show the effect of one input, unless the step has a `timeout`."""

CLICK_SECONDS = 1.0
"""How long a window manager may hold a click back."""

_RING = 12
_ALIGNED = 40
_TICK = 0.05
# Hovering changes a border by less than this.
_FOCUS_CONTRAST = 60
_SHORTEST_STAY, _LONGEST_STAY = 0.25, 1.0


class Field:
    def __init__(
        self,
        context: ActionContext,
        action: InputAction,
        where: Targeting,
        label: str,
        frame: Frame,
        control: Control,
    ) -> None:
        self.context = context
        self.action = action
        self.control = control
        self.name = f'"{shortened(label)}"'
        self.start = frame
        """The frame on which the control was found."""
        self.patience = context.timeout if "timeout" in where.model_fields_set else REACTION_SECONDS
        self.focused: Frame | None = None
        """A frame on which it has the keyboard, from just before the typing."""
        self.list_may_cover = False
        """Whether its list may open over it, and not only above or below."""
        self._rings: set[Rect] = set()
        self._passed: Frame | None = None
        self._where, self._label, self._fenced = where, label, action.fence
        self._pointed_at = time.monotonic()
        context.data["box"] = list(control.box)
        pointer.warn_of_dialog(context, frame, control.box)

    async def click(self, target: Rect, seen: Frame | None = None) -> None:
        """Click the middle of something that was found on `seen`, by default the first frame."""
        await self.point(target, [Button("left", True), Button("left", False)], seen)

    async def point(self, target: Rect, inputs: list[Input], seen: Frame | None = None) -> None:
        if seen:
            self.check()
        await pointer.send_gesture(
            self.context, [[Move(*target.centre), *inputs]], seen or self.start, [target.centre],
            target, fenced=self._fenced,
        )  # fmt: skip
        self._pointed_at = time.monotonic()
        await self.context.confirm()

    async def move_off(self) -> None:
        """Take the pointer off the control, so that hovering does not change its look.

        A click that is still held back would move with it, so first wait for the click's effect.
        """
        both = self.control.box.joined(self.control.label)
        await self.context.commit()
        self.context.move_aside(Move(max(both.x - 2 * _RING, 1), both.centre[1]))

    async def press(self, *chords: str) -> None:
        """Press keys such as `End` or `Shift_L+Home`."""
        inputs: list[Input] = []
        for keys in (chord.split("+") for chord in chords):
            inputs += [Key(name, True) for name in keys] + [Key(name, False) for name in keys[::-1]]
        await self.send(inputs)

    async def send(self, inputs: Sequence[Input]) -> None:
        (await self.context.desktop()).check(inputs)
        self.context.send(inputs, self.check)
        await self.context.confirm()

    async def frames(self, seconds: float) -> AsyncIterator[Frame]:
        """The present frame, and then each new one for so long."""
        context, shown = self.context, None
        end = time.monotonic() + min(seconds, max(context.remaining, _TICK))
        while True:
            is_last = time.monotonic() >= end
            if (frame := context.frame()) is not shown:
                fence.check_geometry(self.start, frame)
                yield (shown := frame)
            elif not is_last:
                await context.pause(end - time.monotonic())
            if is_last:
                return

    async def at_rest(self, area: Rect, quiet: float = 0.1) -> Frame:
        """Wait until an area has not changed for a moment."""
        give_up = time.monotonic() + self.patience
        while True:
            before = self.context.frame()
            await self.context.sleep(quiet)
            now = self.context.frame()
            fence.check_geometry(self.start, now)
            if before.content_key(area) == now.content_key(area) or time.monotonic() > give_up:
                return now

    async def lasts(self, holds: Callable[[Frame], Awaitable[bool]]) -> bool:
        """Whether what shows now stays. A program may show an input, and then take it back.

        A slow program is slow to take it back too, so the wait grows with the time since the click.
        """
        taken = time.monotonic() - self._pointed_at
        await self.context.sleep(min(max(taken, _SHORTEST_STAY), _LONGEST_STAY))
        await self.context.catch_up(silence=0)
        return await holds(await self.at_rest(self.control.box, _TICK))

    async def found_again(self, frame: Frame) -> Control | None:
        """The control on a later frame, on which it may have moved or be covered."""
        search, controls = Search(self.context, frame, self._where), []
        with self.context.deadline_paused(uses_up_timeout=True), suppress(CannotTell):
            controls = await find_controls(search, self._label, [self.control.kind])
        same = [each for each in controls if each.box.overlaps(self.control.box)]
        is_unique = self._where.index is None and len(controls) == 1
        return next(iter(controls if is_unique else same), None)

    def open_list(self, frame: Frame) -> Rect | None:
        """The area of a list that has opened on the control since it was found."""
        for area in self._changed_areas(frame):
            found = self._list_in(frame, area)
            if found and self._has_new_text(frame, self.beyond_box(found)):
                return found
        return None

    def beyond_box(self, area: Rect) -> Rect:
        """The larger part of a list's area, above or below the control."""
        box = self.control.box
        if area.centre[1] > box.centre[1]:
            return Rect(area.x, box.bottom, area.w, area.bottom - box.bottom).clipped(area)
        return area._replace(h=box.y - area.y).clipped(area)

    async def follow(self, frame: Frame) -> int:
        """Go on from a frame on which the page has moved the control. Gives how far down."""
        control = await self.found_again(frame)
        moved = control.box.bottom - self.control.box.bottom if control else 0
        if control and abs(moved) > 3:
            self.start, self.control = frame, control
            return moved
        if control and control.box.contains(control.label):
            self.control = control  # A floating label may have moved up.
        return 0

    async def uncover(self) -> bool:
        """Whether our click closed another field's list, which may have covered this one."""
        now, whole = self.context.frame(), self.control.box.joined(self.control.label)
        if any(
            area.h > 2 * whole.h and not area.contains(whole.grown(_RING, _RING))
            for area in self._changed_areas(now)
            if has_closed(self.start, now, area)
        ):
            now = await self.at_rest(whole.grown(_ALIGNED, _ALIGNED).clipped(now.bounds))
            self.start, self.control = now, await self.found_again(now) or self.control
            return True
        return False

    def check(self) -> None:
        """Raise if more has changed than the control and its list."""
        now = self.context.frame()
        fence.check_geometry(self.start, now)
        if self._fenced and now is not self._passed and (other := self._other_change(now)):
            raise FleetError(
                Code.SCREEN_CHANGED,
                f"a dialog-sized area changed while {self.name} was being worked",
                data={"changed": list(other)},
            )
        self._passed = now

    def is_hidden(self, frame: Frame, area: Rect) -> bool:
        """Whether something of a dialog's size has appeared over an area."""
        other = self._other_change(frame)
        return other is not None and other.overlaps(area)

    def renew_seen_frame(self) -> None:
        """Our own work must not stop an agent's next input. Anything larger must."""
        context, now = self.context, self.context.frame()
        if not context.caller.agent:
            context.handle.saw(now if context.sent else self.start)
            return
        is_ours = context.sent and now.epoch == self.start.epoch
        if is_ours and not self._other_change(now) and not self.open_list(now):
            context.handle.amend_seen_frames(lambda seen: shapes.with_echo(seen, self.start, now))

    def _other_change(self, now: Frame) -> Rect | None:
        own = [self.control.box.joined(self.control.label)]
        own += [area for area in self._changed_areas(now) if self._list_in(now, area)]
        own = [area.grown(_RING, _RING) for area in own]
        others = [each for each in self._changes(now) if not any(a.contains(each.box) for a in own)]
        rest = self.start
        if any(area.overlaps(each.box) for area in own for each in others):
            # A speck on a neighbour may have joined our ring, and must not count as its outline.
            rest = shapes.with_areas_of(self.start, now, own)
            others = self.context.screen.changes(rest, now)
        pixels = sum(each.pixels for each in others)
        has_outline = shapes.dialog_among(rest, now, others)
        if pixels < shapes.DIALOG_PIXELS and not has_outline:
            return None
        area = reduce(Rect.joined, (each.box for each in others))
        is_small = not has_outline and pixels < 4 * shapes.DIALOG_PIXELS
        is_answer = (
            (is_small or self._keeps_focus(now))
            and contents.still_shows(self.start, now, self.control.label, 0.9)
            and not new_windows(rest, now, area.grown(4, 4))
        )
        return None if is_answer or shapes.is_scroll(self.start, now, area) else area

    def _keeps_focus(self, now: Frame) -> bool:
        """Whether the ring that came with the focus is still there. A dialog would take it."""
        return (
            self.focused is not None
            and contents.rim_change(self.start, now, self.control.box) >= _FOCUS_CONTRAST
            and not contents.unlikeness(self.focused, now, self.control.label)
        )

    def _changed_areas(self, frame: Frame) -> list[Rect]:
        return merge_near((each.box for each in self._changes(frame)), _RING, _RING)

    def _changes(self, frame: Frame) -> list[Change]:
        """A table or a text area that gave us the focus has lost a ring of a dialog's size."""
        changes = self.context.screen.changes(self.start, frame)
        rings = [
            ring
            for each in changes
            if each.box.w >= shapes.NARROWEST_WINDOW and each.box.h >= shapes.LOWEST_WINDOW
            for ring in contents.rings_between(self.start, frame, each.box)
            if not ring.overlaps(self.control.text_area)
        ]
        # A ring may fade in steps, and the box's text may turn grey after it.
        rings += [
            ring
            for ring in self._rings
            if any(each.box.overlaps(ring) for each in changes)
            and contents.holds_the_same(self.start, frame, ring)
        ]
        if not rings:
            return changes
        self._rings.update(rings)
        self.start = shapes.with_areas_of(self.start, frame, rings)
        return self.context.screen.changes(self.start, frame)

    def _has_new_text(self, frame: Frame, area: Rect) -> bool:
        """The neighbour that lost its focus ring has changed too, but keeps its text."""
        inner = area.grown(-5, 0)
        rows = contents.rows_of_text(frame, inner) if inner.w > 8 and inner.h > 8 else []
        return any(not contents.still_shows(frame, self.start, row) for row in rows)

    def _list_in(self, frame: Frame, area: Rect) -> Rect | None:
        """A table's row that lights up, or a field that loses its ring, widens the changed area."""
        beyond = self.beyond_box(area)
        if beyond.h > 2 * _RING and (span := contents.usual_span(self.start, frame, beyond)):
            narrow = Rect(span[0], area.y, span[1] - span[0], area.h)
            if 2 * _RING < narrow.w < area.w - _ALIGNED and self._hangs_on(narrow):
                return narrow
        return area if self._hangs_on(area) else None

    def _hangs_on(self, area: Rect) -> bool:
        box = self.control.box
        zone = box.joined(self.control.label).grown(0, 2 * _RING)
        above, below = area.y < zone.y, area.bottom > zone.bottom
        is_aligned = abs(area.x - zone.x) <= _ALIGNED or abs(area.x - box.x) <= _ALIGNED
        is_aligned |= abs(area.right - box.right) <= _ALIGNED
        # Chromium's suggestions start under the caret.
        is_aligned |= not self.list_may_cover and box.x <= area.x < box.right and area.w < 3 * box.w
        is_list = self.control.kind == "box" and area.overlaps(zone) and is_aligned
        if self.list_may_cover:
            return is_list and (area.y < box.y - _RING or area.bottom > box.bottom + _RING)
        return is_list and above != below
