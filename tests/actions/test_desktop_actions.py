import anyio
import numpy as np
import pytest
from PIL import Image

from fleet import Click, Clipboard, Code, FleetError, Key, Read, Run, Screen, Type, Wait
from fleet.lab.design import BOXES
from fleet.screen import from_rgb, to_rgb
from tests.support.driving import code_of, opened, presses, step_of
from tests.support.waiting import eventually

SAVED = {"text": "Saved"}


@pytest.fixture
async def group(tigervnc, tmp_path):
    async with opened(tmp_path, one=tigervnc) as group:
        yield group


def cut_out(desktop, widget, path):
    x, y, w, h = BOXES[widget]
    Image.fromarray(to_rgb(desktop.screenshot()[y : y + h, x : x + w]).copy()).save(path)
    return path


async def test_every_gesture_arrives_as_made(group, tigervnc):
    gestures = [
        {"action": "double"},
        {"action": "right", "modifiers": "ctrl+shift"},
        {"action": "middle", "offset": (5, -5)},
        {"action": "move"},
        {"action": "scroll", "direction": "up", "clicks": 2},
        {"action": "drag", "to": (300, 700)},
    ]
    for gesture in gestures:
        step = await step_of(group, Click(x=100, y=600, settle=0, **gesture))
        assert (step.status, step.verified) == ("ok", False)
    events = await eventually(lambda: len(e := tigervnc.form.events()) >= 18 and e)
    assert [(e["button"], e["x"], e["y"], e["modifiers"]) for e in presses(events, "button")] == [
        *[(1, 100, 600, [])] * 2,
        (3, 100, 600, ["shift", "ctrl"]),
        (2, 105, 595, []),
        *[(4, 100, 600, [])] * 2,
        (1, 100, 600, []),
    ]
    assert (events[-1]["down"], events[-1]["x"], events[-1]["y"]) == (False, 300, 700)


async def test_a_whole_label_beats_part_of_a_longer_one(group, tigervnc):
    await step_of(group, Click(text="Owner", offset=(200, 0)))
    await step_of(group, Type(text="Ann"))
    assert (await step_of(group, Click(text="Save", expect=SAVED))).verified
    [saved] = [e for e in tigervnc.form.events() if e["event"].startswith("saved")]
    assert (saved["event"], saved["owner"]) == ("saved", "Ann")


async def test_a_pointer_left_on_the_target_does_not_hide_it(tigervnc, tmp_path):
    for _ in range(3):
        async with opened(tmp_path, one=tigervnc) as group:
            assert code_of(await step_of(group, Click(text="Clear", settle=0))) is None
    await eventually(lambda: [e["event"] for e in tigervnc.form.events()].count("cleared") == 3)


@pytest.mark.parametrize(
    ("status", "holds"),
    [("Row 12 saved", True), ("No errors. Saved", True), ("It could not be saved", False)],
)
async def test_part_of_a_sentence_counts_unless_it_is_denied(group, tigervnc, status, holds):
    tigervnc.form.tell("status", status)
    assert (await step_of(group, Wait(text=status))).verified
    assert (await step_of(group, Wait(text="Saved", timeout=0.2))).verified == holds


async def test_two_matches_are_ambiguous_until_one_is_picked(group, tigervnc):
    tigervnc.form.tell("status", "Clear")
    await step_of(group, Wait(text="Clear", region=BOXES["status"]))
    step = await step_of(group, Click(text="Clear"))
    assert code_of(step) == Code.AMBIGUOUS and len(step.data["matches"]) == 2
    assert f"{step.data['matches'][0]['x']},{step.data['matches'][0]['y']}" in step.error.message
    assert presses(tigervnc.form.events(), "button") == []
    assert (await step_of(group, Click(text="Clear", index=1))).data["y"] > 260
    assert (await step_of(group, Click(text="Clear", region=BOXES["clear"]))).data["y"] < 260


