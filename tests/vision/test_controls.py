"""Which control a label leads to, and its state, on drawn forms that once misled fleet."""

import pytest

from fleet.screen import Rect
from fleet.screen.changes.differences import Change
from fleet.screen.changes.shapes import is_speck
from fleet.vision.controls.belonging import before_a_box, controls_in_cell, controls_of
from fleet.vision.controls.contents import rings_between
from fleet.vision.controls.toggles import is_on
from fleet.vision.panes import panes_of
from fleet.vision.text import find_text
from fleet.vision.values import read_value
from tests.vision.pictures import Screen

pytestmark = pytest.mark.anyio


def checkbox(screen, x, y, text, fill="white", tick=None):
    screen.pen.rectangle((x, y, x + 17, y + 17), fill, "#808080" if fill == "white" else fill)
    if tick:
        screen.pen.line([(x + 4, y + 9), (x + 8, y + 13), (x + 14, y + 4)], tick, 3)
    return screen.write(x + 26, y + 1, text)


def entry(screen, x, y, width=160):
    screen.pen.rectangle((x, y, x + width, y + 24), "white", "#808080")
    return Rect(x + 1, y + 1, width - 1, 23)


async def state_of(screen, label):
    [control] = await controls_of(screen.frame, [label])
    return is_on(screen.frame, control)


async def test_a_label_with_no_checkbox_does_not_take_its_neighbours():
    screen = Screen()
    first = checkbox(screen, 20, 40, "In use", tick="black")
    second = screen.write(first.right + 14, 41, "Audited")
    assert await state_of(screen, first) is True
    assert await controls_of(screen.frame, [second], ["checkbox"]) == []


async def test_a_pale_tick_is_a_tick():
    screen = Screen()
    assert await state_of(screen, checkbox(screen, 20, 40, "Paid", tick="#cccccc")) is True


async def test_a_coloured_box_is_empty_only_beside_a_ticked_one_like_it():
    screen = Screen()
    plain = checkbox(screen, 20, 40, "Paid", "#e17009")
    assert await state_of(screen, plain) is None
    ticked = checkbox(screen, 20, 80, "Sent", "#e17009", "white")
    assert [await state_of(screen, each) for each in (plain, ticked)] == [False, True]


async def test_a_glossy_list_is_one_control():
    screen = Screen()
    label = screen.write(20, 47, "Currency")
    screen.pen.rectangle((100, 40, 300, 69), "#e8f2fb", "#7090b0")
    screen.pen.rectangle((101, 55, 299, 68), "#dfecf8")
    screen.pen.line((101, 54, 299, 54), "#e3eff9")
    screen.write(108, 47, "EUR")
    [control] = await controls_of(screen.frame, [label])
    assert (await read_value(screen.frame, control.text_area)).text == "EUR"


async def test_a_pale_outline_whose_corners_fade_away_is_a_box_and_no_underline():
    screen = Screen(paper="white")
    label = screen.write(20, 49, "Town")
    for y in (40, 73):
        screen.pen.line((106, y, 293, y), "#e0e0e0")
    for x in (100, 299):
        screen.pen.line((x, 46, x, 67), "#e0e0e0")
    [control] = await controls_of(screen.frame, [label])
    assert (control.box.y, control.box.bottom) == (41, 73)


async def test_a_short_selection_is_no_checkbox():
    screen = Screen()
    label, box = screen.write(20, 45, "Header"), entry(screen, 100, 40)
    screen.pen.rectangle((106, 45, 120, 59), "#3296fa")
    screen.write(109, 44, "x", "white")
    assert [each.box for each in await controls_of(screen.frame, [label])] == [box]


async def test_a_field_in_another_window_is_not_the_labels():
    screen = Screen()
    label = screen.write(20, 45, "Sort key")
    entry(screen, 420, 40)
    assert await controls_of(screen.frame, [label])
    screen.pen.rectangle((380, 0, 640, 400), "#a0c0e0")
    entry(screen, 420, 40)
    assert await controls_of(screen.frame, [label]) == []


async def test_only_the_last_word_of_a_label_is_before_its_box():
    screen = Screen()
    first = screen.write(20, 45, "Room")
    last = screen.write(first.right + 5, 45, "no")
    entry(screen, last.right + 8, 40)
    assert await before_a_box(screen.frame, [first, last]) == [last]


