"""Finding a user's desktop, and reaching its accessibility bus."""

import shlex
import shutil
from pathlib import Path

from fleet import Code, Fleet, Wait
from fleet.lab.processes import census
from tests.support.accessible import TITLE, AccessibleDesktop, printed
from tests.support.driving import inventory_of
from tests.support.needs import need
from tests.support.ui import ONE_ATTEMPT, driving

PLAYBOOK = Path(__file__).parents[3] / "playbooks/fill-form-by-element.yaml"


async def test_the_only_desktop_needs_no_display_setting(desktops, sshds, tmp_path):
    """The account may have other desktops, so its `grep` is made to find only this test's."""
    ours, grep = tmp_path / "ours", tmp_path / "grep"
    real = shutil.which("grep")
    grep.write_text(f'#!/bin/sh\nexec {real} "$1" "$2" $(cat {shlex.quote(str(ours))})\n')
    grep.chmod(0o755)
    host = sshds(SetEnv=f"HOME={tmp_path} PATH={tmp_path}:/usr/bin:/bin").settings

    def log_on():
        desk = AccessibleDesktop(desktops("tigervnc", program=None))
        with ours.open("a") as listed:
            listed.writelines(f"/proc/{each.pid}/comm\n" for each in census(desk.desktop.folder)[0])
        return desk

    first = log_on()
    form = first.show("gtk")
    async with driving(tmp_path, host, TITLE) as ui:
        await ui.ok("set_value", {"label": "Owner"}, value="Ann")
        await ui.ok("invoke", "Save")
    assert printed(form)[0]["Owner"] == "Ann"

    displays = first.desktop.display, log_on().desktop.display
    async with driving(tmp_path, host, TITLE) as ui:
        error = (await ui("list_windows")).error
    assert error.code is Code.AMBIGUOUS
    assert all(each in error.message for each in displays)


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
        step = await ui.do(Wait(element="Save", timeout=ONE_ATTEMPT))
    assert step.error.code is Code.TIMEOUT
    assert f"no desktop session on display {bare.display}" in step.error.message


async def test_the_playbook_fills_five_desktops_at_once(desktops, sshd, tmp_path):
    desks = {f"pc-{n}": AccessibleDesktop(desktops("tigervnc", program=None)) for n in range(5)}
    forms = {name: desk.show("gtk") for name, desk in desks.items()}
    hosts = {name: desk.host(sshd, allow=["look", "ui"]) for name, desk in desks.items()}
    async with Fleet(inventory_of(tmp_path, **hosts)) as fleet:
        run = await fleet.play(PLAYBOOK)
    assert run.summary == {"ok": 5}, run.hosts
    assert all(step.verified for host in run.hosts.values() for step in host.steps)
    for name, form in forms.items():
        given = [(each["Asset tag"], each["Owner"]) for each in printed(form)]
        assert given == [(f"AT-{name}", "Facilities")]
