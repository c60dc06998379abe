import pytest

from fleet.actions.clocks import clocks_among
from fleet.limb.time_limit import TimeLimit
from fleet.screen.changes.differences import changes
from fleet.vision import text
from tests.vision.pictures import Screen


async def clocks_between(old, new):
    screens = Screen(), Screen()
    for screen, words in zip(screens, (old, new), strict=True):
        screen.write(200, 50, words)
    before, after = (screen.frame for screen in screens)
    changed = changes(before, after)
    assert changed
    return await clocks_among(TimeLimit(30), before, after, changed)


@pytest.mark.parametrize(
    ("old", "new", "is_clock"),
    [("10:15", "10:16", True), ("9:59", "10:00", True), ("Row 15", "Row 16", False)],
)
async def test_only_one_time_that_becomes_another_is_a_clock(old, new, is_clock):
    assert bool(await clocks_between(old, new)) is is_clock


@pytest.mark.parametrize(("old", "new"), [("", "Saved"), ("Saved", ""), ("", "10:15")])
async def test_text_that_comes_or_goes_is_no_clock_and_is_not_read(old, new, monkeypatch):
    monkeypatch.delattr(text, "reads_as_time")
    assert await clocks_between(old, new) == []
