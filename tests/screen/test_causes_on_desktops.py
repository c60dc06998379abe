"""What stops input and what proves an effect, in real programs. The program says what happened."""

import anyio
import pytest

from fleet import Click, Code, Key, Screen, Type, Wait
from fleet.actions import searching
from tests.apps.application import running
from tests.apps.chromium import Chromium
from tests.apps.toolkits import Gtk
from tests.support.driving import code_of, opened, played, step_of
from tests.support.moving_page import DIALOGS, centre_of, show_moving_page
from tests.support.waiting import eventually

CONTROLS = """<!doctype html><style>
body { font: 16px sans-serif } p { margin: 24px }
button { width: 130px; height: 36px; border: 1px solid #888; background: #eee; font: inherit }
button:hover, #kept:focus { background: #cde } button:active { background: #47a }
button:focus { outline: 2px solid #06c } #toggle.on { background: #036; color: #fff }
#row { width: 600px; padding: 6px } #row:hover { background: #eee } #row.on { background: #cdf }
#bar { width: 400px; height: 16px; background: #ddd; overflow: hidden }
#bar div { width: 80px; height: 16px; background: #06c; animation: go 2s steps(30) infinite }
@keyframes go { to { margin-left: 320px } }
#note { display: none; position: fixed; right: 8px; bottom: 8px; width: 260px; padding: 30px;
  background: #222; color: #fff }
</style>
<p><button id=dead>Archive</button> <button id=kept>Export</button>
<button id=toggle onclick="this.className = 'on'">Bold</button>
<p><input id=box type=checkbox> Express <p id=row onclick="this.className = 'on'">Order 17 saved
<p id=empty style="height: 40px"></p><div id=bar hidden><div></div></div>
<div id=note>Backup finished</div>
"""
SHELL = ["xterm", "-fa", "DejaVu Sans Mono", "-fs", 12, "-geometry", "70x8", "-e", "sh"]


@pytest.fixture(scope="module")
def browser():
    with running(Chromium) as app:
        yield app


@pytest.fixture
async def controls(browser, tmp_path):
    browser.show(CONTROLS)
    async with opened(tmp_path, one=browser.desktop) as group:
        await step_of(group, Wait(text="Archive"))
        yield group


async def shows(group, app, script):
    """Run a script, and wait until a large change has come in, without looking at it."""
    [limb] = group.fleet.engine.limbs
    screen, before = limb.desktop.screen, limb.desktop.screen.frame
    app.evaluate(script)
    await eventually(
        lambda: sum(each.pixels for each in screen.changes(before, screen.frame)) > 9000
    )


async def test_hover_press_and_focus_prove_nothing(browser, controls):
    for name in ("dead", "kept"):
        click = Click(**centre_of(browser, name), expect="screen-changed", timeout=2)
        assert code_of(await step_of(controls, click)) == Code.NOT_VERIFIED
    step = await step_of(controls, Click(text="Archive", expect="screen-stable"))
    assert (step.status, step.verified) == ("ok", False)
    old_text = Click(
        **centre_of(browser, "row"), action="move", expect={"text": "saved"}, timeout=1
    )
    assert code_of(await step_of(controls, old_text)) == Code.NOT_VERIFIED
    assert [browser.state()[name] for name in ("dead", "kept")] == [2, 1]


async def test_an_effect_right_under_the_pointer_is_proof(browser, controls):
    for name in ("box", "toggle", "row"):
        click = Click(**centre_of(browser, name), expect="screen-changed", timeout=10)
        assert (await step_of(controls, click)).verified, name
    assert browser.evaluate("[box.checked, toggle.className, row.className]") == [True, "on", "on"]


async def test_an_animated_bar_neither_proves_nor_delays(browser, tmp_path):
    browser.show(CONTROLS.replace(" hidden>", ">"))
    empty = centre_of(browser, "empty")
    async with opened(tmp_path, one=browser.desktop) as group:
        click = Click(**empty, expect="screen-changed", timeout=3)
        assert code_of(await step_of(group, click)) == Code.NOT_VERIFIED
        step = await step_of(group, Click(**empty))
    # Settling gives up after 5 s, so anything sooner means that the screen counted as still.
    assert step.status == "ok" and step.ms < 5000


async def test_a_corner_note_is_named_and_can_be_ignored(browser, controls, tmp_path):
    await shows(controls, browser, "note.style.display = 'block'")
    error = (await step_of(controls, Key(keys="F9"))).error
    assert "bottom right" in error.message and "`ignore`" in error.hint
    await controls.close()
    host = {**browser.desktop.settings, "ignore": [[-400, -150, 400, 150]]}
    async with opened(tmp_path, one=host) as group:
        [limb] = group.fleet.engine.limbs
        before = limb.desktop.screen.frame
        browser.evaluate("note.style.display = 'none'")
        await eventually(lambda: len(limb.desktop.screen.frame.changed_tiles(before)) > 8)
        assert code_of(await step_of(group, Key(keys="F9", settle=0))) is None


@pytest.mark.parametrize("gone", [False, True], ids=["a toast", "a dialog that closes"])
async def test_what_happens_during_a_slow_reading_counts(browser, controls, monkeypatch, gone):
    real, scripts = searching.shown, ["note.style.display = 'none'"]
    if gone:
        await shows(controls, browser, "note.style.display = 'block'")
    else:
        scripts.insert(0, "note.style.display = 'block'")

    async def slow(context, *arguments, **options):
        found = await real(context, *arguments, **options)
        while scripts and (not gone or (context.remaining <= 0 and options["thorough"])):
            await shows(controls, browser, scripts.pop(0))
            await anyio.sleep(0.4)  # The toast's time on the screen.
        return found

    monkeypatch.setattr(searching, "shown", slow)
    wait = Wait(text_gone="Backup finished", timeout=0.2) if gone else Wait(text="Backup finished")
    assert (await step_of(controls, wait)).verified and not scripts
    assert code_of(await step_of(controls, Key(keys="F9", settle=0))) is None


