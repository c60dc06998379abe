"""`fleet lab up` and `fleet lab down`."""

import json
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import asyncvnc
import psutil
import pytest
import yaml

from fleet.errors import FleetError
from fleet.lab import lifecycle, plan
from fleet.lab.demo import Screenshots, passing_lab
from fleet.lab.form import Form
from fleet.lab.processes import census, identify, still_running
from tests.support.needs import need
from tests.support.waiting import eventually, until

pytestmark = pytest.mark.filterwarnings("ignore:.*TripleDES")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, private_environment):
    # Too long for a socket's path, and awkward in a configuration file.
    home = tmp_path / ('state, 100% "é" ' + "x" * 100)
    monkeypatch.setenv("FLEET_HOME", str(home))
    yield home
    lifecycle.down()


def lab_command(*args):
    argv = [sys.executable, "-c", "from fleet.cli.lab import lab; lab()", *args]
    return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=120)


def hosts_in(inventory):
    groups = yaml.safe_load(Path(inventory).read_bytes())["groups"]
    return {name: host for each in groups.values() for name, host in each.get("hosts", {}).items()}


async def test_a_real_lab_outlives_its_command_and_down_leaves_nothing(home):
    need("Xtigervnc", "xrdp", "sshd", "ssh")
    printed = json.loads(lab_command("up", "--vnc", "1", "--rdp", "1", "--json").stdout)
    assert printed == {"inventory": str(home / "lab/inventory.yaml")}
    groups = yaml.safe_load(Path(printed["inventory"]).read_bytes())["groups"]
    assert set(groups) == {"desktops", "vnc", "rdp", "ssh"}
    hosts = hosts_in(printed["inventory"])
    assert hosts["rdp-1"]["trust"]["fingerprint"].startswith("SHA256:")

    password = Path(hosts["vnc-1"]["password"]["file"])
    assert stat.S_IMODE(password.stat().st_mode) == 0o600
    port = hosts["vnc-1"]["port"]
    async with asyncvnc.connect("127.0.0.1", port, password=password.read_text()) as client:
        client.keyboard.write("AT-1")
        client.keyboard.press("Return")
        await eventually(lambda: Form(home / "lab/vnc-1").saved() == ["AT-1"])

    side = hosts["vnc-1"]["ssh"]
    argv = ["ssh", "-F", "none", "-o", "UserKnownHostsFile=known", "-o", "BatchMode=yes"]
    argv += ["-o", "StrictHostKeyChecking=accept-new", "-i", Path(side["key"]).name]
    argv += ["-p", str(side["port"]), f"{side['user']}@127.0.0.1", 'echo "$HOME"']
    said = subprocess.check_output(argv, cwd=Path(side["key"]).parent, text=True)
    assert said == f"{home}/lab/ssh-1/home\n"

    running, gone = census(home)
    assert (len(running) >= 6, gone) == (True, 0)
    for process in running:
        assert {each.laddr.ip for each in process.net_connections()} <= {"127.0.0.1"}
    displays = {each.environ()["DISPLAY"] for each in running if each.name() == "Xtigervnc"}
    assert {hosts[name]["display"] for name in ("vnc-1", "rdp-1")} == displays
    identities = [identify(process.pid) for process in running]
    assert lab_command("down").stdout == "The lab is down.\n"
    assert not any(map(still_running, identities))
    assert list(home.iterdir()) == []
    assert lab_command("down").stdout == "No lab was up.\n"


def test_up_twice_gives_the_same_lab_and_never_replaces_another():
    first = lifecycle.up(simulated=2)
    hosts = hosts_in(first.inventory)
    assert lifecycle.up(simulated=2).was_up
    assert lifecycle.up().was_up
    with pytest.raises(FleetError, match="another lab is up, with 2 simulated desktops"):
        lifecycle.up(simulated=3)
    assert hosts_in(first.inventory) == hosts


def test_a_lab_that_died_is_replaced(home):
    lifecycle.up(simulated=1)
    census(home)[0][0].kill()
    until(lambda: census(home) == ([], 1))
    again = lifecycle.up(simulated=2)
    assert not again.was_up
    socket.create_connection(("127.0.0.1", hosts_in(again.inventory)["sim-002"]["port"])).close()


def test_down_spares_a_process_that_was_given_a_recorded_id(home):
    lifecycle.up(simulated=1)
    record = home / "lab/simulated/processes.jsonl"
    ours = json.loads(record.read_text())
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        with record.open("a") as file:
            file.write(json.dumps({**ours, "pid": stranger.pid}) + "\nnot JSON\n")
        assert lifecycle.down()
        assert stranger.poll() is None


def test_a_folder_that_is_not_a_labs_is_left_alone(home):
    notes = home / "lab/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(FleetError, match="not a lab's"):
        lifecycle.up(simulated=1)
    assert not lifecycle.down()
    assert notes.read_text() == "mine"


def test_a_lab_that_another_command_is_starting_is_left_to_it(home):
    starter = home / "lab/starter.json"
    starter.parent.mkdir(parents=True)
    starter.write_bytes(identify(os.getpid()))
    for verb in (lifecycle.down, lambda: lifecycle.up(simulated=1)):
        with pytest.raises(FleetError, match="another command is starting"):
            verb()
    starter.unlink()


def test_a_server_that_fails_is_quoted_and_the_rest_are_ended(home, tmp_path, monkeypatch):
    need("Xtigervnc")
    broken = tmp_path / "xrdp"
    broken.write_text("#!/bin/sh\necho out of cheese\nexit 3\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    before = {each.pid for each in living_children()}
    with pytest.raises(FleetError, match=r"xrdp ended with status 3\s+out of cheese"):
        lifecycle.up(rdp=1)
    assert {each.pid for each in living_children()} <= before
    assert list(home.iterdir()) == []


def living_children():
    return [each for each in psutil.Process().children(recursive=True) if each.status() != "zombie"]


def test_without_servers_the_usual_lab_is_simulated_and_says_why(monkeypatch):
    monkeypatch.setattr(plan, "find_program", lambda name: None)
    assert str(plan.choose()).startswith("5 simulated desktops (not installed: tigervnc")
    with pytest.raises(FleetError, match=r"tigervnc-standalone-server.*xrdp"):
        plan.choose(rdp=1)
    with pytest.raises(FleetError, match="at least one"):
        plan.choose(vnc=0)


def test_a_demos_lab_is_apart_from_the_lasting_one_and_goes_on_an_interrupt(home):
    lifecycle.up(simulated=1)
    with pytest.raises(KeyboardInterrupt), passing_lab(plan.Plan(simulated=1)) as lab:
        port = hosts_in(lab.inventory)["sim-001"]["port"]
        raise KeyboardInterrupt
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert [each.name for each in home.iterdir()] == ["lab"]
    assert lifecycle.up().was_up


def test_only_new_screenshots_are_counted_and_a_bad_folder_is_refused(tmp_path):
    (tmp_path / "old.png").touch()
    screenshots = Screenshots(tmp_path)
    (tmp_path / "new.png").touch()
    assert screenshots.taken() == 1
    with pytest.raises(FleetError, match="cannot hold the screenshots"):
        Screenshots(tmp_path / "old.png")
