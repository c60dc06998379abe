"""The secret check, on both back ends."""

import pytest

from fleet import Code, Ui
from fleet.actions.control import Control
from fleet.limb.caller import Caller
from fleet.results import Status
from tests.support.scene import Widget, field_with_label

TAG = {"label": "Tag"}
USES = [
    ("get_value", {}),
    ("wait_for", {"value": "guess"}),
    ("set_value", {"value": "x"}),
    ("invoke", {}),
    ("focus", {}),
]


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
    for op, fields in USES:
        assert await ui.refusal(op, {"role": "entry"}, **fields) is Code.SECRET_BLOCKED
    assert (await ui.last_audited()).decision == "denied"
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
    assert await ui.refusal("find_element", "abc-123", window=None) is Code.NOT_FOUND


async def test_the_options_of_a_secret_combo_box_are_blanked(ui, scene):
    options = Widget("menu", children=[Widget("menu item", "abc-123")])
    label = Widget("label", "API key")
    scene.window("Ledger", label, Widget("combo box", "abc-123", label=label, children=[options]))
    told = await ui.ok("inspect_window")
    assert [each["secret"] for each in told.data["elements"][2:]] == [True] * 3
    assert "abc-123" not in told.model_dump_json()


async def test_the_cells_under_a_secret_header_are_blanked(ui, scene):
    rows = [("header item", "User", "Password"), ("cell", "ann", "abc-123")]
    cells = [
        Widget(role, text, box=(100 * column, 20 * row, 100, 20))
        for row, (role, *texts) in enumerate(rows)
        for column, text in enumerate(texts)
    ]
    scene.window("Ledger", Widget("table", children=[*cells, Widget("cell", "abc-123")]))
    told = await ui.ok("inspect_window")
    assert [each["name"] for each in told.data["elements"][2:]] == [
        "User",
        "Password",
        "ann",
        "",
        "",
    ]
    assert "abc-123" not in told.model_dump_json()


async def test_a_field_whose_label_turns_to_a_secret(ui, scene, entry, just_before):
    just_before("commit", lambda: setattr(entry.label, "name", "Kennwort"))
    code = await ui.refusal("set_value", {"role": "entry"}, value="x", timeout=60)
    assert code is Code.SECRET_BLOCKED
    assert scene.received == []


async def test_a_false_password_flag(ui, scene):
    bar = Widget("entry", "Address Bar", "C:\\", class_name="TextBox", password=True)
    window = scene.window("Ledger", bar, process="explorer")
    entry = {"role": "entry"}
    assert (await ui.ok("set_value", entry, value="D:\\")).verified
    assert "explorer-address-bar" in (await ui.last_audited()).detail
    assert (await ui.ok("get_value", entry)).data["value"] == "D:\\"
    assert "explorer-address-bar" in (await ui.last_audited()).detail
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
    assert "(a secret)" in (await ui.last_audited()).detail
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
