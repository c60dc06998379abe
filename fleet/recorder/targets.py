"""Naming the thing at a point: by its text, by a text beside it, by its picture, or not at all."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fleet.errors import FleetError
from fleet.recorder.deeds import Press, Settings
from fleet.recorder.sight import Label, Sight, gap, is_drawn_in
from fleet.recorder.step import Step
from fleet.recorder.wording import Wording
from fleet.screen import Frame, Rect
from fleet.screen.changes.clocks import time_spans
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.belonging import likeliest
from fleet.vision.controls.control import KINDS, Control, Kind
from fleet.vision.controls.form import Form, examine, is_level
from fleet.vision.controls.surfaces import blobs, picture_of
from fleet.vision.images import find_image
from fleet.vision.match import Match
from fleet.vision.png import png
from fleet.vision.template import template_of

COORDINATES = "Nothing here could be named, so these coordinates fit only this screen."

_MOST_LABELS = 10
_MOST_ANCHORS = 6
_MOST_WORDS = 8
_ICON_REACH = 48
_EDGE = 16


@dataclass(frozen=True, slots=True)
class NamedControl:
    settings: Settings
    control: Control
    frame: Frame


async def click_on(sight: Sight, press: Press) -> Step:
    frame, point = press.before, press.point
    label = await label_at(sight, frame, point)
    named = await control_at(sight, frame, point, views=[frame, *press.earlier])
    if named and _is_field(named.control, label):
        return Step("click", named.settings)
    if label and (settings := await text_target(sight, frame, label, point)):
        return Step("click", settings)
    icon = None if label else _icon_at(frame, point)
    if icon and (place := await _place_of(sight, frame, icon, point)):
        return Step("click", place)
    if (icon or label) and (step := await _by_picture(sight, press, label.box if label else icon)):
        return step
    return Step("click", {"x": point.x, "y": point.y}, notes=[COORDINATES])


async def label_at(sight: Sight, frame: Frame, point: Rect) -> Label | None:
    """The text under a point, or that of the button or the row that the point is on."""
    labels = await sight.labels(frame, point.grown(400, 40))
    for label in sorted(labels, key=lambda each: sum(gap(each.box, point))):
        across, down = gap(label.box, point)
        if not label.is_worded or down > 1.2 * label.box.h or across > 20 * label.box.h:
            continue
        if max(across, down) <= 2 or _is_plain_between(frame, point, label.box):
            return label
    return None


async def text_target(sight: Sight, frame: Frame, label: Label, point: Rect) -> Settings | None:
    texts = _texts_of(sight, label)
    for text in texts:
        if _only(await sight.targets(frame, {"text": text}), label.box):
            return {"text": text}
    async for place in places(sight, frame, label.box):
        for text in texts:
            if _only(await sight.targets(frame, {"text": text} | place), label.box):
                return {"text": text} | place
    return await _place_of(sight, frame, label.box, point)


async def control_at(
    sight: Sight,
    frame: Frame,
    point: Rect,
    kinds: Sequence[Kind] = KINDS,
    views: Sequence[Frame] = (),
) -> NamedControl | None:
    """The control at a point, and the settings that find it.

    Hover, focus and selection can hide a control's outline. `views` are the frames to look for it
    on, the best first, provided that `frame` has its label in the same place.
    """
    for view in views or [frame]:
        labels = await sight.labels(view, point.grown(700, 200))
        labels = [each for each in labels if len(each.text) > 1 and _may_label(each.box, point)]
        labels.sort(key=lambda each: gap(each.box, point)[0] / 8 + gap(each.box, point)[1])
        for label, control in await _owners(view, labels[:_MOST_LABELS], point, kinds):
            if view is not frame and not is_drawn_in(view, frame, label.box):
                continue
            # What stands before a table's box is another cell, and will differ.
            if control.kind == "box" and (
                cell := await _control_in_cell(sight, view, point, kinds)
            ):
                return cell
            if settings := await _field_settings(sight, view, label, control, kinds):
                return NamedControl(settings, control, view)
    return await _control_in_cell(sight, frame, point, kinds)


async def places(sight: Sight, frame: Frame, box: Rect) -> AsyncIterator[Settings]:
    """Ways to say where a box is, by the unique texts near it. Those of its own row come first."""
    wording, given = Wording(sight.host), 0
    labels = [
        each
        for each in await sight.labels(frame, box.grown(frame.width, 20 * box.h))
        if each.is_worded and each.is_sure and not each.box.overlaps(box)
        if not time_spans(each.text) and not wording.names_host(each.text)
    ]
    level = [each for each in labels if is_level(each.box, box)]
    column = [each for each in labels if each not in level and gap(each.box, box)[0] < 3 * box.h]
    # A table's first column says which row it is. In a form, the nearest text does.
    is_table = sum(each.box.x < box.x for each in level) > 2
    level.sort(key=lambda e: (e.box.x > box.x, e.box.x if is_table else gap(e.box, box)[0]))
    column.sort(key=lambda each: (each.box.y > box.y, gap(each.box, box)[1]))
    for label in (*level[:_MOST_ANCHORS], *column[: 4 * _MOST_ANCHORS]):
        if not _only(await sight.targets(frame, {"text": label.text}), label.box):
            continue
        if label in level:
            # Text that is level with it may belong to another pane.
            if not await sight.in_place(frame, {"row": label.text}, [Match(box)]):
                continue
            if is_table:
                yield {"row": label.text}
            yield {"right_of" if label.box.x < box.x else "left_of": label.text}
        else:
            yield {"below" if label.box.y < box.y else "above": label.text}
        if (given := given + 1) == _MOST_ANCHORS:
            return


def _texts_of(sight: Sight, label: Label) -> list[str]:
    """A count or a time in a label, as in "Inbox (3)", is left out if the rest will do."""
    wording, whole = Wording(sight.host), " ".join(label.text.split()[:_MOST_WORDS])
    if wording.only_counts_differ(whole) and len(part := wording.lasting_part(whole)) > 2:
        return [part, whole]
    return [] if wording.is_clock(whole) else [whole]


def _only(found: list[Rect], box: Rect) -> bool:
    return len(found) == 1 and found[0].overlaps(box)


def _is_field(control: Control, label: Label | None) -> bool:
    """Whether a text in it is its value, and not a button's name or an entry of a menu or list."""
    if control.box.h > 4 * control.label.h:
        return False
    if label is None:
        return True
    text = label.box
    is_at_start = text.x - control.box.x < 2 * text.h < control.box.right - text.right - text.h
    is_beside = is_level(control.label, control.box) or abs(control.label.x - text.x) < 2 * text.h
    return control.kind == "box" and is_at_start and is_beside and control.box.contains(text)


