"""Reading a screen, and finding text on it."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial, reduce
from statistics import fmean

from fleet.screen import Frame, Rect
from fleet.screen.changes.clocks import time_spans
from fleet.vision import glyphs, layout, likeness, scan, second
from fleet.vision.doubt import doubts_at_a_glance
from fleet.vision.match import Doubt, Match, in_reading_order, in_rows, without_repeats
from fleet.vision.passage import Passage, is_in
from fleet.vision.phrase import Phrase
from fleet.vision.readers import BUNDLED, Reader, in_script_of
from fleet.vision.strips import Line
from fleet.vision.tesseract import is_right_to_left
from fleet.vision.work import Memo, Workers
from fleet.vision.wrapped import is_close_beneath, wrapped_matches

NEAREST = 5

_TALLEST_CLOCK = 128
# So few lines are all read, because skipping some would save little.
_FEW_LINES = 20


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    box: Rect
    confidence: float


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    """One line for each row of the screen, from the top."""
    words: list[Word]
    doubtful: tuple[Doubt, ...] = ()


_clock_workers = Workers("clock", 2)
# Desktops take turns at one row, so that the first one's clock can rule out the next one's.
_rows = [threading.Lock() for _ in range(61)]
_readings: Memo[Reading] = Memo(2, lambda reading: 300 * len(reading.words))
_matches: Memo[list[Match]] = Memo(1, lambda matches: 300 * len(matches))
_candidates: Memo[bool] = Memo(2, lambda _: 0)
_clocks: Memo[bool] = Memo(0.5, lambda _: 0)


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


async def read(
    frame: Frame,
    region: Rect | None = None,
    *,
    languages: Sequence[str] = (),
    thorough: bool = False,
) -> Reading:
    """The words whose centres lie in `region`, in reading order."""
    area, reader = region or frame.bounds, await scan.choose_reader("", languages)
    key = (frame.content_key(), area, reader, thorough)
    if (reading := _readings.peek(key)) is None:
        passages = await scan.passages(frame, area, reader, thorough=thorough)
        reading = await scan.workers.cached(_readings, key, partial(_compose, passages, area))
    return Reading(reading.text, list(reading.words), reading.doubtful)


async def labels(
    frame: Frame,
    region: Rect | None = None,
    *,
    languages: Sequence[str] = (),
    thorough: bool = False,
) -> list[Match]:
    """The whole labels whose centres lie in `region`, in reading order."""
    area, reader = region or frame.bounds, await scan.choose_reader("", languages)
    return in_reading_order(
        Match(label.box, label.text)
        for passage in await scan.passages(frame, area, reader, thorough=thorough)
        for label in passage.labels()
        if is_in(label.box, area)
    )


async def find_text(
    frame: Frame,
    text: str,
    region: Rect | None = None,
    *,
    languages: Sequence[str] = (),
    thorough: bool = False,
) -> list[Match]:
    """The labels that say `text`; or, if there is none, the longer ones' words that do."""
    matches = [] if thorough else await find_by_outline(frame, text, region, languages)
    if not matches:
        matches = await find_all_text(frame, text, region, languages=languages, thorough=thorough)
    return [match for match in matches if match.whole] or matches


async def find_by_outline(
    frame: Frame, text: str, region: Rect | None = None, languages: Sequence[str] = ()
) -> list[Match]:
    """Like `find_all_text`, but it reads only the lines that look as if `text` were a label there.

    It gives nothing unless it finds a whole label that looks clearly like the text.
    """
    area, phrase = region or frame.bounds, Phrase(text)
    reader = await scan.choose_reader(phrase.text, languages)
    if reader != BUNDLED or not likeness.can_be_drawn(phrase.text):
        return []
    key = (frame.content_key(), area, phrase.text)
    if (matches := _matches.peek(key)) is None:
        scores: dict[Match, float] = {}

        def examine(line: Line) -> list[Match]:
            if found := _matches_in(frame, reader, phrase, line):
                [score] = likeness.unlikeness([line.strip], phrase.text)
                scores.update(dict.fromkeys(found, score))
            return found

        matches = _distinct(await scan.in_turns(_likely_lines(frame, area, phrase), examine), area)
        worst = max((scores[match] for match in matches if match.whole), default=math.inf)
        _matches.put(key, matches := matches if worst <= likeness.CLEARLY_ALIKE else [])
    return list(matches)


