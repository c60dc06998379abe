"""The second reading: another look at near misses, and at lines that only the detector finds.

Reading again until the wanted text appears would find texts that are not there. So there are two
rules. Several views of the place must agree on the text. And a second reading may add letters, or
change those of which the first was unsure, but never removes or changes one of which it was sure.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from fleet.screen import Frame, Rect
from fleet.vision import strips
from fleet.vision.isolate import isolate
from fleet.vision.match import Match, without_repeats
from fleet.vision.passage import Passage, is_in
from fleet.vision.phrase import Phrase
from fleet.vision.readers import Reader, in_script_of
from fleet.vision.recognise import Letter
from fleet.vision.strips import Line

_LEAST_LIKENESS = 0.74
_SURE, _SURE_OF_LETTER = 0.9, 0.98
_WIDE = 1.5
# As a share of the height of the detector's box, which has a margin.
_NARROWEST_LETTER = 0.22
_ALIKE = str.maketrans("i1|0", "lllo")
# The line under an access key turns an F into a perfect E, and a T into an I. Only the cleaned
# views can tell.
_UNDERLINED = str.maketrans("ft", "el")
_SIGNS = "-+−–"


def near_misses(phrase: Phrase, passage: Passage) -> list[tuple[int, int]]:
    """Where runs of words begin and end that may be a misreading of the phrase."""
    words = passage.words()
    edges = [0, *accumulate(len(word.letters) for word in words)]
    matcher = SequenceMatcher(b=_folded(phrase.chars), autojunk=False)
    exact = [(span.start, span.end) for span in phrase.spans(passage.letters)]
    likeness = {}
    for index, start in enumerate(edges):
        for end in edges[index + 1 : index + len(phrase.text.split()) + 2]:
            matcher.set_seq1(_folded(_chars(_trimmed(passage.letters[start:end]))))
            ratios = (matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio)
            if all(ratio() >= _LEAST_LIKENESS for ratio in ratios):
                likeness[start, end] = matcher.ratio()
    taken = list(exact)
    for start, end in sorted(likeness, key=lambda run: -likeness[run]):
        if all(end <= begin or finish <= start for begin, finish in taken):
            taken.append((start, end))
    return [run for run in taken[len(exact) :] if _may_be(phrase, passage.letters[slice(*run)])]


def read_near_miss(
    frame: Frame, reader: Reader, phrase: Phrase, line: Passage, miss: Passage
) -> list[Match]:
    """The phrase, if that is what the words `miss` of `line` really say."""
    label = next(each for each in line.labels() if each.box.overlaps(miss.box)).box.joined(miss.box)
    # The line finder may have left out a letter at either end.
    area = label.grown(label.h, 2 + label.h // 8).clipped(frame.bounds)
    found = [each for each in _agreed(frame, reader, phrase, area) if is_in(miss.box, each.box)]
    return [each for each in found if not _is_contradicted(phrase, each.box, [line])]


def is_unexplained(box: Rect, first: Sequence[Passage]) -> bool:
    """Whether the first reading is unsure of a detected line, or left a part of it unread."""
    words = [word for word in _words_at(box, first) if is_in(word.box, box)]
    if not words or min(word.confidence for word in words) < _SURE:
        return True
    if _is_cut(words):
        return True
    boxes = sorted(word.box for word in words)
    gaps = zip(
        [box.x, *(each.right for each in boxes)],
        [*(each.x for each in boxes), box.right],
        strict=True,
    )
    return any(right - left > 0.6 * box.h for left, right in gaps)


def may_show(phrase: Phrase, box: Rect, first: Sequence[Passage]) -> bool:
    """Whether a detected line can add to a search: it has room for a word of the phrase."""
    sure = [word for word in _words_at(box, first) if word.confidence >= _SURE]
    taken = sum(word.box.w for word in sure if not _may_be(phrase, word.letters))
    shortest = min(map(len, phrase.text.split()))
    return box.w - taken >= _NARROWEST_LETTER * box.h * shortest


def in_colour(frame: Frame, box: Rect) -> Line:
    return Line(box, strips.in_colour(frame.pixels(box)))


def read_detected(frame: Frame, reader: Reader, box: Rect) -> Passage:
    """The surest reading of a box that the detector found."""
    line = in_colour(frame, box)
    passage = reader.read(line)
    if passage.confidence >= _SURE or box.w < 1.5 * box.h:
        return passage
    return max([passage, reader.read(line, _WIDE)], key=lambda each: each.confidence)


def find_in_detected(
    frame: Frame, reader: Reader, phrase: Phrase, detected: Passage, first: Sequence[Passage]
) -> list[Match]:
    """The phrase in a line that the detector found, where the first reading allows it."""
    if not (detected.matches(phrase) or near_misses(phrase, detected)):
        return []
    return [
        Match(each.box, each.text, each.whole and not _goes_on(each.box, first))
        for each in _agreed(frame, reader, phrase, detected.line)
        if not any(_is_contradicted(phrase, each.box, lines) for lines in (first, [detected]))
    ]


def merged(first: Sequence[Passage], detected: Sequence[Passage]) -> list[Passage]:
    """The labels of both readings. Where both read one place, the surer or fuller one stays."""
    labels = [label for line in first for label in line.labels()]
    for line in detected:
        rivals = [
            each for each in labels if is_in(each.box, line.line) or is_in(line.box, each.box)
        ]
        if not rivals or _replaces(line, rivals):
            labels = [each for each in labels if each not in rivals] + line.labels()
    return labels


def _replaces(line: Passage, rivals: list[Passage]) -> bool:
    letters = [
        letter for rival in sorted(rivals, key=lambda each: each.box) for letter in rival.letters
    ]
    surest = min(_SURE, *(rival.confidence for rival in rivals))
    is_other = _chars(letters) != _chars(line.letters)
    return is_other and line.confidence >= surest and _may_be(Phrase(line.text), letters)


def _views(frame: Frame, reader: Reader, area: Rect) -> Iterator[Passage]:
    coloured = in_colour(frame, area)
    cleaned = max(isolate(frame, area), key=lambda line: line.box.h, default=None)
    for stretch in (_WIDE, 1):
        if cleaned and cleaned.strip.cells:
            yield reader.read(cleaned, stretch)
        yield reader.read(coloured, stretch)


def _agreed(frame: Frame, reader: Reader, phrase: Phrase, area: Rect) -> list[Match]:
    """The matches that two views see, unless more views are sure of another text."""
    seen: list[Match] = []
    against = 0
    for view in _views(frame, reader, area):
        passage = in_script_of(phrase.text, view)
        seen += (found := passage.matches(phrase))
        against += not found and passage.confidence >= _SURE
        if against >= 2 and not seen:
            break
    agreed = [
        match
        for match in sorted(seen, key=lambda each: not each.whole)
        if sum(is_in(each.box, match.box) for each in seen) >= max(2, against)
    ]
    return without_repeats(agreed, lambda a, b: is_in(a.box, b.box))


def _words_at(box: Rect, lines: Sequence[Passage]) -> list[Passage]:
    """The words on the row of `box` that reach into it."""
    return [
        word
        for line in lines
        if line.line.overlaps(box)
        and (
            box.y <= line.line.centre[1] < box.bottom
            or line.line.y <= box.centre[1] < line.line.bottom
        )
        for word in line.words()
        if word.box.overlaps(box.grown(-2, 0))
    ]


def _is_contradicted(phrase: Phrase, box: Rect, lines: Sequence[Passage]) -> bool:
    words = sorted(_words_at(box, lines), key=lambda word: word.line.x)
    letters = [letter for word in words for letter in word.letters]
    if _is_cut(words):
        # Half of a letter that was cut in two reads as another letter, and surely so.
        letters = [letter for letter in letters if not letter.char.islower()]
    return not _may_be(phrase, letters)


def _is_cut(words: Sequence[Passage]) -> bool:
    """Whether words of two lines touch, so that the line finder may have cut one word in two."""
    return any(
        before.line != after.line and after.box.x - before.box.right <= max(2, after.line.h / 4)
        for before, after in pairwise(sorted(words, key=lambda word: word.box))
    )


def _goes_on(box: Rect, lines: Sequence[Passage]) -> bool:
    """Whether the first reading saw more words in the label at `box`."""
    labels = [label for line in lines for label in line.labels() if _words_at(box, [label])]
    others = [word for label in labels for word in label.words() if not word.box.overlaps(box)]
    return any(word.confidence >= _SURE and any(map(str.isalnum, word.text)) for word in others)


def _may_be(phrase: Phrase, letters: Sequence[Letter]) -> bool:
    """Whether the letters can become the phrase without the loss of one that is sure."""
    letters = _trimmed(letters)
    # `in` uses up the iterator, so the sure letters must also come in the phrase's order.
    wanted = iter(_folded(phrase.chars))
    sure = (_folded(letter.char) for letter in letters if _is_sure(letter))
    return all(char in wanted for char in sure)


def _is_sure(letter: Letter) -> bool:
    return letter.confidence >= (_SURE_OF_LETTER if letter.char.isalpha() else _SURE)


def _trimmed(letters: Sequence[Letter]) -> Sequence[Letter]:
    """Without the punctuation at either end. A number keeps its sign."""
    kept = [at for at, letter in enumerate(letters) if letter.char.isalnum()]
    if not kept:
        return ()
    start = kept[0]
    signed = (
        start > 0 and letters[start].char.isdigit() and letters[start - 1].char in _SIGNS + ".,"
    )
    return letters[start - signed : kept[-1] + 1]


def _chars(letters: Sequence[Letter]) -> str:
    return "".join(letter.char for letter in letters)


def _folded(chars: str) -> str:
    return "".join(char.lower()[0] for char in chars).translate(_ALIKE).translate(_UNDERLINED)
