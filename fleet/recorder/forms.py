"""Seeing that some deeds together were one `fill`, `choose` or `tick`.

The control's state afterwards decides, so it does not matter whether the mouse or the keyboard was
used, or how many corrections were made. Each function gives the step and how many deeds it covers.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from fleet.actions import Choose, Tick
from fleet.recorder import typed
from fleet.recorder.deeds import Deed, Press, Scroll, Typing, dot, is_key, is_tab
from fleet.recorder.sight import Sight, changed_areas, is_drawn_in
from fleet.recorder.step import Step
from fleet.recorder.targets import NamedControl, control_at, label_at
from fleet.recorder.wording import folded
from fleet.screen import Frame, Rect
from fleet.screen.changes.clocks import time_spans
from fleet.vision.controls import contents
from fleet.vision.controls.form import examine
from fleet.vision.controls.toggles import is_on

Covered = tuple[Step, int]

AS_READ = "This value was read from the screen, and was not typed like this. Check it."
NO_ECHO = "The screen did not show what was typed, so it is a secret."

_MOST_CANDIDATES = 8
_LONGEST_FIELD = 12
"""In lines. Anything taller is a document, which `fill` would wipe."""


async def form_step(sight: Sight, deeds: Sequence[Deed], earlier: Sequence[Step]) -> Covered | None:
    first, before = deeds[0], deeds[0].before
    if isinstance(first, Press) and first.is_plain:
        points, views = [first.point], [before, *first.earlier]
    elif isinstance(first, Typing) and before.size == first.after.size:
        points, views = await _changed_points(first), [*first.earlier[-1:], before]
    else:
        return None
    # An agent may type into several fields at one go, and then the same frames show them all.
    filled = [each.target for each in earlier if each.before is before]
    found: list[Covered] = []
    for point in points:
        named = await control_at(sight, before, point, views=views)
        if named is None or named.settings in filled:
            continue
        if named.control.kind != "box":
            covered = await _toggled(sight, named, first, point)
        else:
            covered = await _Box(sight, named, deeds).step()
        if covered and not covered[0].notes:
            return covered
        found += [covered] if covered else []
    return min(found, key=lambda each: each[0].secret is None, default=None)


async def _changed_points(typing: Typing) -> list[Rect]:
    """A point in each control that the keys may have gone to, the likeliest first."""
    before, after = typing.before, typing.after
    insides = await examine(
        after,
        lambda form: [b.inside.grown(-3, -3) for b in form.boxes] + [t.box for t in form.toggles],
    )
    amounts = {each: contents.unlikeness(before, after, each) for each in insides if each.h > 0}
    areas = sorted(filter(amounts.get, amounts), key=lambda each: -amounts[each])
    areas += [each for each in changed_areas(before, after) if not any(map(each.overlaps, areas))]
    return [dot(*each.centre) for each in areas[:_MOST_CANDIDATES]]


async def _toggled(sight: Sight, named: NamedControl, deed: Deed, point: Rect) -> Covered | None:
    control = named.control
    if isinstance(deed, Typing) and typed.result_of(deed.strokes).strip():
        return None
    frames = [each.frame for each in reversed(deed.shots)] or [deed.before]
    in_place = (each for each in frames if is_drawn_in(named.frame, each, control.label))
    state = next((on for each in in_place if (on := is_on(each, control)) is not None), None)
    if control.kind == "radio":
        if not state and isinstance(deed, Typing):
            return None
        group = await control_at(sight, named.frame, point, ("group",))
        if group and len(await sight.controls(group.frame, group.settings, Choose.kinds)) == 1:
            return Step("choose", group.settings | {"option": named.settings["field"]}), 1
        return (Step("tick", dict(named.settings)), 1) if state else None
    if state is None or is_on(named.frame, control) in (None, state):
        return None
    if len(await sight.controls(named.frame, named.settings, Tick.kinds)) != 1:
        return None
    return Step("tick", named.settings | {"checked": state}), 1


class _Box:
    """Follows the deeds for as long as they are about one box."""

    def __init__(self, sight: Sight, named: NamedControl, deeds: Sequence[Deed]) -> None:
        self.sight, self.named, self.deeds = sight, named, deeds
        self.control, self.area = named.control, named.control.text_area
        self.start = deeds[0].before
        self.typings: list[Typing] = []
        self.strokes: list[str] = []

    async def step(self) -> Covered | None:
        box, covered = self.control.box, 0
        if box.h > _LONGEST_FIELD * 1.5 * self.control.label.h:
            return None
        for at, deed in enumerate(self.deeds):
            if deed.after.size != self.start.size:
                break
            open_list = self._list_in(deed.before) if at and not self._is_tall else None
            if isinstance(deed, Typing) and (self._changes(deed) or open_list):
                self.typings.append(deed)
                self.strokes += deed.strokes
                covered = at + 1
            elif open_list and (picked := await self._picked(deed, open_list)):
                return picked, at + 1
            elif not self._goes_on(deed, self.deeds[at + 1 : at + 2], open_list):
                break
        if not covered:
            return await self._dragged_to_entry()
        if self._is_tall and not await self._is_still_a_box(self.typings[-1].after):
            return None  # It was a menu or a panel, and the keys went to what came after it.
        step = await self._entered(self.deeds[covered : covered + 1])
        return (step, covered) if step else None

    @property
    def _is_tall(self) -> bool:
        return self.control.box.h > 4.5 * self.control.label.h

    async def _is_still_a_box(self, frame: Frame) -> bool:
        room = self.control.box.grown(4, 4)
        found = await self.sight.controls(frame, self.named.settings, ("box",))
        is_placeholder = self.area.overlaps(self.control.label)
        return is_placeholder or any(room.contains(each.box) for each in found)

    def _changes(self, deed: Deed) -> bool:
        before, box = deed.before, self.control.box
        frames = [each.frame for each in deed.shots if each.frame.size == before.size]
        if any(each.pointer != deed.pointer for each in deed.shots):
            # On its way to the next control, the pointer gives a box its hover colours.
            frames = [each for each in frames if not contents.holds_the_same(before, each, box)]
        caret = 4 * self.area.h // 3
        inner = self.area.grown(-2, -2)
        return any(
            (differing := contents.unlikeness(before, each, inner)) > caret
            or (differing > 8 and not contents.caret_between(before, each, box))
            for each in frames
        )

    def _goes_on(self, deed: Deed, following: Sequence[Deed], open_list: Rect | None) -> bool:
        if isinstance(deed, Press | Scroll):
            is_inside = self.control.box.grown(1, 1).contains(deed.point)
            return is_inside or bool(open_list and open_list.contains(deed.point))
        if not any(isinstance(each, Typing) and self._types_here(each) for each in following):
            return False
        lines = contents.rows_of_text(following[0].after, self.area)
        if is_key(deed, "Enter") and len(lines) > 1:
            self.strokes.append("\n")
            return True
        return is_tab(deed) and following[0].before is not deed.before  # A date has several parts.

    def _types_here(self, typing: Typing) -> bool:
        """The focus ring and the selection may be slow to leave, so more than that must change."""
        areas = changed_areas(typing.before, typing.after)
        return bool(areas) and all(map(self.control.box.grown(6, 6).contains, areas[:2]))

    def _list_in(self, frame: Frame) -> Rect | None:
        """Where something has opened at the box."""
        box = self.control.box
        for area in changed_areas(self.start, frame):
            below = Rect(box.x, box.bottom + 8, box.w, area.bottom - box.bottom - 8)
            above = Rect(box.x, area.y, box.w, box.y - 8 - area.y)
            beyond = max(below, above, key=lambda each: each.h).clipped(area)
            is_at_box = area.overlaps(box.grown(0, 12)) and beyond.h > box.h // 2 and beyond.w > 8
            if is_at_box and not contents.still_shows(frame, self.start, beyond, 0.6):
                return area
        return None

    async def _picked(self, deed: Deed, open_list: Rect) -> Step | None:
        """The step, if this deed took an entry of the list."""
        if not (self.area.overlaps(self.control.label) or self._is_there(deed.after)):
            return None
        shown = await self.sight.value(deed.after, self.area)
        if not shown or "\n" in shown:
            return None
        if isinstance(deed, Press):
            return await self._pressed(deed, shown) if open_list.contains(deed.point) else None
        has_moved = not self._has_caret() or {"Up", "Down"} & set(self.strokes)
        is_taken = is_key(deed, "Enter") or is_tab(deed)
        return self._with_entry(shown) if is_taken and has_moved else None

    async def _pressed(self, press: Press, shown: str) -> Step | None:
        entry = await label_at(self.sight, press.before, press.point)
        if entry and _stands_for(shown, entry.text):
            stays = is_drawn_in(press.before, press.after, entry.box)
            if not stays or entry.box.overlaps(self.control.box):
                return self._with_entry(entry.whole_text)
        if folded(shown) == folded(await self.sight.value(press.before, self.area)):
            return None
        if time_spans(shown):  # It was a calendar.
            return self._fill(shown, as_read=True)
        is_closed = self.control.arrow and not self._list_in(press.after)
        return self._with_entry(shown) if is_closed else None

    def _is_there(self, frame: Frame) -> bool:
        return is_drawn_in(self.named.frame, frame, self.control.label)

    def _with_entry(self, entry: str) -> Step:
        """An entry that was suggested for typed text is typed in full."""
        if typed.result_of(self.strokes) and self._has_caret():
            return self._fill(entry, as_read=True)
        return Step("choose", self.named.settings | {"option": entry})

    async def _dragged_to_entry(self) -> Covered | None:
        """Some lists open at the press, and take the entry at the release."""
        press = self.deeds[0]
        if not (isinstance(press, Press) and press.to and self.control.arrow):
            return None
        old, new = [await self.sight.value(each, self.area) for each in (self.start, press.after)]
        return (self._with_entry(new), 1) if new and folded(new) != folded(old) else None

    async def _entered(self, following: Sequence[Deed]) -> Step | None:
        text, last = typed.result_of(self.strokes), self.typings[-1]
        is_masked = contents.is_masked(last.after, self.area.grown(-2, -2))
        if typed.asks_for_secret(self.named.settings["field"]) and (text or is_masked):
            return self._secret(text, "")
        old = await self.sight.value(self.start, self.area)
        # The echo may come only after the next deed, and Enter may have cleared the field by then.
        later = [shot.frame for each in following for shot in each.shots]
        frames = [last.after, *later[:2], *later[-1:], *(s.frame for s in last.shots[-2::-1][:2])]
        for frame in dict.fromkeys(frames):
            if frame.size != self.start.size or (frame in later and not self._is_there(frame)):
                continue
            shown = await self.sight.value(frame, self.area)
            if is_masked and text and len(set(folded(shown))) < 2 and _may_be_dots(shown):
                break
            if self._is_drop_down(text, shown):
                return None if self._list_in(frame) else self._with_entry(shown)
            if not (text or shown != old) or (not text and is_masked):
                break
            ink = contents.text_extent(frame, self.area)
            is_full = "\n" in shown or bool(ink and ink.w > self.area.w - 3 * self.control.label.h)
            if value := typed.value_from(self.strokes, old, shown, is_full=is_full):
                return self._fill(value[0], as_read=value[1])
        if is_masked or (text and isinstance(self.deeds[0], Press)):
            return self._secret(text, NO_ECHO)
        return None

    def _is_drop_down(self, text: str, shown: str) -> bool:
        has_words = any(map(str.isalpha, shown)) and folded(shown).startswith(folded(text))
        opened = isinstance(self.deeds[0], Press) and self._list_in(self.deeds[0].after)
        return (
            has_words
            and "\n" not in shown
            and bool(self.control.arrow or opened)
            and not self._has_caret()
        )

    def _has_caret(self) -> bool:
        deeds = [self.deeds[0], *self.typings]
        frames = [shot.frame for deed in dict.fromkeys(deeds) for shot in deed.shots]
        frames = [each for each in frames if each.size == self.start.size]
        return any(contents.steady_caret(each, self.area) for each in frames) or any(
            contents.caret_between(*pair, self.control.box) for pair in pairwise(frames)
        )

    def _fill(self, text: str, *, as_read: bool) -> Step:
        return Step("fill", self.named.settings | {"text": text}, notes=[AS_READ] * as_read)

    def _secret(self, text: str, why: str) -> Step:
        return Step("fill", dict(self.named.settings), secret=text, notes=[why] * bool(why))


def _may_be_dots(shown: str) -> bool:
    """A row of dots can be read as zeros, and that could be the very PIN."""
    return len(shown) > 2 or folded(shown) in ("", "o", "oo")


def _stands_for(shown: str, entry: str) -> bool:
    """A narrow box shows only the start of its entry."""
    seen, whole = folded(shown), folded(entry)
    return bool(seen) and (seen == whole or (len(seen) > 6 and whole.startswith(seen[:-2])))
