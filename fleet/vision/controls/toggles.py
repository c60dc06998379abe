"""Checkboxes, radio buttons and switches: finding them, and telling whether they are on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from fleet.screen import Frame, Rect
from fleet.screen.tiles import rgb_distance
from fleet.vision.controls.control import Control, Kind
from fleet.vision.controls.surfaces import (
    Mask,
    Picture,
    Surfaces,
    extent,
    filled,
    ink_of,
    part,
    picture_of,
    usual_colour,
)
from fleet.vision.edges import runs

_SMALLEST, _TALLEST, _WIDEST = 9, 84, 140
_FAINT = 10
_MARK, _PALE_MARK = 60, 30


def find_toggles(surfaces: Surfaces) -> list[Control]:
    """The small, solid and regular shapes that stand alone."""
    is_small = (surfaces.boxes[:, 2] <= _WIDEST) & (surfaces.boxes[:, 3] <= _TALLEST)
    small = is_small[surfaces.numbers]
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(small.astype(np.uint8))
    toggles: list[Control] = []
    crowded: list[Control] = []
    for number, (x, y, w, h, pixels) in enumerate(stats.tolist()):
        if number and _SMALLEST <= h <= _TALLEST and 0.8 * h <= w <= 3 * h and pixels > 2.4 * h:
            box = Rect(x, y, w, h)
            toggle = _toggle_at(surfaces.picture, box, part(numbers, box) == number)
            if toggle:
                is_alone = _stands_alone(surfaces.picture, small, toggle.box, box)
                (toggles if is_alone else crowded).append(toggle)
    toggles += [each for each in crowded if any(_is_sibling(each, other) for other in toggles)]
    for each in (*_on_buttons(surfaces), *_in_cells(surfaces)):
        if not any(each.box.overlaps(other.box) for other in toggles):
            toggles.append(each)
    for box, _ in _tracks(surfaces):
        if not any(each.kind == "switch" and each.box.overlaps(box) for each in toggles):
            toggles = [each for each in toggles if not each.box.overlaps(box)]
            toggles.append(Control("switch", box, box))
    return _with_papers(surfaces.picture, toggles)


def is_on(frame: Frame, toggle: Control) -> bool | None:
    """None if the picture does not tell, as with a checkbox that is partly checked."""
    around = toggle.box.grown(3, 3).clipped(frame.bounds)
    picture = picture_of(frame, toggle.box)
    if toggle.kind == "switch":
        tracks = {is_right for _, is_right in _tracks(Surfaces(picture_of(frame, around)))}
        return tracks.pop() if len(tracks) == 1 else _knob_is_right(picture)
    if (state := _has_mark(picture, toggle.kind)) is not False:
        return state
    if toggle.paper:
        like_paper = rgb_distance(picture[len(picture) // 2], np.array(toggle.paper, np.uint8)) < 20
        if _middle_run(like_paper) >= 0.7 * len(like_paper):
            return False
    return _is_filled(picture, _colour_around(picture_of(frame, around)), toggle.kind)


def _on_buttons(surfaces: Surfaces) -> Iterator[Control]:
    """Plain squares and discs on a button, which is small too and so forms one blob with them."""
    for number, box in surfaces.at_least(11, 11):
        around = box.grown(3, 3)
        if box.h > 32 or abs(box.w - box.h) > 2 or not surfaces.bounds.contains(around):
            continue
        picture, ground = (
            part(surfaces.picture, box),
            _colour_around(part(surfaces.picture, around)),
        )
        if rgb_distance(usual_colour(picture)[None], ground)[0] <= _MARK:
            continue
        # A selection or the hole of a letter has no gap and then words after it.
        after = ink_of(part(surfaces.picture, Rect(box.right + 1, box.y, box.h + 2, box.h)))
        before = ink_of(part(surfaces.picture, Rect(box.x - 8, box.y, 5, box.h)))
        if after[:, :1].any() or not after.any() or before.any():
            continue
        mask = surfaces.mask(number, box)
        solid = np.zeros(mask.shape, np.uint8)
        cv2.fillConvexPoly(solid, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), (1,))
        if mask.mean() > 0.35 and (kind := _kind_of(solid > 0, picture)):
            yield Control(kind, box, box)


def _in_cells(surfaces: Surfaces) -> Iterator[Control]:
    """Squares that are alone in a small cell, and so form one blob with their whole table."""
    for _, cell in surfaces.at_least(_SMALLEST + 4, _SMALLEST + 4):
        if cell.w > _WIDEST or cell.h > _TALLEST or cell.w < 1.5 * cell.h:
            continue
        picture = part(surfaces.picture, cell)
        ink = rgb_distance(picture, _colour_around(picture)) > _PALE_MARK
        box = extent(ink, cell)
        if box and _SMALLEST < box.h < cell.h and abs(box.w - box.h) <= 1:
            solid = filled(part(ink, box._replace(x=box.x - cell.x, y=box.y - cell.y)))
            if solid.mean() > 0.9 and _kind_of(solid, part(surfaces.picture, box)) == "checkbox":
                yield Control("checkbox", box, box)


def _with_papers(picture: Picture, toggles: list[Control]) -> list[Control]:
    """A coloured box with no mark is empty, if another has a mark on that colour."""
    ticked = [
        each.box
        for each in toggles
        if each.kind == "checkbox" and _has_mark(part(picture, each.box), each.kind)
    ]

    def paper_for(toggle: Control) -> tuple[int, ...] | None:
        like = next((box for box in ticked if abs(box.h - toggle.box.h) <= box.h // 6), None)
        return like and tuple(usual_colour(part(picture, like)).tolist())

    return [replace(each, paper=paper_for(each)) for each in toggles]


def _is_sibling(one: Control, other: Control) -> bool:
    """A shape close to its text is still a toggle if its like stands in line with it nearby."""
    (x, y, w, h), box = one.box, other.box
    in_column = (x, w) == (box.x, box.w) and abs(y - box.y) <= 4 * h
    in_row = abs(one.box.centre[1] - box.centre[1]) <= 1 and abs(x - box.x) <= 16 * h
    is_alike = one.kind == other.kind and h >= 12 and abs(h - box.h) <= 1 + h // 16
    return is_alike and (in_column or (in_row and abs(w - h) <= 1))


def _colour_around(picture: Picture) -> Picture:
    return usual_colour(np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]]))


def _toggle_at(picture: Picture, blob: Rect, mask: Mask) -> Control | None:
    ground = _colour_around(part(picture, blob.grown(1, 1)))
    # A soft shadow belongs to the blob, but not to the shape.
    contrast = rgb_distance(part(picture, blob), ground) * mask
    visible = contrast > _FAINT
    # So does the halo of the focus, which is about half as strong as the border inside it.
    strong = filled(contrast > 0.6 * contrast.max())
    is_in_halo = 0.35 < strong.mean() < 0.6 and strong.any(axis=1).mean() > 0.62
    # The knob of a switch is stronger than its track too, but a halo is as high as it is wide.
    is_in_halo &= visible.any(axis=0).sum() < 1.4 * visible.any(axis=1).sum()
    for shape in (*[strong] * bool(is_in_halo), filled(visible), filled(mask), _hull(visible)):
        if (box := extent(shape, blob)) and box.h >= _SMALLEST:
            solid = part(shape, box._replace(x=box.x - blob.x, y=box.y - blob.y))
            if kind := _kind_of(solid, part(picture, box)):
                return Control(kind, box, box)
    return None


def _hull(mask: Mask) -> Mask:
    """A sunken square may show only its top and its left side. One that is cut off lacks a side."""
    height, width = mask.shape
    top, bottom, left, right = (
        side[:2].any(axis=0).mean() > 0.9 for side in (mask, mask[::-1], mask.T, mask.T[::-1])
    )
    is_empty = not mask[3:-2, 3:-2].any() and abs(height - width) <= 1
    return np.full(mask.shape, left and (top or (bottom and right)) and is_empty)


def _kind_of(solid: Mask, picture: Picture) -> Kind | None:
    height, width = solid.shape
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    if abs(width - height) <= 1 and (solid == (abs(rows) + abs(columns) <= 1.1)).mean() > 0.92:
        return "radio"  # Motif and Tk draw a diamond.
    if solid.mean() < 0.68 or (solid != solid[::-1]).mean() > 0.1:
        return None
    if width >= 1.4 * height:
        return "switch" if height >= 12 and _knob_is_right(picture) is not None else None
    if abs(width - height) > 1 + height // 12 or (solid != solid[:, ::-1]).mean() > 0.1:
        return None
    # A circle leaves a seventh of each diagonal free at either end.
    inset = max(1, round(height * 0.12 - 0.5))
    corners = solid[[inset, inset, -1 - inset, -1 - inset], [inset, -1 - inset] * 2]
    return "checkbox" if solid.mean() > 0.9 and corners.all() else "radio"


def _stands_alone(picture: Picture, small: Mask, box: Rect, blob: Rect) -> bool:
    """A round letter has another letter close beside it."""

    # A dotted focus rectangle passes close by: above, below and to the left.
    corners = (Rect(blob.x - 5, y, 6 + box.h // 2, 4) for y in (blob.y - 4, blob.bottom))
    framed = all(part(small, each).any(axis=0).sum() >= 3 + box.h // 4 for each in corners)

    def has_ink(before: float, after: float) -> tuple[bool, bool]:
        left, right = (max(2, round(box.h * share)) for share in (before, after))
        sides = Rect(blob.x - left, box.y, left, box.h), Rect(blob.right, box.y, right, box.h)
        return part(small, sides[0]).sum() > 1 and not framed, part(small, sides[1]).sum() > 1

    strength = _strength_beside_text(picture, box, blob)
    # A word has one ink, so a shape that is much paler than what follows is not its first letter.
    if box.h >= 12 and strength < 0.55 and not has_ink(0.4, 0)[0]:
        return True
    following = extent(part(small, Rect(blob.right, box.y, box.h, box.h)), box)
    if following and has_ink(0, 0.3)[1]:
        is_capital = strength > 0.85 and following.bottom >= box.bottom - 1 and box.w <= box.h
        if is_capital or following.h >= box.h - 1:
            return False
    return not any(has_ink(0.28, 0.17)) and not all(has_ink(0.4, 0.4))


def _strength_beside_text(picture: Picture, box: Rect, blob: Rect) -> float:
    """A shape's contrast as a share of the following text's. 0 if it is filled with a colour."""
    own, after = part(picture, box), part(picture, Rect(blob.right, box.y, box.h, box.h))
    ground = _colour_around(part(picture, blob.grown(1, 1)))
    if not after.size or np.ptp(usual_colour(own)) > 80 + int(np.ptp(ground)):
        return 0
    return int(rgb_distance(own, ground).max()) / max(int(rgb_distance(after, ground).max()), 1)


def _has_mark(picture: Picture, kind: Kind) -> bool | None:
    """None for a dash, which means partly checked."""
    height, width = picture.shape[:2]
    inset = max(2, round(height * (0.3 if kind == "radio" else 0.23)))
    middle = picture[inset : height - inset, inset : width - inset]
    contrast = rgb_distance(middle, usual_colour(middle))
    least = _MARK
    if (contrast > _MARK).sum() < 3:
        # A pale tick may fill half of the middle, so it is measured from the middle's far colour.
        least, values = _PALE_MARK, np.sort(middle.reshape(-1, 3), axis=0)
        if kind == "radio" or (values[-3] - values[2]).max() <= _PALE_MARK + _FAINT:
            return False
    like_centre = rgb_distance(picture, picture[height // 2, width // 2]) <= least
    across, down = _middle_run(like_centre[height // 2]), _middle_run(like_centre[:, width // 2])
    rows = part(like_centre, Rect(inset, inset, *middle.shape[1::-1])).any(axis=1).sum()
    return None if across >= 1.9 * down and rows <= down + 1 else True


def _is_filled(picture: Picture, ground: Picture, kind: Kind) -> bool | None:
    height, width = picture.shape[:2]
    centre = picture[height // 2, width // 2]
    if int(centre.max()) - int(centre.min()) > 50:
        # Some themes fill an empty toggle with colour, so only a dot with a rim of its own is sure.
        is_dot = _middle_run(rgb_distance(picture[height // 2], centre) <= _PALE_MARK) < 0.8 * width
        return True if is_dot else None
    # The middle is plain. It is an empty box if it reaches the border, and else a large dot.
    reach = _middle_run(rgb_distance(picture[height // 2], centre) <= _MARK)
    is_like_page = rgb_distance(centre[None], ground)[0] <= _MARK
    if reach < 0.6 * width:
        ring = picture[height // 2, (width - reach) // 4]
        is_dot = not is_like_page or (kind == "radio" and rgb_distance(ring[None], centre)[0] > 100)
        return True if is_dot else None
    return False if is_like_page or centre.min() > 200 else None


def _middle_run(flags: Mask) -> int:
    return next((end - start for start, end in runs(flags) if start <= len(flags) // 2 < end), 0)


def _tracks(surfaces: Surfaces) -> Iterator[tuple[Rect, bool]]:
    """Switches, and whether each is on, known by the bite that the knob takes out of the track.

    A knob in the page's own colour has no outline but its shadow.
    """
    for number, box in surfaces.at_least(12, 12):
        if box.h > _TALLEST / 2 or not 0.9 * box.h <= box.w <= 1.7 * box.h:
            continue
        mask = surfaces.mask(number, box)
        if mask.mean() < 0.65 or (mask != mask[::-1]).mean() > 0.22:
            continue
        rows = mask[[1, box.h // 2, -2]]
        left, right = rows.argmax(axis=1), rows[:, ::-1].argmax(axis=1)
        for is_right, bitten, rounded in ((False, left, right), (True, right, left)):
            # The shadow falls on the lower half of the bite.
            is_bitten = bitten[1] >= max(bitten[0] + max(2, box.h // 8), bitten[2] - 1)
            if is_bitten and rounded[1] == 0 and min(rounded[0], rounded[2]) >= box.h // 8:
                knob = round(1.15 * box.h)
                whole = Rect(box.x - knob * (not is_right), box.y, box.w + knob, box.h)
                yield whole.grown(0, box.h // 4).clipped(surfaces.bounds), is_right


def _knob_is_right(picture: Picture) -> bool | None:
    """The knob is a round or square surface at one end of the track."""
    height, width = picture.shape[:2]
    surfaces, sides = Surfaces(picture), set()
    for number, box in surfaces.at_least(round(height * 0.4), round(height * 0.4)):
        solid = filled(surfaces.mask(number, box))
        regular = solid.mean() > 0.68 and (solid != solid[:, ::-1]).mean() < 0.12
        off_centre = box.x + box.w / 2 - width / 2
        if regular and abs(box.w - box.h) <= 1 + box.h // 8 and abs(off_centre) > width / 8:
            sides.add(off_centre > 0)
    return sides.pop() if len(sides) == 1 else None