async def test_not_found_lists_the_nearest_texts_and_keeps_the_screen(group):
    step = await step_of(group, Click(text="Asset tax", timeout=0.3))
    assert code_of(step) == Code.NOT_FOUND and '"Asset tag"' in step.error.message
    assert Image.open(step.data["screenshot"]).size == (1024, 768)


async def test_no_screenshot_is_kept_when_told_so(group, monkeypatch):
    monkeypatch.setenv("FLEET_SCREENSHOTS", "none")
    assert "screenshot" not in (await step_of(group, Click(text="Nowhere", timeout=0.1))).data


async def test_a_target_is_waited_for(group, tigervnc):
    async def later():
        await eventually(lambda: group.fleet.engine.runs)
        tigervnc.form.tell("dialog")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(later)
        step = await step_of(group, Click(text="Later", expect={"text_gone": "Update available"}))
    assert step.verified and tigervnc.form.events()[-1]["by"] == "later"


async def test_images_as_target_and_condition(group, tigervnc, tmp_path):
    await step_of(group, Click(x=90, y=430, action="move"))
    tigervnc.form.tell("dialog")
    later = cut_out(tigervnc, "later", tmp_path / "later.png")
    assert (await step_of(group, Wait(image="later.png"))).verified
    assert (await step_of(group, Click(image=later, expect={"image_gone": later}))).verified
    assert await eventually(lambda: tigervnc.form.events()[-1].get("by") == "later")
    Image.new("RGB", (20, 20), "white").save(tmp_path / "flat.png")
    with pytest.raises(FleetError, match=r"flat\.png"):
        await group.do(Click(image="flat.png"))


async def test_the_last_rows_saved_proves_nothing_about_this_one(group, tigervnc):
    assert (await step_of(group, Type(text="one\n", expect=SAVED))).verified
    step = await step_of(group, Click(x=90, y=430, expect=SAVED, timeout=1.5))
    assert code_of(step) == Code.NOT_VERIFIED and "before the input" in step.error.message
    # Typing takes it away and Return puts it back, so it ends as it began.
    assert (await step_of(group, Type(text="two\n", wpm=50, expect=SAVED))).verified


async def test_what_was_never_there_is_gone_but_unverified(group):
    step = await step_of(group, Key(keys="F5", expect={"text_gone": "Update available"}))
    assert (step.status, step.verified) == ("ok", False)


async def test_clock_caret_and_pointer_are_no_change(group):
    dead = Click(x=90, y=430, expect="screen-changed", timeout=3)
    assert code_of(await step_of(group, dead)) == Code.NOT_VERIFIED
    assert code_of(await step_of(group, Wait(until="screen-changed", timeout=2))) == Code.TIMEOUT
    assert (await step_of(group, Wait(until="screen-stable", settle=1.5))).verified
    assert (await step_of(group, Type(text="w", expect="screen-changed"))).verified


async def test_a_change_outside_the_region_is_none(group):
    elsewhere = {"until": "screen-changed", "region": (0, 500, 300, 200)}
    step = await step_of(group, Type(text="wide text", expect=elsewhere, timeout=1))
    assert code_of(step) == Code.NOT_VERIFIED


async def test_any_names_the_condition_that_held(group):
    either = {"any": {"error": {"text": "Update available"}, "done": SAVED}}
    assert (await step_of(group, Key(keys="Enter", expect=either))).data["matched"] == "done"


async def test_screen_saves_the_servers_own_pixels(group, tigervnc, tmp_path):
    region = BOXES["title"]
    path = (await step_of(group, Screen(out="a/b.png", region=region))).data["path"]
    x, y, w, h = region
    assert path == str(tmp_path / "a/b.png")
    saved = from_rgb(np.asarray(Image.open(path).convert("RGB")))
    assert (saved == tigervnc.screenshot()[y : y + h, x : x + w]).all()
    await step_of(group, Screen(out="folder", scale=0.25))
    assert Image.open(tmp_path / "folder/one.png").size == (256, 192)
    assert code_of(await step_of(group, Screen(region=(2000, 0, 5, 5)))) == Code.OUT_OF_BOUNDS


