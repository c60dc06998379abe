"""Noticing a person on TigerVNC before any move of our own, by the pointer that it paints."""

import anyio
import pytest
from PIL import Image

from fleet import Type
from fleet.screen import Rect
from fleet.transport.base import Signal
from fleet.transport.inputs import Character
from fleet.transport.vnc.painted import PaintedPointer
from tests.support.driving import opened, step_of
from tests.support.waiting import eventually

# Each key changes the pointer's shape, or hides it, and is echoed in the text under it.
# A move brings back the first shape.
FIDGET = """
import itertools, sys, tkinter as tk
root = tk.Tk()
root.geometry("600x400+0+0")
text = tk.Text(root, cursor=sys.argv[2], font="TkFixedFont", blockcursor=True)
text.pack(fill="both", expand=True)
shapes = itertools.cycle(sys.argv[3:])
def key(event):
    text.configure(cursor=next(shapes))
    log.write(event.char)
text.bind("<Key>", key)
text.bind("<Motion>", lambda event: text.configure(cursor=sys.argv[2]))
root.wait_visibility()
text.focus_force()
root.update()
log = open(sys.argv[1], "w", buffering=1)
root.mainloop()
"""


@pytest.fixture(scope="module")
def server(module_desktops):
    return module_desktops("tigervnc")


async def fidgeting(desktops, log, *shapes):
    server = desktops("tigervnc", program=["/usr/bin/python3", "-c", FIDGET, log, *shapes])
    await eventually(log.exists)
    return server


async def watching(connect, server):
    link = await connect(server.endpoint)
    await eventually(lambda: link.desktop.signals.takeover is Signal.LIVE)
    assert link.desktop.paints_pointer and link.watcher.moves == 0
    return link


@pytest.mark.parametrize("idle", [False, True])
@pytest.mark.parametrize(
    ("dx", "dy"),
    [(1, 0), (200, 100), (0, -300), (3000, 3000)],
    ids=["by a pixel", "far", "onto a field", "into a corner"],
)
async def test_one_move_is_a_sign(server, connect, dx, dy, idle):
    x, y = server.form.where("tag")
    server.xdotool("mousemove", x, y + 300)
    link = await watching(connect, server)
    if idle:
        link.desktop.idle()
    server.xdotool("mousemove_relative", "--", dx, dy)
    assert await eventually(lambda: link.watcher.moves)


async def test_a_screen_that_shrinks_under_it_is_no_sign(desktops, connect):
    server = desktops("tigervnc")
    server.xdotool("mousemove", 1000, 700)
    link = await watching(connect, server)
    await anyio.to_thread.run_sync(server.resize, 800, 600)
    await eventually(lambda: link.canvas.frame.size == (800, 600))
    await link.desktop.refresh(doubt=True)
    assert link.watcher.moves == 0
    server.xdotool("mousemove_relative", "--", -40, -40)
    assert await eventually(lambda: link.watcher.moves)


@pytest.mark.parametrize(
    "shapes",
    [["xterm"], ["none"], ["none", "watch", "left_ptr", "none", "xterm", "hand2", "crosshair"]],
    ids=["still", "hidden", "changing"],
)
async def test_typing_under_it_is_no_sign(desktops, connect, tmp_path, shapes):
    log = tmp_path / "keys"
    server = await fidgeting(desktops, log, "xterm", *shapes)
    server.xdotool("mousemove", 60, 30)
    link = await watching(connect, server)
    for line in range(1, 7):
        for character in "mi.W 8" * 3 + "\n":
            before = link.canvas.frame
            await link.send(Character(character))
            await eventually(lambda before=before: link.canvas.frame is not before)
        await eventually(lambda line=line: log.read_text().count("\n") == line)
    await link.desktop.refresh(doubt=True)
    assert link.watcher.moves == 0


@pytest.mark.parametrize("moving", ["xterm", "none"], ids=["shown again", "still hidden"])
async def test_the_move_of_a_hidden_pointer_is_a_sign(desktops, connect, tmp_path, moving):
    log = tmp_path / "keys"
    server = await fidgeting(desktops, log, moving, "none")
    server.xdotool("mousemove", 300, 300)
    link = await watching(connect, server)
    await link.send(Character("\n"))
    await eventually(log.read_text)
    await link.desktop.refresh(doubt=True)
    assert link.watcher.moves == 0
    server.xdotool("mousemove_relative", 30, 20)
    assert await eventually(lambda: link.watcher.moves)


async def test_long_typing_warns_when_the_pointer_is_too_large_to_follow(desktops, tmp_path):
    Image.new("1", (200, 200), 1).save(tmp_path / "huge.xbm", hotspot=(0, 0))
    log, huge = tmp_path / "keys", f"@{tmp_path / 'huge.xbm'} black"
    server = await fidgeting(desktops, log, huge, huge)
    server.xdotool("mousemove", 300, 100)
    async with opened(tmp_path, one=server) as group:
        step = await step_of(group, Type(text="a" * 30, wpm=120))
    assert "may go unnoticed" in step.data["warnings"][0]


def test_a_pointer_that_never_rests_is_known_by_its_trail():
    asked = []
    pointer = PaintedPointer(asked.append)
    pointer.on_resize(800, 600)

    def update(x):
        for area in asked[-1:]:
            pointer.on_drawn(area)
        return pointer.has_moved(Rect(x, 50, 15, 21))

    assert [update(x) for x in (10, 40, 70, 100)] == [False, False, True, True]
    assert asked[0] == Rect(9, 49, 17, 23) and not pointer.in_sight
