"""Turning strips into letters, once for each picture, with the models that the languages need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from fleet.screen import Rect
from fleet.vision import glyphs, tesseract
from fleet.vision.passage import Passage
from fleet.vision.recognise import Letter, recognise
from fleet.vision.shapes import set_icons_apart
from fleet.vision.strips import Line, Strip, columns_of
from fleet.vision.work import Memo

# Cyrillic and Greek letters, each before the Latin letter that looks the same.
_PAIRS = (
    "АA ВB ЕE КK МM НH ОO РP СC ТT ХX ІI аa еe оo рp сc уy хx іi "
    "ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΥY ΧX οo"
)
LATIN_TWINS = {pair[0]: pair[1] for pair in _PAIRS.split()}

_LEAST_FOREIGN_CONFIDENCE = 0.3
_SURE = 0.97

_letters: Memo[Sequence[Letter]] = Memo(10, lambda letters: 140 * len(letters))


@dataclass(frozen=True, slots=True)
class Reader:
    """The bundled model, helped by Tesseract or by the user's model for other scripts."""

    tesseract_languages: tuple[str, ...] = ()
    model_path: str = ""

    def read(self, line: Line, stretch: float = 1) -> Passage:
        strip = line.strip
        make = partial(self._read, strip, stretch)
        return Passage(line.box, _letters.get((self, strip.key, stretch), make))

    def has_read(self, strip: Strip) -> bool:
        return _letters.peek((self, strip.key, 1)) is not None

    def prepare(self, lines: Sequence[Line]) -> None:
        """Read many lines at once, where that is quicker than one by one."""
        if self.tesseract_languages:
            unread = [line.strip for line in lines if not self.has_read(line.strip)]
            read = tesseract.read(unread, self.tesseract_languages, 1) if unread else []
            for strip, foreign in zip(unread, read, strict=True):
                _letters.put((self, strip.key, 1), self._complete(strip, 1, foreign))

    def _read(self, strip: Strip, stretch: float) -> Sequence[Letter]:
        if self.tesseract_languages:
            [foreign] = tesseract.read([strip], self.tesseract_languages, stretch)
            return self._complete(strip, stretch, foreign)
        if self.model_path:
            return self._complete(strip, stretch, recognise(strip, stretch, self.model_path))
        letters = recognise(strip, stretch)
        glyphs.learn(strip, letters)
        return set_icons_apart(strip, letters)

    def _complete(self, strip: Strip, stretch: float, foreign: Sequence[Letter]) -> list[Letter]:
        """Take words in another script from `foreign`, and the rest from the models before it."""
        line = Line(Rect(0, 0, *strip.picture.shape[1::-1]), strip)
        before = Reader(model_path=self.model_path if self.tesseract_languages else "")
        known = before.read(line, stretch)
        words = Passage(line.box, foreign).words()
        taken = [word for word in words if _is_better(word, _beneath(known, word.box))]
        if not taken:
            return list(known.letters)

        def alone(word: Passage) -> Passage:
            """Letters of a script that a model lacks confuse it about the words beside them."""
            left = min(max(0, word.box.x - 1), line.box.w - 1)
            part = Line(word.box, columns_of(strip, left, word.box.right + 1))
            letters = before.read(part, stretch).letters
            moved = [
                each._replace(left=each.left + left, right=each.right + left) for each in letters
            ]
            return Passage(line.box, moved or word.letters)

        return _spaced([word if word in taken else alone(word) for word in words], line.box.h)


BUNDLED = Reader()


def in_script_of(text: str, passage: Passage) -> Passage:
    """Spell letters that look the same in two scripts as `text` spells them."""
    if text.isascii() and passage.text.isascii():
        return passage
    wanted = {*text.lower(), *text.upper()}
    spelling = {LATIN_TWINS.get(char, char): char for char in sorted(wanted)}
    letters = [
        each if each.char in wanted else each._replace(char=spelling.get(shape, each.char))
        for each in passage.letters
        for shape in [LATIN_TWINS.get(each.char, each.char)]
    ]
    return Passage(passage.line, letters)


def _beneath(passage: Passage, box: Rect) -> Passage | None:
    letters = [
        each for each in passage.letters if box.x <= (each.left + each.right) / 2 <= box.right
    ]
    return Passage(passage.line, letters) if letters else None


def _is_better(word: Passage, known: Passage | None) -> bool:
    """Whether a word is in another script, and is not a worse reading of a Latin word."""
    foreign = [char for char in word.text if char.isalpha() and not char.isascii()]
    if not foreign or fmean(each.confidence for each in word.letters) < _LEAST_FOREIGN_CONFIDENCE:
        return False
    if known is None or known.confidence < _SURE:
        return True
    return word.confidence >= 0.9 and not known.text.isdigit()


def _spaced(words: list[Passage], height: int) -> list[Letter]:
    """Join words into a line, in which a wide gap begins a label."""
    letters: list[Letter] = []
    before = None
    for word in words:
        box = word.box
        apart = before is None or max(box.x - before.right, before.x - box.right) > 0.9 * height
        first, *rest = word.letters
        letters += [first._replace(starts_word=True, starts_label=apart), *rest]
        before = box
    return letters
