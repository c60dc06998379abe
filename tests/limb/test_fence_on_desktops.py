import anyio
import pytest

from fleet import Click, Code, FleetError, Key, Screen, Type, Wait
from fleet.transport.inputs import Button
from fleet.transport.vnc.desktop import VncDesktop
from tests.support.driving import code_of, opened, played, presses, step_of, typed
from tests.support.waiting import eventually


async def arrival(group, desktop, command):
    """Tell the form something, and wait until its effect has come in, without looking at it."""
    [limb] = group.fleet.engine.limbs
    screen, before = limb.desktop.screen, limb.desktop.screen.frame
    desktop.form.tell(command)
    await eventually(lambda: len(screen.frame.changed_tiles(before)) > 20)


@pytest.mark.parametrize("kind", ["tigervnc", "x11vnc", "xrdp", "freerdp"])
async def test_a_dialog_between_look_and_input_stops_it(desktops, tmp_path, kind):
    desktop = desktops(kind)
    x, y = desktop.form.where("save")
    async with opened(tmp_path, one=desktop) as group:
        await step_of(group, Wait(text="Asset register"))
        await arrival(group, desktop, "dialog")
        for action in (Click(x=x, y=y), Type(text="abc"), Key(keys="Enter")):
            step = await step_of(group, action)
            assert (step.status, code_of(step)) == ("failed", Code.SCREEN_CHANGED)
        events = desktop.form.events()
        assert presses(events, "key") == presses(events, "button") == []
        await step_of(group, Screen())
        assert (await step_of(group, Key(keys="Escape", expect={"text_gone": "Later"}))).verified


@pytest.mark.parametrize("kind", ["tigervnc", "xrdp"])
async def test_a_dialog_halfway_through_typing_stops_it(desktops, tmp_path, kind):
    desktop = desktops(kind)
    async with opened(tmp_path, one=desktop) as group:
        await step_of(group, Wait(text="Asset register"))
        desktop.form.tell("dialog_after", 3)
        step = await step_of(group, Type(text="abcdefghij", wpm=12))
    assert code_of(step) == Code.SCREEN_CHANGED
    assert "3 of 10 characters went" in step.error.message and step.data["characters"] == 3
    assert typed(desktop.form.events()) == "abc"


async def test_unthrottled_typing_stops_too_and_says_how_much_went(tigervnc, tmp_path):
    async with opened(tmp_path, one=tigervnc) as group:
        tigervnc.form.tell("dialog_after", 100)
        step = await step_of(group, Type(text="x" * 20_000))
    assert code_of(step) == Code.SCREEN_CHANGED and step.data["characters"] < 20_000
    await eventually(lambda: len(typed(tigervnc.form.events())) == step.data["characters"])


async def test_200_inputs_beside_a_clock_and_a_caret_are_never_refused(tigervnc, tmp_path):
    x, y = tigervnc.form.where("clock")
    inputs = [
        Click(x=x - 60, y=y, settle=0),
        Click(x=186, y=130, settle=0),
        Key(keys="End", settle=0),
        Click(x=x + 15, y=y + 18, settle=0),
    ]
    async with opened(tmp_path, one=tigervnc) as group:
        for action in inputs * 50:
            assert code_of(await step_of(group, action)) is None
            await anyio.sleep(0.03)  # So that the inputs span several ticks and blinks.
    await eventually(lambda: len(presses(tigervnc.form.events(), "button")) == 150)


async def test_a_click_on_a_clock_that_has_just_ticked_goes_through(tigervnc, tmp_path):
    x, y = tigervnc.form.where("clock")
    async with opened(tmp_path, one=tigervnc) as group:
        await step_of(group, Wait(duration=1.2))
        assert code_of(await step_of(group, Click(x=x + 15, y=y, settle=0))) is None


