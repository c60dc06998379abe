"""Which control belongs to a label.

`label.py` gives each control round a label a cost, and the cheapest wins. If a second costs about
as much, both are returned, and the caller must not guess.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fleet.screen import Frame, Rect
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.boxes import Box
from fleet.vision.controls.control import KINDS, Control, Kind
from fleet.vision.controls.form import Form, examine, is_level, without_toggles
from fleet.vision.controls.label import BESIDE, UNDERLINE, UNUSUAL, Costed, Label
from fleet.vision.controls.surfaces import ink_of, part
from fleet.vision.edges import runs
from fleet.vision.match import in_rows

_ABOUT_AS_LIKELY = 0.75


async def controls_of(
    frame: Frame, labels: Sequence[Rect], kinds: Sequence[Kind] = KINDS
) -> list[Control]:
    """The control of a label that shows at these places. Several are about equally likely."""
    return await examine(frame, partial(likeliest, labels=labels, kinds=kinds)) if labels else []


async def before_a_box(frame: Frame, words: Sequence[Rect]) -> list[Rect]:
    """Those words after which a box begins. Its text may have been read as a part of them."""

    def has_box(form: Form, text: Rect) -> bool:
        gaps = (
            Rect(text.right, text.y, each.whole.x - 3 - text.right, text.h)
            for each in form.boxes
            if is_level(text, each.whole) and 4 <= each.whole.x - text.right <= 3 * text.h
        )
        # There is room for a colon.
        return any(ink_of(part(form.picture, gap)).any(axis=0).sum() <= 3 for gap in gaps)

    return await examine(frame, lambda form: [each for each in words if has_box(form, each)])


async def controls_in_cell(
    frame: Frame, headings: Sequence[Rect], row: Rect, kinds: Sequence[Kind] = KINDS
) -> list[Control]:
    """The controls of a table that are level with the text `row`, and under a heading."""

    def in_cell(form: Form) -> list[Control]:
        level = [
            each
            for each in form.boxes
            if is_level(row, each.whole) and not each.inside.contains(row)
        ]
        # In a grid, the cell itself is the field, unless it has a control in it.
        return under_heading(form, [each for each in level if not each.is_cell]) or under_heading(
            form, level
        )

    def under_heading(form: Form, boxes: list[Box]) -> list[Control]:
        return [
            replace(each, label=row)
            for each in (*map(Label(form, row).control, boxes), *form.toggles)
            if each.kind in kinds and is_level(row, each.box.grown(0, 2))
            if any(each.box.overlaps(Rect(at.x, at.bottom, at.w, frame.height)) for at in headings)
        ]

    return await examine(frame, in_cell)


def likeliest(form: Form, labels: Sequence[Rect], kinds: Sequence[Kind]) -> list[Control]:
    found: list[Costed] = []
    for given in labels:
        label = max(without_toggles([given], form.toggles), key=lambda each: each.w, default=given)
        placed = Label(form, _to_its_letters(form, label))
        own = [*placed.candidates(), *(placed.groups() if "group" in kinds else ())]
        # The label of a checkbox is not also the label of the box below it.
        least = min((cost for cost, _ in own), default=0)
        found += [
            (cost, each)
            for cost, each in own
            if each.kind in kinds and cost <= least + _ABOUT_AS_LIKELY
        ]
    # Of the same words in two sizes, the larger are a heading.
    smallest = min((each.label.h for _, each in found), default=0)
    found = [(cost + UNUSUAL * (each.label.h > 1.35 * smallest), each) for cost, each in found]
    # Two labels that each have a control are ambiguous, wherever those controls are.
    least = min((cost for cost, _ in found), default=0)
    kept: list[Control] = []
    for cost, control in sorted(found, key=lambda each: each[0]):
        is_likely = cost <= max(least + _ABOUT_AS_LIKELY, BESIDE + UNDERLINE + _ABOUT_AS_LIKELY)
        if is_likely and not any(control.box.overlaps(each.box) for each in kept):
            kept.append(control)
    return [each for row in in_rows(kept, lambda each: each.box) for each in row]


def _to_its_letters(form: Form, label: Rect) -> Rect:
    """A line that took in a button or a box beside the label is much taller than its letters."""
    picture = part(form.picture, label)
    lettered = (rgb_distance(picture[:, 1:], picture[:, :-1]) > 32).sum(axis=1) > 2
    rows = [each for each in runs(lettered) if each[1] - each[0] >= 7]
    if len(rows) != 1 or rows[0][1] - rows[0][0] > 0.6 * label.h:
        return label
    return label._replace(y=label.y + rows[0][0], h=rows[0][1] - rows[0][0])
