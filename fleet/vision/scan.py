"""Going through a screen's lines in worker threads, in short turns.

With short turns a crowded screen starves no other, and cancelling is prompt.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import TypeVar

from fleet.screen import Frame, Rect
from fleet.vision import detect, layout, second
from fleet.vision.languages import needs_choosing, reader_for
from fleet.vision.passage import Passage
from fleet.vision.phrase import Phrase
from fleet.vision.readers import BUNDLED, Reader
from fleet.vision.strips import Line
from fleet.vision.work import Workers

T = TypeVar("T")
R = TypeVar("R")

_TURN_SECONDS = 0.05
_LINES_AT_ONCE = 24

workers = Workers("text", 4)


async def choose_reader(text: str, languages: Sequence[str]) -> Reader:
    if needs_choosing(text, languages):
        return await workers.run(reader_for, text, languages)
    return BUNDLED


async def in_turns(things: Iterable[T], examine: Callable[[T], Iterable[R]]) -> list[R]:
    """All that `examine` gives for each thing. A generator of things also runs in the thread."""
    results: list[R] = []
    waiting: deque[T] = deque()

    def take_turn(arrivals: Iterable[T] = ()) -> None:
        waiting.extend(arrivals)
        ends = time.monotonic() + _TURN_SECONDS
        while waiting and time.monotonic() < ends:
            results.extend(examine(waiting.popleft()))

    await workers.run(take_turn, things)
    while waiting:
        await workers.run(take_turn)
    return results


async def each_line(
    frame: Frame, area: Rect, reader: Reader, examine: Callable[[Line], Iterable[R]]
) -> list[R]:
    """All that `examine` gives for each line that reaches into `area`."""

    def lines() -> Iterable[Line]:
        yield from (line for line in layout.lines_of(frame) if line.box.overlaps(area))

    await _prepare(reader, lines())
    return await in_turns(lines(), examine)


async def passages(
    frame: Frame, area: Rect, reader: Reader, *, thorough: bool = False
) -> list[Passage]:
    """What was read in and around `area`."""
    if thorough:
        return await workers.run(second.merged, *await both_readings(frame, area, reader))
    read = await each_line(frame, area, reader, lambda line: [reader.read(line)])
    return [passage for passage in read if passage.letters]


async def both_readings(
    frame: Frame, area: Rect, reader: Reader, phrase: Phrase | None = None
) -> tuple[list[Passage], list[Passage]]:
    """The first reading's lines, and those of the detector that they do not explain."""
    found = await in_turns(detect.bands(frame, area), partial(detect.boxes_in, frame))
    boxes = [box for box in found if box.overlaps(area)]
    first = await passages(frame, reduce(Rect.joined, boxes, area), reader)

    def is_wanted(box: Rect) -> bool:
        return second.is_unexplained(box, first) and (
            not phrase or second.may_show(phrase, box, first)
        )

    boxes = await in_turns(boxes, lambda box: [box] if is_wanted(box) else [])
    await _prepare(reader, (second.in_colour(frame, box) for box in boxes))
    detected = await in_turns(boxes, lambda box: [second.read_detected(frame, reader, box)])
    return first, [passage for passage in detected if passage.letters]


async def _prepare(reader: Reader, lines: Iterable[Line]) -> None:
    if reader.tesseract_languages:
        every = await workers.run(lambda: list(lines))
        for start in range(0, len(every), _LINES_AT_ONCE):
            await workers.run(reader.prepare, every[start : start + _LINES_AT_ONCE])
