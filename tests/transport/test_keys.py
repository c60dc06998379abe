import pytest

from fleet.transport.keys import parse_chords


@pytest.mark.parametrize(
    ("written", "chords"),
    [
        ("ctrl+alt+Delete", [["Control_L", "Alt_L", "Delete"]]),
        ("Ctrl + S", [["Control_L", "s"]]),
        ("ctrl++", [["Control_L", "+"]]),
        ("A esc page_down", [["A"], ["Escape"], ["Page_Down"]]),
        ("ControlLeft+KeyA Digit7", [["Control_L", "a"], ["7"]]),
    ],
)
def test_chords_as_people_write_them(written, chords):
    assert parse_chords(written) == chords
