"""Finding the one element that was meant, on both back ends."""

import pytest

from fleet import Code, Ui, Wait
from fleet.limb.caller import Caller
from tests.support.scene import Widget, field_with_label
from tests.support.scene_servers import AtspiScene
from tests.support.ui import ONE_ATTEMPT

TAG = {"label": "Tag"}


async def test_reading_a_window(ui, scene):
    save = Widget("button", "Save", own_id="save", class_name="Push", box=(5, 6, 7, 8))
    scene.window("Ledger", Widget("panel", children=[save]), Widget("button", "Save as"))
    scene.window("Notes", process="notes", minimised=True)
    windows = (await ui.ok("list_windows", window=None)).data["windows"]
    assert sorted((w["title"], w["minimised"]) for w in windows) == [
        ("Ledger", False),
        ("Notes", True),
    ]
    tree = (await ui.ok("inspect_window", window={"process": "Ledger.exe"})).data
    assert [(each["role"], each["name"], each["depth"]) for each in tree["elements"]] == [
        ("window", "Ledger", 0), ("panel", "", 1), ("button", "Save", 2), ("button", "Save as", 1),
    ]  # fmt: skip
    assert not tree["truncated"]
    assert len((await ui.ok("find_element", {"role": "button"})).data["elements"]) == 2
    for element in ("save", {"id": "save"}, {"class": "Push"}):
        told = (await ui.ok("get_properties", element)).data["element"]
        assert (told["name"], told["box"]) == ("Save", [5, 6, 7, 8])
    assert (
        "Did you mean 'Save'" in (await ui("get_value", "Sve", timeout=ONE_ATTEMPT)).error.message
    )


async def test_an_entry_takes_the_nearest_label(ui, scene):
    tag, owner = (Widget("entry", value="", box=(100, y, 90, 20)) for y in (0, 22))
    labels = [Widget("label", n, box=(0, y, 90, 20)) for n, y in (("Owner", 22), ("Tag", 0))]
    scene.window("Ledger", *labels, tag, owner)
    await ui.ok("set_value", {"label": "Owner"}, value="Ann")
    assert (tag.value, owner.value) == ("", "Ann")


@pytest.mark.parametrize("minimised", [False, True])
async def test_two_matching_windows(ui, scene, entry, minimised):
    scene.window("Ledger", *field_with_label("Tag"), minimised=minimised, process="notes")
    assert await ui.refusal("set_value", TAG, value="x") is Code.AMBIGUOUS
    assert scene.received == []
    await ui.ok("set_value", TAG, value="x", window={"title": "Led*", "process": "ledger"})
    assert scene.received == [("set_value", entry, "x")]


async def test_two_matching_elements(ui, scene):
    scene.window("Ledger", *field_with_label("Tag"), *field_with_label("Tag", enabled=False))
    assert await ui.refusal("set_value", TAG, value="x") is Code.AMBIGUOUS
    assert scene.received == []


async def test_the_wrong_process(ui, scene, entry):
    window = {"title": "Ledger", "process": "payroll"}
    step = await ui("set_value", TAG, value="x", window=window, timeout=ONE_ATTEMPT)
    assert step.error.code is Code.NOT_FOUND
    assert "belongs to ledger" in step.error.message
    assert scene.received == []


@pytest.mark.parametrize("fault", ["minimised", "disabled", "not showing"])
async def test_what_a_person_could_not_use(ui, scene, entry, fault):
    scene.root.children[0].minimised = fault == "minimised"
    entry.enabled, entry.showing = fault != "disabled", fault != "not showing"
    step = await ui("set_value", TAG, value="x", timeout=ONE_ATTEMPT)
    assert step.error.code is Code.NOT_INTERACTABLE
    assert fault in step.error.message
    assert scene.received == []


@pytest.mark.parametrize("moment", ["commit", "sending"])
async def test_an_element_that_vanishes(ui, scene, entry, just_before, moment):
    just_before(moment, lambda: scene.root.children[0].children.remove(entry))
    just_before("sleep", time_runs_out=True)
    assert await ui.refusal("set_value", TAG, value="x", timeout=60) is Code.NOT_FOUND
    assert scene.received == []
    assert not (await ui.last_audited()).sent


@pytest.mark.parametrize("moment", ["commit", "sending"])
async def test_a_replacement_is_checked_afresh(ui, scene, entry, just_before, moment):
    def replace(**traits):
        scene.root.children[0].children = field_with_label("Tag", **traits)

    just_before(moment, lambda: replace(password=True))
    assert await ui.refusal("set_value", TAG, value="x", timeout=20) is Code.SECRET_BLOCKED
    assert scene.received == []
    replace()
    just_before(moment, replace)
    assert (await ui.ok("set_value", TAG, value="x")).verified
    assert scene.received == [("set_value", scene.root.children[0].children[1], "x")]


