import struct
import tracemalloc
import zlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.errors import Code, FleetError
from fleet.screen import from_rgb
from fleet.transport.vnc import events
from fleet.transport.vnc.parser import Parser
from tests.transport.vnc.scripted import (
    BELL,
    HEIGHT,
    WIDTH,
    cut_text,
    deflate,
    fence,
    fill,
    rectangle,
    shape,
    text,
    update,
)

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
NOISE = np.random.default_rng(1).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
A, B, C = b"\1\0\0", b"\0\2\0", b"\0\0\3"
a, b, c = 0x000001, 0x000200, 0x030000


def play(*pieces):
    """The picture that the pieces paint, and their other events."""
    parser, picture, others = Parser(WIDTH, HEIGHT), np.zeros((HEIGHT, WIDTH), np.uint32), []

    def window(area):
        return picture[area.y : area.bottom, area.x : area.right]

    for piece in pieces:
        parser.feed(piece)
        while event := parser.next_event():
            if isinstance(event, events.Paint):
                assert event.pixels.shape == (event.area.h, event.area.w)
                if window(event.area).shape == event.pixels.shape:
                    window(event.area)[:] = event.pixels
            elif isinstance(event, events.Fill):
                window(event.area)[:] = event.colour
            elif isinstance(event, events.Copy):
                if window(event.area).shape == window(event.source).shape:
                    window(event.area)[:] = window(event.source).copy()
            elif not isinstance(event, events.Progress):
                others.append(event)
    return picture, others


def tight_data(data, stream=None):
    if len(data) < 12:
        return data
    packed = deflate(data, stream)
    n = len(packed)
    return bytes([n & 127 | 128, n >> 7 & 127 | 128, n >> 14]) + packed


def gradient(rgb):
    padded = np.pad(rgb.astype(int), ((1, 0), (1, 0), (0, 0)))
    predicted = np.clip(padded[1:, :-1] + padded[:-1, 1:] - padded[:-1, :-1], 0, 255)
    residue = ((rgb - predicted) % 256).astype(np.uint8)
    return b"\x41\x02" + tight_data(residue.tobytes())


def zrle(data, width=4, height=2):
    return rectangle(0, 0, width, height, 16, text(deflate(data)))


PADDED_NOISE = (from_rgb(NOISE) | 0xFF000000).astype("<u4").tobytes()
SMALL = {
    "zrle raw": (zrle(b"\0" + (A + B) * 4), [[a, b, a, b]] * 2),
    "zrle solid": (zrle(b"\1" + C), [[c] * 4] * 2),
    "zrle 1 bit": (zrle(b"\2" + A + B + b"\x90\x60"), [[b, a, a, b], [a, b, b, a]]),
    "zrle 2 bits": (zrle(b"\3" + A + B + C + b"\x18\xa4"), [[a, b, c, a], [c, c, b, a]]),
    "zrle 4 bits": (zrle(b"\5" + A * 3 + B + C + b"\x03\x40" * 2), [[a, b, c, a]] * 2),
    "zrle runs": (zrle(b"\x80" + A + b"\4" + B + b"\2"), [[a] * 4, [a, b, b, b]]),
    "zrle palette runs": (zrle(b"\x82" + A + B + b"\1\x80\6"), [[b, a, a, a], [a] * 4]),
    "tight 2 colours": (
        rectangle(0, 0, 4, 2, 7, b"\x40\1\1" + A + B + b"\x90\x60"),
        [[b, a, a, b], [a, b, b, a]],
    ),
    "tight palette": (
        rectangle(0, 0, 4, 2, 7, b"\x40\1\2" + A + B + C + b"\0\1\2\0" * 2),
        [[a, b, c, a]] * 2,
    ),
    "hextile": (
        rectangle(0, 0, 4, 2, 5, b"\x0e" + A + b"\0" + B + b"\0\1\x10\x11"),
        [[a, b, b, a]] * 2,
    ),
    "hextile coloured": (
        rectangle(0, 0, 4, 2, 5, b"\x1a" + A + b"\0\1" + C + b"\xff\x31\0"),
        [[a] * 4, [a, a, a, c]],
    ),
}
WHOLE = {
    "raw": rectangle(0, 0, WIDTH, HEIGHT, 0, PADDED_NOISE),
    "zlib": rectangle(0, 0, WIDTH, HEIGHT, 6, text(deflate(PADDED_NOISE))),
    "tight": rectangle(0, 0, WIDTH, HEIGHT, 7, b"\x01" + tight_data(NOISE.tobytes())),
    "gradient": rectangle(0, 0, WIDTH, HEIGHT, 7, gradient(NOISE)),
}
EVERYTHING = b"".join(
    [
        update(WHOLE["zlib"], shape(9, 3), rectangle(5, 6, 0, 0, -232)),
        BELL,
        cut_text(b"caf\xe9"),
        b"\x01\0\0\0\0\1" + bytes(6),
        update(rectangle(9, 9, 6, 5, 7, gradient(NOISE[:5, :6])), SMALL["zrle palette runs"][0]),
        fence(),
        b"\0\0\xff\xff" + SMALL["hextile"][0] + fill(7, 70, 0, 5, 5) + rectangle(0, 0, 0, 0, -224),
        update(rectangle(0, 0, WIDTH, HEIGHT, -308, b"\1" + bytes(19))),
    ]
)


