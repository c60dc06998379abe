"""Text as real toolkits draw it on a real X server."""

import anyio

from fleet.screen import Rect
from fleet.vision.text import find_all_text, find_text, read, reads_as_time
from tests.support.needs import need
from tests.vision.pictures import frame_of


async def showing(desktop, text):
    with anyio.fail_after(60):
        while not await find_text(frame := frame_of(desktop.screenshot()), text):
            await anyio.sleep(0.1)
    return frame


async def test_the_tk_form(desktops):
    desktop = desktops("tigervnc")
    desktop.xdotool("type", "AT-kiosk-17")
    frame = await showing(desktop, "AT-kiosk-17")
    assert [match.whole for match in await find_all_text(frame, "Save")] == [True, False]
    assert await reads_as_time(frame, Rect(*desktop.form.where("clock"), 6, 4))
    assert not await reads_as_time(frame, Rect(*desktop.form.where("save"), 6, 4))
    [save] = await find_text(frame, "Save")
    desktop.xdotool("mousemove", *map(str, save.box.centre), "click", "1")
    await showing(desktop, "Saved")
    assert desktop.form.saved() == ["AT-kiosk-17"]


async def test_a_gtk_dialog(desktops):
    need("zenity")
    desktop = desktops("tigervnc", program=None)
    desktop.spawn(
        *("zenity", "--question", "--text", "Keep the changes to row 12?"),
        *("--ok-label", "Save", "--cancel-label", "Do not save"),
        env={"GSK_RENDERER": "cairo", "GTK_A11Y": "none"},
    )
    frame = await showing(desktop, "Do not save")
    assert [match.text for match in await find_text(frame, "save")] == ["Save"]
    assert await find_text(frame, "changes to row 12"), (await read(frame)).text
    assert not await find_text(frame, "changes to row 13")


async def test_an_xterm(desktops):
    need("xterm")
    lines = ["Permission denied, please try again.", "573928 bytes copied", "Starting backup job"]
    desktop = desktops("tigervnc", program=None)
    desktop.spawn("xterm", "-e", "sh", "-c", 'printf "%s\\n" "$@"; exec cat', "sh", *lines)
    frame = await showing(desktop, lines[-1])
    assert (await read(frame)).text.splitlines()[:3] == lines
