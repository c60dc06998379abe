"""Telling a command's answer from the echo of the command.

After `cp a b && echo COPIED` and Return, the word COPIED shows whether or not the copy worked.
The echo is known by its company: beside it stand the words that were typed beside it.
"""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect

_NEIGHBOURS = 8
_ALIKE = 0.7


def typed_around(typed: str, wanted: str) -> list[tuple[str, str]]:
    """What stands before and after `wanted` in each typed line that was ended with Return.

    A line that is exactly `wanted` is left out: whoever expects that expects the echo.
    """
    *ended, _ = typed.split("\n")
    word, found = _letters(wanted), []
    for line in (_letters(cell) for each in ended for cell in each.split("\t")):
        for match in re.finditer(re.escape(word), line) if word and word != line else ():
            found.append((line[: match.start()][-_NEIGHBOURS:], line[match.end() :][:_NEIGHBOURS]))
    return found


async def is_echo(
    context: ActionContext, frame: Frame, box: Rect, wanted: str, around: list[tuple[str, str]]
) -> bool:
    from fleet.vision.text import read

    async def letters_in(y: int) -> str:
        row = Rect(0, y, frame.width, box.h).clipped(frame.bounds)
        with context.deadline_paused(uses_up_timeout=True):
            reading = await read(frame, row, languages=context.host.languages) if row.area else None
        return _letters("".join(word.text for word in reading.words)) if reading else ""

    word, row = _letters(wanted), await letters_in(box.y)
    left, found, right = row.partition(word)
    if not found:
        return True  # The line cannot be read well enough to say that it is the answer.
    if not left:
        # A long command may have been wrapped just before the word.
        left = await letters_in(box.y - box.h * 3 // 2)
    return any(
        _alike(before, left[-len(before) :]) or _alike(after, right[: len(after)])
        for before, after in around
    )


def _letters(text: str) -> str:
    """Without spaces and signs, which are often misread."""
    return "".join(filter(str.isalnum, text.casefold()))


def _alike(typed: str, shown: str) -> bool:
    return bool(typed) and SequenceMatcher(None, typed, shown).ratio() >= _ALIKE
