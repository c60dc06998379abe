"""The words round a match: the rest of its label, and the line that its sentence began on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from fleet.screen import Frame, Rect
from fleet.vision import layout
from fleet.vision.match import Match
from fleet.vision.phrase import Phrase
from fleet.vision.scan import workers
from fleet.vision.text import labels


class Surroundings(NamedTuple):
    before: list[str]
    after: list[str]
    label: str
    """The whole label, or labels, that the match lies in."""
    fills_label: bool
    line_above: Sequence[str] = ()
    """Its words, if the label may be the rest of a sentence that began there."""


async def surroundings(
    frame: Frame, match: Match, languages: Sequence[str] = (), *, thorough: bool = False
) -> Surroundings:
    box = match.box
    if match.whole and not _may_be_small(match.text[:1]):
        return Surroundings([], [], match.text, True)
    band = Rect(0, box.y - 3 * box.h, frame.width, 4 * box.h).clipped(frame.bounds)
    if not thorough:
        band = await workers.run(_lines_over, frame, box, band)
    near = await labels(frame, band, languages=languages, thorough=thorough)
    own = [each for each in near if each.box.overlaps(box) and _is_on_a_line_of(each.box, box)]
    if not own:
        return Surroundings([], [], match.text, match.whole)
    label = " ".join(each.text for each in own)
    start, end = _span_in(label, match, own[0].box)
    before, after = label[:start].split(), label[end:].split()
    fills_label = match.whole or Phrase(label).chars == Phrase(match.text).chars
    above = [each.text.split() for each in near if _wraps_into(each.box, own[0].box)]
    continues = above and (label[0].islower() or (_may_be_small(label[0]) and len(above[-1]) > 2))
    return Surroundings(before, after, label, fills_label, above[-1] if continues else ())


def _lines_over(frame: Frame, box: Rect, band: Rect) -> Rect:
    """The part of a band that holds a match's line and those above it. Reading the rest is slow."""
    lines = [line.box for line in layout.lines_of(frame) if line.box.overlaps(band)]
    for _ in range(2):
        column = Rect(box.x, band.y, box.w, band.h).grown(box.h, 0)
        box = reduce(Rect.joined, filter(column.overlaps, lines), box)
    return Rect(box.x, band.y, box.w, band.h)


def _may_be_small(letter: str) -> bool:
    """Some capitals differ from their small letters only in size, and are often misread."""
    return letter.islower() or letter in "COSUVWXZ"


def _is_on_a_line_of(label: Rect, box: Rect) -> bool:
    return box.y <= label.centre[1] <= box.bottom


def _span_in(label: str, match: Match, box: Rect) -> tuple[int, int]:
    """A label may say the same words twice, so the match's place on the screen decides."""
    estimate = round(len(label) * (match.box.x - box.x) / box.w)
    starts = [at for at in range(len(label)) if label.startswith(match.text, at)]
    start = min(starts, key=lambda at: abs(at - estimate), default=estimate)
    return start, start + len(match.text)


def _wraps_into(upper: Rect, lower: Rect) -> bool:
    height = max(upper.h, lower.h)
    aligned = min(abs(upper.x - lower.x), abs(upper.centre[0] - lower.centre[0])) <= height
    return aligned and -2 <= lower.y - upper.bottom <= 1.2 * height
