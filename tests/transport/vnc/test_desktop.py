"""A live connection, against scripted servers."""

import asyncio
import struct

import anyio
import pytest

from fleet.errors import Code, FleetError
from fleet.transport.base import Signal
from fleet.transport.inputs import Character, Key, Move
from fleet.transport.vnc import picture
from tests.support.waiting import eventually
from tests.transport.vnc.scripted import (
    BELL,
    HEIGHT,
    WIDTH,
    cut_text,
    fence,
    fill,
    opened,
    rectangle,
    shape,
    update,
)

PROBE = ("request", False, 0, 0, 1, 1)
CORNER = update(fill(1, 0, 0, 1, 1))


@pytest.fixture
def patient(monkeypatch):
    """No wait of the picture's runs out, however loaded the machine."""
    for name in ("_GRACE", "_LONG_GRACE", "_IDLE_PAUSE"):
        monkeypatch.setattr(picture, name, 600)


async def handled(peer, data):
    """Write, and wait until the client has applied it: it answers a fence only then."""
    peer.write(data + fence(payload=b"done"))
    await peer.next("fence", 0, 4, b"done")


async def read_by(link, peer, data):
    expected = link.watcher.bytes + len(data)
    peer.write(data)
    await eventually(lambda: link.watcher.bytes >= expected)


@pytest.mark.parametrize(
    ("size", "first"),
    [
        ((WIDTH, HEIGHT), update(fill(0))),
        ((WIDTH, HEIGHT), update()),
        ((WIDTH, HEIGHT), update(fill(9, 0, 0, 1, 1))),
        ((1, 1), update(fill(9, 0, 0, 1, 1))),
    ],
)
async def test_a_placeholder_is_not_the_first_picture(serve, connect, patient, size, first):
    async def script(peer):
        await peer.open(*size)
        peer.write(first)
        await peer.next("request")
        peer.write(update(rectangle(0, 0, WIDTH, HEIGHT, -223)) + update(fill(5)))
        await peer.linger()

    (frame,) = (await connect(await serve(script))).frames
    assert frame.size == (WIDTH, HEIGHT)
    assert (frame.pixels() == 5).all()


async def test_a_screen_that_stays_black_still_returns(serve, connect):
    link, _ = await opened(serve, connect, update(fill(0)))
    assert link.canvas.frame.size == (WIDTH, HEIGHT)
    assert link.desktop.signals.takeover is link.desktop.signals.lock_keys is Signal.ABSENT


async def test_a_resize_shows_whole_and_holds_input_back_until_then(serve, connect, patient):
    link, peer = await opened(serve, connect)
    peer.write(update(rectangle(0, 0, 100, 90, -223)))
    await peer.next("request", False, 0, 0, 100, 90)
    await handled(peer, update(fill(2, 0, 0, 100, 45)))
    with pytest.raises(FleetError) as refusal:
        link.desktop.send([Move(1, 1)])
    assert refusal.value.code is Code.GEOMETRY_CHANGED
    link.desktop.send([Key("Shift_L", False)])
    await peer.next("key", False)

    peer.write(update(fill(2, 0, 45, 100, 45)))
    await link.desktop.refresh()
    await handled(peer, update(rectangle(0, 0, 100, 90, -308, bytes(4))))
    before, after = link.frames
    assert (after.size, after.epoch) == ((100, 90), before.epoch + 1)
    assert (after.pixels() == 2).all()


async def test_sync_is_not_fooled_by_an_update_that_was_already_on_its_way(serve, connect):
    link, peer = await opened(serve, connect)
    syncing = asyncio.ensure_future(link.desktop.sync())
    await peer.next(*PROBE)
    await read_by(link, peer, update(fill(3, 9, 9, 5, 5)) + update(fill(4)))
    await peer.next(*PROBE)
    assert not syncing.done()
    peer.write(CORNER)
    await syncing


async def test_a_later_sync_does_not_take_an_earlier_answer(serve, connect):
    link, peer = await opened(serve, connect)
    first = asyncio.ensure_future(link.desktop.sync())
    await peer.next(*PROBE)
    second = asyncio.ensure_future(link.desktop.sync())
    await anyio.lowlevel.checkpoint()
    peer.write(CORNER)
    await first
    await peer.next(*PROBE)
    assert not second.done()
    peer.writer.close()
    with pytest.raises(FleetError) as gone:
        await second
    assert gone.value.code is Code.LIMB_GONE


