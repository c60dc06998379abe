import io

import numpy as np
import pytest
from PIL import Image

from fleet.errors import Code, FleetError
from fleet.screen import Rect
from fleet.vision.images import find_image, load_template
from fleet.vision.template import check_template
from tests.vision.pictures import Screen, frame_of, wallpaper


@pytest.fixture
def cut(tmp_path):
    def save(screen, box, name="target.png"):
        screen.image.crop((box.x, box.y, box.right, box.bottom)).save(tmp_path / name)
        return check_template(tmp_path / name)

    return save


async def boxes(screen, template, region=None):
    return [match.box for match in await find_image(screen.frame, template, region)]


async def test_each_place_is_one_match_up_to_the_edges(cut):
    screen = Screen()
    places = [screen.button(x, y, "Open") for x, y in [(0, 0), (80, 0), (255, 256), (560, 372)]]
    template = cut(screen, places[0])
    assert await boxes(screen, template) == places
    assert await boxes(screen, template, places[2]) == [places[2]]
    assert await boxes(screen, template, places[2].grown(-1, 0)) == []


async def test_another_word_or_a_greyed_button_is_no_match(cut):
    screen = Screen()
    wanted = screen.button(20, 20, "Row 18", 200)
    screen.button(20, 60, "Row 13", 200)
    screen.button(20, 100, "Row 18.", 200)
    screen.button(20, 140, "Row 18", 200, ink="#808080")
    assert await boxes(screen, cut(screen, wanted)) == [wanted]


async def test_a_red_icon_is_not_a_green_one_of_the_same_brightness(cut):
    screen = Screen()
    screen.pen.ellipse((22, 22, 37, 37), (200, 0, 0))
    screen.pen.ellipse((62, 22, 77, 37), (0, 102, 0))
    assert await boxes(screen, cut(screen, Rect(20, 20, 20, 20))) == [Rect(20, 20, 20, 20)]


async def test_a_screen_in_16_bit_colour_still_matches(cut):
    screen = Screen()
    place = screen.button(20, 20, "Open")
    coarse = frame_of(screen.frame.pixels() & np.uint32(0xF8FCF8))
    assert [match.box for match in await find_image(coarse, cut(screen, place))] == [place]


async def test_transparent_areas_are_ignored(tmp_path):
    icon = Image.new("RGBA", (30, 30))
    icon.paste("white", (5, 5, 25, 25))
    icon.paste("blue", (10, 10, 20, 15))
    icon.save(tmp_path / "icon.png")
    screen = Screen()
    screen.image.paste(wallpaper(screen.image.size))
    screen.image.paste(icon, (300, 200), icon)
    template = await load_template(tmp_path / "icon.png")
    assert await boxes(screen, template) == [Rect(300, 200, 30, 30)]


@pytest.mark.parametrize(("mode", "name"), [("P", "a.gif"), ("L", "a.png"), ("RGB", "a.bmp")])
async def test_a_file_saved_another_way_matches_alike(tmp_path, mode, name):
    screen = Screen()
    place = screen.button(0, 0, "Open")
    piece = screen.image.crop((0, 0, 80, 28))
    piece.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert await boxes(screen, check_template(tmp_path / name)) == [place]


async def test_a_rewritten_file_is_read_anew(cut):
    screen = Screen()
    for place in (screen.button(20, 20, "Open"), screen.button(20, 60, "Shut")):
        assert await boxes(screen, cut(screen, place)) == [place]


def encoded(image):
    image.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


BAD = {
    "flat": encoded(Image.new("RGB", (20, 20), "red")),
    "transparent": encoded(Image.new("RGBA", (20, 20))),
    "more pixels": encoded(Image.new("1", (5000, 5000))),
    "not an image": b"hello",
    "damaged": encoded(wallpaper((64, 64)))[:300],
    "cannot read": None,
}


@pytest.mark.parametrize("cause", BAD)
async def test_a_useless_image_is_refused_by_name(tmp_path, cause):
    path = tmp_path / "bad.png"
    if BAD[cause]:
        path.write_bytes(BAD[cause])
    with pytest.raises(FleetError) as raised:
        await load_template(path)
    assert raised.value.code is Code.BAD_REQUEST
    assert str(path) in raised.value.message
    assert cause in raised.value.message.replace(str(path), "")