async def test_read_gives_text_and_boxes(group):
    data = (await step_of(group, Read(region=BOXES["title"]))).data
    assert data["text"] == "Asset register"
    assert [word["text"] for word in data["words"]] == ["Asset", "register"]
    assert BOXES["title"][0] <= data["words"][0]["box"][0] < data["words"][1]["box"][0]


async def test_clipboard_and_paste_are_exact(group, tigervnc):
    alphabet = "".join(map(chr, range(0x410, 0x450)))
    await step_of(group, Clipboard(text="grüß 中"))
    assert await anyio.to_thread.run_sync(tigervnc.get_clipboard) == "grüß 中"
    await step_of(group, Type(text=alphabet, paste=True))
    await eventually(lambda: tigervnc.form.text() == alphabet)
    assert "paste" in (await step_of(group, Type(text=alphabet))).data["warnings"][0]
    await anyio.to_thread.run_sync(tigervnc.set_clipboard, "from afar")

    async def told():
        return (await step_of(group, Clipboard())).data["text"] == "from afar"

    await eventually(told)


async def test_a_secret_is_typed_and_never_shown(group, tigervnc, monkeypatch):
    monkeypatch.setenv("THE_PIN", "Tr0ub4dor")
    run = await group.do(Type(secret={"env": "THE_PIN"}))
    await step_of(group, Type(secret="host.password"))
    assert tigervnc.form.text() == "Tr0ub4dor" + tigervnc.password
    assert "Tr0ub4dor" not in run.model_dump_json() and "characters" not in run.model_dump_json()


async def test_mistakes_have_their_own_codes(group):
    with pytest.raises(FleetError, match="Did you mean 'delete'") as caught:
        await group.do(Key(keys="ctrl+Delet"))
    assert caught.value.code == Code.UNKNOWN_KEY
    assert code_of(await step_of(group, Run(command="true"))) == Code.WRONG_PROTOCOL


async def test_an_old_text_that_only_moved_proves_nothing(desktops, tmp_path):
    script = (
        "echo Last order saved; read a; printf '\\033[H\\033[2LError'; read b; echo Saved; read c"
    )
    program = ["xterm", "-fa", "DejaVu Sans Mono", "-fs", 12, "-e", "sh", "-c", script]
    async with opened(tmp_path, one=desktops("tigervnc", program=program)) as group:
        await step_of(group, Wait(text="Last order"))
        await step_of(group, Click(x=400, y=300, action="move"))
        moved = await step_of(group, Key(keys="Enter", expect=SAVED, timeout=2))
        assert code_of(moved) == Code.NOT_VERIFIED
        assert (await step_of(group, Wait(text="Error"))).verified
        assert (await step_of(group, Key(keys="Enter", expect=SAVED))).verified


async def test_read_masks_a_secret_that_is_several_words(group, monkeypatch):
    monkeypatch.setenv("PHRASE", "correct horse")
    await step_of(group, Type(secret={"env": "PHRASE"}))
    read = await step_of(group, Read(region=(75, 115, 400, 30)))
    assert "Asset tag" in read.data["text"] and "[secret]" in read.data["text"]
    assert "horse" not in read.model_dump_json()


async def test_with_settle_a_condition_must_outlast_a_blink(desktops, tmp_path):
    script = "echo Failed; read a; clear; sleep 0.3; echo Failed; read b; clear; read c"
    program = ["xterm", "-fa", "DejaVu Sans Mono", "-fs", 12, "-e", "sh", "-c", script]
    retry = Key(keys="Enter", expect={"text_gone": "Failed"}, settle=2, timeout=5)
    async with opened(tmp_path, one=desktops("tigervnc", program=program)) as group:
        await step_of(group, Wait(text="Failed"))
        await step_of(group, Click(x=400, y=300, action="move"))
        assert code_of(await step_of(group, retry)) == Code.NOT_VERIFIED
        assert (await step_of(group, retry)).verified