async def test_idle_asks_for_nothing_and_refresh_catches_up(serve, connect, patient):
    link, peer = await opened(serve, connect)
    link.desktop.idle()
    assert not link.desktop.is_current
    await link.desktop.refresh()  # A request is still out, so nothing can be missing.
    assert link.desktop.is_current
    link.desktop.idle()
    peer.write(update(fill(2)) + fence())
    assert (await peer.message())[0] == "fence"

    refreshing = asyncio.ensure_future(link.desktop.refresh())
    assert await peer.message() == ("request", True, 0, 0, WIDTH, HEIGHT)
    assert await peer.message() == PROBE
    await handled(peer, update(rectangle(0, 0, WIDTH, HEIGHT, -308, bytes(4))))
    assert not (refreshing.done() or link.desktop.is_current)
    peer.write(update(fill(3, 9, 9, 5, 5), fill(2, 0, 0, 1, 1)))
    await refreshing
    assert link.desktop.is_current
    assert link.canvas.frame.pixels()[9, 9] == 3


async def test_refresh_waits_for_the_answer_to_a_request_that_idle_delayed(serve, connect):
    link, peer = await opened(serve, connect)
    link.desktop.idle()
    peer.write(update(fill(2)))
    await peer.next("request", True)
    refreshing = asyncio.ensure_future(link.desktop.refresh())
    await peer.next(*PROBE)
    assert not refreshing.done()
    peer.write(CORNER)
    await refreshing


async def test_an_endless_update_does_not_starve_another_connection(serve, connect):
    busy, flood = await opened(serve, connect)
    calm, peer = await opened(serve, connect)
    huge = [fill(colour, 0, 0, 16384, 16384) for colour in range(1, 10_000)]
    flood.write(update(rectangle(0, 0, 16384, 16384, -223), *huge))
    await eventually(lambda: busy.canvas.width == 16384)
    await handled(peer, update(fill(6)))
    assert (calm.canvas.frame.pixels() == 6).all()
    assert len(busy.frames) == 1


async def test_a_broken_stream_is_lost_once_and_shows_no_part_of_its_update(serve, connect):
    link, peer = await opened(serve, connect)
    peer.write(update(fill(2), rectangle(0, 0, 9, 9, 1, struct.pack(">HH", WIDTH, 0))))
    await peer.linger()
    assert [(how, error.code) for how, error in link.watcher.losses] == [
        ("dropped", Code.WRONG_PROTOCOL)
    ]
    assert len(link.frames) == 1


async def test_the_old_clipboard_is_exact_latin_1_or_refused(serve, connect):
    link, peer = await opened(serve, connect, fence() + update(fill(1)))

    async def answering(call):
        task = asyncio.ensure_future(call)
        peer.write(fence(0, (await peer.next("fence", 1 << 31 | 1))[-1]))
        return await task

    assert await answering(link.desktop.get_clipboard()) is None
    peer.write(BELL + cut_text("Ã©".encode("latin-1")) + BELL)
    assert await answering(link.desktop.get_clipboard()) == "Ã©"
    for text in ("5 €", "a\0b", "x" * 300_000):
        with pytest.raises(FleetError) as refusal:
            await link.desktop.offer_clipboard(text)
        assert refusal.value.code is Code.NOT_EXPRESSIBLE
    offering = asyncio.ensure_future(link.desktop.offer_clipboard("café"))
    assert await peer.message() == ("cut", 4, b"caf\xe9")
    offering.cancel()


async def test_an_unknown_server_gets_shift_pressed_for_it(serve, connect):
    link, peer = await opened(serve, connect)
    link.desktop.send([Character("@")])
    assert [(await peer.message())[1:] for _ in range(4)] == [
        (True, 0xFFE1),
        (True, 0x40),
        (False, 0x40),
        (False, 0xFFE1),
    ]


async def test_the_pointer_counts_as_painted_until_the_pixels_that_wipe_it(serve, connect):
    link, peer = await opened(serve, connect, fence() + update(shape(0, 0), fill(1)))
    await handled(peer, update(shape(8, 8)))
    assert link.desktop.paints_pointer
    await handled(peer, update(fill(2, 5, 5, 8, 8)) + update(shape(1, 0)))
    assert link.watcher.moves == 0
    await handled(peer, update(shape(0, 0), fill(3, 9, 9, 8, 8)))
    assert link.painted[1:] == [False, True]
    assert await eventually(lambda: link.watcher.moves) == 1


@pytest.mark.parametrize(("x", "signs"), [(70, 0), (20, 1)])
async def test_a_pointer_pushed_by_a_shrinking_screen_is_no_sign(serve, connect, x, signs):
    link, peer = await opened(serve, connect, fence() + update(shape(8, 8), fill(1)))
    link.desktop.send([Move(x, 5)])
    await handled(peer, update(rectangle(0, 0, 50, 50, -223), shape(0, 0), fill(2, 0, 0, 50, 50)))
    await anyio.sleep(0.3)  # Timers fire in order, and the client's is the shorter.
    assert link.watcher.moves == signs
    assert link.desktop.signals.takeover is Signal.UNKNOWN
