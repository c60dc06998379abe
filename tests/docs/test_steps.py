"""The sample steps of the sight, UI and SSH pages, played on programs that say what they got."""

import json
import subprocess
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from tests.docs.pages import runs
from tests.docs.reader import place
from tests.support.accessible import PYTHON, AccessibleDesktop, printed
from tests.support.driving import inventory_of
from tests.support.needs import lacking, need
from tests.support.waiting import until

GATE = "the user who is logged on"


@pytest.fixture(scope="module")
def desk(module_desktops):
    need(PYTHON)
    if subprocess.run([PYTHON, "-c", "import gi"], capture_output=True).returncode:
        lacking("python3-gi")
    return AccessibleDesktop(module_desktops("tigervnc", program=None, password=None))


@pytest.fixture
def ledger(desk, reader):
    """Starts the program, whose printer button shows `icons/printer.png`."""
    icon, started = reader.folder / "icons/printer.png", []
    icon.parent.mkdir()
    picture = Image.new("RGB", (24, 24), "white")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((2, 8, 21, 17), "navy")
    pen.rectangle((6, 2, 17, 8), "white", "black")
    pen.rectangle((6, 14, 17, 21), "white", "black")
    picture.save(icon)

    def start(*options):
        argv = [PYTHON, Path(__file__).with_name("ledger.py"), icon, *options]
        started.append(desk.run(argv, ready="shown"))
        return started[-1]

    yield start
    for program in started:
        program.kill()


@pytest.fixture
def gate(reader, desk, sshd, inventory):
    """Saves the sample inventory. This account has other desktops, so it needs a `display`."""
    changes = {
        "10.1.0.8": f"{place(desk.desktop)}\n    display: '{desk.desktop.display}'",
        "user: kiosk": f"user: {sshd.user}, port: {sshd.port}",
    }
    reader.save_inventory(inventory.adapted(changes))


def play(reader, sample, **env):
    """A sample may be a list of steps, or a playbook without its `hosts`."""
    text = f"steps:\n{sample}" if sample.startswith("- ") else sample
    reader.save(f"hosts: all\n{text}", "sample.yaml")
    [host] = json.loads(reader.sh("fleet play sample.yaml --json", **env))["hosts"].values()
    return host["steps"]


def pressed(program):
    return [each["pressed"] for each in printed(program)]


@runs("sight", steps="icons/printer.png")
def test_clicks_by_text_region_and_image(reader, desk, ledger, steps):
    program = ledger()
    inventory_of(reader.folder, desk=desk.desktop)
    assert play(reader, steps.text)[0]["verified"]
    until(lambda: pressed(program) == ["Save", "Open in the toolbar", "Print"])


@runs("ui", inventory=GATE, commands="list_windows", steps="LEDGER_PASSWORD")
def test_a_form_is_filled_in_by_element(reader, gate, ledger, commands, steps):
    program = ledger()
    windows, tree, owner = commands.commands()
    assert "Asset register" in reader.sh(windows)
    assert 'label="Asset tag"' in reader.sh(tree)
    reader.sh(owner)
    assert play(reader, steps.text, LEDGER_PASSWORD="of-the-ledger")[-1]["verified"]
    given = {"Asset tag": "AT-007", "Owner": "Ann", "Password": "of-the-ledger"}
    assert printed(program) == [{"pressed": "Save", "Status": "Ready", **given}]


@runs("ui", inventory=GATE, steps="interrupts:")
def test_an_interrupt_dismisses_a_dialog_by_element(reader, gate, ledger, steps):
    program = ledger("--update")
    play(reader, steps.text)
    assert pressed(program) == ["Later"]


@runs("ui", inventory=GATE, command="fleet doctor")
def test_operations_are_proven(reader, gate, command):
    assert "scroll_into_view  proven" in reader.sh(command.text)


@runs("ssh", steps="| raw")
def test_values_in_commands(reader, sshd, steps):
    (sshd.home / "my app.log").write_text("all is well\nit's $HOME; full\n")
    folders = [sshd.home / "a b", sshd.home / "*"]
    for folder in folders:
        folder.mkdir()
    values = {"pattern": "it's $HOME;", "app": "my app", "options": "-d -U"}
    values["folders"] = list(map(str, folders))
    inventory_of(reader.folder, box={**sshd.settings, "vars": values})
    played = play(reader, steps.adapted({"/var/log": sshd.home}))
    found, listed = (step["data"]["stdout"] for step in played)
    assert found == "it's $HOME; full\n"
    assert listed.splitlines() == list(map(str, folders))
