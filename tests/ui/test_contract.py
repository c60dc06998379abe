"""What both back ends must do with awkward trees, over a real sshd.

AT-SPI talks to a scripted bus. UI Automation runs the real script under pwsh, with stand-in types.
"""

import pytest

from fleet import Code, FleetError, Ui, Wait
from fleet.actions.control import Control
from fleet.limb.caller import Caller
from fleet.limb.turn import Turn
from fleet.results import Status
from fleet.store.journal import Journal
from fleet.ui.atspi import bus
from fleet.ui.uia import backend as uia
from tests.support.scene import Widget, field_with_label
from tests.support.scene_servers import AtspiScene, UiaScene
from tests.support.ui import driving

TAG = {"label": "Tag"}
READS = [("get_value", {}), ("wait_for", {"value": "guess"})]
WRITES = [("set_value", {"value": "x"}), ("invoke", {}), ("focus", {})]


@pytest.fixture(scope="module", params=[AtspiScene, UiaScene], ids=["atspi", "uia"])
async def connected(request, stage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    with stage(request.param) as (server, host):
        host["ui_unproven"] = True
        async with driving(folder, host, "Ledger", home=folder) as driver:
            await driver.ok("list_windows")
            yield server.scene, driver


@pytest.fixture
def scene(connected):
    connected[0].clear()
    return connected[0]


@pytest.fixture
def ui(connected, scene):
    return connected[1]


@pytest.fixture
def entry(scene):
    """The only field of the window "Ledger"."""
    return scene.window("Ledger", *field_with_label("Tag:", "old")).children[1]


@pytest.fixture
def just_before(monkeypatch):
    """Do something once, between resolving an element and acting on it."""

    def arrange(moment, happening):
        original = getattr(Turn, moment)

        def disturbed(*arguments):
            monkeypatch.setattr(Turn, moment, original)
            happening()
            return original(*arguments)

        monkeypatch.setattr(Turn, moment, disturbed)

    return arrange


async def last_audited(ui):
    await ui.fleet.engine.journal.flush()
    return ui.fleet.engine.history.audit(limit=1)[0]


@pytest.mark.parametrize(
    "value",
    ["", " a ", "007", "2026-01-02T03:04:05Z", "'; $(exit) `\"\\ %PATH%\r\n\t’ 中😀", "x" * 50_000],
    ids=["empty", "spaces", "digits", "date", "code", "long"],
)
async def test_a_value_arrives_exactly_and_is_audited_by_length(ui, entry, value):
    assert (await ui.ok("set_value", TAG, value=value)).verified
    assert entry.value == value
    audited = await last_audited(ui)
    assert audited.detail == f'set_value label "Tag" in "Ledger" ({len(value)} characters)'
    assert audited.sent
    assert (await ui.ok("get_value", TAG)).data == {"value": value}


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
    assert "Did you mean 'Save'" in (await ui("get_value", "Sve", timeout=0.2)).error.message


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
    step = await ui("set_value", TAG, value="x", window=window, timeout=0.5)
    assert step.error.code is Code.NOT_FOUND
    assert "belongs to ledger" in step.error.message
    assert scene.received == []


@pytest.mark.parametrize("fault", ["minimised", "disabled", "not showing"])
async def test_what_a_person_could_not_use(ui, scene, entry, fault):
    scene.root.children[0].minimised = fault == "minimised"
    entry.enabled, entry.showing = fault != "disabled", fault != "not showing"
    step = await ui("set_value", TAG, value="x", timeout=0.3)
    assert step.error.code is Code.NOT_INTERACTABLE
    assert fault in step.error.message
    assert scene.received == []


@pytest.mark.parametrize("moment", ["commit", "sending"])
async def test_an_element_that_vanishes(ui, scene, entry, just_before, moment):
    just_before(moment, lambda: scene.root.children[0].children.remove(entry))
    assert await ui.refusal("set_value", TAG, value="x") is Code.NOT_FOUND
    assert scene.received == []
    assert not (await last_audited(ui)).sent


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
    assert await ui.refusal("invoke", "Save") is code
    assert scene.received == []


async def test_an_id_handed_out_earlier_is_not_enough(ui, scene):
    [button] = scene.window("Ledger", Widget("button", "Save")).children
    scene.window("Notes")
    earlier = {"id": (await ui.ok("find_element", "Save")).data["elements"][0]["id"]}
    assert (await ui.ok("focus", earlier)).verified
    assert await ui.refusal("invoke", earlier, window="Notes", timeout=0.2) is Code.NOT_FOUND
    button.name = "Delete"
    assert await ui.refusal("invoke", earlier, timeout=0.2) is Code.NOT_FOUND
    assert [op for op, *_ in scene.received] == ["focus"]


@pytest.mark.parametrize(
    "traits",
    [
        {"password": True},
        {"label": Widget("label", "Kennwort:")},
        {"name": "Card PIN"},
        {"own_id": "txtApiToken"},
        {"class_name": "PasswordBox"},
        {"process": "KeePassXC"},
    ],
    ids=lambda traits: next(iter(traits)),
)
async def test_any_signal_of_a_secret_blocks(ui, scene, traits):
    own = {name: each for name, each in traits.items() if name != "process"}
    field = Widget("entry", value="hunter2", **own)
    widgets = [field, field.label] if field.label else [field]
    scene.window("Ledger", *widgets, process=traits.get("process", "ledger"))
    for op, fields in READS + WRITES:
        assert await ui.refusal(op, {"role": "entry"}, **fields) is Code.SECRET_BLOCKED
    assert (await last_audited(ui)).decision == "denied"
    [_, told, *_] = (await ui.ok("inspect_window")).data["elements"]
    assert (told["value"], told["secret"]) == (None, True)
    assert (await ui.ok("get_properties", {"role": "entry"})).data["element"]["value"] is None
    assert scene.received == scene.values_read == []


async def test_a_secret_shown_as_a_name_is_blanked(ui, scene):
    caption = Widget("label", "Token")
    linked = caption, Widget("label", "abc-123", label=caption)
    beside = Widget("label", "PIN:"), Widget("label", "abc-123")
    scene.window("Ledger", *linked, *beside, *field_with_label("Password: abc-123"))
    fields = *field_with_label("abc-123"), *field_with_label("Master password")
    scene.window("Vault", Widget("list item", "abc-123"), *fields, process="bitwarden")
    await ui.ok("find_element", {"label": "Master password"}, window="Vault")
    for window in ("Ledger", "Vault"):
        assert "abc-123" not in (await ui.ok("inspect_window", window=window)).model_dump_json()
    assert await ui.refusal("find_element", "abc-123", window=None, timeout=0.2) is Code.NOT_FOUND


async def test_a_false_password_flag(ui, scene):
    bar = Widget("entry", "Address Bar", "C:\\", class_name="TextBox", password=True)
    window = scene.window("Ledger", bar, process="explorer")
    entry = {"role": "entry"}
    assert (await ui.ok("set_value", entry, value="D:\\")).verified
    assert "explorer-address-bar" in (await last_audited(ui)).detail
    assert (await ui.ok("get_value", entry)).data["value"] == "D:\\"
    assert "explorer-address-bar" in (await last_audited(ui)).detail
    others = [(bar, "name", "Search"), (bar, "class_name", "Edit"), (bar, "own_id", "pin")]
    for widget, trait, other in [*others, (window, "pid", scene.pid_of("ledger"))]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(widget, trait, other)
            assert await ui.refusal("get_value", entry) is Code.SECRET_BLOCKED


async def test_an_author_may_fill_a_password_and_an_agent_may_not(ui, scene, entry, monkeypatch):
    monkeypatch.setenv("LEDGER_PASSWORD", "correct-horse-7")
    entry.password = True
    action = Ui(op="set_value", window="Ledger", element=TAG, secret={"env": "LEDGER_PASSWORD"})
    step = await ui.do(action)
    assert (step.verified, entry.value) == (True, "correct-horse-7")
    assert "correct-horse" not in step.model_dump_json()
    assert "(a secret)" in (await last_audited(ui)).detail
    state = [each for each in ui.fleet.engine.home.rglob("*") if each.is_file()]
    assert not any(b"correct-horse" in each.read_bytes() for each in state)

    entry.keeps = lambda text: "●" * len(text)
    step = await ui.do(action)
    assert (step.status, step.verified) == (Status.OK, False)

    scene.received.clear()
    await ui.do(Control(action="release"))
    run = await ui.fleet.view(Caller(agent=True)).do("desk", action)
    assert run.hosts["desk"].error.code is Code.POLICY_DENIED
    assert scene.received == []


@pytest.mark.parametrize(("op", "fields"), [*WRITES, ("set_value", {"value": ""})])
async def test_success_without_effect(ui, scene, op, fields):
    role = "button" if op == "invoke" else "entry"
    scene.window("Ledger", Widget(role, "It", "old", deaf=True))
    assert await ui.refusal(op, "It", **fields) is Code.NOT_VERIFIED
    assert len(scene.received) == 1


async def test_a_value_that_the_program_alters(ui, entry):
    entry.keeps = str.upper
    assert await ui.refusal("set_value", TAG, value="abc") is Code.NOT_VERIFIED


async def test_invoke_is_verified_by_a_change_other_than_a_clock(ui, scene):
    button, status = Widget("button", "Save"), Widget("label", "09:59:59")
    window = scene.window("Ledger", button, status)
    button.on_invoke = lambda: setattr(status, "name", "10:00:00")
    assert await ui.refusal("invoke", "Save") is Code.NOT_VERIFIED
    button.on_invoke = lambda: setattr(status, "name", "Saved")
    assert (await ui.ok("invoke", "Save")).verified
    button.on_invoke = lambda: scene.root.children.remove(window)
    assert (await ui.ok("invoke", "Save")).verified


async def test_an_expected_element_must_be_new_or_changed(ui, scene):
    button = Widget("button", "Save")
    window = scene.window("Ledger", button, Widget("label", "Saved"))
    assert (await ui.do(Wait(element="Saved"))).verified
    step = await ui("invoke", "Save", expect={"element": "Saved"}, timeout=1)
    assert step.error.code is Code.NOT_VERIFIED
    assert "there before" in step.error.message
    button.on_invoke = lambda: window.children.append(Widget("label", "Saved"))
    either = {"any": {"bad": {"element": "Error"}, "good": {"element": "Saved"}}}
    step = await ui.ok("invoke", "Save", expect=either)
    assert (step.verified, step.data["matched"]) == (True, "good")


async def test_an_expected_element_that_came_with_the_window_is_not_new(ui, scene, just_before):
    widgets = Widget("button", "Save"), Widget("label", "Saved")
    just_before("sleep", lambda: scene.window("Ledger", *widgets))
    step = await ui("invoke", "Save", expect={"element": "Saved"}, timeout=3)
    assert step.error.code is Code.NOT_VERIFIED


async def test_waiting_for_a_value_or_a_window(ui, entry):
    assert (await ui.ok("wait_for", TAG, value="old")).verified
    assert await ui.refusal("wait_for", TAG, value="ol", timeout=0.2) is Code.TIMEOUT
    assert (await ui.ok("wait_for")).verified
    assert await ui.refusal("wait_for", window="Notes", timeout=0.2) is Code.TIMEOUT


async def test_a_checkbox_is_toggled_only_if_it_differs(ui, scene):
    [box] = scene.window("Ledger", Widget("checkbox", "Insured")).children
    for _ in range(2):
        assert (await ui.ok("set_value", "Insured", value=True)).verified
    assert (box.checked, len(scene.received)) == (True, 1)
    assert await ui.refusal("set_value", "Insured", value="maybe") is Code.BAD_REQUEST


async def test_an_operation_that_an_element_lacks(ui, scene):
    scene.window("Ledger", Widget("label", "Total"))
    assert await ui.refusal("invoke", "Total") is Code.NOT_INTERACTABLE
    assert not (await last_audited(ui)).sent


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
    assert await ui.refusal("focus", "Row 1", timeout=30) is Code.AMBIGUOUS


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
    assert await ui.refusal("set_value", TAG, value="x", timeout=120) is Code.AMBIGUOUS
    assert scene.received == []


async def test_a_change_that_gets_no_answer_is_unknown_and_sent_once(ui, scene, monkeypatch):
    monkeypatch.setattr(bus, "PATIENCE", 2.0)
    monkeypatch.setattr(uia, "CHANGE_SECONDS", 2.0)
    scene.window("Ledger", Widget("button", "Pay", mute=True))
    step = await ui("invoke", "Pay", timeout=2)
    assert (step.status, step.error.code) == (Status.UNKNOWN, Code.OUTCOME_UNKNOWN)
    assert len(scene.received) == 1
    await ui.ok("find_element", "Pay")


async def test_a_takeover_stops_a_change(ui, scene, entry, just_before):
    leases, machine = ui.fleet.engine.leases, ui.fleet.hosts()[0].endpoint.machine
    just_before("sending", lambda: leases.take(machine, "ann"))
    step = await ui("set_value", TAG, value="x")
    leases.give(machine)
    assert step.status is Status.YIELDED
    assert scene.received == []


async def test_nothing_is_sent_unless_the_intent_is_written(ui, scene, entry, monkeypatch):
    async def full(*_):
        raise FleetError(Code.JOURNAL_FAILED, "the disk is full")

    original = Turn.commit

    async def commit(turn):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Journal, "commit", full)
            await original(turn)

    monkeypatch.setattr(Turn, "commit", commit)
    assert await ui.refusal("set_value", TAG, value="x", timeout=20) is Code.JOURNAL_FAILED
    assert scene.received == []


async def test_the_ui_capability_is_needed(ui, entry):
    looker = ui.fleet.view(Caller(allow=frozenset({"look"})))
    for action in (Ui(op="list_windows"), Wait(element="Tag")):
        assert (await looker.do("desk", action)).hosts["desk"].error.code is Code.POLICY_DENIED