async def test_input_goes_on_beside_a_video_and_stops_at_a_dialog(browser, tmp_path):
    show_moving_page(browser)
    scroll = Click(**centre_of(browser, "rows"), action="scroll")
    inputs = [
        Key(keys="F9"),
        Click(**centre_of(browser, "field")),
        Type(text="abc"),
        scroll,
        scroll,
    ]
    try:
        async with opened(tmp_path, one=browser.desktop) as group:
            await step_of(group, Wait(duration=0.3))
            assert [code_of(await step_of(group, each)) for each in inputs] == [None] * 5
            assert len(browser.evaluate("take()")) == 7
            for name in ("inside the video", "beside the video"):
                await step_of(group, Screen())
                await shows(group, browser, f"showDialog({list(DIALOGS[name])})")
                step = await step_of(group, Key(keys="Enter", timeout=1))
                assert code_of(step) == Code.SCREEN_CHANGED, name
            assert browser.evaluate("take()") == []
    finally:
        browser.show("")


async def test_the_echo_of_a_command_is_not_its_answer(desktops, tmp_path):
    copied = {"expect": {"text": "COPIED"}, "timeout": 2}
    async with opened(tmp_path, one=desktops("tigervnc", program=SHELL)) as group:
        await step_of(group, Click(x=600, y=100, action="move"))
        await step_of(group, Type(text=f"cd {tmp_path}; clear; echo Re''ady\n"))
        await step_of(group, Wait(text="Ready"))
        failing = "cp nofile x && echo COPIED"
        step = await step_of(group, Type(text=failing + "\n", **copied))
        assert code_of(step) == Code.NOT_VERIFIED and "echo" in step.error.message
        await step_of(group, Type(text=failing, settle=0))
        assert (
            code_of(await step_of(group, Key(keys="Enter", fence=False, **copied)))
            == "NOT_VERIFIED"
        )
        assert (await step_of(group, Type(text="clear", expect={"text": "clear"}))).verified
        await step_of(group, Key(keys="Enter"))
        working = Type(text="cp /dev/null x && echo COPIED\n", expect={"text": "COPIED"})
        assert (await step_of(group, working)).verified
    assert (tmp_path / "x").exists()


async def test_a_dialog_that_takes_the_last_keys_fails_the_host(tigervnc, tmp_path):
    tigervnc.form.tell("dialog_after", 4)
    steps = "steps: [{type: AT-sim-001}, {click: {text: Save}, expect: {text: Saved}}]"
    host = (await played(tmp_path, steps, hosts={"one": tigervnc})).hosts["one"]
    assert code_of(host) == Code.SCREEN_CHANGED and tigervnc.form.saved() == []


@pytest.fixture(scope="module")
def gtk():
    with running(Gtk) as app:
        yield app


async def test_typing_hides_the_pointer_and_only_a_real_move_is_a_person(gtk, tmp_path):
    gtk.open("mousepad")
    async with opened(tmp_path, one=gtk.desktop) as group:
        for x in (500, 520):
            assert code_of(await step_of(group, Click(x=x, y=400))) is None
            assert code_of(await step_of(group, Type(text="some words", wpm=100))) is None
        assert "some wordssome words" in gtk.state().values()
        gtk.desktop.xdotool("mousemove_relative", 40, 30)
        assert code_of(await step_of(group, Type(text="x" * 50, wpm=100))) == Code.LEASE_REVOKED


async def test_a_menu_that_closes_over_a_text_long_after_typing_is_no_person(gtk, tmp_path):
    gtk.open("mousepad")
    async with opened(tmp_path, one=gtk.desktop) as group:
        await step_of(group, Click(x=500, y=400))
        await step_of(group, Type(text="some words"))
        await step_of(group, Click(text="Edit", expect={"text": "Select All"}))
        await step_of(group, Wait(duration=3.5))  # Longer than a key may take to hide the pointer.
        await step_of(group, Click(text="Select All"))
        assert code_of(await step_of(group, Type(text="other words", wpm=100))) is None
    assert "other words" in gtk.state().values()


async def test_keys_may_close_menus_and_a_refusal_counts_them(gtk, tmp_path):
    gtk.open("mousepad")
    async with opened(tmp_path, one=gtk.desktop) as group:
        for keys in ("alt+d", "f"):
            assert (await step_of(group, Key(keys=keys, expect="screen-stable"))).verified
        assert code_of(await step_of(group, Key(keys="Escape Escape Escape"))) is None
        step = await step_of(group, Key(keys="ctrl+r" + " F9" * 100))
        assert code_of(step) == Code.SCREEN_CHANGED and " of 101 keys went" in step.error.message


async def test_a_window_that_is_still_painting_takes_keys(gtk, tmp_path):
    gtk.reset()
    async with opened(tmp_path, one=gtk.desktop) as group:
        await step_of(group, Wait(until="screen-stable"))
        program = gtk.desktop.spawn("mousepad")
        assert (await step_of(group, Wait(text="Mousepad"))).verified
        await step_of(group, Wait(duration=0.5))
        assert code_of(await step_of(group, Key(keys="ctrl+q"))) is None
    await eventually(lambda: program.poll() is not None)