@pytest.mark.parametrize(
    ("trait", "value", "code"),
    [("name", "Delete", Code.NOT_FOUND), ("enabled", False, Code.NOT_INTERACTABLE)],
)
async def test_an_element_that_changes_in_place(ui, scene, just_before, trait, value, code):
    [button] = scene.window("Ledger", Widget("button", "Save")).children
    just_before("commit", lambda: setattr(button, trait, value))
    just_before("sleep", time_runs_out=True)
    assert await ui.refusal("invoke", "Save", timeout=60) is code
    assert scene.received == []


@pytest.mark.parametrize("fault", ["minimised", "twinned"])
async def test_a_window_that_changes_while_it_is_read(ui, scene, entry, just_before, fault):
    happening, code = {
        "minimised": (lambda: setattr(scene.root.children[0], fault, True), Code.NOT_INTERACTABLE),
        "twinned": (lambda: scene.window("Ledger"), Code.AMBIGUOUS),
    }[fault]
    just_before("commit", happening)
    just_before("sleep", time_runs_out=True)
    assert await ui.refusal("set_value", TAG, value="x", timeout=60) is code
    assert scene.received == []


@pytest.mark.parametrize("connected", [AtspiScene], ids=["atspi"], indirect=True)
async def test_a_row_that_moves_is_still_the_one_selected(ui, scene, just_before):
    rows = [row := Widget("list item", "Ann")]
    row.on_invoke = rows.clear
    scene.window("Ledger", Widget("list", children=rows))
    just_before("commit", lambda: rows.insert(0, Widget("list item", "Bob")))
    assert (await ui.ok("invoke", "Ann")).verified
    assert scene.received == [("invoke", row, None)]


async def test_an_id_handed_out_earlier_is_not_enough(ui, scene):
    [button] = scene.window("Ledger", Widget("button", "Save")).children
    scene.window("Notes")
    earlier = {"id": (await ui.ok("find_element", "Save")).data["elements"][0]["id"]}
    assert (await ui.ok("focus", earlier)).verified
    assert await ui.refusal("invoke", earlier, window="Notes") is Code.NOT_FOUND
    button.name = "Delete"
    assert await ui.refusal("invoke", earlier) is Code.NOT_FOUND
    assert [op for op, *_ in scene.received] == ["focus"]


async def test_waiting_for_a_value_or_a_window(ui, entry):
    assert (await ui.ok("wait_for", TAG, value="old")).verified
    assert await ui.refusal("wait_for", TAG, value="ol") is Code.TIMEOUT
    assert (await ui.ok("wait_for")).verified
    assert await ui.refusal("wait_for", window="Notes") is Code.TIMEOUT


async def test_a_cyclic_tree(ui, scene, entry):
    window, panel = scene.root.children[0], Widget("panel")
    panel.children = [panel, window]
    window.children.append(panel)
    assert len((await ui.ok("inspect_window")).data["elements"]) == 4
    assert (await ui.ok("set_value", TAG, value="x")).verified


async def test_a_long_list_does_not_hide_the_rest_of_a_window(ui, scene, entry):
    rows = [Widget("list item", f"Row {number}") for number in range(20_000)]
    scene.root.children[0].children.append(Widget("list", children=rows))
    assert (await ui.ok("set_value", TAG, value="x")).verified
    assert await ui.refusal("focus", "Row 1") is Code.AMBIGUOUS


@pytest.mark.parametrize("shape", ["wide", "deep"])
async def test_a_huge_tree_is_cut_and_not_acted_on(ui, scene, entry, shape):
    inner = scene.root.children[0].children
    for _ in range(200):
        inner.append(panel := Widget("panel"))
        panel.children += [Widget("panel") for _ in range(100 * (shape == "wide"))]
        inner = panel.children if shape == "deep" else inner
    if shape == "deep":
        told = (await ui.ok("inspect_window", limit=1000)).data
        assert told["truncated"]
        assert len(told["elements"]) < 100
    assert await ui.refusal("set_value", TAG, value="x") is Code.AMBIGUOUS
    assert scene.received == []


async def test_the_ui_capability_is_needed(ui, entry):
    looker = ui.fleet.view(Caller(allow=frozenset({"look"})))
    for action in (Ui(op="list_windows"), Wait(element="Tag")):
        assert (await looker.do("desk", action)).hosts["desk"].error.code is Code.POLICY_DENIED
