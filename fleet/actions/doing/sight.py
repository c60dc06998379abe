"""Finding a text or an image on a turn's screen."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fleet.actions.model import area_of
from fleet.limb.turn import Turn
from fleet.screen import Frame, Rect
from fleet.screen.changes import Change

if TYPE_CHECKING:
    from fleet.vision.match import Match

Region = tuple[int, int, int, int] | None

_MOST_CLOCKS = 3


async def find(
    turn: Turn,
    frame: Frame,
    text: str | None,
    image: str | None,
    region: Region,
    *,
    every_tier: bool = False,
) -> list[Match]:
    """The matches in reading order. A search that has begun may finish past the deadline."""
    area = area_of(region, frame)
    with turn.unhurried(counted=True):
        if text is not None:
            from fleet.vision.text import find_all_text, find_text

            return await (find_all_text if every_tier else find_text)(frame, text, area)
        from fleet.vision.images import find_image, load_template

        return await find_image(frame, await load_template(Path(image or "")), area)


async def nearest(
    turn: Turn, frame: Frame, text: str | None, region: Region
) -> tuple[str, dict[str, Any]]:
    """A sentence to append and the data for it, which name the texts most like a missing one."""
    if text is None:
        return "", {}
    from fleet.vision.text import nearest_texts

    with turn.unhurried():
        texts = await nearest_texts(frame, text, area_of(region, frame))
    listed = ", ".join(f'"{each}"' for each in texts)
    return f"; the nearest texts are {listed}" if texts else "", {"nearest": texts}


async def clocks_among(turn: Turn, before: Frame, after: Frame, news: list[Change]) -> list[Rect]:
    """The changes in which one time of day became another, as a clock without seconds does."""
    digits = [each.box for each in news if each.is_small and 5 <= each.box.h <= 48]
    if not digits or len(digits) > _MOST_CLOCKS:
        return []
    from fleet.vision.text import reads_as_time

    with turn.unhurried():
        return [
            box
            for box in digits
            if await reads_as_time(after, box) and await reads_as_time(before, box)
        ]
