"""What lies in a place that is given relative to a text, such as "right of Total"."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from fleet.screen import Frame, Rect
from fleet.vision.edges import Edges, edges_of
from fleet.vision.match import Match, in_reading_order
from fleet.vision.passage import is_in
from fleet.vision.rows import in_row, is_level, share_columns
from fleet.vision.text import Word, labels, read, text_of
from fleet.vision.work import Workers

# In heights of the anchor's text. A taller box with something in it is a panel, not a control.
_TALLEST_CONTROL = 5

_workers = Workers("places", 2)


@dataclass(frozen=True, slots=True)
class Place:
    """A place on one frame."""

    frame: Frame
    anchors: Mapping[str, Rect]
    """For `row`, `right_of`, `left_of`, `above` or `below`, the box of the text that it names."""
    languages: Sequence[str] = ()
    thorough: bool = False

    async def keep(self, matches: Sequence[Match]) -> list[Match]:
        """Those of the matches that lie here."""
        if not matches:
            return []
        return await _workers.run(self._keep, await self._labels(), matches)

    async def things(self, *, to_read: bool = False) -> list[Match]:
        """The texts, boxes, empty cells and icons that lie here, the nearest first.

        With `to_read`, icons are left out, and each box is the area in which the thing has text.
        """
        every = await self._labels()
        texts = [part for label in every for part in await self._without_anchors(label)]

        def find() -> list[Match]:
            things = _things(edges_of(self.frame), texts, list(self.anchors.values()), to_read)
            return sorted(self._keep(every, things), key=lambda each: self.distance(each.box))

        return await _workers.run(find)

    def distance(self, box: Rect) -> tuple[int, int]:
        """How far a box is in the directions that were named, and how far across them."""
        along = across = 0
        for relation, anchor in self.anchors.items():
            gaps = _gap_across(anchor, box), _gap_down(anchor, box)
            if relation in ("above", "below"):
                # Things on one line are equally far, though their letters differ in height.
                along, across = along + gaps[1] + gaps[0] // 8, across + gaps[0]
            elif relation != "row" or not self.anchors.keys() & {"above", "below"}:
                # In a row and under a heading, the heading alone says which thing is meant.
                along, across = along + gaps[0], across + gaps[1]
        return along, across

    async def _labels(self) -> list[Match]:
        return await labels(self.frame, languages=self.languages, thorough=self.thorough)

    async def _without_anchors(self, label: Match) -> list[Match]:
        """In "Order number: 17", the 17 is a thing of its own."""
        anchor = next((each for each in self.anchors.values() if _holds(each, label.box)), None)
        if anchor is None:
            return [label]
        reading = await read(
            self.frame, label.box, languages=self.languages, thorough=self.thorough
        )
        parts = []
        for words in (
            [word for word in reading.words if word.box.centre[0] < anchor.x],
            _before_next_label([w for w in reading.words if w.box.centre[0] > anchor.right]),
        ):
            if words := [word for word in words if word.text not in (":", "=", "*")]:
                box = reduce(Rect.joined, (word.box for word in words))
                parts.append(Match(box, text_of(words)))
        return parts

    def _keep(self, every: list[Match], matches: Sequence[Match]) -> list[Match]:
        edges, texts = edges_of(self.frame), [each.box for each in every]
        boxes = [each.box for each in matches]

        def lies(relation: str, anchor: Rect, box: Rect) -> bool:
            x, y = box.centre
            if relation in ("above", "below"):
                beyond = y < anchor.y if relation == "above" else y >= anchor.bottom
                return beyond and _in_column(texts, anchor, box)
            if (relation == "right_of" and x < anchor.right) or (
                relation == "left_of" and x >= anchor.x
            ):
                return False
            if relation != "row" and share_columns(anchor, box) and not is_level(anchor, box):
                return False
            return in_row(edges, texts, anchor, box, boxes)

        return [
            match
            for match in matches
            if all(lies(relation, anchor, match.box) for relation, anchor in self.anchors.items())
        ]


def _before_next_label(words: list[Word]) -> list[Word]:
    """In "Encoding: UTF-8  Lines: 1", the next label begins at the widest gap before its colon."""
    ends = [at for at, word in enumerate(words) if at and re.search(r"[^\W\d]:$", word.text)]
    if not ends:
        return words
    cut = max(range(1, ends[0] + 1), key=lambda at: words[at].box.x - words[at - 1].box.right)
    return words[:cut]


def _holds(anchor: Rect, label: Rect) -> bool:
    return share_columns(anchor, label) and is_level(anchor, label)


def _gap_across(one: Rect, other: Rect) -> int:
    return max(0, one.x - other.right, other.x - one.right)


def _gap_down(one: Rect, other: Rect) -> int:
    return max(0, one.y - other.bottom, other.y - one.bottom)


def _in_column(labels: Sequence[Rect], anchor: Rect, box: Rect) -> bool:
    """A heading has all that no other heading on its line has a better claim to."""
    own = reduce(Rect.joined, (each for each in labels if _holds(anchor, each)), anchor)
    if share_columns(own, box):
        return True
    headings = [each for each in labels if is_level(each, anchor) and not each.overlaps(own)]
    beside = [each for each in labels if is_level(each, box) and not each.overlaps(box)]
    if headings and any(share_columns(each, own) for each in beside):
        return False
    # A number may stand at the far end of its column, nearer to the next heading than to its own.
    return not any(
        _gap_across(heading, box) < _gap_across(own, box)
        and (
            share_columns(heading, own.joined(box))
            or not any(share_columns(heading, each) for each in beside)
        )
        for heading in headings
    )


def _things(edges: Edges, texts: list[Match], anchors: list[Rect], to_read: bool) -> list[Match]:
    size = min(anchor.h for anchor in anchors)
    worded = [each for each in texts if sum(map(str.isalnum, each.text)) > 1]
    lettering = [each.box.grown(3, 3) for each in texts] + [
        # The colon after an anchor is a part of it.
        Rect(each.x - 3, each.y - 3, each.w + 3 + each.h * 2 // 3, each.h + 6)
        for each in anchors
    ]
    shapes = [
        shape
        for shape in edges.shapes
        if min(shape.box.w, shape.box.h) >= max(4, size // 3)
        and not any(each.contains(shape.box) for each in lettering)
    ]
    contents = [each.box for each in texts] + [each.box for each in shapes] + anchors
    things: list[Match] = []
    for box, holes in sorted(shapes, key=lambda shape: -shape.box.area):
        if any(each.box.contains(box) for each in things):
            continue
        is_panel = (
            any(is_in(anchor, box) for anchor in anchors)
            or sum(is_in(each.box, box) for each in worded) > 1
            or (
                box.h > _TALLEST_CONTROL * size
                and any(each != box and box.contains(each) for each in contents)
            )
        )
        if is_panel:
            things += [
                Match(hole)
                for hole in holes
                if size <= hole.h <= _TALLEST_CONTROL * size
                and hole.w >= 2 * size
                and not any(is_in(each, hole) for each in contents if each.area < box.area)
            ]
        elif inside := [each.text for each in texts if is_in(each.box, box)]:
            things.append(Match(box, " ".join(inside)))
        # An empty field has a value too. A slider has none, but its number may follow.
        elif not to_read or (box.w >= 2 * box.h and any(2 * h.area > box.area for h in holes)):
            things.append(Match(box))
    free = [text for text in texts if not any(is_in(text.box, t.box) for t in things)]
    if to_read:
        things = [Match(_text_area(each.box, texts), each.text) for each in things]
        free = [Match(each.box.grown(2, 2), each.text) for each in free]
    return in_reading_order(things + free)


def _text_area(box: Rect, texts: list[Match]) -> Rect:
    """The inside of a box, without its border, and without a drop-down's arrow."""
    inside = [each for each in texts if is_in(each.box, box)]
    worded = [each for each in inside if len(each.text) > 1] or inside
    if not worded:
        return box.grown(-3, -3) if min(box.w, box.h) > 6 else box
    return reduce(Rect.joined, (each.box for each in worded)).grown(2, 2)