async def find_all_text(
    frame: Frame,
    text: str,
    region: Rect | None = None,
    *,
    languages: Sequence[str] = (),
    thorough: bool = False,
) -> list[Match]:
    """Every place where `text` stands as whole words, in reading order.

    Near misses are always read again. `thorough` also asks the detection model for the lines that
    the first reading missed. A text that cannot be read here raises BAD_REQUEST.
    """
    area, phrase = region or frame.bounds, Phrase(text)
    reader = await scan.choose_reader(phrase.text, languages)
    key = (frame.content_key(), area, phrase.text, reader, thorough)
    if (matches := _matches.peek(key)) is None:
        search = _search_thoroughly if thorough else _search
        _matches.put(key, matches := _distinct(await search(frame, area, reader, phrase), area))
    return list(matches)


async def nearest_texts(
    frame: Frame, text: str, region: Rect | None = None, *, languages: Sequence[str] = ()
) -> list[str]:
    """The few texts on the screen that are most like `text`, the nearest first."""
    area, reader = region or frame.bounds, await scan.choose_reader(text, languages)
    passages = await scan.passages(frame, area, reader)
    return await scan.workers.run(_nearest, passages, text, area)


async def reads_as_time(frame: Frame, box: Rect) -> bool:
    """Whether `box` lies within a clock time or a date, and touches no other words."""
    box = box.clipped(frame.bounds)
    if not box.area or box.h > _TALLEST_CLOCK:
        return False
    key = (frame.content_key(), box)
    return await _clock_workers.cached(_clocks, key, partial(_is_time, frame, box))


def forget() -> None:
    """Empty every cache, as a benchmark needs. The models stay loaded."""
    layout.forget_recent()
    for memo in Memo.every:
        memo.clear()


def _distinct(found: Sequence[Match], area: Rect) -> list[Match]:
    inside = [match for match in found if is_in(match.box, area)]
    return in_reading_order(
        without_repeats(inside, lambda a, b: is_in(a.box, b.box) or is_in(b.box, a.box))
    )


def _likely_lines(frame: Frame, area: Rect, phrase: Phrase) -> Iterator[Line]:
    """The lines that are worth reading."""
    lines = [line for line in layout.lines_of(frame) if line.box.overlaps(area)]
    if len(lines) <= _FEW_LINES:
        yield from lines
        return
    scores = likeness.unlikeness([line.strip for line in lines], phrase.text)
    for line, score in zip(lines, scores, strict=True):
        if score <= likeness.WORTH_READING or BUNDLED.has_read(line.strip):
            yield line


async def _search(frame: Frame, area: Rect, reader: Reader, phrase: Phrase) -> list[Match]:
    found = await scan.each_line(frame, area, reader, partial(_matches_in, frame, reader, phrase))
    first, *others = phrase.text.split()
    if others and not any(match.whole and is_in(match.box, area) for match in found):
        examine = partial(_wrapped_from, frame, reader, phrase, Phrase(first))
        found += await scan.each_line(frame, area, reader, examine)
    return found


async def _search_thoroughly(
    frame: Frame, area: Rect, reader: Reader, phrase: Phrase
) -> list[Match]:
    first, detected = (
        [in_script_of(phrase.text, passage) for passage in passages]
        for passages in await scan.both_readings(frame, area, reader, phrase)
    )
    # Every line has been read now, so none is ruled out by the shapes of its letters.
    found = await scan.in_turns(first, partial(_matches_in_full, frame, reader, phrase))
    found += await scan.in_turns(
        detected, lambda line: second.find_in_detected(frame, reader, phrase, line, first)
    )
    if " " in phrase.text:
        found += await _search(frame, area, reader, phrase)
        every = await scan.workers.run(second.merged, first, detected)
        first_word = Phrase(phrase.text.split()[0])
        found += await scan.in_turns(
            every,
            lambda label: (
                label.matches(first_word) and wrapped_matches(phrase, label, lambda _: every)
            ),
        )
    return found


def _matches_in(frame: Frame, reader: Reader, phrase: Phrase, line: Line) -> list[Match]:
    if not _is_candidate(reader, phrase, line):
        return []
    return _matches_in_full(frame, reader, phrase, in_script_of(phrase.text, reader.read(line)))


