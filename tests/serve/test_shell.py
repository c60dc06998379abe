"""`fleet open` and the commands that then share its connections."""

import json
import os
import signal
import subprocess
from functools import partial

import psutil
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from tests.serve.serving import Relay, served, server_address
from tests.support.driving import (
    FLEET,
    cli,
    cli_json,
    dead_port,
    inventory_of,
    playbook_of,
    presses,
    started,
)
from tests.support.waiting import until

WAITING = "steps: [{click: [5, 5]}, {wait: 10m, timeout: 11m}]"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def only(run):
    [host] = run["hosts"].values()
    return host


def data_of(*arguments):
    return only(cli_json(*arguments))["steps"][0]["data"]


def limbs():
    return {row["name"]: row for row in cli_json("limbs")["limbs"]}


async def test_commands_a_playbook_and_an_agent_share_one_rdp_logon(desktops, tmp_path):
    desktop = desktops("freerdp")
    with Relay(desktop) as relay:
        inventory_of(tmp_path, desk=relay)
        assert data_of("open", "desk")["state"] == "connected"
        generation = data_of("screen", "desk")["generation"]
        cli_json("click", "desk", *desktop.form.where("tag"), "--generation", generation)
        cli_json("type", "desk", "ab")
        cli_json("play", playbook_of(tmp_path, "steps: [{type: cd}]"))
        launch = StdioServerParameters(command=FLEET[0], args=[*FLEET[1:], "mcp"], env=os.environ)
        async with Client(launch) as agent:
            for tool, arguments in (
                ("dvv_open", {"hostId": "desk"}),
                ("dvv_screen", {"limbId": "desk"}),
                ("dvv_type", {"limbId": "desk", "text": "ef"}),
            ):
                assert not (await agent.call_tool(tool, arguments)).is_error
        until(lambda: desktop.form.text() == "abcdef")
        assert limbs()["desk"]["lease"]["state"] == "free"
        assert relay.connections == 1
        assert relay.open
        cli_json("close", "desk")
        until(lambda: not relay.open)
    assert (tmp_path / "shots/desk.png").exists()
    assert limbs() == {}


def test_a_stale_generation_sends_nothing(tigervnc, tmp_path):
    inventory_of(tmp_path, desk=tigervnc)
    cli_json("open", "desk")
    stale = data_of("screen", "desk")["generation"]
    tigervnc.form.tell("dialog")
    until(lambda: data_of("screen", "desk")["generation"] > stale)
    refused = only(cli_json("click", "desk", 5, 5, "--generation", stale, status=1))
    assert refused["error"]["code"] == "SCREEN_CHANGED"
    assert presses(tigervnc.form.events(), "button") == []


def test_secrets_are_the_clients_and_are_kept_for_a_reconnect(tigervnc, tmp_path, monkeypatch):
    with Relay(tigervnc) as relay:
        inventory_of(tmp_path, desk={**relay.settings, "password": {"env": "DESK_PASSWORD"}})
        rich = {**os.environ, "DESK_PASSWORD": tigervnc.password, "WORD": "servers"}
        with served(env=rich):
            refused = only(cli_json("open", "desk", status=2))
            assert "DESK_PASSWORD" in refused["error"]["message"]
            assert limbs() == {}

            cli_json("open", "desk", env=rich)
            relay.drop()
            until(lambda: limbs()["desk"]["state"] == "lost")
            cli_json("screen", "desk")
            assert relay.connections == 2

            cli_json("click", "desk", *tigervnc.form.where("tag"))
            typing = partial(cli, "type", "desk", "--secret", "{env: WORD}")
            assert typing(env={**os.environ, "WORD": "clients"}).returncode == 0
            assert "not set" in typing().stdout
    assert tigervnc.form.text() == "clients"


def test_a_handed_playbook_has_the_clients_folder_values_trace_and_settings(tigervnc, tmp_path):
    inventory = inventory_of(tmp_path, desk=tigervnc)
    cli_json("open", "desk")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    playbook_of(
        elsewhere,
        """
        steps:
          - screen: "{{ label }}.png"
          - {screen: never.png, when: sure}
          - {wait: screen-changed, timeout: 100ms, settle: 1h}
        """,
    )
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    variables = {"TRACEPARENT": f"00-{trace}-00f067aa0ba902b7-01", "FLEET_SCREENSHOTS": "none"}
    tigervnc.form.tell("clock", False)
    arguments = ("-i", inventory, "-e", "label=07", "-e", "sure=no", "--json")
    done = cli("play", "playbook.yaml", *arguments, cwd=elsewhere, env=os.environ | variables)
    run = json.loads(done.stdout)
    assert run["trace_id"] == trace
    assert "desk  ended failed" in done.stderr
    assert [each.name for each in elsewhere.glob("*.png")] == ["07.png"]
    assert "screenshot" not in only(run)["steps"][-1]["data"]

    refused = cli("play", "missing.yaml")
    assert (refused.returncode, "missing.yaml" in refused.stderr) == (2, True)
    assert cli("play", "/dev/stdin", input="{hosts: all, steps: [status: ]}").returncode == 0


