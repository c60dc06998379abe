"""The pause after input ends early only for a familiar field. Chromium is the program."""

import pytest

from fleet import Click, Fill, Type, Wait
from tests.apps.application import running
from tests.apps.chromium import Chromium
from tests.support.driving import opened, step_of

PAGE = """<!doctype html><style>body { font: 16px sans-serif } input { font: inherit; padding: 6px }
input:focus { outline: 3px solid #05c }</style>
<p><label>Customer <input id=customer spellcheck=false></label><p id=results>Nothing yet"""
SEARCH = "customer.oninput = () => setTimeout(() => results.textContent = 'Found a match', 500)"
PAUSE_MS = 1500


def with_long_default_pause(kind, **settings):
    action = kind(**settings, settle=PAUSE_MS / 1000)
    action.model_fields_set.remove("settle")
    return action


@pytest.fixture(scope="module")
def browser():
    with running(Chromium) as app:
        yield app


@pytest.mark.parametrize("searches", [False, True], ids=["a plain field", "a late search"])
async def test_only_what_was_quiet_twice_skips_the_pause(browser, tmp_path, searches):
    paused = []
    async with opened(tmp_path, one=browser.desktop) as group:
        for name in ("Anna", "Rosa", "Emma"):
            browser.show(PAGE)
            browser.evaluate(SEARCH if searches else "")
            await step_of(group, Wait(text="Nothing yet", settle=0.3))
            click = await step_of(group, with_long_default_pause(Click, text="Customer"))
            typing = await step_of(group, with_long_default_pause(Type, text=name))
            assert browser.evaluate("customer.value") == name
            paused.append([step.ms >= PAUSE_MS for step in (click, typing)])
    assert paused == [[True, True], [True, True], [False, searches]]


async def test_a_familiar_field_is_filled_without_the_pause_and_is_still_read_back(
    browser, tmp_path
):
    steps = []
    async with opened(tmp_path, one=browser.desktop) as group:
        for name in ("Anna", "Rosa", "Emma", "Maximilian"):
            browser.show(PAGE)
            browser.evaluate("customer.maxLength = 6")
            await step_of(group, Wait(text="Nothing yet", settle=0.3))
            run = await group.do(with_long_default_pause(Fill, field="Customer", text=name))
            steps += run.hosts["one"].steps
            assert browser.evaluate("customer.value") == name[:6]
    assert [step.verified for step in steps] == [True, True, True, False]
    assert [step.ms >= PAUSE_MS for step in steps[:3]] == [True, True, False]
    assert steps[3].data["value"] == "Maximi"