def _may_label(label: Rect, point: Rect) -> bool:
    across, down = gap(label, point)
    return down <= 1.5 * label.h or (label.y < point.y and down < 12 * label.h and across < 700)


async def _owners(
    frame: Frame, labels: list[Label], point: Rect, kinds: Sequence[Kind]
) -> list[tuple[Label, Control]]:
    def is_hit(control: Control) -> bool:
        if control.kind == "group":
            return any(map(is_hit, control.members))
        if control.kind == "box":
            return control.box.grown(1, 1).contains(point)
        is_beside = gap(control.box, control.label)[0] < 2 * control.box.h
        area = control.box.joined(control.label) if is_beside else control.box
        return any(each.grown(3, 3).contains(point) for each in (area, control.label))

    def owners(form: Form) -> list[tuple[Label, Control]]:
        found = [
            (label, control)
            for label in labels
            for control in likeliest(form, [label.box], kinds)
            if is_hit(control)
        ]
        # Words in a box may be its value, so they are its label only if it has no other.
        return sorted(found, key=lambda each: each[1].box.overlaps(each[0].box))

    return await examine(frame, owners)


async def _field_settings(
    sight: Sight, frame: Frame, label: Label, control: Control, kinds: Sequence[Kind]
) -> Settings | None:
    async def finds_it(settings: Settings) -> bool:
        return _only([c.box for c in await sight.controls(frame, settings, kinds)], control.box)

    field = {"field": " ".join(label.text.split()[:_MOST_WORDS])}
    if await finds_it(field):
        return field
    if await sight.controls(frame, field, kinds):
        async for place in places(sight, frame, label.box):
            if await finds_it(field | place):
                return field | place
    return None


