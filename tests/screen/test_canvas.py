import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.errors import Code, FleetError
from fleet.screen import Canvas, Rect, from_rgb, tiles, to_rgb

WIDTH, HEIGHT = 200, 150


def black(width=WIDTH, height=HEIGHT):
    canvas = Canvas()
    canvas.reset(width, height)
    canvas.commit()
    return canvas


@st.composite
def rects(draw):
    x, y = draw(st.integers(0, WIDTH - 1)), draw(st.integers(0, HEIGHT - 1))
    return Rect(x, y, draw(st.integers(1, WIDTH - x)), draw(st.integers(1, HEIGHT - y)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["paint", "fill", "copy", "commit"]), rects())))
def test_frames_equal_a_flat_buffer(operations):
    canvas, flat = black(), np.zeros((HEIGHT, WIDTH), np.uint32)
    random = np.random.default_rng(1)
    for operation, rect in operations:
        window = np.s_[rect.y : rect.bottom, rect.x : rect.right]
        if operation == "paint":
            flat[window] = random.integers(0, 1 << 24, (rect.h, rect.w))
            canvas.paint(rect.x, rect.y, flat[window])
        elif operation == "fill":
            flat[window] = rect.area
            canvas.fill(rect, rect.area)
        elif operation == "copy":
            flat[: rect.h, : rect.w] = flat[window].copy()
            canvas.copy(rect, 0, 0)
        else:
            canvas.commit()
            assert (canvas.frame.pixels(rect) == flat[window]).all()
    canvas.commit()
    assert (canvas.frame.pixels() == flat).all()
    assert (from_rgb(np.asarray(canvas.frame.image())) == flat).all()
    assert (from_rgb(to_rgb(flat)) == flat).all()


def test_resent_pixels_are_no_change_and_alike_screens_share_tiles():
    one, two = black(), black()
    for canvas in (one, two, two):
        canvas.fill(Rect(70, 70, 10, 10), 0xFF)
        canvas.commit()
    assert one.frame.generation == two.frame.generation == 2
    assert one.frame.changed_tiles(two.frame) == []
    assert one.frame.changed_tiles(black().frame) == [5]


def test_equal_pixels_are_the_same_tiles_however_they_were_drawn():
    filled, painted = black(), black()
    filled.fill(Rect(5, 5, 9, 9), 7)
    filled.fill(Rect(0, 0, WIDTH, HEIGHT), 3)
    painted.paint(0, 0, np.full((HEIGHT, WIDTH), 3, np.uint32))
    for canvas in (filled, painted):
        canvas.commit()
    assert filled.frame.changed_tiles(painted.frame) == []


def test_a_content_key_ignores_what_lies_outside_its_area():
    canvas = black()
    before = canvas.frame
    canvas.fill(Rect(30, 30, 2, 2), 1)
    canvas.commit()
    beside, over = Rect(0, 0, 30, 100), Rect(0, 0, 31, 100)
    assert canvas.frame.content_key(beside) == before.content_key(beside)
    assert canvas.frame.content_key(over) != before.content_key(over)


def test_a_new_link_raises_generation_and_epoch_even_with_the_same_pixels():
    canvas = black()
    before = canvas.frame
    canvas.reset(WIDTH, HEIGHT)
    canvas.commit()
    assert canvas.frame.generation > before.generation
    assert canvas.frame.epoch > before.epoch


def test_tiles_whose_hashes_collide_stay_apart(monkeypatch):
    real = tiles.xxhash.xxh3_128_digest
    monkeypatch.setattr(
        tiles.xxhash, "xxh3_128_digest", lambda data: b"same" if len(data) == 16384 else real(data)
    )
    one, two = tiles.intern(b"\1" * 16384), tiles.intern(b"\2" * 16384)
    assert one.data != two.data and one.digest != two.digest
    assert tiles.intern(b"\2" * 16384) is two


def test_absurd_sizes_and_rectangles_are_refused():
    with pytest.raises(FleetError, match="65535x65535") as refusal:
        Canvas().reset(65535, 65535)
    assert refusal.value.code is Code.WRONG_PROTOCOL
    with pytest.raises(FleetError, match="outside"):
        black().fill(Rect(190, 0, 11, 1), 0)
