"""Steps from deeds on drawn screens: each kind of target, expects, and text that did not echo."""

from types import SimpleNamespace

import pytest

from fleet.recorder.deeds import Chord, Press, Scroll, Shot, Typing, dot
from fleet.recorder.drafting import draft
from fleet.recorder.sight import Sight
from fleet.recorder.tape import Tape
from fleet.recorder.targets import COORDINATES
from fleet.transport.inputs import Button, Character, Move
from tests.vision.pictures import Screen, decode

ENDPOINT = SimpleNamespace(address="10.0.0.7", user=None)
SIGHT = Sight(SimpleNamespace(host=SimpleNamespace(name="lobby", languages=(), endpoint=ENDPOINT)))


def console(*messages):
    screen = Screen()
    screen.write(20, 16, "Desktop pool", size=18)
    for row, name in enumerate(("VDI-060", "VDI-061", "VDI-062")):
        screen.write(20, 76 + 40 * row, name)
        screen.button(200, 70 + 40 * row, "Restart")
    screen.button(20, 220, "Refresh", width=140)
    screen.pen.polygon([(590, 330), (610, 330), (600, 350)], "#c02020")
    for row, message in enumerate(messages):
        screen.write(20, 280 + 26 * row, message)
    return screen.frame


def deed(kind, before, *later, **more):
    return kind(before=before, shots=[Shot(each, None) for each in later], **more)


async def drafted(*deeds):
    steps, deeds = [], list(deeds)
    while deeds:
        new, covered = await draft(SIGHT, deeds, steps)
        steps, deeds = steps + new, deeds[covered:]
    return steps


async def clicked(x, y, *messages):
    (step,) = await drafted(deed(Press, console(), console(*messages), point=dot(x, y)))
    return step


async def test_a_target_is_a_text_then_a_place_then_a_picture_then_coordinates():
    assert (await clicked(26, 224)).settings == {"text": "Refresh"}
    assert (await clicked(240, 124)).settings == {"text": "Restart", "right_of": "VDI-061"}
    icon = await clicked(600, 336)
    assert icon.settings == {}
    assert max(decode(icon.image).size) < 30
    blank = await clicked(500, 200, "Deselected")
    assert (blank.settings, blank.notes) == ({"x": 500, "y": 200}, [COORDINATES])


async def test_a_click_on_nothing_that_did_nothing_is_left_out():
    assert await drafted(deed(Press, console(), point=dot(500, 200))) == []


async def test_an_expect_is_new_and_will_not_differ():
    step = await clicked(60, 234, "14:05:59", "lobby", "Job 4471 was queued", "VDI-060")
    assert step.expect == {"text": "was queued"}
    assert step.expects == [step.expect, "screen-changed"]
    assert (await clicked(60, 234, "14:05:59")).expect is None


async def test_a_message_that_has_gone_again_is_still_expected():
    press = deed(Press, console(), console("Changes saved"), console(), point=dot(60, 234))
    assert (await drafted(press))[0].expect == {"text": "Changes saved"}


async def test_scrolling_to_a_target_becomes_seek():
    scroll = deed(Scroll, console("Top"), console(), point=dot(300, 200), direction="down")
    (step,) = await drafted(scroll, deed(Press, console(), point=dot(60, 234)))
    assert step.settings == {"text": "Refresh", "seek": True}


def order_form(quantity, region_colour="#dcdcdc", *entries):
    screen = Screen()
    for y, label, value, colour in (
        (60, "Quantity", quantity, "white"),
        (100, "Region", "Choose one", region_colour),
    ):
        screen.write(30, y + 8, label)
        screen.pen.rectangle((120, y, 380, y + 32), colour, "#909090")
        screen.write(130, y + 8, value)
    screen.pen.polygon([(355, 113), (367, 113), (361, 120)], "black")
    if entries:
        screen.pen.rectangle((120, 133, 380, 133 + 30 * len(entries)), "white", "#909090")
    for row, entry in enumerate(entries):
        screen.write(130, 140 + 30 * row, entry)
    return screen.frame


async def test_hover_on_the_next_control_is_not_taken_for_the_echo_of_typing():
    tape, hovered = Tape(order_form("")), "#f6f6f6"
    tape.add_inputs([Character("1"), Character("2")])
    tape.add_frame(order_form("12"))
    tape.add_inputs([Move(160, 116)])
    tape.add_frame(order_form("12", hovered))
    tape.add_inputs([Button("left", True), Button("left", False)])
    tape.add_frame(order_form("12", hovered, "North", "South"))
    first, *_ = await drafted(*tape.deeds)
    assert (first.verb, first.settings) == ("fill", {"field": "Quantity", "text": "12"})


@pytest.mark.parametrize("password", ["hunter2", "Password", "admin", "1"])
async def test_text_that_did_not_echo_is_a_secret_even_if_the_screen_has_it(password):
    prompt = console("login: admin", "Password:")
    steps = await drafted(
        deed(Typing, console("login:"), console("login: admin"), strokes=[*"admin"]),
        deed(Chord, console("login: admin"), prompt, keys="Enter"),
        deed(Typing, prompt, strokes=[*password]),
        deed(Chord, prompt, console("login: admin", "Password:", "Welcome"), keys="Enter"),
    )
    assert [(each.verb, each.value, each.secret, each.expect) for each in steps[1:]] == [
        ("type", "admin", None, None),
        ("key", None, None, {"text": "Password"}),
        ("type", None, password, None),
        ("key", None, None, {"text": "Welcome"}),
    ]
    assert steps[0].verb == "wait"


async def test_text_whose_end_did_not_echo_is_a_secret():
    shown = console("login: administrator")
    steps = await drafted(deed(Typing, console("login:"), shown, strokes=[*"administrator1234"]))
    assert steps[-1].secret == "administrator1234"


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [(["login:"], ["login: admin", "Password:"], "admin"),
     (["Password:"], ["Password:", "Welcome, admin"], None)],
)  # fmt: skip
async def test_text_that_came_with_enter_echoed_only_if_it_is_at_the_prompt(before, after, value):
    frame = console(*before)
    typing = deed(Typing, frame, strokes=[*"admin"])
    steps = await drafted(typing, deed(Chord, frame, console(*after), keys="Enter"))
    assert steps[1].value == value
