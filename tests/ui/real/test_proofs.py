"""Proving operations on a real scratch window."""

from fleet import Code
from fleet.actions.ui import ProveUi
from tests.support.accessible import TITLE, only_gtk
from tests.support.driving import cli, inventory_of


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
def test_the_command_line(form, desk, sshd, tmp_path):
    at = ["-i", inventory_of(tmp_path, desk=desk.ssh_host(sshd))]
    owner = ["--window", TITLE, "--element", "{label: Owner}", *at]
    assert cli("ui", "desk", "set_value", *owner, "--value", "007").returncode == 0
    tree = cli("ui", "desk", "inspect_window", "--window", "Asset*", *at).stdout
    assert any('entry  label="Owner:"' in e and 'value="007"' in e for e in tree.splitlines())
    doctor = cli("doctor", "--ui", "desk", *at)
    assert "desk  atspi  scroll_into_view  proven" in doctor.stdout
    assert doctor.returncode == 0
