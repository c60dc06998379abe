"""Where a screen differs from a saved look.

Outside the look's areas every pixel must be the same, but for a caret or a pointer. An area
that holds a clock or a name is read when it differs, so that an error in its place is noticed. A
longer name may run out of its area and push other words along, and then the whole phrase must say
the same.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import reduce

from fleet.errors import FleetError
from fleet.screen import Frame, Rect
from fleet.screen.changes.clocks import time_spans
from fleet.screen.changes.differences import Change, changed_mask, changes_by_area
from fleet.vision.differences import Expected, name_pattern, phrase_at
from fleet.vision.named.files import Area, SavedLook
from fleet.vision.text import text_of
from fleet.vision.work import Memo, Workers

# One caret or pointer has gone from where the picture has it, and one shows somewhere else.
_MOST_CARETS = 2
_LONGEST_OVERRUN = 600
_LIKENESS = 0.6

_workers = Workers("named-looks", 1)
_verdicts: Memo[bool] = Memo(1, lambda _: 0)


async def matches(
    look: SavedLook, frame: Frame, expected: Expected, region: Rect | None = None
) -> bool:
    return not await changed_from(look, frame, expected, region, quickly=True)


async def first_match(
    looks: Sequence[SavedLook], frame: Frame, expected: Expected
) -> SavedLook | None:
    for look in looks:
        if await matches(look, frame, expected):
            return look
    return None


async def changed_from(
    look: SavedLook,
    frame: Frame,
    expected: Expected,
    region: Rect | None = None,
    *,
    quickly: bool = False,
) -> list[Rect]:
    """The parts of the screen, or of `region`, that the look does not allow. Empty is a match.

    `quickly` stops as soon as it is clear that there are some.
    """
    if frame.size != look.frame.size:
        return [frame.bounds]
    free = [*expected.ignored, *(area.box for area in look.areas if area.holds == "anything")]
    free += _around(region, frame.bounds) if region else []
    texts = [area for area in look.areas if area.holds != "anything"]
    boxes = [*free, *(area.box for area in texts)]
    *inside, rest = await _workers.run(changes_by_area, look.frame, frame, boxes)
    if sum(each.is_caret for each in rest) <= _MOST_CARETS:
        rest = [each for each in rest if not each.is_caret]
    if len(arrows := [it for it in rest if _is_arrow(look.frame, frame, it.box)]) <= _MOST_CARETS:
        rest = [each for each in rest if each not in arrows]
    if quickly and any(not any(_runs_on(area, each) for area in texts) for each in rest):
        return [each.box for each in rest]
    wrong = []
    for area, changed in zip(texts, inside[len(free) :], strict=True):
        try:
            if changed and any(_runs_on(area, each) for each in rest):
                phrase = await _same_phrase(look, area, frame, expected)
                rest = [each for each in rest if not (phrase and phrase.contains(each.box))]
            if changed and not await _still_holds(area, frame, expected):
                wrong.append(area.box)
        except FleetError:
            continue  # Where no text can be read, the area holds anything.
    return [*wrong, *(each.box for each in rest)]


def _around(region: Rect, screen: Rect) -> list[Rect]:
    return [
        Rect(0, 0, screen.w, region.y),
        Rect(0, region.bottom, screen.w, screen.h - region.bottom),
        Rect(0, 0, region.x, screen.h),
        Rect(region.right, 0, screen.w - region.right, screen.h),
    ]


def _is_arrow(saved: Frame, frame: Frame, box: Rect) -> bool:
    """Whether a change has the outline of the usual pointer, which TigerVNC paints in.

    From its tip, the left edge goes straight down and the right edge goes down at about 45 degrees.
    """
    if not (8 <= box.w < box.h and 14 <= box.h <= 40):
        return False
    rows = changed_mask(saved, frame, box)[: box.h // 2 + 1]
    if not rows.any(axis=1).all():
        return False
    left, right = rows.argmax(axis=1), box.w - rows[:, ::-1].argmax(axis=1)
    steps = right[1:] - right[:-1]
    is_diagonal = 0 <= steps.min() <= steps.max() <= 2 and 0.7 <= steps.mean() <= 1.3
    return bool(is_diagonal and left.max() <= 2)


def _runs_on(area: Area, change: Change) -> bool:
    """Whether the change is in the area's line of text."""
    return area.box.grown(_LONGEST_OVERRUN, area.box.h // 2).contains(change.box)


async def _still_holds(area: Area, frame: Frame, expected: Expected) -> bool:
    """Whether the area shows a time, or the host's name. One misread character must not matter."""
    names = own_names(expected) if area.holds == "name" else ()
    key = frame.content_key(area.box), area.holds, names
    if (verdict := _verdicts.peek(key)) is None:
        words = await phrase_at(frame, area.box, frame.bounds, expected.languages)
        near = [word.text for word in words if word.box.overlaps(area.box)]
        text = text_of(words)
        if area.holds == "clock":
            verdict = bool(time_spans(text)) or _is_mostly_digits("".join(near))
        else:
            verdict = bool(re.search(name_pattern(names), text, re.IGNORECASE)) or any(
                SequenceMatcher(None, _letters(name), _letters(each)).ratio() >= _LIKENESS
                for name in names
                for each in (*near, "".join(near))
            )
        _verdicts.put(key, verdict)
    return verdict


async def _same_phrase(
    look: SavedLook, area: Area, frame: Frame, expected: Expected
) -> Rect | None:
    """The box of the area's phrase, if only its time or its name is not as it was saved."""
    before = await phrase_at(look.frame, area.box, frame.bounds, expected.languages)
    after = await phrase_at(frame, area.box, frame.bounds, expected.languages)
    variable = [each.box for each in look.areas if each.holds != "anything"]
    fixed = [
        word for word in before if not any(box.has_point(*word.box.centre) for box in variable)
    ]
    text = text_of(after)
    for start, end in reversed(time_spans(text)):
        text = text[:start] + text[end:]
    text = re.sub(name_pattern(own_names(expected)), "", text, flags=re.IGNORECASE)
    if not after or _letters(text) != _letters(text_of(fixed)):
        return None
    boxes = (word.box.grown(word.box.h // 2, 3) for word in (*before, *after))
    return reduce(Rect.joined, boxes, area.box)


def own_names(expected: Expected) -> tuple[str, ...]:
    """What a screen may call its host. It often leaves out the domain."""
    short = [name.split(".")[0] for name in expected.names if name[:1].isalpha()]
    return tuple(dict.fromkeys([*expected.names, *short]))


def _is_mostly_digits(text: str) -> bool:
    digits = sum(map(str.isdigit, text))
    return digits >= 3 and digits > sum(map(str.isalpha, text))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()