@pytest.mark.parametrize("name", SMALL)
def test_each_kind_of_tile(name):
    data, expected = SMALL[name]
    assert play(update(data))[0][:2, :4].tolist() == expected


@pytest.mark.parametrize("name", WHOLE)
def test_a_rectangle_of_several_bands(name):
    assert (play(update(WHOLE[name]))[0] == from_rgb(NOISE)).all()


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 70), (80, 1), (2, 3)])
def test_the_gradient_filter_on_thin_rectangles(width, height):
    rgb = NOISE[:height, :width]
    picture, _ = play(update(rectangle(0, 0, width, height, 7, gradient(rgb))))
    assert (picture[:height, :width] == from_rgb(rgb)).all()


def test_a_tight_stream_runs_on_until_it_is_reset():
    stream, row = zlib.compressobj(), NOISE[0].tobytes()
    parts = [b"\x10" + tight_data(row, stream) for _ in range(2)] + [b"\x12" + tight_data(row)]
    picture, _ = play(update(*(rectangle(0, y, WIDTH, 1, 7, parts[y]) for y in range(3))))
    assert (picture[:3] == from_rgb(NOISE[0])).all()


@pytest.mark.parametrize(("source", "target"), [(0, 3), (3, 0)])
def test_an_overlapping_copy(source, target):
    copy = rectangle(0, target, WIDTH, 67, 1, struct.pack(">HH", 0, source))
    picture, _ = play(update(WHOLE["raw"], copy))
    assert (picture[target : target + 67] == from_rgb(NOISE)[source : source + 67]).all()


def test_the_stream_stays_in_step_a_byte_at_a_time():
    picture, others = play(*(EVERYTHING[at : at + 1] for at in range(len(EVERYTHING))))
    assert (picture == play(EVERYTHING)[0]).all()
    assert events.CutText(b"caf\xe9") in others
    assert others[-2:] == [events.Size(WIDTH, HEIGHT, extended=True), events.UpdateEnded()]


@seeded
@given(st.lists(st.integers(0, len(EVERYTHING)), max_size=8))
def test_any_split_gives_the_same(cuts):
    edges = [0, *sorted(cuts), len(EVERYTHING)]
    picture, others = play(*(EVERYTHING[x:y] for x, y in pairwise(edges)))
    whole_picture, whole_others = play(EVERYTHING)
    assert (picture == whole_picture).all()
    assert others == whole_others


def only_our_errors(data):
    try:
        picture, _ = play(data)
    except FleetError as error:
        assert error.code is Code.WRONG_PROTOCOL
    else:
        assert picture.max() <= 0xFFFFFF


@seeded
@given(
    st.sampled_from([update(data) for data, _ in SMALL.values()] + [EVERYTHING]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_damaged_stream_raises_only_our_errors(stream, damage):
    data = bytearray(stream)
    for back, value in damage:
        data[-back % len(data)] = value
    only_our_errors(data)


@pytest.mark.parametrize("encoding", [0, 1, 5, 6, 7, 16])
@seeded
@given(st.integers(0, 20), st.integers(0, 20), st.binary(max_size=200))
def test_any_bytes_in_a_rectangle_raise_only_our_errors(encoding, width, height, data):
    body = text(deflate(data)) if encoding in (6, 16) else data
    only_our_errors(update(rectangle(0, 0, width, height, encoding, body)))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x63", "message type 99"),
        (update(rectangle(1, 0, WIDTH, 1, 0)), "outside its 80x70 screen"),
        (update(rectangle(0, 0, 65535, 65535, -223)), "65535x65535 screen"),
        (update(rectangle(0, 0, 65535, 65535, -239)), "65535x65535 pointer"),
        (update(rectangle(0, 0, 1, 1, 21)), "encoding 21"),
        (update(rectangle(0, 0, 1, 1, 7, b"\x90")), "JPEG"),
        (update(rectangle(0, 0, 1, 1, 6, text(b"junk"))), "damaged zlib"),
        (update(rectangle(0, 0, 1, 1, 6, text(deflate(b"ab")))), "too few pixels"),
        (update(zrle(b"\x80" + A + b"\x09")), "leaves its tile"),
        (update(zrle(b"\x82" + A + B + b"\x85\x07")), "not in its palette"),
    ],
)
def test_a_fault_is_named(data, words):
    with pytest.raises(FleetError, match=words):
        play(data)


def test_claims_and_bombs_take_little_memory():
    bomb = update(rectangle(0, 0, 1, 1, 6, text(deflate(bytes(50 << 20)))))
    endless_text = [b"\x03\0\0\0\x7f\xff\xff\xff", *[bytes(1 << 16)] * 300]
    tracemalloc.start()
    try:
        with pytest.raises(FleetError, match="too many pixels"):
            play(bomb)
        play(*endless_text)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
