import asyncio
import random
import subprocess
import sys

import pytest

from fleet.errors import Code, FleetError
from fleet.screen import Rect
from fleet.vision import layout, text
from fleet.vision.text import find_all_text, find_text, nearest_texts, read, reads_as_time
from tests.vision.pictures import Screen, desktop, wallpaper


def hugs(box, drawn):
    return drawn.grown(3, 3).contains(box) and box.grown(3, 3).contains(drawn)


async def test_lines_come_in_reading_order_with_their_words():
    reading = await read(desktop(3).frame)
    assert reading.text == "Asset register kiosk-003 21:39:51\nAsset tag:\nSave Save as\nReady"
    assert [word.text for word in reading.words] == reading.text.split()
    assert all(0.8 < word.confidence <= 1 for word in reading.words)


async def test_a_whole_label_beats_a_part():
    frame = desktop(status="Saved").frame
    [save] = await find_text(frame, "Save")
    assert save.whole and Rect(100, 160, 80, 28).contains(save.box)
    assert [match.whole for match in await find_all_text(frame, "Save")] == [True, False]
    assert [match.text for match in await find_text(frame, "save  AS")] == ["Save as"]


async def test_a_region_cannot_make_a_part_whole():
    [part] = await find_text(desktop().frame, "Save", Rect(180, 160, 50, 28))
    assert not part.whole
    assert (await read(desktop().frame, Rect(0, 90, 200, 40))).text == "Asset tag:"


async def test_a_box_holds_only_the_matched_words():
    screen = Screen()
    before = screen.write(20, 50, "Press the ")
    drawn = screen.write(before.right, 50, "yellow key")
    screen.write(drawn.right, 50, " to go on")
    [match] = await find_text(screen.frame, "yellow key")
    assert hugs(match.box, drawn)


async def test_twins_are_both_found_in_reading_order():
    screen = Screen()
    places = [screen.button(x, y, "Open") for x, y in [(30, 42), (300, 40), (10, 200)]]
    matches = await find_text(screen.frame, "Open")
    assert all(place.contains(match.box) for place, match in zip(places, matches, strict=True))


async def test_a_sentence_is_found_across_its_line_break():
    screen = Screen()
    screen.write(20, 50, "If you close the window, your work")
    screen.write(20, 67, "will be lost for good.")
    screen.write(20, 200, "and never seen again")
    [match] = await find_text(screen.frame, "your work will be lost")
    assert (match.text, match.whole) == ("your work will be lost", False)
    assert await find_text(screen.frame, "for good. and never") == []


@pytest.mark.parametrize("radius", [0, 5, 13])
async def test_buttons_that_touch_are_separate_labels(radius):
    screen = Screen()
    labels = ["Save", "as", "Next"]
    places = [
        screen.button(20 + 46 * n, 50, each, 46, radius=radius) for n, each in enumerate(labels)
    ]
    for label, place in zip(labels, places, strict=True):
        [match] = await find_text(screen.frame, label)
        assert match.whole and place.contains(match.box)
    assert not any(match.whole for match in await find_text(screen.frame, "Save as"))


@pytest.mark.parametrize("size", [12, 15, 20])
@pytest.mark.parametrize("typed", ["AT-17", "Hall", "gateway"])
async def test_a_caret_and_a_field_border_are_not_letters(typed, size):
    screen = Screen()
    screen.pen.rectangle((20, 46, 220, 58 + size), "white", "black")
    drawn = screen.write(23, 50, typed, size=size)
    screen.pen.line((drawn.right + 1, 49, drawn.right + 1, 54 + size), "black")
    assert (await read(screen.frame)).text == typed


@pytest.mark.parametrize("size", [12, 16, 28, 60])
@pytest.mark.parametrize(("paper", "ink"), [("white", "black"), ("#1e2226", "#d0d0d0")])
async def test_sizes_colours_and_umlauts(paper, ink, size):
    screen = Screen(paper=paper)
    drawn = screen.write(30, 55, "Größe für Übung", ink, size)
    [match] = await find_text(screen.frame, "größe für übung")
    assert match.whole and drawn.grown(3, 3).contains(match.box)


async def test_captions_on_a_wallpaper():
    screen = Screen()
    screen.image.paste(wallpaper(screen.image.size))
    for n, caption in enumerate(["Recycle Bin", "Reports", "Network", "Ledger 2026"]):
        screen.write(41 + 140 * n, 41 + 80 * n, caption, "black")
        drawn = screen.write(40 + 140 * n, 40 + 80 * n, caption, "white")
        [match] = await find_text(screen.frame, caption)
        assert drawn.contains(Rect(*match.box.centre, 1, 1))


async def test_nearest_texts_lead_with_the_likest():
    assert (await nearest_texts(desktop().frame, "Aset tags"))[0] == "Asset tag:"


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (640, 400)])
async def test_a_blank_screen_says_nothing(size):
    frame = Screen(size).frame
    assert (await read(frame)).text == ""
    assert await find_text(frame, "Save as") == await nearest_texts(frame, "Save") == []


