"""Simulated desktops, as seen by clients that are not fleet's."""

import asyncio
import json
import struct
import subprocess
import sys
import zlib
from contextlib import AsyncExitStack

import asyncvnc
import numpy as np
import pytest
from PIL import ImageColor, ImageFont

from fleet.errors import FleetError
from fleet.lab.design import BOXES, COLOURS
from fleet.lab.simulated import layers
from fleet.screen import Rect
from tests.support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*TripleDES")

ONE, TWO = "sim-001", "sim-002"
RAW, ZLIB, TIGHT, DESKTOP_SIZE, POINTER_POS, CURSOR = 0, 6, 7, -223, -232, -239


@pytest.fixture(scope="module")
def shared(module_simulated):
    return module_simulated(2)


@pytest.fixture
def lab(shared):
    shared.tell(None, "reset")
    shared.tell(None, "clock", False)
    yield shared
    assert shared.server.log.read_text() == ""


def connect(lab, name=ONE, password=None):
    return asyncvnc.connect("127.0.0.1", lab.hosts[name]["port"], password=password or lab.password)


def click(lab, client, widget):
    client.mouse.move(*lab.where(widget))
    client.mouse.click()


def part(picture, widget):
    x, y, width, height = BOXES[widget]
    return picture[y : y + height, x : x + width, :3]


def offer(client, *encodings):
    client.writer.write(struct.pack(f">BxH{len(encodings)}i", 2, len(encodings), *encodings))


def request(client, incremental, area=(0, 0, 1920, 1080)):
    client.writer.write(struct.pack(">B?4H", 3, incremental, *area))


