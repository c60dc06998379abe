import pytest

from fleet.redact import Secret
from fleet.report.differences import sentence
from fleet.screen import Rect
from fleet.serve.daemon import codec
from fleet.vision import differences
from fleet.vision.differences import Expected
from fleet.vision.looks import needing_attention, sort_looks
from tests.vision.pictures import PAPER, Screen, decode, desktop


def pool(count, status="Saved"):
    return {f"kiosk-{number:03}": desktop(number, status) for number in range(count)}


async def looks_of(screens, *more):
    return await sort_looks({name: screen.frame for name, screen in screens.items()}, *more)


async def said(screens, *more):
    return [sentence(each) for each in needing_attention(await looks_of(screens, *more))]


async def test_two_errors_among_sixty_come_before_clocks_and_names():
    screens = pool(60) | {f"kiosk-{n:03}": desktop(n, "Error 503") for n in (3, 17)}
    [look] = await looks_of(screens)
    assert [each.cause for each in look.differences] == [None, "name", "clock"]
    assert (
        sentence(look.differences[0]) == "kiosk-003, kiosk-017: 'Error 503' where 58 show 'Saved'"
    )
    assert codec.load_look(codec.dump_look(look)).differences == look.differences


async def test_one_digit_is_quoted_with_its_whole_phrase():
    screens = pool(4, "Total 7574") | {"kiosk-001": desktop(1, "Total 7575")}
    assert await said(screens) == ["kiosk-001: 'Total 7575' where 3 show 'Total 7574'"]


async def test_a_ticked_box_is_named_and_pictured():
    screens = pool(5)
    for screen in screens.values():
        screen.pen.rectangle((20, 300, 33, 313), "white", "grey")
        screen.write(42, 299, "Send a copy")
    screens["kiosk-002"].pen.line((23, 307, 26, 310, 31, 303), "black", 2)
    [difference] = needing_attention(await looks_of(screens))
    [odd] = difference.others
    assert odd.members == ("kiosk-002",) and len(difference.usual.members) == 4
    assert decode(odd.picture).tobytes() != decode(difference.usual.picture).tobytes()


async def test_the_same_words_in_another_colour_differ():
    screens = pool(4)
    screens["kiosk-001"].pen.rectangle((278, 218, 340, 240), PAPER)
    screens["kiosk-001"].write(280, 220, "Saved", "red")
    assert await said(screens) == ["kiosk-001: 'Saved' drawn differently where 3 show 'Saved'"]


async def test_a_sparse_desktop_at_125_percent_is_named():
    screens = {name: Screen() for name in "abcd"}
    for name, screen in screens.items():
        screen.write(20, 20, "Ready", size=16 if name == "c" else 13)
    assert await said(screens) == ["c: 'Ready' drawn differently where 3 show 'Ready'"]


@pytest.mark.parametrize(("x", "usual"), [(300, "[name]"), (540, "[time]")])
@pytest.mark.slow
async def test_few_screens_are_read_and_an_error_among_them_is_found(x, usual, monkeypatch):
    screens, reads, read = pool(200), [], differences.read
    screens["kiosk-123"].pen.rectangle((x - 2, 22, x + 90, 42), PAPER)
    screens["kiosk-123"].write(x, 24, "Offline")
    monkeypatch.setattr(differences, "read", lambda *a, **k: reads.append(1) or read(*a, **k))
    [found] = await said(screens)
    assert found.startswith(f"kiosk-123: 'Offline' where 199 show '{usual}' (")
    assert len(reads) < 20


async def test_the_name_of_another_host_is_a_difference():
    screens = pool(4)
    screens["kiosk-002"] = desktop(9, "Saved")
    assert await said(screens) == ["kiosk-002: 'kiosk-009' where 3 show '[name]'"]


async def test_a_blinking_caret_is_no_difference():
    screens = pool(4)
    screens["kiosk-001"].pen.line((100, 100, 100, 115), "black")
    assert await said(screens) == []


async def test_a_corner_that_is_drawn_a_shade_darker_is_no_difference():
    screens = pool(4)
    screens["kiosk-001"].pen.line((400, 300, 403, 303), "#ececec")
    assert await said(screens) == []


@pytest.mark.parametrize("cause", ["ignored", "ambient"])
async def test_an_excused_area_of_any_size_parts_no_looks_and_hides_nothing_else(cause):
    screens = pool(4) | {"kiosk-002": desktop(2, "Error 503")}
    for at, screen in enumerate(screens.values()):
        screen.pen.rectangle((400, 250, 599, 379), (60 * at, 0, 0))
    assert len(await looks_of(screens)) == 4
    expected = dict.fromkeys(screens, Expected(**{cause: [Rect(400, 250, 200, 130)]}))
    [look] = await looks_of(screens, expected)
    assert [each.cause for each in look.differences] == [None, "name", "clock", cause]


async def test_an_error_where_the_rest_keep_changing_is_found():
    screens = {f"kiosk-{n:03}": desktop(n, "Busy" + "." * n) for n in range(4)}
    expected = dict.fromkeys(screens, Expected(ambient=[Rect(270, 210, 100, 32)]))
    screens["kiosk-004"] = desktop(4, "Error 503")
    [found] = await said(screens, expected)
    assert found.startswith("kiosk-004: 'Error 503' where 4 show 'Busy")


async def test_a_secret_is_masked_though_only_part_of_it_differs():
    Secret("plum tree 4417")
    screens = pool(3, "Key plum tree 9000") | {"kiosk-001": desktop(1, "Key plum tree 4417")}
    [look] = await looks_of(screens)
    [odd] = look.differences[0].others
    assert set(odd.text.split()) == {"Key", "[secret]"}


async def test_a_region_sorts_by_itself_to_the_pixel():
    screens = pool(4) | {"kiosk-001": desktop(1, "Error 503")}
    screens["kiosk-000"].pen.rectangle((0, 242, 600, 390), "white", "grey")
    [look] = await looks_of(screens, None, region := Rect(270, 210, 100, 32))
    assert look.shown != "kiosk-000" and all(map(region.contains, look.regions))
    assert [each.odd_members for each in look.differences] == [["kiosk-001"]]
