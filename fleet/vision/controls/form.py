"""All that a frame shows of a form: its boxes, underlines, toggles and lines of text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from fleet.screen import Frame, Rect, to_rgb
from fleet.vision import layout
from fleet.vision.controls.boxes import Box, boxes_between, find_boxes, find_underlines
from fleet.vision.controls.control import Control
from fleet.vision.controls.surfaces import Picture, Surfaces, extent, ink_of, part, picture_of
from fleet.vision.controls.toggles import find_toggles
from fleet.vision.work import Memo, Workers

T = TypeVar("T")

_Shapes = tuple[list[Box], list[Rect], list[Control], list[Rect]]

_workers = Workers("controls", 2)
_shapes: Memo[_Shapes] = Memo(2, lambda shapes: 200 * (len(shapes[0]) + len(shapes[3])))


@dataclass(frozen=True, slots=True)
class Form:
    picture: Picture
    boxes: list[Box]
    underlines: list[Rect]
    toggles: list[Control]
    texts: list[Rect]


async def examine(frame: Frame, question: Callable[[Form], T]) -> T:
    """Answer a question about the form on a frame, in a worker thread."""

    def answer() -> T:
        # A view, because copying a whole screen takes longer than most questions.
        picture = to_rgb(frame.pixels())
        shapes = _shapes.get(frame.content_key(), lambda: _shapes_of(frame, picture_of(frame)))
        return question(Form(picture, *shapes))

    return await _workers.run(answer)


def is_level(text: Rect, other: Rect) -> bool:
    return other.y - 1 <= text.centre[1] <= other.bottom + 1


def _shapes_of(frame: Frame, picture: Picture) -> _Shapes:
    surfaces = Surfaces(picture)
    toggles = find_toggles(surfaces)
    boxes = find_boxes(surfaces, [each.box for each in toggles])
    underlines = find_underlines(picture, boxes)
    for box in boxes_between(picture, underlines):
        inside = [*(each.whole for each in boxes), *(each.box for each in toggles)]
        if not any(map(box.whole.overlaps, inside)):
            boxes.append(box)
        underlines = [line for line in underlines if not line.overlaps(box.whole.grown(0, 2))]
    # What looks like a toggle in a field is its selection, its button or its icon.
    fields = [each.whole.grown(3, 0) for each in boxes if not each.is_cell]
    toggles = [
        each
        for each in toggles
        if not any(
            box.contains(each.box) or (box.overlaps(each.box) and each.box.x > box.centre[0])
            for box in fields
        )
    ]
    whole = [line.box for line in layout.lines_of(frame)]
    lines = [
        line if line in whole else _without_margins(picture, line)
        for line in without_toggles(whole, toggles)
    ]
    texts = [line for line in lines if line.w > line.h / 2]  # The rest are sides of things.
    return boxes, underlines, toggles, texts


def _without_margins(picture: Picture, text: Rect) -> Rect:
    """What is left of a line beside a toggle begins or ends with the gap between them."""
    ink = extent(ink_of(part(picture, text)), text) or text
    return text._replace(x=ink.x, w=ink.w)


def without_toggles(texts: list[Rect], toggles: list[Control]) -> list[Rect]:
    """A line of text may have taken in a toggle as one of its letters."""
    for toggle in toggles:
        texts = [piece for text in texts for piece in _without(text, toggle.box)]
    return texts


def _without(text: Rect, toggle: Rect) -> list[Rect]:
    if not text.overlaps(toggle):
        return [text]
    before = text._replace(w=toggle.x - 3 - text.x)
    after = Rect(toggle.right + 3, text.y, text.right - toggle.right - 3, text.h)
    return [each for each in (before, after) if each.w > 3]
