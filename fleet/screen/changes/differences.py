"""What differs between two frames of one size."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import wraps
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar

import xxhash

from fleet.screen._numpy import np
from fleet.screen.frame import Frame, pieces
from fleet.screen.geometry import Rect, merge_near
from fleet.screen.tiles import TILE, Tile

if TYPE_CHECKING:
    import numpy.typing as npt

Mask: TypeAlias = "npt.NDArray[np.bool_]"
_Answer = TypeVar("_Answer")

_CARET_WIDTH = 3
# Letters of one word join; lines of text stay apart.
_JOIN = (8, 2)
_PENDING_FRAMES = 4


class _Answers(Generic[_Answer]):
    """A cache that starts afresh when it is full."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._known: dict[Hashable, _Answer] = {}

    def get(self, key: Hashable, find: Callable[[], _Answer]) -> _Answer:
        if (answer := self._known.get(key)) is None:
            if len(self._known) >= self._most:
                self._known.clear()
            answer = self._known[key] = find()
        return answer


# Alike desktops make the same changes, and each change is asked about several times.
_tile_changes: _Answers[tuple[Rect, int]] = _Answers(4096)
_clusters: _Answers[list[list[Change]]] = _Answers(256)


class Change(NamedTuple):
    box: Rect
    pixels: int

    @property
    def is_caret(self) -> bool:
        return self.box.w <= _CARET_WIDTH and 2 * self.box.w < self.box.h <= TILE

    @property
    def is_small(self) -> bool:
        """Whether it is small enough to be a clock's digits or hands."""
        return self.box.w <= 240 and self.box.h <= 240 and self.pixels <= 1500


def changes(before: Frame, after: Frame) -> list[Change]:
    """The clusters of pixels that differ."""
    return changes_by_area(before, after, ())[0]


def changes_by_area(before: Frame, after: Frame, areas: Sequence[Rect]) -> list[list[Change]]:
    """The clusters in each area, and last those in none. A pixel belongs to its first area.

    The lists are shared between callers, so do not change them.
    """
    indexes = after.changed_tiles(before)
    digests = [frame.tiles[index].digest for index in indexes for frame in (before, after)]
    key = xxhash.xxh3_128_digest(b"".join(digests)), after.columns, *indexes, *areas
    return _clusters.get(key, lambda: _compared(before, after, indexes, areas))


def _compared(
    before: Frame, after: Frame, indexes: list[int], areas: Sequence[Rect]
) -> list[list[Change]]:
    parts: list[list[Change]] = [[] for _ in range(len(areas) + 1)]
    columns = after.columns
    for index in indexes:
        x, y = index % columns * TILE, index // columns * TILE
        old, new = before.tiles[index], after.tiles[index]
        inner, pixels = _tile_change(old, new)
        box = inner.moved(x, y)
        touching = [at for at, area in enumerate(areas) if area.overlaps(box)]
        if not touching or areas[touching[0]].contains(box):
            parts[touching[0] if touching else -1].append(Change(box, pixels))
            continue
        mask = old.pixels != new.pixels
        for at in (*touching, -1):
            part = box if at == -1 else areas[at].clipped(box)
            within = mask[part.y - y : part.bottom - y, part.x - x : part.right - x]
            if within.any():
                inner, pixels = extent(within)
                parts[at].append(Change(inner.moved(part.x, part.y), pixels))
                within[:] = False
    return [_clustered(each) for each in parts]


def _clustered(parts: list[Change]) -> list[Change]:
    if len(parts) < 2:
        return parts
    return [
        Change(box, sum([pixels for part, pixels in parts if box.overlaps(part)]))
        for box in merge_near([part for part, _ in parts], *_JOIN)
    ]


def remembered(
    examine: Callable[[Frame, Frame, Rect], _Answer],
) -> Callable[[Frame, Frame, Rect], _Answer]:
    """Examine each change once, however often and on however many desktops it is asked about."""
    answers: _Answers[_Answer] = _Answers(512)

    @wraps(examine)
    def answer(before: Frame, after: Frame, box: Rect) -> _Answer:
        inside = box.clipped(after.bounds)
        key = before.tiles_key(inside), after.tiles_key(inside), box, inside
        return answers.get(key, lambda: examine(before, after, box))

    return answer


def changed_mask(before: Frame, after: Frame, area: Rect) -> Mask:
    mask: Mask = before.pixels(area) != after.pixels(area)
    return mask


class Repaints:
    """Every pixel that has differed from one frame in any frame since."""

    def __init__(self, start: Frame) -> None:
        self.start = self._last = start
        self._masks: dict[int, Mask] = {}
        self._pending: list[Frame] = []

    def add(self, frame: Frame) -> None:
        # Most actions never ask, so a few frames wait to be compared until one does.
        self._pending.append(frame)
        if len(self._pending) > _PENDING_FRAMES:
            self._compare()

    def so_far(self) -> Repaints:
        """A copy that later frames do not add to, for judging the frame that is current now."""
        self._compare()
        copied = copy(self)
        copied._masks, copied._pending = dict(self._masks), []
        return copied

    def forget_passing(self) -> None:
        """Forget repaints that were undone, as by a popup that came and went."""
        self._pending, self._last = [(self._pending or [self._last])[-1]], self.start
        self._masks.clear()

    def _compare(self) -> None:
        for frame in self._pending:
            if frame.epoch == self.start.epoch:
                for index in frame.changed_tiles(self._last):
                    mask = frame.tiles[index].pixels != self.start.tiles[index].pixels
                    self._masks[index] = mask | self._masks[index] if index in self._masks else mask
            self._last = frame
        self._pending.clear()

    def touched(self, box: Rect) -> bool:
        """Whether more of `box` was repainted than a caret or a neighbour's edge would be."""
        self._compare()
        if self._last.epoch != self.start.epoch:
            return True
        box = box.clipped(self.start.bounds)
        mask = np.zeros((box.h, box.w), bool)
        for index, in_tile, in_box in pieces(box, self.start.columns):
            if index in self._masks:
                mask[in_box] = self._masks[index][in_tile]
        columns, rows = int(mask.any(axis=0).sum()), int(mask.any(axis=1).sum())
        return columns > max(_CARET_WIDTH, box.w // 8) and rows > box.h // 4


def _tile_change(before: Tile, after: Tile) -> tuple[Rect, int]:
    key = before.digest + after.digest
    return _tile_changes.get(key, lambda: extent(before.pixels != after.pixels))


def extent(mask: Mask) -> tuple[Rect, int]:
    """The box around the set pixels, of which there must be some, and how many they are."""
    (height, width), across, down = mask.shape, mask.tobytes(), mask.T.tobytes()
    x, y = down.find(1) // height, across.find(1) // width
    box = Rect(x, y, down.rfind(1) // height + 1 - x, across.rfind(1) // width + 1 - y)
    return box, int(np.count_nonzero(mask))
