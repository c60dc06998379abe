"""Which doubts a pattern settles, and which it must keep."""

import pytest

from fleet.vision.doubt import UNKNOWN, slots_of
from fleet.vision.match import Doubt
from fleet.vision.pattern import Pattern
from fleet.vision.recognise import Letter


@pytest.mark.parametrize(
    ("confidence", "other", "is_doubtful"),
    [(0.5, "'", True), (0.9, "'", False), (0.5, "l", False)],
    ids=["a guess that may be a mark", "a sure digit", "a guess among letters"],
)
def test_a_pattern_makes_no_digit_of_what_may_be_a_stray_mark(confidence, other, is_doubtful):
    first = Letter("1", 0, 4, confidence, starts_word=True, starts_label=True, others=other)
    second = Letter("5", 6, 14, 1.0, starts_word=False, starts_label=False)
    [fit] = Pattern(r"\d+").fits(slots_of([first, second]))
    assert fit.text == "15"
    assert fit.doubtful == ((Doubt(0, "1", (UNKNOWN,)),) if is_doubtful else ())
