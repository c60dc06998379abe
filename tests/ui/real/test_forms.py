"""Filling forms, and refusing to."""

import json

import pytest

from fleet import Code, Type
from tests.support.accessible import TITLE, only_gtk, printed
from tests.support.needs import need
from tests.support.ui import driving
from tests.support.waiting import eventually

AWKWARD = "Grüße \"$(x)\" 'y' \\ 中 😀 "


async def test_a_form_is_filled_and_saved(form, ui, monkeypatch):
    monkeypatch.setenv("UNLOCK", "open-sesame-41")
    given = {"Asset tag": AWKWARD, "Owner": "", "Count": "7", "Insured": "yes"}
    await ui.ok("set_value", {"label": "Owner"}, value="someone")
    for label, value in given.items():
        assert (await ui.ok("set_value", {"label": label}, value=value)).verified
    hidden = await ui.ok("set_value", {"label": "Unlock"}, value={"secret": {"env": "UNLOCK"}})
    assert "open-sesame" not in hidden.model_dump_json()
    assert (await ui.ok("get_value", {"label": "Asset tag"})).data["value"] == AWKWARD
    assert (await ui.ok("focus", {"label": "Owner"})).verified
    assert (await ui.ok("invoke", "Save")).verified
    [saved] = printed(form)
    assert saved.items() >= {**given, "Insured": True, "Unlock": "open-sesame-41"}.items()


async def test_what_a_person_could_not_do_is_refused(form, ui, desk):
    await ui.ok("wait_for", "Save")
    assert await ui.refusal("set_value", {"label": "Serial"}, value="x") is Code.NOT_INTERACTABLE
    assert await ui.refusal("get_value", {"label": "Unlock"}) is Code.SECRET_BLOCKED
    assert await ui.refusal("get_value", {"label": "Kennwort"}) is Code.SECRET_BLOCKED
    assert "Klartext" not in (await ui.ok("inspect_window")).model_dump_json()
    # The clock ticks meanwhile.
    assert await ui.refusal("invoke", "Save as", timeout=1.1) is Code.NOT_VERIFIED

    await ui.ok("invoke", "Ask", expect={"element": "Later"})
    assert await ui.refusal("invoke", "Save") is Code.NOT_INTERACTABLE
    assert (await ui.ok("invoke", "Later", window="Question")).verified

    desk.desktop.xdotool("search", "--name", f"^{TITLE}$", "windowminimize", "--sync")
    # Qt takes the title from a minimised window.
    process = {"process": "python3"}

    async def minimised():
        return (await ui.ok("list_windows", window=process)).data["windows"][0]["minimised"]

    await eventually(minimised)
    assert await ui.refusal("invoke", "Save", window=process) is Code.NOT_INTERACTABLE
    assert printed(form) == []


@only_gtk
async def test_a_combo_box_takes_one_of_its_options(form, ui):
    assert (await ui.ok("set_value", {"label": "Site"}, value="Bonn")).verified
    assert await ui.refusal("set_value", {"label": "Site"}, value="Rome") is Code.NOT_FOUND
    await ui.ok("invoke", "Save")
    assert printed(form)[0]["Site"] == "Bonn"


@pytest.mark.parametrize("toolkit", ["gtk", "qt"])
async def test_tabs_and_a_table_with_a_password_column(toolkit, ui, desk, request):
    program = desk.show(toolkit, program="tabs")
    request.addfinalizer(program.kill)
    assert (await ui.ok("get_value", "All")).data["value"] == "mixed"
    assert (await ui.ok("invoke", {"name": "Accounts", "role": "tab"})).verified
    assert printed(program) == [{"tab": 1}]
    await ui.ok("wait_for", "user-0")
    told = (await ui.ok("inspect_window")).model_dump_json()
    assert "user-1" in told
    assert "hunter" not in told


@only_gtk
async def test_a_frozen_program_does_not_stop_work_on_another(form, ui, desk):
    frozen = desk.show("gtk", "Frozen")
    await ui.ok("wait_for", window="Frozen")
    frozen.freeze()
    step = await ui.ok("set_value", {"label": "Owner"}, value="Ann")
    assert step.verified
    assert "no answer came from python3" in step.data["warnings"][0]
    frozen.thaw()
    await ui.ok("wait_for", window="Frozen")
    frozen.kill()


@only_gtk
async def test_typing_is_verified_by_an_element(form, desk, sshd, tmp_path):
    async with driving(tmp_path, desk.host(sshd), TITLE) as ui:
        await ui.ok("focus", {"label": "Owner"})
        expect = {"element": {"label": "Owner", "value": "Il1 O0"}}
        step = await ui.do(Type(text="Il1 O0", expect=expect, fence=False))
    assert (step.error, step.verified) == (None, True)


async def test_zenity_prints_what_it_was_given(ui, desk):
    need("zenity")
    zenity = desk.run(["zenity", "--entry", "--title", "Name", "--text", "Your name"])
    window = {"title": "Name", "process": "zenity"}
    await ui.ok("set_value", {"label": "Your name"}, window=window, value="Ann Smith")
    assert (await ui.ok("invoke", "OK", window=window)).verified
    await eventually(lambda: zenity.child.poll() is not None)
    assert "Ann Smith" in zenity.log.read_text().splitlines()


@only_gtk
async def test_an_interrupt_is_seen_by_element_with_no_screen(form, ui, tmp_path):
    await ui.ok("invoke", "Ask")
    later = {"ui": {"op": "invoke", "window": "Question", "element": "Later"}}
    playbook = {
        "hosts": "desk",
        "interrupts": [{"seen": {"element": "Later"}, "steps": [later]}],
        "steps": [{"ui": {"op": "invoke", "window": TITLE, "element": "Save"}}],
    }
    (tmp_path / "play.yaml").write_text(json.dumps(playbook))
    run = await ui.fleet.play(tmp_path / "play.yaml")
    assert run.ok, run.hosts["desk"].error
    assert len(printed(form)) == 1
