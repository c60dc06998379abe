"""Sorting a group by saved looks, and saying what has changed on the screens that match none."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fleet.errors import FleetError
from fleet.screen import Frame, Rect
from fleet.screen.geometry import merge_near
from fleet.vision.differences import (
    MOST_PICTURED,
    SURROUNDINGS,
    Difference,
    Expected,
    Variant,
    phrase_at,
    quoted,
)
from fleet.vision.looks import Look, look_id, sort_looks
from fleet.vision.named.files import SavedLook
from fleet.vision.named.matching import changed_from, first_match
from fleet.vision.png import png
from fleet.vision.text import text_of

_MOST_REGIONS = 6
_MOST_READ = 240


async def sort_against(
    saved: Sequence[SavedLook],
    frames: Mapping[str, Frame],
    expected: Mapping[str, Expected] | None = None,
    frozen: Collection[str] = (),
) -> list[Look]:
    """Like `sort_looks`, with one look for each saved one that a screen has. Those come last.

    `frozen` names the hosts whose clocks are known to have stopped.
    """
    expected = {name: (expected or {}).get(name, Expected((name,))) for name in frames}
    members: dict[tuple[SavedLook, bool], list[str]] = {}
    strays: dict[SavedLook | None, dict[str, list[Rect]]] = {}
    for name, frame in frames.items():
        if look := await first_match(saved, frame, expected[name]):
            members.setdefault((look, name in frozen), []).append(name)
            continue
        changed = {
            each: await changed_from(each, frame, expected[name])
            for each in saved
            if each.frame.size == frame.size
        }
        nearest = min(changed, key=lambda it: sum(box.area for box in changed[it]), default=None)
        strays.setdefault(nearest, {})[name] = changed[nearest] if nearest else []
    looks = []
    for (look, stopped), names in members.items():
        frame = frames[names[0]]
        regions = [area.box for area in look.areas if area.ticks or not stopped]
        found = Look(look_id(frame), tuple(names), names[0], frame, regions)
        if stopped:
            looks.append(replace(found, nearest=look.name, frozen=True))
        else:
            looks.append(replace(found, name=look.name))
    describer = _Describer(frames, expected)
    for nearest, changes in strays.items():
        looks += await describer.looks(nearest, changes)
    return sorted(looks, key=lambda look: (look.name is not None, len(look.members), look.shown))


async def what_changed(
    look: SavedLook, frame: Frame, expected: Expected, region: Rect | None = None
) -> str:
    """Why one screen does not have a look, in words."""
    if frame.size != look.frame.size:
        return "the screen is {}x{}, and the look is {}x{}".format(*frame.size, *look.frame.size)
    boxes = _few(await changed_from(look, frame, expected, region))
    box = max(boxes, key=lambda box: box.area, default=frame.bounds)
    phrases = [
        await phrase_at(each, box, region or frame.bounds, expected.languages)
        for each in (frame, look.frame)
    ]
    now, saved = (quoted(text_of(words)) for words in phrases)
    more = f", and in {len(boxes) - 1} more" if len(boxes) > 1 else ""
    if now == saved:
        return f"the picture differs in the area {list(box)}{more}"
    now, saved = (f"'{text}'" if text else "no text" for text in (now, saved))
    return f"it shows {now} where the look has {saved}, in the area {list(box)}{more}"


class _Describer:
    """Describes the screens that match no saved look, within one budget for reading."""

    def __init__(self, frames: Mapping[str, Frame], expected: Mapping[str, Expected]) -> None:
        self._frames = frames
        self._expected = expected
        self._reads_left = _MOST_READ

    async def looks(self, saved: SavedLook | None, changed: dict[str, list[Rect]]) -> list[Look]:
        allowed = [area.box for area in saved.areas] if saved else []
        expected = {
            name: replace(each, ignored=(*each.ignored, *allowed))
            for name, each in self._expected.items()
        }
        looks = await sort_looks({name: self._frames[name] for name in changed}, expected)
        if saved is None:
            return looks
        for at, look in enumerate(looks):
            regions = _few(sorted({box for name in look.members for box in changed[name]}))
            differences = []
            for region in regions:
                names = [name for name in look.members if any(map(region.overlaps, changed[name]))]
                differences.append(await self._difference(saved, names, region))
            looks[at] = replace(look, nearest=saved.name, regions=regions, differences=differences)
        return looks

    async def _difference(self, saved: SavedLook, names: list[str], region: Rect) -> Difference:
        languages = self._expected[names[0]].languages
        usual = await self._variant(saved.frame, (), region, languages, pictured=True)
        alike: dict[bytes, list[str]] = {}
        for name in names:
            alike.setdefault(self._frames[name].content_key(region), []).append(name)
        by_text: dict[str | None, Variant] = {}
        for group in sorted(alike.values(), key=len, reverse=True):
            pictured = len(by_text) < MOST_PICTURED
            new = await self._variant(self._frames[group[0]], group, region, languages, pictured)
            old = by_text.setdefault(new.text, new)
            if old is not new:
                by_text[new.text] = replace(old, members=(*old.members, *group))
        return Difference(region, usual, tuple(by_text.values()), saved=saved.name)

    async def _variant(
        self,
        frame: Frame,
        members: Sequence[str],
        region: Rect,
        languages: Sequence[str],
        pictured: bool,
    ) -> Variant:
        text = None
        if self._reads_left:
            self._reads_left -= 1
            try:
                words = await phrase_at(frame, region, frame.bounds, languages)
                text = quoted(text_of(words))
            except FleetError:
                self._reads_left = 0
        around = region.grown(*SURROUNDINGS).clipped(frame.bounds)
        return Variant(tuple(members), text, await png(frame, around) if pictured else b"")


def _few(boxes: list[Rect]) -> list[Rect]:
    """Join the boxes across ever wider gaps, until there are few enough to list."""
    gap = 2
    while len(boxes := merge_near(boxes, 6 * gap, gap)) > _MOST_REGIONS:
        gap *= 2
    return sorted(boxes, key=lambda box: (box.y, box.x))