async def test_empty_text_is_refused():
    with pytest.raises(FleetError) as raised:
        await find_text(desktop().frame, "  ")
    assert raised.value.code is Code.BAD_REQUEST


@pytest.mark.parametrize(
    ("before", "changed", "after", "expected"),
    [
        ("10:15:2", "3", "", True),
        ("Fri 25 Dec 9:4", "1", " PM", True),
        ("2026-12-2", "5", "", True),
        ("Row 1", "2", "", False),
        ("", "Saved", " at 10:15", False),
        ("10:15   Items: ", "7", "", False),
    ],
)
async def test_only_a_change_within_a_time_reads_as_one(before, changed, after, expected):
    screen = Screen()
    box = screen.write(screen.write(200, 50, before).right, 50, changed)
    screen.write(box.right, 50, after)
    assert await reads_as_time(screen.frame, box) is expected


async def test_alike_desktops_share_their_reading(model_runs):
    frames = [desktop(number).frame for number in range(30)]
    await find_text(frames[0], "Save")
    one = len(model_runs)
    text.forget()
    model_runs.clear()
    found = await asyncio.gather(*(find_text(frame, "Save") for frame in frames))
    assert all(len(matches) == 1 for matches in found)
    # Reading each name and clock would be 58 more.
    assert len(model_runs) <= one + 16


@pytest.mark.slow
async def test_sparing_readings_never_loses_a_match(model_runs):
    for number in range(30):
        await read(desktop(number).frame)
    for number in range(30, 45):
        assert len(await find_text(desktop(number).frame, f"kiosk-{number:03}")) == 1
        assert await find_text(desktop(number).frame, f"kiosk-{number + 1:03}") == []


async def test_a_change_costs_only_its_own_line(model_runs):
    await read(desktop().frame)
    model_runs.clear()
    assert (await read(desktop(status="Saved").frame)).text.endswith("\nSaved")
    assert len(model_runs) == 1


@pytest.mark.slow
def test_a_patched_layout_equals_a_fresh_one():
    def lines(frame):
        return sorted((line.box, line.strip.key) for line in layout.lines_of(frame))

    chance = random.Random(1)
    screen = desktop()
    for _ in range(60):
        text.forget()
        earlier = screen.frame
        lines(earlier)
        x, y = chance.randrange(600), chance.randrange(20) * 20
        screen.pen.rectangle((x, y, x + chance.randrange(90), y + 19), "#f0f0f0")
        screen.write(x, y, chance.choice(["", "on", "Apply", "a longer line of some words"]))
        patched = lines(screen.frame)
        text.forget()
        assert patched == lines(screen.frame)


def test_a_cancelled_caller_fails_no_other_in_any_loop():
    async def look(frame):
        first, second = (asyncio.create_task(find_text(frame, "Save")) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    for _ in range(2):
        text.forget()
        assert len(asyncio.run(look(desktop().frame))) == 1


def test_libraries_load_late_and_silently(pytestconfig):
    program = """
import asyncio, sys
from fleet.vision import images, looks, png, sheet, text
assert not {"cv2", "onnxruntime", "PIL"} & set(sys.modules)
from tests.vision.pictures import desktop
assert asyncio.run(text.find_text(desktop().frame, "Save"))
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, cwd=pytestconfig.rootpath)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


async def test_an_icon_does_not_swallow_the_message_beside_it():
    screen = Screen()
    screen.pen.regular_polygon((50, 72, 22), 4, 45, "#4a7ab5", "#204060")
    drawn = screen.write(86, 48, "Is this the right file?")
    [match] = await find_text(screen.frame, "Is this the right file?")
    assert match.whole and hugs(match.box, drawn)


async def test_radio_buttons_part_their_labels():
    screen, x = Screen(), 20
    for label in ("Express", "Standard"):
        screen.pen.ellipse((x, 51, x + 12, 63), "white", "grey")
        x = screen.write(x + 20, 50, label).right + 9
    [match] = await find_text(screen.frame, "Standard")
    assert match.box.right == pytest.approx(x - 9, abs=2) and match.box.w < 64


async def test_menu_titles_are_separate_labels():
    screen, x = Screen(), 0
    for title in ("File", "Edit", "Recent items", "Help"):
        x = screen.write(x + 12, 10, title, size=12).right
    for title, whole in {"File": True, "Edit": True, "Recent items": True, "Recent": False}.items():
        assert [match.whole for match in await find_text(screen.frame, title)] == [whole]


@pytest.mark.parametrize("size", [11, 13, 20])
async def test_a_wide_space_of_fixed_pitch_does_not_part_a_label(size):
    screen = Screen()
    screen.write(20, 20, "Save as", size=size, face="DejaVuSansMono")
    assert [match.whole for match in await find_text(screen.frame, "Save")] == [False]