async def test_a_label_that_changed_under_the_pointer_stops_the_click(tigervnc, tmp_path):
    tigervnc.form.tell("status", "Keep")
    async with opened(tmp_path, one=tigervnc) as group:
        [limb] = group.fleet.engine.limbs
        key = lambda: limb.desktop.screen.frame.pixels()[266:290, 75:200].tobytes()  # noqa: E731
        before = key()
        tigervnc.form.tell("status", "Delete")
        await eventually(lambda: key() != before)
        assert code_of(await step_of(group, Click(x=90, y=278))) == Code.SCREEN_CHANGED
        assert code_of(await step_of(group, Click(x=90, y=430, settle=0))) is None


async def test_long_typing_is_exact_and_its_echo_is_no_change(tigervnc, tmp_path):
    text = "The quick brown fox, 0123456789! " * 30
    async with opened(tmp_path, one=tigervnc) as group:
        assert code_of(await step_of(group, Type(text=text))) is None
        assert code_of(await step_of(group, Key(keys="Enter"))) is None
    assert await eventually(tigervnc.form.saved) == [text]


async def test_a_dialog_during_a_timed_wait_stops_the_next_blind_input(tigervnc, tmp_path):
    results = []

    async def play():
        text = "steps: [{screen: first.png}, {wait: 4s}, {type: abc}]\non_failure: [{key: Enter}]"
        results.append(await played(tmp_path, text, hosts={"one": tigervnc}))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(play)
        await eventually((tmp_path / "first.png").exists)
        tigervnc.form.tell("dialog")
    assert code_of(results[0].hosts["one"]) == Code.SCREEN_CHANGED
    assert presses(tigervnc.form.events(), "key") == []


async def test_old_coordinates_are_refused_after_a_resize(desktops, tmp_path):
    desktop = desktops("tigervnc")
    async with opened(tmp_path, one=desktop) as group:
        [limb] = group.fleet.engine.limbs
        old = (await step_of(group, Screen())).data["generation"]
        desktop.resize(800, 600)
        await eventually(lambda: limb.desktop.screen.frame.size == (800, 600))
        assert code_of(await step_of(group, Click(x=50, y=420))) == Code.GEOMETRY_CHANGED
        assert (await step_of(group, Screen())).data["size"] == [800, 600]
        stale = await step_of(group, Click(x=50, y=420, generation=old))
        assert code_of(stale) == Code.GEOMETRY_CHANGED
        assert code_of(await step_of(group, Click(x=50, y=420, generation=999))) == "SCREEN_CHANGED"
        for x, y in ((900, 10), (800, 599), (-1, 5)):
            assert code_of(await step_of(group, Click(x=x, y=y))) == Code.OUT_OF_BOUNDS
    assert presses(desktop.form.events(), "button") == []


async def test_the_fence_can_be_turned_off(tigervnc, tmp_path):
    async with opened(tmp_path, one=tigervnc) as group:
        await arrival(group, tigervnc, "dialog")
        assert code_of(await step_of(group, Key(keys="Escape", fence=False))) is None
    assert any(event["event"] == "dialog_closed" for event in tigervnc.form.events())


@pytest.mark.parametrize(
    ("change", "refusal"),
    [(("resize", 900, 700), Code.GEOMETRY_CHANGED), (("status", "Done"), Code.SCREEN_CHANGED)],
)
async def test_what_changed_while_a_click_was_held_back_is_not_its_effect(
    simulated, tmp_path, monkeypatch, change, refusal
):
    lab = simulated(1)
    [name] = lab.hosts
    send, shown_when_refused = VncDesktop.send, []

    def send_once_the_change_shows(desktop, inputs):
        if any(isinstance(each, Button) for each in inputs):
            if not shown_when_refused:
                shown_when_refused.append(screen.frame)
                lab.tell(name, *change)
            if screen.frame.tiles == shown_when_refused[0].tiles:
                raise FleetError(refusal, "the picture is out of date")
        send(desktop, inputs)

    monkeypatch.setattr(VncDesktop, "send", send_once_the_change_shows)
    async with opened(tmp_path, **lab.hosts) as group:
        [limb] = group.fleet.engine.limbs
        screen = limb.desktop.screen
        heading = Click(text="Asset register", expect="screen-changed", timeout=6)
        step = await step_of(group, heading)
        assert (step.verified, code_of(step)) == (False, Code.NOT_VERIFIED)
    assert len(presses(lab.events(name), "button")) == 1
