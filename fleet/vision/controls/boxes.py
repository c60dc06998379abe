"""Finding the boxes that may be fields: outlined, filled, or only underlined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fleet.screen import Rect
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.surfaces import (
    Picture,
    Surfaces,
    blobs,
    extent,
    filled,
    ink_of,
    part,
    usual_colour,
)
from fleet.vision.edges import runs

_LOWEST = 12
_NARROWEST = 22
_SHORTEST_LINE = 41
_BORDER = 6
_GRIP = 20
_SHADING = 14
_OTHER_GROUND = 80


@dataclass(frozen=True, slots=True)
class Box:
    inside: Rect
    button: Rect | None = None
    """A button that is joined to its right end."""
    is_cell: bool = False
    """Whether it shares a side with another box, as the cells of a table do."""

    @property
    def whole(self) -> Rect:
        return self.inside.joined(self.button) if self.button else self.inside


def find_boxes(surfaces: Surfaces, toggles: Sequence[Rect]) -> list[Box]:
    """The innermost rectangles. One that holds another control is a panel, and is left out."""
    found = [
        box
        for number, box in surfaces.at_least(_NARROWEST, _LOWEST)
        if box.area < surfaces.bounds.area * 0.6 and _is_rectangle(surfaces, number, box)
    ]
    found += _faint_boxes(surfaces)
    found = list(dict.fromkeys(_with_both_halves(surfaces.picture, box) for box in found))
    # A border is a surface too. Of the rings around one field, keep what is in the middle.
    found = [box for box in found if not any(_is_border_of(box, other) for other in found)]
    found = [box for box in found if not any(each.grown(2, 2).contains(box) for each in toggles)]
    plain = [
        box
        for box in found
        if not any(_is_selection(surfaces.picture, box, other) for other in found)
    ]
    innermost = [
        box
        for box in plain
        if not any(_is_panel_for(surfaces.picture, box, other) for other in plain)
        and not any(_is_panel_for_toggle(surfaces.picture, box, each) for each in toggles)
    ]
    outermost = [
        box
        for box in innermost
        if not any(other != box and other.contains(box) for other in innermost)
    ]
    boxes = [
        Box(box, _button_beside(surfaces, box), any(_share_a_side(box, each) for each in plain))
        for box in _rows_joined(list(dict.fromkeys(outermost)))
    ]
    buttons = [each.button.grown(2, 2) for each in boxes if each.button]
    return [
        replace(each, is_cell=each.is_cell and not each.button)
        for each in boxes
        if not any(button.contains(each.inside) for button in buttons)
    ]


def find_underlines(picture: Picture, boxes: Sequence[Box]) -> list[Rect]:
    """The thin level lines that are no side of a box."""
    if len(picture) < 8:
        return []
    middle = picture[3:-3]
    ridge = (rgb_distance(middle, picture[:-6]) > 14) & (rgb_distance(middle, picture[6:]) > 14)
    # The rim of a coloured button has other colours on its two sides.
    ridge &= rgb_distance(picture[:-6], picture[6:]) < _OTHER_GROUND
    long = cv2.morphologyEx(
        ridge.astype(np.uint8), cv2.MORPH_OPEN, np.ones((1, _SHORTEST_LINE), np.uint8)
    )
    lines = [line._replace(y=line.y + 3) for line in blobs(long > 0) if line.h <= 4]
    sides = [each.whole.grown(0, _BORDER) for each in boxes]
    return [line for line in lines if not any(line.overlaps(side) for side in sides)]


def boxes_between(picture: Picture, lines: Sequence[Rect]) -> list[Box]:
    """A pale outline with round corners may enclose no surface, but its top has sides."""
    boxes = []
    for top in (each for each in lines if _has_sides(picture, each)):
        below = (each for each in lines if _LOWEST < each.y - top.y < 80)
        ends = [e.y for e in below if abs(e.x - top.x) <= _BORDER and abs(e.w - top.w) <= 12]
        if ends:
            # The lines end where the corners begin.
            boxes.append(Box(Rect(top.x - 2, top.bottom, top.w + 4, min(ends) - top.bottom)))
    return boxes


def _has_sides(picture: Picture, line: Rect) -> bool:
    sides = (part(picture, Rect(x - 10, line.y + 10, 20, 12)) for x in (line.x, line.right))
    return all(
        len(side) and (rgb_distance(side[:, 1:], side[:, :-1]) > 14).all(axis=0).any()
        for side in sides
    )


def is_button(picture: Picture, box: Rect, text_height: int) -> bool:
    """Whether its text stands in the middle. A field's text starts at one side."""
    inner = box.grown(-3, -3)
    text = extent(ink_of(part(picture, inner)), inner)
    if text is None or text.w <= 3 or box.h > 5 * text_height:
        return False
    left, right = text.x - box.x, box.right - text.right
    if abs(left - right) > 2 + text_height // 4 or arrow_in(picture, box, text_height):
        return False
    return left > 2 * text_height or (left > max(4, text_height / 2) and box.w < 20 * text_height)