async def test_an_underlined_f_is_found_and_a_real_e_is_no_f():
    screen = Screen()
    word = screen.write(20, 40, "Footer:")
    screen.pen.line((word.x, word.bottom + 1, word.x + 7, word.bottom + 1), "black")
    screen.write(20, 80, "Bay E1")
    assert await find_text(screen.frame, "Footer")
    assert not await find_text(screen.frame, "Bay F1", thorough=True)


async def test_a_proof_does_not_assume_that_a_stroke_in_a_word_is_an_l():
    screen = Screen()
    area = screen.write(20, 40, "aIIen", size=24).grown(8, 4)
    value = await read_value(screen.frame, area, strict=True)
    assert value.text == "aIIen" or {each.at for each in value.doubtful} >= {1, 2}


async def test_the_bar_of_a_dollar_sign_is_no_caret():
    screen = Screen((160, 36), "white")
    screen.pen.fontmode = "1"  # Without smoothing, the bar is as even as a caret.
    screen.write(8, 4, "$25", size=17)
    value = await read_value(screen.frame, screen.frame.bounds)
    assert (value.text, value.doubtful) == ("$25", ())


def test_only_a_faint_speck_is_too_little_to_prove_a_click():
    screen = Screen()
    before, change = screen.frame, Change(Rect(10, 10, 3, 1), 3)
    screen.pen.line((10, 10, 12, 10), "#efefef")
    assert is_speck(before, screen.frame, change)
    screen.pen.line((10, 10, 12, 10), "black")
    assert not is_speck(before, screen.frame, change)


def test_a_ring_round_old_text_is_told_from_a_window_with_new_text():
    screen = Screen()
    screen.write(60, 60, "db-1")
    before = screen.frame
    screen.pen.rectangle((40, 40, 300, 200), None, "blue", 2)
    assert rings_between(before, screen.frame, before.bounds) == [Rect(39, 39, 263, 163)]
    screen.write(60, 120, "Your session is ending")
    assert rings_between(before, screen.frame, before.bounds) == []


async def test_the_wheel_is_not_turned_over_a_windows_bars():
    screen = Screen()
    screen.pen.rectangle((4, 30, 600, 380), "white", "gray")
    for number in range(6):
        screen.write(20, 50 + 30 * number, f"Row {number}")
    screen.write(10, 8, "File")
    screen.write(200, 8, "Edit")
    panes = await panes_of(screen.frame, screen.frame.bounds, down=True, languages=())
    assert panes
    assert all(Rect(4, 30, 596, 350).contains(Rect(*each.point, 1, 1)) for each in panes)


@pytest.mark.parametrize(("rim", "dot"), [("#808080", "#404040"), ("#0075ff", "#0075ff")])
async def test_a_radios_dot_is_seen_whatever_colour_a_ticked_box_has(rim, dot):
    screen = Screen()
    checkbox(screen, 20, 100, "Sent", *(("white", "black") if dot != rim else (dot, "white")))
    screen.pen.ellipse((20, 40, 38, 58), "white", rim)
    screen.pen.ellipse((24, 44, 34, 54), dot)
    assert await state_of(screen, screen.write(46, 41, "Tunnel")) is True


@pytest.mark.parametrize("on", [False, True])
async def test_a_switch_at_the_far_end_of_a_card_may_have_its_state_written_before_it(on):
    screen = Screen()
    screen.pen.rectangle((10, 30, 620, 80), "white", "#d0d0d0")
    label = screen.write(24, 47, "Remote Desktop")
    screen.write(525, 47, "On" if on else "Off")
    screen.pen.rounded_rectangle((560, 45, 599, 64), 10, "#005fb8" if on else "white", "#606060")
    screen.pen.ellipse((564 + 20 * on, 49, 575 + 20 * on, 60), "white" if on else "#606060")
    assert await state_of(screen, label) is on


@pytest.mark.parametrize("labels_first", [True, False])
async def test_a_switch_between_two_labels_belongs_to_the_one_that_its_row_says(labels_first):
    screen, labels, states = Screen(), [], [False, True, False]
    for at, (text, on) in enumerate(zip(["Encrypt", "Compress", "Verify"], states, strict=True)):
        x = 20 + 200 * at + 140 * labels_first
        labels.append(screen.write(20 + 200 * at + 50 * (not labels_first), 47, text))
        screen.pen.rounded_rectangle((x, 45, x + 39, 64), 10, "#005fb8" if on else "#909090")
        screen.pen.ellipse((x + 4 + 20 * on, 49, x + 15 + 20 * on, 60), "white")
    assert [await state_of(screen, label) for label in labels] == states


