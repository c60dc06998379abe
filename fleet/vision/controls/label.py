"""The controls round one label, each with the cost of its place.

Forms put a control to the right of its label, below it, around it, or for a toggle to its left.
The cost is low for the usual places. A control is ruled out if other text or another control stands
in between, or if some other text is clearly its label.

Distances are counted in heights of the label's text, so that the display's scale does not matter.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from fleet.screen import Rect
from fleet.screen.geometry import merge_near
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.boxes import Box, arrow_in, is_button, without_grip
from fleet.vision.controls.control import Control
from fleet.vision.controls.form import Form, is_level
from fleet.vision.controls.radios import group_around
from fleet.vision.controls.surfaces import part, usual_colour

Costed = tuple[float, Control]

_INSIDE, BESIDE, _BELOW = 1.0, 1.0, 1.0
_ADJACENT = 0.4
UNDERLINE = 0.8
"""Added for a mere line, which may be a rule between rows."""
UNUSUAL = 2.0
"""Added for what is seldom a field, such as a cell of a table."""
_HINT = 1.5
"""Added if a line of help stands between the label and its control."""


def whole_line(form: Form, label: Rect) -> Rect:
    """The label with what goes on in its line, such as a star or "(optional)"."""
    boxes = [each.whole for each in form.boxes if not each.whole.overlaps(label)]
    line = label
    for text in sorted(form.texts):
        near = text.overlaps(line.grown(label.h, 0)) and text.h < 2 * label.h + 4
        if near and not any(text.overlaps(box) for box in boxes):
            # Only a sign may come before a label. More than that is a neighbour's words.
            start = text.x if label.x - text.x <= 2 * label.h else label.x
            line = line.joined(Rect(start, label.y, max(text.right - start, 0), label.h))
    return line


class Label:
    def __init__(self, form: Form, label: Rect) -> None:
        self.form, self.label = form, label
        self.line = whole_line(form, label)
        self.unit = max(label.h, 10)
        texts = (
            text._replace(w=self.line.x - self.unit // 2 - text.x)
            if text.overlaps(self.line)
            else text
            for text in form.texts
        )
        self.others = [text for text in texts if text.w >= text.h * 0.8]
        self.solids = [each.whole for each in form.boxes] + [each.box for each in form.toggles]

    def candidates(self) -> Iterator[Costed]:
        around = next((each for each in self.form.boxes if each.inside.contains(self.label)), None)
        if around and not around.is_cell and self._is_field_around(around.inside):
            # These words are a placeholder or a floating label, unless the box has a label too.
            if not is_button(self.form.picture, around.inside, self.unit):
                has_label = self._is_claimed(around.whole, "inside")
                yield _INSIDE + UNUSUAL * has_label, self.control(around)
            if not self._is_joined_to_next(around.whole):
                return
        for box in self.form.boxes:
            is_next_row = box.is_cell and around is not None and not is_level(self.label, box.whole)
            cost = None if box is around or is_next_row else self._box_cost(box.whole)
            if cost is not None and not is_button(self.form.picture, box.inside, self.unit):
                yield cost + UNUSUAL * box.is_cell, self.control(box)
        for line in self.form.underlines:
            yield from self._underlined(line)
        for toggle in self.form.toggles:
            if (cost := self._toggle_cost(toggle.box)) is not None:
                yield cost, replace(toggle, label=self.label)

    def groups(self) -> Iterator[Costed]:
        """The radio buttons that begin beside the label or below it."""
        for radio in self.form.toggles:
            if radio.kind != "radio" or (cost := self._group_cost(radio.box)) is None:
                continue
            if len(members := group_around(self.form, radio, self.line)) > 1:
                box = reduce(Rect.joined, (each.box.joined(each.label) for each in members))
                yield cost, Control("group", box, box, self.label, members=members)

    def _group_cost(self, first: Rect) -> float | None:
        if self._is_beside(first.grown(0, self.unit // 2)):
            return BESIDE
        gap, indent = first.y - self.label.bottom, first.x - self.line.x
        if not (-2 <= gap <= 4 * self.unit and -2 * self.unit <= indent <= 4 * self.unit):
            return None
        between = Rect(self.line.x, self.label.bottom + 1, self.line.w + 4 * self.unit, gap - 3)
        # A focus frame can make the button's own words look taller than they are.
        texts = [each for each in self.others if not is_level(each, first)]
        things = [each for each in (*texts, *self.solids) if each.overlaps(between)]
        return _BELOW + 0.5 if gap <= 3 or all(map(self._is_hint, things)) else None

    def _is_field_around(self, box: Rect) -> bool:
        is_at_start = self.line.x - box.x < 4 * self.unit and self.label.y - box.y < 3 * self.unit
        lines = {text.y // self.unit for text in self.others if box.contains(text)}
        has_room = box.h <= 7 * self.unit or len(lines) <= 1
        fills_it = box.w - self.line.w < self.unit
        return is_at_start and has_room and not fills_it

    def _is_joined_to_next(self, box: Rect) -> bool:
        return any(0 <= each.x - box.right <= 3 and is_level(box, each) for each in self.solids)

    def control(self, box: Box) -> Control:
        arrow = box.button or arrow_in(self.form.picture, box.inside, self.unit)
        area = box.inside.grown(-1, -1)
        if arrow and not box.button:
            area = area._replace(w=arrow.x - 2 - area.x)
        elif box.inside.h > 2 * self.unit:
            area = without_grip(self.form.picture, area)
        is_floating = self.label.bottom <= area.centre[1] + 1 and area.h <= 7 * self.unit
        if area.overlaps(self.label) and is_floating:
            top = self.label.bottom + 1
            area = Rect(area.x, top, area.w, area.bottom - top)
        return Control("box", box.whole, area, self.label, arrow)

    def _box_cost(self, box: Rect) -> float | None:
        if box.h < self.label.h * 0.8 or box.overlaps(self.label):
            return None
        if self._is_beside(box):
            if self._is_claimed(box, "beside") or self._has_own_line_before(box):
                return None
            distance = (box.x - self.line.right) / self.unit
            # The further away a box is, the less it takes to show that it is in another window.
            if distance > 4 and self._signs_of_another_pane(box) >= (1 if distance > 12 else 2):
                return None
            if distance <= 1.5 and box.h < 3 * self.unit:
                return _ADJACENT
            # A tall box in the next column is level with many labels.
            is_next_column = distance > 8 and box.h > 4 * self.unit and self._has_box_below()
            return BESIDE + min(distance, 40) / 80 + UNUSUAL * is_next_column
        return self._cost_below(box)

    def _signs_of_another_pane(self, box: Rect) -> int:
        """Another colour round the box is one sign. So is each box that touches it."""
        ground = usual_colour(part(self.form.picture, self.label.grown(3, 3)))
        before = part(self.form.picture, Rect(box.x - 12, box.y, 6, box.h))
        is_other_colour = rgb_distance(usual_colour(before)[None], ground)[0] > 24
        ends = (Rect(box.x + box.w // 4, y, 1, 1) for y in (box.y - 2, box.bottom + 1))
        touching = sum(any(map(end.overlaps, self.solids)) for end in ends)
        if any(each.contains(self.label) for each in self.solids):
            touching = min(touching, 1)  # The label may be in a cell of the same table.
        return int(is_other_colour) + touching + (self.label.y - box.y > 3 * self.unit)

    def _is_beside(self, box: Rect, reach: int = 3) -> bool:
        if box.x < self.label.right or not is_level(self.label, box):
            return False
        between = Rect(self.line.right, self.label.y, box.x - self.line.right - 2, self.label.h)
        # A sign such as "$" may stand just before a box, and "On" or "Off" before a switch.
        signs = box.grown(reach * self.unit, self.unit // 2)
        return between.w <= 0 or not any(
            each.overlaps(between) and not each.overlaps(self.label) and not signs.contains(each)
            for each in (*self.others, *self.solids)
            if each != box
        )

    def _cost_below(self, box: Rect) -> float | None:
        gap = box.y - self.label.bottom
        indent = abs(box.x - self.line.x)
        is_centred = abs(box.centre[0] - self.line.centre[0]) <= self.unit
        if not -2 <= gap <= 6 * self.unit or (indent > 2.5 * self.unit and not is_centred):
            return None
        between = Rect(box.x, self.label.bottom + 1, max(box.w, self.line.w), max(gap - 3, 0))
        if any(each.overlaps(between) and not each.overlaps(self.label) for each in self.solids):
            return None
        pieces = (each for each in self.others if each.overlaps(between) and gap > 3)
        texts = merge_near(pieces, self.unit, -2)
        if not all(self._is_hint(each) for each in texts) or (not texts and gap > 3 * self.unit):
            return None
        if self._is_claimed(box, "below"):
            return None
        return _BELOW + (_HINT if texts else gap / self.unit / 4)

    def _is_hint(self, text: Rect) -> bool:
        """Help is a whole sentence, or a longer line than a label in paler or smaller letters."""
        is_paler = self._contrast(text) < 0.85 * self._contrast(self.label)
        is_sentence = text.w > max(24 * text.h, 3 * self.line.w)
        return is_sentence or (text.w > 10 * text.h and (is_paler or text.h < 0.85 * self.label.h))

    def _contrast(self, text: Rect) -> int:
        picture = part(self.form.picture, text.grown(2, 2))
        return int(rgb_distance(picture, usual_colour(picture)).max())

    def _is_claimed(self, box: Rect, ours: str) -> bool:
        """Whether other text is placed more like the label of this box than ours is."""
        free = [
            text
            for text in self.others
            if not any(each.inside.contains(text) and not each.is_cell for each in self.form.boxes)
        ]
        left = [
            text
            for text in free
            if is_level(text, box) and -2 <= box.x - text.right < 16 * self.unit
            if not self._has_own_control(text, box)
        ]
        above = [
            text
            for text in free
            if -2 <= box.y - text.bottom < 1.5 * self.unit and abs(text.x - box.x) < 1.5 * self.unit
        ]
        if ours == "inside":
            return bool(left or above)
        if ours == "below":
            return bool(left)
        # Text above may be the help under the row before. It wins only over a label far away.
        return bool(above) and box.x - self.line.right > 4 * self.unit and self._has_box_below()

    def _has_own_line_before(self, box: Rect) -> bool:
        """Whether the label is on an underlined field, so that `box` is in the next column."""
        beneath = [
            line
            for line in self.form.underlines
            if -2 <= line.y - self.label.bottom <= 4 * self.unit
            and abs(line.x - self.line.x) <= 3 * self.unit
        ]
        own = min(beneath, key=lambda line: line.y, default=None)
        return own is not None and self.line.right + self.unit < own.right < box.x - self.unit

    def _has_box_below(self) -> bool:
        return any(
            0 <= each.y - self.label.bottom < 2 * self.unit
            and abs(each.x - self.line.x) < 2 * self.unit
            for each in self.solids
        )

    def _has_own_control(self, text: Rect, box: Rect) -> bool:
        """Whether a text to the left of `box` has a nearer control."""
        reach = Rect(text.x - 2 * self.unit, text.y, box.x - text.x + self.unit, text.h)
        under = Rect(text.x, text.bottom, text.w, 4 * self.unit)
        lines = [each for each in self.form.underlines if each.right < box.x]
        return any(
            each != box and (each.overlaps(reach) or each.overlaps(under))
            for each in (*self.solids, *lines)
        )

    def _underlined(self, line: Rect) -> Iterator[Costed]:
        drop = line.y - self.label.bottom
        if line.w < 4 * self.unit or not -2 <= drop <= 9 * self.unit:
            return
        if slider := self._slider(line):
            yield _BELOW + UNDERLINE, slider
            return
        if line.x >= self.label.right:
            height = max(round(1.8 * self.unit), drop + self.label.h + 4)
            box = Rect(line.x, line.y - height, line.w, height)
            cost = self._box_cost(box) if drop <= 4 * self.unit else None
            cost = cost and cost + UNUSUAL * (drop > 1.2 * self.unit)
        elif abs(self.line.x - line.x) > 3 * self.unit:
            return
        elif drop >= 1.5 * self.unit:
            box = Rect(line.x, self.label.bottom + 2, line.w, drop - 2)
            # Some forms rule a line under each label. The next of these is no field.
            above = box._replace(y=box.y - 3, h=box.h - 1)
            if any(map(above.overlaps, self.form.underlines)):
                return
            cost = self._cost_below(box)
            rows = [each for each in self.others if box.overlaps(each)]
            if any(each.y > other.bottom for each in rows for other in rows):
                return
        else:
            # A label that rests on the line until the field has the focus, or a mere heading.
            box = Rect(line.x, self.label.y - 4, line.w, line.y - self.label.y + 4)
            cost = _INSIDE + 1
        room = box.grown(-2, -2)
        icon = Rect(box.right - 3 * self.unit, box.y - 2, 3 * self.unit, box.h + 4)
        others = (*self.solids, *self.form.underlines)
        # The top of a box, or the rule over a row, has a control just below it.
        beneath = Rect(line.x, line.bottom, line.w, 3)
        if any(each.overlaps(beneath) for each in self.solids):
            return
        if cost is not None and all(icon.contains(each) for each in others if each.overlaps(room)):
            yield cost + UNDERLINE, self.control(Box(box.clipped(self._bounds)))

    def _slider(self, line: Rect) -> Control | None:
        """A track just under the label that ends at a knob. Its value is the text after it."""
        is_under = line.y - self.label.bottom < 2.5 * self.unit
        if not is_under or abs(line.x - self.line.x) > 3 * self.unit:
            return None
        knob = Rect(line.right, line.centre[1], self.unit, 1).grown(0, self.unit // 3)
        ground = usual_colour(part(self.form.picture, self.label.grown(3, 3)))
        inked = rgb_distance(part(self.form.picture, knob), ground) > 6
        after = Rect(knob.right, line.y, 30 * self.unit, 1)
        texts = (each for each in self.others if each.x > knob.right)
        value = min(filter(after.overlaps, texts), default=None)
        if not (value and inked.any(axis=1).all() and value.w <= 5 * self.unit):
            return None
        return Control("slider", knob, value.grown(3, 3).clipped(self._bounds), self.label)

    @property
    def _bounds(self) -> Rect:
        return Rect(0, 0, *self.form.picture.shape[1::-1])

    def _labels_come_first(self, toggle: Rect) -> bool:
        """Whether a row of toggles begins with words and ends with a toggle.

        Each toggle may then be nearer to the next label than to its own.
        """
        band = toggle.grown(0, self.unit // 2)
        row = sorted(each.box for each in self.form.toggles if is_level(each.box, toggle))
        row = [each for each in row if abs(each.w - toggle.w) <= 3]
        texts = [each for each in (*self.others, self.line) if is_level(each, band)]

        def has_text(x: int, width: float) -> bool:
            return any(each.x < x + width and x < each.right for each in texts)

        return (
            len(row) > 1
            and has_text(row[0].x - 16 * self.unit, 16 * self.unit - 2)
            and not has_text(row[-1].right + 2, 3 * self.unit)
            and not any(has_text(each.right + 2, self.unit) for each in row)
        )

    def _toggle_cost(self, box: Rect) -> float | None:
        if (
            box.overlaps(self.label.grown(-2, 0))
            or not 0.6 * self.label.h <= box.h <= 4 * self.unit
        ):
            return None
        level = [each for each in self.others if is_level(each, box)]
        after = min((each.x - box.right for each in level if each.x >= box.right), default=9999)
        before = min((box.x - each.right for each in level if each.right <= box.x), default=9999)
        labels_first = self._labels_come_first(box)
        if is_level(self.label, box.grown(0, 2)) and box.x < self.label.x:
            gap = self.line.x - box.right
            if labels_first:
                return None
            # In a table, the checkbox of a row may be a whole column away.
            if gap > 16 * self.unit or before < 0.6 * gap or after < gap - self.unit:
                return None
            return min(0.1 + max(gap, 0) / self.unit / 2, 2.1)
        # A toggle with words of its own just after it is not ours, unless ours are nearer.
        reach = 5 if box.w >= 1.4 * box.h else 3
        is_beside = self._is_beside(box.grown(0, self.unit // 2), reach)
        if is_beside and not self._has_own_line_before(box):
            gap = box.x - self.line.right
            if after < 2 * self.unit and after < 1.6 * gap and not labels_first:
                return None
            return min(0.1 + max(gap, 0) / self.unit / 2, BESIDE + 0.6)
        cost = self._cost_below(box) if after > 3 * self.unit else None
        return cost and cost + 0.5