@pytest.mark.slow
def test_looks_are_sorted_by_the_server(simulated, tmp_path):
    lab = simulated(3)
    cli_json("open", "all", "-i", lab.inventory)
    lab.tell("sim-002", "dialog")
    found = cli_json("looks", "all", "-i", lab.inventory)
    assert [look["members"] for look in found["looks"]] == [["sim-002"], ["sim-001", "sim-003"]]
    assert len(Image.open(found["sheet"]).getcolors(2**24)) > 20


@pytest.mark.parametrize("ending", ["ctrl-c", "client dies", "server is ended", "server dies"])
def test_a_handed_run_ends_with_either_end(ending, tigervnc, tmp_path):
    inventory_of(tmp_path, desk=tigervnc)
    cli_json("open", "desk")
    server = psutil.Process(server_address().pid)
    with started("play", playbook_of(tmp_path, WAITING), "--json") as client:
        until(lambda: presses(tigervnc.form.events(), "button"), timeout=60)
        {
            "ctrl-c": partial(client.send_signal, signal.SIGINT),
            "client dies": client.kill,
            "server is ended": server.terminate,
            "server dies": server.kill,
        }[ending]()
        printed, _ = client.communicate(timeout=60)
    if ending != "client dies":
        code = "OUTCOME_UNKNOWN" if ending == "server dies" else "STOPPED"
        assert only(json.loads(printed))["error"]["code"] == code
        assert client.returncode == (130 if ending == "ctrl-c" else 1)
    until(lambda: data_of("control", "status", "desk")["state"] == "free")
    assert list(limbs()) == ([] if "server" in ending else ["desk"])


def test_a_lease_outlasts_the_command_and_a_takeover_needs_no_server(tigervnc, tmp_path):
    inventory_of(tmp_path, desk=tigervnc)
    assert data_of("control", "acquire", "desk")["mine"]
    assert data_of("control", "status", "desk")["state"] == "held"
    cli_json("click", "desk", 5, 5)
    assert limbs()["desk"]["lease"]["mine"]
    assert data_of("control", "release", "desk")["state"] == "free"
    assert limbs() == {}

    cli_json("open", "desk")
    server = psutil.Process(server_address().pid)
    server.suspend()
    assert data_of("control", "take", "desk")["state"] == "person"
    server.resume()
    assert only(cli_json("click", "desk", 5, 5, status=1))["status"] == "yielded"
    server.suspend()
    assert data_of("control", "give", "desk")["state"] == "free"


@pytest.mark.slow
def test_two_at_once_start_one_server_over_a_dead_ones_files(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEET_HOME", str(tmp_path.joinpath(*["a long name " * 5] * 4)))
    monkeypatch.setenv("FLEET_INVENTORY", str(simulated(2).inventory))
    cli_json("open", "all")
    psutil.Process(server_address().pid).kill()
    until(lambda: server_address() is None)
    assert limbs() == {}
    cli_json("screen", "sim-001")

    names = ["sim-001", "sim-002"]
    both = [subprocess.Popen([*FLEET, "open", name], stdout=subprocess.DEVNULL) for name in names]
    assert [each.wait(90) for each in both] == [0, 0]
    assert list(limbs()) == names
    assert cli_json("serve", "--stop") == {"stopped": True}
    assert server_address() is None
    assert cli_json("serve", "--stop") == {"stopped": False}


@pytest.mark.slow
def test_a_background_server_with_nothing_open_ends_itself(tmp_path):
    with dead_port() as settings:
        inventory_of(tmp_path, dead=settings)
        assert cli("open", "daed").returncode == 2
        assert server_address() is None
        assert only(cli_json("open", "dead", status=1))["status"] == "unreachable"
    until(lambda: server_address() is None, timeout=60)


@pytest.mark.parametrize("order", [("open", "control acquire"), ("control acquire", "open")])
def test_an_opened_host_stays_held_when_its_lease_ends(simulated, tmp_path, order):
    inventory_of(tmp_path, **simulated(1).hosts)
    for command in (*order, "control release"):
        cli_json(*command.split(), "sim-001")
    assert limbs()["sim-001"]["held"]
    cli_json("close", "sim-001")
    assert limbs() == {}