async def test_the_lines_under_labels_are_no_fields():
    screen, labels = Screen(), []
    for y, text in ((40, "Vendor"), (68, "Group")):
        labels.append(screen.write(20, y + 4, text))
        screen.pen.line((20, y + 21, 130, y + 21), "#a0b0c0")
    boxes = [entry(screen, 136, y) for y in (40, 68)]
    assert [each.box for each in await controls_of(screen.frame, labels[:1])] == boxes[:1]


async def test_a_cell_of_a_sheet_behind_a_dialog_is_not_a_headings_field():
    screen = Screen(paper="white")
    for y in range(0, 400, 22):
        screen.pen.rectangle((500, y, 620, y + 22), None, "#c0c0c0")
    assert await controls_of(screen.frame, [screen.write(20, 47, "Sort Key 1")]) == []


async def test_a_grids_cells_and_checkboxes_are_found_by_row_and_heading():
    screen = Screen()
    for y in (40, 62, 84):
        for x in (20, 140, 260):
            screen.pen.rectangle((x, y, x + 120, y + 22), None, "#8090a0")
    quantity, returns = screen.write(144, 43, "Quantity"), screen.write(264, 43, "Returns")
    row = screen.write(24, 87, "Drive belt")
    screen.pen.rectangle((265, 89, 277, 101), "white", "#707070")
    [cell] = await controls_in_cell(screen.frame, [quantity], row, ["box"])
    [toggle] = await controls_in_cell(screen.frame, [returns], row, ["checkbox"])
    assert (cell.box, toggle.box) == (Rect(141, 85, 119, 21), Rect(265, 89, 13, 13))


async def test_a_sliders_value_is_the_number_beside_its_track():
    screen = Screen()
    label = screen.write(20, 40, "Repeat delay")
    screen.pen.rectangle((24, 72, 160, 74), "#3584e4")
    screen.write(320, 65, "500")
    assert await controls_of(screen.frame, [label], ["slider"]) == []
    screen.pen.ellipse((161, 64, 179, 82), "white", "#808080")
    [control] = await controls_of(screen.frame, [label])
    assert (await read_value(screen.frame, control.text_area)).text == "500"
    assert await controls_of(screen.frame, [label], ["box"]) == []


async def test_the_end_of_a_track_is_no_digit_but_a_sign_is_kept():
    screen = Screen(paper="white")
    screen.pen.rounded_rectangle((20, 45, 146, 48), 2, "#f6f5f4", "#cdc7c2")
    screen.write(160, 39, "500", "#929595")
    sign = screen.write(160, 80, "−500")
    assert (await read_value(screen.frame, Rect(133, 38, 70, 18))).text == "500"
    assert (await read_value(screen.frame, sign.grown(0, 2))).text[0] in "-−"


async def test_an_access_keys_line_and_a_frames_corner_hide_no_label():
    screen = Screen()
    screen.pen.line([(24, 30), (14, 30), (14, 88), (200, 88)], "black")
    screen.write(26, 22, "Margins")
    screen.write(22, 44, "Left:")
    label = screen.write(22, 66, "Top:")
    screen.pen.line((label.x, 80, label.x + 7, 80), "black")
    [match] = await find_text(screen.frame, "Top")
    assert match.box.overlaps(label)


async def test_the_bands_of_a_shaded_ground_take_nothing_from_a_value():
    screen = Screen()
    for band, top in enumerate(range(30, 66, 12)):
        screen.pen.rectangle((10, top, 300, top + 11), (62 - band,) * 3)
    screen.write(20, 37, "Any", "white")
    value = await read_value(screen.frame, Rect(12, 30, 280, 36))
    assert (value.text, value.doubtful) == ("Any", ())


async def test_a_scroll_bar_is_a_place_to_turn_the_wheel():
    screen = Screen()
    for y in range(40, 360, 40):
        screen.write(400, y, f"Setting {y}")
    screen.pen.rectangle((628, 20, 635, 200), "#909090")
    panes = await panes_of(screen.frame, screen.frame.bounds, down=True, languages=())
    assert any(Rect(628, 20, 8, 181).contains(Rect(*each.point, 1, 1)) for each in panes)