async def update(client, picture=None):
    """Reads what asyncvnc cannot: Tight and the pseudo-encodings. Gives the rectangles' headers."""
    read = client.reader.readexactly
    headers = []
    for _ in range(struct.unpack(">xxH", await read(4))[0]):
        x, y, width, height, encoding = struct.unpack(">4Hi", await read(12))
        headers.append((x, y, width, height, encoding))
        if encoding == CURSOR:
            await read(width * height * 4 + (width + 7) // 8 * height)
        elif encoding == RAW:
            bgrx = np.frombuffer(await read(width * height * 4), np.uint8).reshape(height, width, 4)
            if picture is not None:
                picture[y : y + height, x : x + width] = bgrx[..., 2::-1]
        elif encoding == TIGHT:
            picture[y : y + height, x : x + width] = await tight(read, width, height)
    return headers


async def tight(read, width, height):
    (control,) = await read(1)
    if control == 0x80:
        return list(await read(3))
    assert control == 0x01
    length = 0
    for shift in (0, 7, 14):
        (byte,) = await read(1)
        length |= (byte if shift == 14 else byte & 0x7F) << shift
        if not byte & 0x80:
            break
    rgb = zlib.decompressobj().decompress(await read(length))
    return np.frombuffer(rgb, np.uint8).reshape(height, width, 3)


async def test_a_wrong_password_is_refused(lab):
    with pytest.raises(PermissionError):
        async with connect(lab, password="wrong"):
            pass


async def test_desktops_are_alike_but_for_name_and_clock(lab):
    async with connect(lab, ONE) as one, connect(lab, TWO) as two:
        first, second = await one.screenshot(), await two.screenshot()
    assert first.shape == (1080, 1920, 4)
    assert tuple(first[1000, 1900, :3]) == ImageColor.getrgb(COLOURS["wallpaper"])
    assert not np.array_equal(part(first, "name"), part(second, "name"))
    for picture in (first, second):
        part(picture, "name")[:] = part(picture, "clock")[:] = 0
    assert np.array_equal(first, second)


async def test_the_form_saves_what_was_typed_clicked_and_pasted(lab):
    async with connect(lab) as client:
        client.keyboard.write("AT-1x")
        client.keyboard.press("BackSpace")
        click(lab, client, "owner")
        client.writer.write(struct.pack(">B3xI", 6, 4) + "Zoë!".encode("latin-1"))
        client.keyboard.press("Ctrl", "v")
        click(lab, client, "save")
        saved = part(await client.screenshot(), "status")
        client.keyboard.write("2")
        edited = part(await client.screenshot(), "status")
    assert (lab.saved(ONE), lab.saved(TWO), lab.text(ONE)) == (["AT-1"], [], "2")
    row = json.loads((lab.folder / "events.jsonl").read_text().splitlines()[-1])
    assert (row["host"], row["tag"], row["owner"]) == (ONE, "AT-1", "Zoë!")
    assert np.ptp(saved[..., 0]) > 0
    assert np.ptp(edited[..., 0]) == 0


async def test_the_dialog_takes_the_keyboard_until_it_is_closed(lab):
    lab.tell(ONE, "dialog_after", 3)
    async with connect(lab) as client:
        client.keyboard.write("abcdef")
        click(lab, client, "later")
        client.keyboard.write("g")
        await eventually(lambda: lab.text(ONE) == "abcg")
    assert [e["by"] for e in lab.events(ONE) if e["event"] == "dialog_closed"] == ["later"]


@pytest.mark.parametrize("encoding", [RAW, TIGHT])
async def test_incremental_updates_add_up_to_what_a_new_viewer_sees(lab, encoding):
    picture = np.zeros((1080, 1920, 3), np.uint8)
    changes = [("dialog",), ("different",), ("status", "Hello"), ("close_dialog",), ("caret", 0)]
    async with connect(lab) as client, connect(lab) as fresh:
        offer(client, encoding)
        request(client, False)
        await update(client, picture)
        for change in changes:
            lab.tell(ONE, *change)
            request(client, True)
            await update(client, picture)
            assert np.array_equal(picture, (await fresh.screenshot())[..., :3])


async def test_an_update_holds_only_what_was_asked_for_and_the_rest_comes_later(lab):
    async with connect(lab) as client:
        await client.screenshot()
        offer(client, RAW)
        lab.tell(ONE, "status", "Hello")
        request(client, False, (0, 0, 1, 1))
        assert await update(client) == [(0, 0, 1, 1, RAW)]
        request(client, True)
        assert await update(client) == [(*BOXES["status"], RAW)]


@pytest.mark.parametrize("command", [("clock", True), ("caret", True), ("busy",)])
async def test_clocks_carets_and_busy_desktops_keep_repainting(lab, command):
    lab.tell(ONE, *command)
    async with connect(lab) as client:
        await client.screenshot()
        for _ in range(2):
            before = client.video.data.copy()
            client.video.refresh()
            await client.read()
            assert not np.array_equal(before, client.video.data)


async def test_only_someone_elses_move_is_reported(lab):
    async with connect(lab) as client:
        await client.screenshot()
        offer(client, RAW, CURSOR, POINTER_POS)
        request(client, True)
        assert [header[4] for header in await update(client)] == [CURSOR, POINTER_POS]
        client.mouse.move(900, 900)
        request(client, False, (0, 0, 1, 1))
        assert await update(client) == [(0, 0, 1, 1, RAW)]
        lab.tell(ONE, "move_pointer", 800, 700)
        request(client, True)
        assert await update(client) == [(800, 700, 0, 0, POINTER_POS)]


async def test_a_resize_is_announced_or_ends_the_connection(lab):
    async with connect(lab) as able, connect(lab) as unable:
        offer(able, RAW, DESKTOP_SIZE)
        await able.screenshot()
        lab.tell(ONE, "resize", 300, 200)
        request(able, True)
        assert await update(able) == [(0, 0, 300, 200, DESKTOP_SIZE)]
        request(able, True, (0, 0, 300, 200))
        assert (await update(able))[0] == (0, 0, 300, 200, RAW)
        request(unable, True)
        assert await unable.reader.read() == b""


async def test_copied_text_reaches_the_viewer(lab):
    async with connect(lab) as client:
        lab.tell(ONE, "copy", "Zoë")
        assert await client.reader.readexactly(11) == b"\x03\0\0\0\0\0\0\x03Zo\xeb"


async def test_a_frozen_desktop_reads_nothing_until_it_thaws_and_a_drop_lets_keys_go(lab):
    async with connect(lab) as client:
        lab.tell(ONE, "freeze")
        client.keyboard.write("late")
        client.writer.write(struct.pack(">B?xxI", 4, True, 0xFFE3))
        async with connect(lab, TWO) as other:
            await other.screenshot()
        assert lab.text(ONE) == ""
        lab.tell(ONE, "thaw")
        await eventually(lambda: lab.tell(ONE, "held") == ["Control_L"])
        assert lab.text(ONE) == "late"
        lab.tell(ONE, "drop")
        assert await client.reader.read() == b""
    assert lab.tell(ONE, "held") == []


async def test_a_stopped_desktop_refuses_until_it_starts_and_drained_events_are_gone(lab):
    async with connect(lab) as client:
        lab.tell(ONE, "stop")
        assert await client.reader.read() == b""
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection("127.0.0.1", lab.hosts[ONE]["port"])
    lab.tell(ONE, "start")
    async with connect(lab) as client:
        client.keyboard.write("a")
        await eventually(lambda: len(lab.events(ONE)) == 2)
    assert [event["down"] for event in lab.tell(ONE, "drain")] == [True, False]
    assert lab.events(ONE) == []


@pytest.mark.parametrize("message", [b"\x63", struct.pack(">B3xI", 6, 2**32 - 1), bytes(20)])
async def test_a_message_it_cannot_follow_ends_that_connection(lab, message):
    async with connect(lab) as client:
        client.writer.write(message)
        assert await client.reader.read() == b""


@pytest.mark.parametrize("order", [("nobody", "dialog"), (ONE, "dance"), (ONE, "resize", 0, 0)])
def test_a_bad_command_is_refused(lab, order):
    with pytest.raises(FleetError, match="refused"):
        lab.tell(*order)


def test_text_is_drawn_without_dejavu(monkeypatch):
    truetype = ImageFont.truetype

    def built_in_only(font, *args, **options):
        if isinstance(font, str):
            raise OSError("cannot open resource")
        return truetype(font, *args, **options)

    monkeypatch.setattr(ImageFont, "truetype", built_in_only)
    monkeypatch.setattr(layers, "font", layers.font.__wrapped__)
    box = Rect(0, 0, 90, 30)
    assert layers.paint(layers.Layer(box, "#ffffff", text="Save"), box).min() < 100


def under_limit(limit, count, folder):
    (folder / "password").write_text("secret")
    script = f'ulimit -n {limit}; exec "$0" -m fleet.lab.simulated {count}'
    return subprocess.Popen(
        ["sh", "-c", script, sys.executable], cwd=folder, stderr=subprocess.PIPE
    )


async def test_every_desktop_can_have_a_viewer_with_fewer_than_two_descriptors_each(tmp_path):
    with under_limit(300, 150, tmp_path) as process:
        try:
            await eventually((tmp_path / "control.json").exists, 60)
            ports = json.loads((tmp_path / "ports.json").read_text()).values()
            async with AsyncExitStack() as stack:
                for port in ports:
                    await stack.enter_async_context(
                        asyncvnc.connect("127.0.0.1", port, password="secret")
                    )

            async def listens_again():
                try:
                    reader, writer = await asyncio.open_connection("127.0.0.1", port)
                except ConnectionRefusedError:
                    return None
                banner = await reader.readline()
                writer.close()
                return banner

            assert await eventually(listens_again) == b"RFB 003.008\n"
        finally:
            process.kill()


def test_too_many_desktops_for_the_descriptor_limit_is_said_plainly(tmp_path):
    with under_limit(256, 1000, tmp_path) as process:
        assert b"too many for a limit of 256 open files" in process.communicate()[1]