def arrow_in(picture: Picture, box: Rect, text_height: int) -> Rect | None:
    """A small icon that stands alone at the right end of a box."""
    inner = box.grown(-1, -max(2, box.h // 8))
    ink = ink_of(part(picture, inner))
    # Round corners and separators reach the top or the bottom, and an icon does not.
    columns = runs(ink.any(axis=0) & ~(ink[0] & ink[-1])) if ink.size else []
    columns = [each for each in columns if each[1] < inner.w]
    if not columns:
        return None
    start, end = columns[-1]
    gap = start - columns[-2][1] if len(columns) > 1 else start
    icon = extent(ink[:, start:end], inner._replace(x=inner.x + start))
    if not icon or not 5 <= icon.w <= 2.2 * text_height or box.right - icon.right > 3 * text_height:
        return None
    if icon.x < box.centre[0] or icon.w < 0.5 * icon.h:
        return None
    is_flat = icon.w >= 1.25 * icon.h and gap >= 3
    is_digit = icon.w < 0.8 * icon.h and icon.h <= text_height
    return icon if is_flat or (gap >= 0.8 * text_height and not is_digit) else None


def without_grip(picture: Picture, area: Rect) -> Rect:
    """A browser marks the corner by which a text area is resized. That mark is no text."""
    side = Rect(area.right - _GRIP, area.y + _BORDER, _GRIP, area.h - _BORDER)
    mark = extent(
        part(ink_of(part(picture, area)), side._replace(x=side.x - area.x, y=_BORDER)), side
    )
    is_grip = mark and mark.x > side.x and mark.h < _GRIP and area.bottom - mark.bottom <= 4
    return area._replace(w=mark.x - 1 - area.x) if mark and is_grip and area.w > 3 * _GRIP else area


def _is_rectangle(surfaces: Surfaces, number: int, box: Rect) -> bool:
    solid = filled(surfaces.mask(number, box))
    if solid.mean() >= 0.86:
        return True
    # Text or a selection that touches the border takes a bite out of the surface.
    sides = (solid[0], solid[-1], solid[:, 0], solid[:, -1])
    return bool(solid.mean() >= 0.5 and sum(side.mean() > 0.8 for side in sides) >= 3)


def _with_both_halves(picture: Picture, box: Rect) -> Rect:
    """A glossy control changes its shade halfway down, in the middle of its text."""
    if box.h > 32 or box.w < 3 * box.h or box.y < 2 or box.bottom + 2 > len(picture):
        return box
    strip = picture[:, box.x + _BORDER : box.right - _BORDER]

    def cuts_text(y: int) -> bool:
        inked = ink_of(strip[y - 2 : y]).all(axis=0) & ink_of(strip[y : y + 2]).all(axis=0)
        return bool(3 <= inked.sum() < 0.5 * box.w)

    def end_of_shade(y: int, step: int) -> int:
        for row in range(y, y + step * (box.h + 4), step):
            if not 0 <= row + step < len(picture):
                break
            if (
                np.median(rgb_distance(strip[row], strip[row + step])) > _SHADING
                and abs(row - y) > 2
            ):
                return row
        return y

    top = end_of_shade(box.y, -1) if cuts_text(box.y) else box.y
    bottom = end_of_shade(box.bottom - 1, 1) + 1 if cuts_text(box.bottom) else box.bottom
    return box._replace(y=top, h=bottom - top)


def _is_border_of(box: Rect, other: Rect) -> bool:
    return box != other and box.contains(other) and other.grown(_BORDER, _BORDER).contains(box)


def _is_selection(picture: Picture, box: Rect, around: Rect) -> bool:
    """Whether `box` is the coloured ground of selected text, which fills it from end to end."""
    if box == around or not around.contains(box) or box.h > 64:
        return False
    inked = ink_of(part(picture, box.grown(0, -2))).sum(axis=0)
    gaps = [end - start for start, end in runs(inked == 0)]
    return max(gaps, default=0) <= max(6, box.h // 2) and not _has_border(picture, box, around)


def _has_border(picture: Picture, box: Rect, around: Rect) -> bool:
    beside = picture[[box.y - 1, min(box.bottom, len(picture) - 1)], box.right - 4]
    grounds = [_rim_colour(picture, around)]
    if around.h > 3 * box.h:
        # The rim of a panel may be a line in the colour of the fields' borders.
        grounds.append(usual_colour(part(picture, around)[::4, ::4]))
    return any(rgb_distance(beside, ground).min() > 8 for ground in grounds)


def _rim_colour(picture: Picture, box: Rect) -> Picture:
    inside = part(picture, box)
    return usual_colour(np.concatenate([inside[0], inside[-1]]))


def _faint_boxes(surfaces: Surfaces) -> list[Rect]:
    """Boxes so pale that at their round corners they run into the surface behind them."""
    picture, square = surfaces.picture, np.ones((3, 3), np.uint8)
    spread = np.asarray(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, square), np.uint8)
    flat = rgb_distance(spread, np.zeros(3, np.uint8)) < 3
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(flat.astype(np.uint8), connectivity=4)
    found = []
    for number, (x, y, w, h, _) in enumerate(stats.tolist()):
        box = Rect(x, y, w, h)
        if number and w >= 40 and h >= _LOWEST and surfaces.bounds.contains(box.grown(4, 4)):
            behind = surfaces.numbers[[y - 3, box.bottom + 2], x + w // 2]
            same = (behind == surfaces.numbers[y, x + w // 2]).all()
            if same and filled(part(numbers, box) == number).mean() > 0.9:
                found.append(box.grown(1, 1))
    return found


def _is_panel_for(picture: Picture, box: Rect, other: Rect) -> bool:
    if box == other or not box.contains(other):
        return False
    at_end = box.right - other.right
    is_end_button = other.w < 2 * other.h and at_end < other.h and box.h < 2 * other.h
    is_scroll_bar = other.w < 40 and at_end < 2 * _BORDER
    return not (is_end_button or is_scroll_bar or _is_row_of(picture, box, other))


def _is_row_of(picture: Picture, box: Rect, row: Rect) -> bool:
    """Whether `row` is the selected entry of a list: wide, borderless, and tight on its text."""
    if row.w < 0.7 * box.w or box.h < 2 * row.h or row.h > 64:
        return False
    if row.w >= box.w - 2 * _BORDER:
        return True
    text = extent(ink_of(part(picture, row)), row)
    return text is not None and row.h <= 2.2 * text.h and not _has_border(picture, row, box)


def _is_panel_for_toggle(picture: Picture, box: Rect, toggle: Rect) -> bool:
    """In a box of one line, a round shape at the right end is an icon, such as one that clears."""
    is_icon = box.right - toggle.right < 2 * toggle.h and box.h < 3.5 * toggle.h
    is_icon &= toggle.w < 1.4 * toggle.h
    if not box.contains(toggle) or is_icon or box.h < toggle.h + 4:
        return False
    # A square with no words after it, at the start of one line, is a short selected text.
    rest = Rect(toggle.right + 3, toggle.y, box.right - toggle.right - 6, toggle.h)
    is_at_start = toggle.x - box.x < toggle.h and box.h < 2.5 * toggle.h and box.w > 2 * box.h
    return not is_at_start or bool(ink_of(part(picture, rest)).any())


def _share_a_side(box: Rect, other: Rect) -> bool:
    level = abs(box.y - other.y) <= 1 and abs(box.h - other.h) <= 1 and other.w > 2 * other.h
    return level and 0 <= max(box.x - other.right, other.x - box.right) <= 3


def _rows_joined(boxes: list[Rect]) -> list[Rect]:
    """The selected row of a list cuts it into parts, with no border between them."""
    joined: list[Rect] = []
    for box in sorted(boxes, key=lambda each: each.y):
        for at, above in enumerate(joined):
            alike = abs(above.x - box.x) <= 2 and abs(above.right - box.right) <= 2
            if alike and -2 <= box.y - above.bottom <= 0:
                joined[at] = above.joined(box)
                break
        else:
            joined.append(box)
    return joined


def _button_beside(surfaces: Surfaces, box: Rect) -> Rect | None:
    """The narrow surface, with an icon on it, that follows the right side at once."""
    if box.h > 80 or box.w < box.h:
        return None
    beside = Rect(box.right, box.y + 2, 5, box.h - 4)
    for number in np.unique(part(surfaces.numbers, beside)).tolist():
        other = Rect(*surfaces.boxes[number].tolist())
        fits = other.x >= box.right and box.grown(3 * box.h, 3).contains(other)
        if fits and 8 <= other.w <= 1.8 * box.h and other.h >= 0.35 * box.h:
            return Rect(other.x, box.y, other.w, box.h)
    return None