def _matches_in_full(frame: Frame, reader: Reader, phrase: Phrase, line: Passage) -> list[Match]:
    found = line.matches(phrase)
    for start, end in second.near_misses(phrase, line):
        found += second.read_near_miss(frame, reader, phrase, line, line.part(start, end))
    return found


def _is_candidate(reader: Reader, phrase: Phrase, line: Line) -> bool:
    """Whether a line has the phrase or a near miss. Alike desktops share the answer."""
    strip = line.strip

    def search() -> bool:
        with _rows[line.box.y % len(_rows)]:
            if reader == BUNDLED and not (reader.has_read(strip) or glyphs.may_hold(strip, phrase)):
                return False
            passage = in_script_of(phrase.text, reader.read(line))
        return bool(passage.matches(phrase) or second.near_misses(phrase, passage))

    return _candidates.get((strip.key, phrase.text, reader), search)


def _wrapped_from(
    frame: Frame, reader: Reader, phrase: Phrase, first_word: Phrase, line: Line
) -> list[Match]:
    def lines_beneath(box: Rect) -> list[Line]:
        below = layout.lines_below(layout.lines_of(frame), box)
        return [each for each in below if is_close_beneath(box, each.box)]

    def beneath(box: Rect) -> list[Passage]:
        passages = (in_script_of(phrase.text, reader.read(each)) for each in lines_beneath(box))
        return [passage for passage in passages if passage.letters]

    if not (lines_beneath(line.box) and _is_candidate(reader, first_word, line)):
        return []
    return wrapped_matches(phrase, in_script_of(phrase.text, reader.read(line)), beneath)


def _words(passage: Passage, area: Rect) -> list[Passage]:
    return [word for word in passage.words() if is_in(word.box, area)]


def _compose(passages: list[Passage], area: Rect) -> Reading:
    text = ""
    words: list[Word] = []
    doubts: list[Doubt] = []
    for row in in_rows(passages, lambda each: each.box):
        if all(is_right_to_left(each.text) for each in row):
            row.reverse()
        for index, word in enumerate(word for each in row for word in _words(each, area)):
            text += " " if index else "\n" if text else ""
            doubts += doubts_at_a_glance(word.letters, len(text))
            text += word.text
            confidence = round(fmean(letter.confidence for letter in word.letters), 3)
            words.append(Word(word.text, word.box, confidence))
    return Reading(text, words, tuple(doubts))


def _nearest(passages: list[Passage], text: str, area: Rect) -> list[str]:
    count = max(1, len(text.split()))
    matcher = SequenceMatcher(b=text.casefold(), autojunk=False)

    def likeness(candidate: str) -> float:
        matcher.set_seq1(candidate.casefold())
        return matcher.ratio()

    seen = set()
    for passage in passages:
        for label in passage.labels():
            words = [word.text for word in _words(label, area)]
            # A short label is offered whole; of a sentence, the likest few words.
            length = len(words) if len(words) <= count + 2 else count
            parts = [" ".join(words[at : at + length]) for at in range(len(words) - length + 1)]
            seen.add(max(parts, key=likeness))
    worded = [each for each in seen if any(map(str.isalnum, each))]
    return sorted(worded, key=lambda each: (-likeness(each), each))[:NEAREST]


def _is_time(frame: Frame, box: Rect) -> bool:
    times = []
    for line in layout.lines_through(frame, box):
        if not line.box.overlaps(box):
            continue
        passage = BUNDLED.read(line)
        letters, text = passage.letters, passage.text
        spans = time_spans(text)
        offsets = [offset for offset, char in enumerate(text) if char != " "]
        for offset, letter in zip(offsets, letters, strict=True):
            place = Passage(line.box, [letter]).box
            if any(start <= offset < end for start, end in spans):
                times.append(place)
            elif letter.char.isalnum() and box.x <= place.centre[0] < box.right:
                return False
    if not times:
        return False
    slack = max(place.h for place in times)
    clock = reduce(Rect.joined, times)
    # The time that was there before may have been a digit longer.
    return clock.overlaps(box) and clock.grown(slack, slack // 2).contains(box)
