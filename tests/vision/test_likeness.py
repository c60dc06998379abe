"""A search reads only the lines that look like its label, and must still see every twin."""

import random

import pytest

from fleet.vision import layout, likeness
from fleet.vision.text import find_all_text, find_text
from tests.vision.pictures import Screen

FACES = [
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "DejaVuSansMono",
    "DejaVuSans-Oblique",
]
LABELS = ["Save", "Cancel", "Delete all", "Sign in", "Restart", "Properties", "Quantity", "Apply"]
OTHERS = "Invoice Warehouse Budget Paper Monthly Supplier Keyboard Total Region Due Open".split()  # noqa: SIM905


def crowded():
    screen, chance = Screen((640, 480)), random.Random(1)
    for at in range(36):
        words = " ".join(chance.sample(OTHERS, chance.choice([1, 2])))
        screen.write(20 + 200 * (at % 3), 100 + 30 * (at // 3), f"{words} {at}")
    return screen


@pytest.mark.parametrize("face", FACES)
def test_a_label_is_worth_reading_in_any_font_size_and_case(face):
    chance, screen = random.Random(face), Screen((400, 50 * len(LABELS)))
    for row, label in enumerate(LABELS):
        shown = chance.choice([label, label.upper(), label.title(), f"{label}:", f"{label}..."])
        screen.write(20, 10 + 50 * row, shown, size=chance.choice([12, 13, 15, 18, 24]), face=face)
    lines = layout.lines_of(screen.frame)
    for line, label in zip(lines, LABELS, strict=True):
        assert likeness.unlikeness([line.strip], label)[0] <= likeness.WORTH_READING, label


async def test_a_search_reads_few_of_the_lines(model_runs):
    screen = crowded()
    button = screen.button(20, 20, "Restart")
    [match] = await find_text(screen.frame, "Restart")
    assert button.contains(match.box)
    assert len(model_runs) <= 6


@pytest.mark.parametrize("face", FACES)
async def test_a_twin_in_another_font_is_found_among_many_lines(face):
    screen = crowded()
    screen.button(20, 20, "Restart")
    screen.write(300, 24, "RESTART", size=18, face=face)
    assert len(await find_text(screen.frame, "Restart")) == 2


async def test_all_lines_are_read_when_no_label_looks_like_the_text():
    screen = crowded()
    screen.write(20, 20, "Nobody may restart this machine")
    [match] = await find_text(screen.frame, "restart")
    assert [match] == await find_all_text(screen.frame, "restart")
    assert not match.whole
