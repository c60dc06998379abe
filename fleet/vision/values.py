"""Reading a value exactly, and saying which of its characters could be another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from fleet.screen import Frame, Rect
from fleet.vision import scan, second
from fleet.vision.doubt import UNKNOWN, Slot, doubts_in, read_carefully, slots_of
from fleet.vision.isolate import isolate
from fleet.vision.match import Doubt, in_rows, without_repeats
from fleet.vision.passage import Passage, is_in
from fleet.vision.pattern import Fit, Pattern
from fleet.vision.readers import Reader
from fleet.vision.strips import Line

_TALLEST_FIELD = 64


@dataclass(frozen=True, slots=True)
class Value:
    text: str
    box: Rect
    doubtful: tuple[Doubt, ...] = ()


async def read_value(
    frame: Frame, area: Rect, *, languages: Sequence[str] = (), strict: bool = False
) -> Value:
    """The text in `area`, such as the inside of one field, read without its surroundings.

    Ink that cannot be read is given as the doubtful character U+FFFD, so it is never "empty".
    """
    reader = await scan.choose_reader("", languages)
    return await scan.workers.run(_read_value, frame, area.clipped(frame.bounds), reader, strict)


async def read_pattern(
    frame: Frame, pattern: str, region: Rect | None = None, *, languages: Sequence[str] = ()
) -> list[Value]:
    """Each run of whole words in `region` that fits the regular expression, in reading order.

    A value has doubtful characters where the pattern allows two readings of the pixels.
    """
    wanted, area = Pattern(pattern), region or frame.bounds
    reader = await scan.choose_reader(wanted.letters, languages)
    values: list[Value] = []
    # The second reading counts even after a fit, because it may show that there are two.
    for thorough in (False, True):
        passages = await scan.passages(frame, area, reader, thorough=thorough)
        found = await scan.in_turns(passages, partial(_values_in, frame, area, reader, wanted))
        values += [value for value in found if is_in(value.box, area)]
    values = without_repeats(values, lambda a, b: is_in(a.box, b.box))
    if not values and 0 < area.h <= _TALLEST_FIELD:
        # The line finder can miss selected text, and a label's other font can spoil the measuring.
        roomy = area.grown(2, 0).clipped(frame.bounds)
        values = await scan.workers.run(_values_in_field, frame, roomy, reader, wanted)
    return [value for row in in_rows(values, lambda each: each.box) for value in row]


def _read_value(frame: Frame, area: Rect, reader: Reader, strict: bool) -> Value:
    lines = isolate(frame, area) if area.area else []
    text, box = "", lines[0].box if lines else area
    doubts: list[Doubt] = []
    for line in lines:
        slots = read_carefully(reader, line) or [Slot(UNKNOWN, None, [""])]
        # Ink at the side of the area may go on beyond it.
        if line.box.x <= area.x:
            slots[0].others.append(UNKNOWN + slots[0].char)
        if line.box.right >= area.right:
            slots[-1].others.append(slots[-1].char + UNKNOWN)
        text += "\n" if text else ""
        doubts += doubts_in(slots, len(text), strict=strict)
        text += "".join(slot.char for slot in slots)
        box = box.joined(line.box)
    return Value(text, box, tuple(doubts))


def _values_in(
    frame: Frame, area: Rect, reader: Reader, pattern: Pattern, line: Passage
) -> list[Value]:
    """Read a line carefully if its first reading comes near the pattern."""
    # In a font of fixed pitch the model invents spaces. The careful reading will measure them.
    slots = [slot if slot.letter else Slot(" ", None, [""]) for slot in slots_of(line.letters)]
    runs = [(fit.start, fit.end) for fit in pattern.fits(slots)] + pattern.near_fits(line.text)
    boxes = [_box(line.line, slots[start:end]) for start, end in runs]
    values = []
    for place in dict.fromkeys(_labels_round(box, line) for box in boxes if box.overlaps(area)):
        best: list[Value] = []
        for view in _views(frame, place):
            careful = read_carefully(reader, view)
            found = [_value(view.box, careful, fit) for fit in pattern.fits(careful)]
            if not best or [each.text for each in found] == [each.text for each in best]:
                best = found
            # Unread ink beside the text may be an icon, which the narrower view leaves out.
            if best and not any(map(_has_unread_ink_before, best)):
                break
        values += best
    return values


def _values_in_field(frame: Frame, area: Rect, reader: Reader, pattern: Pattern) -> list[Value]:
    return [
        _value(line.box, careful, fit)
        for line in isolate(frame, area)
        # Ink at the side of the area may go on beyond it.
        if area.x < line.box.x and line.box.right < area.right
        for careful in [read_carefully(reader, line)]
        for fit in pattern.fits(careful)
    ]


def _has_unread_ink_before(value: Value) -> bool:
    return bool(value.doubtful) and all(
        doubt.at == 0 and all(UNKNOWN in each for each in doubt.others) for doubt in value.doubtful
    )


def _labels_round(box: Rect, line: Passage) -> Rect:
    return reduce(Rect.joined, (each.box for each in line.labels() if each.box.overlaps(box)), box)


def _views(frame: Frame, label: Rect) -> list[Line]:
    """The label with room for a letter that was left out, and then without that room."""
    areas = [label.grown(side, 2 + label.h // 8).clipped(frame.bounds) for side in (label.h, 2)]
    cleaned = (
        max(isolate(frame, area), key=lambda line: line.box.h, default=None) for area in areas
    )
    return [
        line or second.in_colour(frame, area) for line, area in zip(cleaned, areas, strict=True)
    ]


def _value(line: Rect, slots: Sequence[Slot], fit: Fit) -> Value:
    return Value(fit.text, _box(line, slots[fit.start : fit.end]), fit.doubtful)


def _box(line: Rect, slots: Sequence[Slot]) -> Rect:
    return Passage(line, [slot.letter for slot in slots if slot.letter]).box
