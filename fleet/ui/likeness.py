"""Telling whether a program's tree has changed, clocks and the keyboard focus aside."""

from __future__ import annotations

import re
from collections.abc import Hashable

from fleet.ui.survey import Survey
from fleet.ui.tree import Node

Likeness = dict[Hashable, Hashable]

_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s?[AP]M)?", re.IGNORECASE)


def state_of(node: Node, value: str | None) -> Hashable:
    name, held = (_TIME_OF_DAY.sub("", text or "") for text in (node.name, value))
    return node.role, name, held, frozenset(node.states - {"focused"})


async def likeness(survey: Survey, program: str) -> Likeness | None:
    """What the program shows, by each element's place. None if it does not answer."""
    if program in survey.listing.silent:
        return None
    shown: Likeness = {}
    for window in survey.listing.windows:
        if window.program == program:
            nodes = [each for each in await survey.tree(window) if each.role != "progress bar"]
            for node, value in zip(nodes, await survey.values(nodes), strict=True):
                place = (window.ref, *(each.index for each in (node, *node.ancestors())))
                shown[place] = state_of(node, value)
    return shown


def differences(before: Likeness, after: Likeness) -> set[Hashable]:
    return {place for place in before | after if before.get(place) != after.get(place)}
