"""Sorting many screens into the few ways they look."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import xxhash

from fleet.screen import TILE, Frame, Rect, Tile
from fleet.screen.changes.differences import extent
from fleet.screen.frame import Window, pieces
from fleet.screen.geometry import merge_near
from fleet.vision.differences import Comparer, Difference, Expected
from fleet.vision.edges import runs
from fleet.vision.work import Memo, Workers

# A member may differ from the screen shown by a few things the size of a line of text.
MAX_REGIONS = 12
MAX_REGION_HEIGHT = 48
MAX_REGION_AREA = 10_000
MAX_TOTAL_AREA = 20_000

_MAX_TILES = 64
_WORD_GAP, _LINE_GAP = 12, 2
# No letter has a straight edge this long; the smallest dialog does.
_RULE = b"\x01" * 48


@dataclass(frozen=True, slots=True)
class Look:
    id: str
    members: tuple[str, ...]
    shown: str
    """The most typical member."""
    frame: Frame
    regions: list[Rect]
    """Cover every pixel in which any member differs from `frame`."""
    differences: Sequence[Difference] = ()
    """What the members show in each region. Those that need attention come first."""
    name: str | None = None
    """The saved look that the members have."""
    nearest: str | None = None
    """If they have none, the one that is most like them. `differences` are then from that one."""
    frozen: bool = False
    """Whether they would have the nearest look, but a clock in it has stopped."""
    moving: Sequence[Rect] = ()
    """The areas that changed by themselves, if the screens were watched."""


@dataclass(slots=True)
class _Group:
    frame: Frame
    members: list[str]
    regions: set[Rect] = field(default_factory=set)
    excused: set[Rect] = field(default_factory=set)
    """The ambient and ignored areas in which members differ."""


_workers = Workers("looks", 1)
_tile_differences: Memo[list[tuple[Rect, bool]]] = Memo(8, lambda boxes: 150 * len(boxes))


async def sort_looks(
    frames: Mapping[str, Frame],
    expected: Mapping[str, Expected] | None = None,
    region: Rect | None = None,
) -> list[Look]:
    """Rarest first. Members keep the order of `frames`, on which nothing else depends.

    With a `region`, what lies outside it is not compared.
    """
    frames, expected = dict(frames), expected or {}
    looks = await _workers.run(_sort, frames, expected, region)
    comparer = Comparer(frames, expected)
    # The largest look is read first, because the budget for reading may run out.
    for at, look in reversed(list(enumerate(looks))):
        within = _compared_area(look.frame, region)
        found = [await comparer.compare(look.members, each, within) for each in look.regions]
        looks[at] = replace(look, differences=sorted(found, key=_urgency))
    return looks


def look_id(frame: Frame) -> str:
    return xxhash.xxh3_64_hexdigest(frame.content_key())[:8]


def needing_attention(looks: Sequence[Look]) -> list[Difference]:
    """The differences that nothing explains, those of the fewest hosts first."""
    found = [each for look in looks for each in look.differences if each.others]
    return sorted(found, key=_urgency)


def _urgency(difference: Difference) -> tuple[bool, int]:
    return not difference.others, len(difference.odd_members)


def _compared_area(frame: Frame, region: Rect | None) -> Rect:
    return region.clipped(frame.bounds) if region else frame.bounds


def _sort(
    frames: dict[str, Frame], expected: Mapping[str, Expected], region: Rect | None
) -> list[Look]:
    by_size: dict[tuple[int, int], dict[bytes, list[str]]] = {}
    for name in sorted(frames):
        digests = b"".join([tile.digest for tile in frames[name].tiles])
        by_size.setdefault(frames[name].size, {}).setdefault(digests, []).append(name)
    position = {name: index for index, name in enumerate(frames)}
    looks = [
        Look(
            look_id(group.frame),
            tuple(sorted(group.members, key=position.__getitem__)),
            group.members[0],
            group.frame,
            _regions_of(group),
        )
        for contents in by_size.values()
        for group in _gather(frames, contents, expected, region)
    ]
    return sorted(looks, key=lambda look: (len(look.members), look.shown))


def _regions_of(group: _Group) -> list[Rect]:
    merged = merge_near(sorted(group.regions), _WORD_GAP, _LINE_GAP)
    outside = [box for box in merged if not any(area.contains(box) for area in group.excused)]
    return sorted({*outside, *group.excused}, key=_top_left)


def _top_left(box: Rect) -> tuple[int, int]:
    return box.y, box.x


def _gather(
    frames: dict[str, Frame],
    contents: dict[bytes, list[str]],
    expected: Mapping[str, Expected],
    region: Rect | None,
) -> list[_Group]:
    """Group screens of one size. The most typical screen of each group is the one shown."""
    keys = sorted(contents)
    tiles = np.stack([np.frombuffer(key, np.uint64)[::2] for key in keys])
    everyone = np.repeat(tiles, [len(contents[key]) for key in keys], axis=0)
    # Where most screens share a tile, it is the median.
    usual = np.sort(everyone, axis=0)[len(everyone) // 2]
    sample = frames[contents[keys[0]][0]]
    within = _compared_area(sample, region)
    windows = {index: window for index, window, _ in pieces(within, sample.columns)}
    areas = {key: _excused_areas(names, expected, within) for key, names in contents.items()}
    counted = np.zeros(tiles.shape[1], bool)
    counted[list(windows)] = True
    for area in set().union(*areas.values()):
        counted[[index for index, _, _ in pieces(area, sample.columns)]] = False
    unusual = tiles != usual
    order = np.lexsort((unusual.sum(axis=1), unusual[:, counted].sum(axis=1)))
    tiles = tiles[:, counted]
    groups: list[_Group] = []
    shown = np.empty(tiles.shape, tiles.dtype)
    for index in order.tolist():
        names, excused = contents[keys[index]], areas[keys[index]]
        frame = frames[names[0]]
        apart = (shown[: len(groups)] != tiles[index]).sum(axis=1)
        for nearest in np.argsort(apart, kind="stable")[: (apart <= _MAX_TILES).sum()].tolist():
            group = groups[nearest]
            if found := _small_differences(group.frame, frame, windows, excused):
                group.members += names
                group.regions.update(found[0])
                group.excused.update(found[1])
                break
        else:
            shown[len(groups)] = tiles[index]
            groups.append(_Group(frame, list(names)))
    return groups


def _excused_areas(names: list[str], expected: Mapping[str, Expected], within: Rect) -> set[Rect]:
    """The areas that are ambient or ignored on all of these hosts."""
    common = set.intersection(*(set(expected.get(name, Expected()).areas) for name in names))
    return {area.clipped(within) for area in common if area.overlaps(within)}


def _small_differences(
    shown: Frame, other: Frame, windows: Mapping[int, Window], excused: set[Rect]
) -> tuple[list[Rect], set[Rect]] | None:
    """The regions and the excused areas where two frames differ, or None if they are not alike.

    `windows` holds the part of each tile that is compared.
    """
    boxes, ruled, total, used = [], [], 0, set()
    for index in shown.changed_tiles(other):
        if (window := windows.get(index)) is None:
            continue
        row, column = divmod(index, shown.columns)
        ours, theirs = shown.tiles[index], other.tiles[index]
        key = (ours.digest + theirs.digest, *((part.start, part.stop) for part in window))
        for part, has_rule in _tile_differences.get(key, partial(_compare, ours, theirs, window)):
            box = part.moved(column * TILE, row * TILE)
            if area := min((area for area in excused if area.contains(box)), default=None):
                used.add(area)
                continue
            total += box.area
            if total > MAX_TOTAL_AREA or box.h > MAX_REGION_HEIGHT:
                return None
            boxes.append(box)
            if has_rule:
                ruled.append(box)
    regions = merge_near(boxes, _WORD_GAP, _LINE_GAP)
    if len(regions) > MAX_REGIONS:
        return None
    for region in regions:
        if region.h > MAX_REGION_HEIGHT or region.area > MAX_REGION_AREA:
            return None
        panel = [box for box in ruled if region.contains(box)]
        if panel and reduce(Rect.joined, panel).h > MAX_REGION_HEIGHT // 2:
            return None
    return regions, used


def _compare(ours: Tile, theirs: Tile, window: Window) -> list[tuple[Rect, bool]]:
    """A box for each run of rows that differ, and whether it holds a long straight edge."""
    # The spare column keeps an edge from running on into the next row.
    differs = np.zeros((TILE, TILE + 1), bool)
    differs[window] = ours.pixels[window] != theirs.pixels[window]
    boxes = []
    for top, bottom in runs(differs.max(axis=1)):
        box, _ = extent(differs[top:bottom])
        boxes.append((box.moved(0, top), _RULE in differs[top:bottom].tobytes()))
    return boxes
