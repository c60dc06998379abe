"""Waiting for the one control that belongs to a label."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fleet.actions.model import shortened
from fleet.actions.searching import Search
from fleet.actions.targets.locating import locate_with
from fleet.actions.targets.settings import Targeting
from fleet.errors import Code, FleetError
from fleet.screen import Frame, Rect
from fleet.vision.controls.control import KINDS, Control, Kind
from fleet.vision.match import Match

if TYPE_CHECKING:
    from fleet.limb.context import ActionContext

_DECORATION = re.compile(r"[(\[].*|\b(required|optional)\b|\W", re.IGNORECASE)
# The start of a sentence beside a checkbox is enough, if it has this many words.
_ENOUGH_WORDS = 4


async def locate_control(
    context: ActionContext, settings: Targeting, label: str, kinds: Sequence[Kind] = KINDS
) -> tuple[Frame, Control] | None:
    """Raises NOT_FOUND or AMBIGUOUS. None means that an optional control is not there."""
    name = f'"{shortened(label)}"'
    controls: list[Control] = []
    label_shows = False

    async def find(search: Search) -> list[Match]:
        nonlocal label_shows
        controls[:] = await find_controls(search, label, kinds)
        label_shows = not controls and bool(await _labels(search, label))
        return [Match(each.box, label) for each in controls]

    try:
        located = await locate_with(context, settings, find, name, label)
    except FleetError as error:
        if error.code is not Code.NOT_FOUND or not label_shows:
            raise
        wanted = "field" if "box" in kinds else "checkbox or switch"
        raise FleetError(
            Code.NOT_FOUND,
            f"{name} is on the screen, but no {wanted} was seen to belong to it",
            "Use `click` with `right_of`, `below` or `offset`, and then `type` or `key`.",
        ) from None
    return located and (located.frame, next(c for c in controls if c.box == located.match.box))


async def find_controls(search: Search, label: str, kinds: Sequence[Kind] = KINDS) -> list[Control]:
    """The likeliest controls on one frame. With `row`, the label may be a column's heading."""
    from fleet.vision.controls.belonging import controls_in_cell, controls_of

    if labels := await _labels(search, label):
        return await controls_of(search.frame, labels, kinds)
    if "row" not in search.anchors:
        return []
    anywhere = replace(search, where=search.where.model_copy(update={"row": None}))
    headings = await _labels(anywhere, label)
    return await controls_in_cell(search.frame, headings, search.anchors["row"], kinds)


async def _labels(search: Search, label: str) -> list[Rect]:
    """The label "Name" may show as "Name *" or "Name (optional)", but not as "Company name"."""
    from fleet.vision.controls.belonging import before_a_box

    labels, beginnings = [], []
    for each in await search.in_place(await search.texts(label, search.where.region)):
        longer = search.parts.get(each.box, "")
        if each.whole or _means(longer, each.text, search.where.exact):
            labels.append(each.box)
        elif longer.lstrip("* ").startswith(each.text):
            beginnings.append(each.box)
    return labels + (await before_a_box(search.frame, beginnings) if beginnings else [])


def _means(longer: str, words: str, exact: bool) -> bool:
    before, found, after = longer.partition(words)
    # A caret, an icon or a checkbox may be read as one more letter, or as a few signs.
    is_first = len(before.strip()) <= 3 and sum(map(str.isalnum, before)) <= 1
    if found and is_first and not _DECORATION.sub("", after):
        return True
    return bool(found) and not exact and is_first and len(words.split()) >= _ENOUGH_WORDS
