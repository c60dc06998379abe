"""Recordings of more than an order form. Each is played, and must leave what the hand left."""

import pytest

from tests.apps.application import Scene, running
from tests.apps.chromium import Chromium
from tests.apps.toolkits import Gtk
from tests.apps.wine import Wine
from tests.recorder import hands
from tests.recorder.orders import files_with
from tests.support.driving import cli_json, inventory_of
from tests.support.waiting import until

pytestmark = [pytest.mark.real_servers, pytest.mark.timeout(900)]

_MIDDLE = """(box => [box.x + box.width / 2 + screenX + (outerWidth - innerWidth) / 2,
    box.y + box.height / 2 + screenY + outerHeight - innerHeight])(%s.getBoundingClientRect())"""


def press_element(hand, name):
    hand.click(*map(int, hand.desk.evaluate(_MIDDLE % f"byId('{name}')")))


def by_keyboard(hand):
    press_element(hand, "customer")
    hand.type("one\tPO-1001\ta@example.org\t7")
    press_element(hand, "country")
    hand.type("Pol")
    hand.key("Enter")
    press_element(hand, "payment-Cash")
    for key in ("Left", "Tab", "space", "Tab"):
        hand.key(key)
    hand.type("First line")
    hand.key("Enter")
    hand.type("second")
    press_element(hand, "save")


def in_a_table(hand):
    press_element(hand, "select-VDI-060")
    press_element(hand, "quota-VDI-600")
    hand.key("ctrl+a")
    hand.type("75")
    press_element(hand, "power-VDI-061")
    hand.press("Sleep")
    hand.act("click", x=600, y=400, action="scroll", clicks=4)
    hand.call("wait", until="screen-stable")
    press_element(hand, "restart-VDI-120")


def through_a_menu(hand):
    hand.type("Minutes of the meeting")
    hand.press("Search")
    hand.press("Find and Replace")
    until(lambda: hand.sees("Match case"), hands.PATIENCE)
    hand.type("meeting")
    hand.press("Match case")


def over_tabs(hand):
    hand.press("Windows 7")
    hand.press("Windows Vista")
    hand.press("Graphics")
    hand.press("Emulate a virtual desktop")


@pytest.mark.parametrize(
    ("kind", "scene", "job", "verbs"),
    [
        (Chromium, "plain", by_keyboard, "fill fill fill fill choose choose tick fill click"),
        (Chromium, "table", in_a_table, "tick fill choose click"),
        (Gtk, "mousepad", through_a_menu, "wait type click click fill tick"),
        (Wine, "winecfg", over_tabs, "choose click tick"),
    ],
)
def test_playing_leaves_what_the_hand_left(kind, scene, job, verbs, tmp_path):
    playbook = tmp_path / "job.yaml"
    with running(kind) as program:
        program.open(scene)
        inventory, fresh = inventory_of(tmp_path, first=program.desktop), program.state()
        with hands.agent(program, inventory, playbook) as hand:
            job(hand)
            hand.finish([])
        left, lines = program.state(), playbook.read_text().splitlines()
        assert [each[4:].partition(":")[0] for each in lines if "  - " in each] == verbs.split()
        program.open(scene)
        cli_json("play", playbook, "-i", inventory, timeout=600)
        # The hand may have reached a field with Tab, where `fill` clicks it.
        played, left, fresh = ({**each, "touched": 0} for each in (program.state(), left, fresh))
        assert played == left != fresh


def test_a_password_at_a_terminals_prompt_is_in_no_file(tmp_path, monkeypatch):
    playbook, got = tmp_path / "job.yaml", tmp_path / "got"
    monkeypatch.setenv("FLEET_HOME", str(tmp_path / "home"))
    script = (
        'read -p "User: " u; read -sp "Password: " p; echo; echo Welcome; '
        f'echo "$u ${{#p}}" >> {got}; read'
    )
    font = ["-fa", "DejaVu Sans Mono", "-fs", "11"]
    scene = Scene(["xterm", *font, "-T", "Sign in", "-e", "bash", "-c", script], "Sign in")
    with running(Gtk) as program:
        program.reach(scene)
        inventory = inventory_of(tmp_path, first=program.desktop)
        with hands.agent(program, inventory, playbook) as hand:
            hand.type("operator\n")
            hand.type("hunter2\n")
            hand.finish([])
        program.end_program()
        program.reach(scene)
        monkeypatch.setenv("JOB_SECRET", "hunter2")
        cli_json("play", playbook, "-i", inventory)
    assert got.read_text() == "operator 7\n" * 2
    assert "type: operator" in playbook.read_text()
    assert files_with("hunter2", tmp_path) == []
