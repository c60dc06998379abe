"""Real GTK and Qt programs, over a real sshd. What counts is what each program prints."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fleet import Code, Fleet, Type, Wait
from fleet.actions.ui import ProveUi
from tests.support.accessible import AccessibleDesktop, printed
from tests.support.needs import need
from tests.support.ui import driving, write_inventory
from tests.support.waiting import eventually

TITLE = "Asset register"
PLAYBOOK = Path(__file__).parents[2] / "playbooks/fill-form-by-element.yaml"
AWKWARD = "Grüße \"$(x)\" 'y' \\ 中 😀 "


@pytest.fixture(scope="module")
def sshd(module_sshds):
    return module_sshds()


@pytest.fixture(scope="module")
def desk(module_desktops):
    return AccessibleDesktop(module_desktops("tigervnc", program=None))


@pytest.fixture(params=["gtk", "qt"])
def form(request, desk):
    program = desk.show(request.param)
    yield program
    program.kill()


only_gtk = pytest.mark.parametrize("form", ["gtk"], indirect=True)


@pytest.fixture
async def ui(desk, sshd, tmp_path):
    async with driving(tmp_path, desk.ssh_host(sshd, allow=["look", "ui"]), TITLE) as driver:
        yield driver


def fleet_command(*arguments):
    argv = [sys.executable, "-m", "fleet", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120)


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
    assert await ui.refusal("invoke", "Save as", timeout=2) is Code.NOT_VERIFIED

    await ui.ok("invoke", "Ask", expect={"element": "Later"})
    assert await ui.refusal("invoke", "Save") is Code.NOT_INTERACTABLE
    assert (await ui.ok("invoke", "Later", window="Question")).verified

    desk.desktop.xdotool("search", "--name", f"^{TITLE}$", "windowminimize", "--sync")
    # Qt takes the title from a minimised window.
    process = {"process": "python3"}
    for _ in range(100):
        if (await ui.ok("list_windows", window=process)).data["windows"][0]["minimised"]:
            break
    assert await ui.refusal("invoke", "Save", window=process) is Code.NOT_INTERACTABLE
    assert printed(form) == []


async def test_scrolling_works_once_it_is_proven(form, ui):
    await ui.ok("wait_for", "Row 1")
    assert await ui.refusal("scroll", "Row 1", value=100) is Code.BACKEND_CAPABILITY_UNVERIFIED
    proof = await ui.do(ProveUi())
    assert (proof.error, proof.data["failed"]) == (None, {})
    assert (await ui.ok("scroll", "Row 1", value=100)).verified
    assert await ui.refusal("wait_for", "Row 10") is Code.TIMEOUT
    await ui.ok("wait_for", "Row 20")
    assert (await ui.ok("scroll_into_view", "Row 10")).verified
    assert (await ui.ok("list_windows", window="fleet doctor*")).data["windows"] == []


@only_gtk
async def test_a_combo_box_takes_one_of_its_options(form, ui):
    assert (await ui.ok("set_value", {"label": "Site"}, value="Bonn")).verified
    assert await ui.refusal("set_value", {"label": "Site"}, value="Rome") is Code.NOT_FOUND
    await ui.ok("invoke", "Save")
    assert printed(form)[0]["Site"] == "Bonn"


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


async def test_without_forwarding_the_bus_is_reached_through_a_command(desktops, sshds, tmp_path):
    need("systemd-stdio-bridge")
    desk = AccessibleDesktop(desktops("tigervnc", program=None), abstract=True)
    desk.show("gtk")
    host = desk.ssh_host(sshds(DisableForwarding=True))
    async with driving(tmp_path, host, TITLE) as ui:
        assert (await ui.ok("set_value", {"label": "Owner"}, value="Ann")).verified


async def test_a_display_with_no_session_is_named(desktops, sshd, tmp_path):
    bare = desktops("tigervnc", program=None)
    async with driving(tmp_path, {**sshd.settings, "display": bare.display}, None) as ui:
        step = await ui.do(Wait(element="Save", timeout=0.5))
    assert step.error.code is Code.TIMEOUT
    assert f"no desktop session on display {bare.display}" in step.error.message


@only_gtk
def test_the_command_line(form, desk, sshd, tmp_path):
    at = ["-i", write_inventory(tmp_path, {"desk": desk.ssh_host(sshd)})]
    owner = ["--window", TITLE, "--element", "{label: Owner}", *at]
    assert fleet_command("ui", "desk", "set_value", *owner, "--value", "007").returncode == 0
    tree = fleet_command("ui", "desk", "inspect_window", "--window", "Asset*", *at).stdout
    assert any('entry  label="Owner:"' in e and 'value="007"' in e for e in tree.splitlines())
    doctor = fleet_command("doctor", "--ui", "desk", *at)
    assert "desk  atspi  scroll_into_view  proven" in doctor.stdout
    assert doctor.returncode == 0


async def test_the_playbook_fills_five_desktops_at_once(desktops, sshd, tmp_path):
    desks = {f"pc-{n}": AccessibleDesktop(desktops("tigervnc", program=None)) for n in range(5)}
    forms = {name: desk.show("gtk") for name, desk in desks.items()}
    hosts = {name: desk.host(sshd, allow=["look", "ui"]) for name, desk in desks.items()}
    async with Fleet(write_inventory(tmp_path, hosts)) as fleet:
        run = await fleet.play(PLAYBOOK)
    assert run.summary == {"ok": 5}, run.hosts
    assert all(step.verified for host in run.hosts.values() for step in host.steps)
    for name, form in forms.items():
        given = [(each["Asset tag"], each["Owner"]) for each in printed(form)]
        assert given == [(f"AT-{name}", "Facilities")]