async def _control_in_cell(
    sight: Sight, frame: Frame, point: Rect, kinds: Sequence[Kind]
) -> NamedControl | None:
    """In a table, a control goes by its column's heading and a text of its row."""
    boxes = await examine(
        frame, lambda form: [b.whole for b in form.boxes] + [t.box for t in form.toggles]
    )
    box = next((each for each in boxes if each.contains(point)), None)
    if box is None or sum((each.x, each.w) == (box.x, box.w) for each in boxes) < 3:
        return None
    above = await sight.labels(frame, Rect(box.x, 0, box.w, box.y))
    column = [each for each in boxes if (each.x, each.w) == (box.x, box.w)]
    top = min(each.y for each in column)
    headings = [e for e in above[::-1] if e.is_worded and 0 <= top - e.box.bottom < 3 * box.h]
    level = await sight.labels(frame, Rect(0, box.y, box.x, box.h))
    if not headings or len(level) < 3:
        return None
    async for place in places(sight, frame, box):
        for heading in headings[:2] if "row" in place else ():
            settings = {"field": heading.text} | place
            found = await sight.controls(frame, settings, kinds)
            if _only([each.box for each in found], point):
                return NamedControl(settings, found[0], frame)
    return None


def _is_plain_between(frame: Frame, point: Rect, text: Rect) -> bool:
    """Whether no border and no icon lies between a point and a text."""
    x = min(max(point.x, text.x - 3), text.right + 2)
    y = min(max(point.y, text.y - 2), text.bottom + 1)
    across = picture_of(frame, point.joined(point._replace(x=x)).clipped(frame.bounds))
    down = picture_of(frame, Rect(x, point.y, 1, 1).joined(Rect(x, y, 1, 1)).clipped(frame.bounds))
    path = [each.reshape(-1, 1, 3) for each in (across, down)]
    return all((rgb_distance(each[1:], each[:-1]) <= _EDGE).all() for each in path)


def _icon_at(frame: Frame, point: Rect) -> Rect | None:
    """The box around the small shape under a point, or just beside it."""
    area = point.grown(_ICON_REACH, _ICON_REACH).clipped(frame.bounds)
    picture = picture_of(frame, area)
    edges = np.zeros(picture.shape[:2], bool)
    edges[:, 1:] |= rgb_distance(picture[:, 1:], picture[:, :-1]) > 3 * _EDGE
    edges[1:] |= rgb_distance(picture[1:], picture[:-1]) > 3 * _EDGE
    shapes = [
        each.moved(area.x, area.y)
        for each in blobs(edges)
        if each.x and each.y and each.right < area.w and each.bottom < area.h
    ]
    # A button's outline changes with hover and focus, so what is inside it is better.
    shapes = [one for one in shapes if not any(_frames(one, other) for other in shapes)]
    nearest = min(shapes, key=lambda each: max(gap(each, point)), default=None)
    if nearest is None or max(gap(nearest, point)) > 12:
        return None
    icon = nearest
    for _ in range(4):
        icon = reduce(Rect.joined, (each for each in shapes if max(gap(each, icon)) <= 3))
    return icon


def _frames(outline: Rect, other: Rect) -> bool:
    return outline.grown(-4, -4).contains(other) and other.area > 64


async def _place_of(sight: Sight, frame: Frame, box: Rect, point: Rect) -> Settings | None:
    async for place in places(sight, frame, box):
        found = await sight.targets(frame, place)
        is_its_size = len(found) == 1 and found[0].area <= 4 * box.joined(point).grown(4, 4).area
        if is_its_size and box.grown(4, 4).has_point(*found[0].centre):
            # Far from its anchor, something else may come between on a wider screen.
            anchor = await sight.targets(frame, {"text": next(iter(place.values()))})
            if "right_of" in place or max(gap(anchor[0], box)) < 4 * anchor[0].h:
                return place
    return None


async def _by_picture(sight: Sight, press: Press, thing: Rect | None) -> Step | None:
    assert thing
    box = thing.grown(2, 2).clipped(press.before.bounds)
    frames = [each for each in press.earlier if is_drawn_in(press.before, each, box)]
    # The oldest frame is the likeliest to show it as it is without the pointer on it.
    frame = frames[-1] if frames else press.before
    picture = await png(frame, box)
    try:
        found = await find_image(frame, template_of(picture))
    except FleetError:
        return None
    if _only([each.box for each in found], box):
        return Step("click", {}, image=picture)
    async for place in places(sight, frame, box):
        if _only(await sight.in_place(frame, place, found), box):
            return Step("click", place, image=picture)
    return None
