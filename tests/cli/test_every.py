import signal
import subprocess
import time
import urllib.error
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

from fleet import Fleet
from fleet.actions.control import Control
from fleet.errors import Code, FleetError
from fleet.inventory.loading import load_inventory
from fleet.playbook.request import PlayRequest
from fleet.redact import Secret
from fleet.results import HostResult, RunResult, Status, StepResult
from fleet.store.history import History
from fleet.store.home import state_folder
from fleet.store.leases import LeaseFiles, LeaseRecord
from fleet.transport.base import Attempt
from fleet.watch import restraint
from fleet.watch.metrics_page import serving_metrics
from fleet.watch.rounds import Rounds, Schedule
from tests.support.driving import (
    FLEET,
    cli,
    code_of,
    inventory_of,
    password_server,
    playbook_of,
    presses,
)
from tests.support.watching import watching
from tests.telemetry.backends import fetch


@asynccontextmanager
async def rounds_of(folder, text, *, every=0.01, keep=None, rest=1800.0):
    """Gives a function that plays the next round, and the Fleet."""
    sources = [str(folder / "inventory.yaml")]
    request, schedule = PlayRequest(playbook_of(folder, text)), Schedule(every, rest, keep)
    async with Fleet(sources) as fleet:
        rounds = aiter(Rounds(fleet, request, schedule, sources))
        yield rounds.__anext__, fleet
        await rounds.aclose()


@pytest.mark.slow
def test_it_follows_the_inventory_survives_a_bad_round_and_ends_when_told(simulated, tmp_path):
    first, second = simulated(2).hosts.values()
    inventory = inventory_of(tmp_path, a=first)
    playbook, report = playbook_of(tmp_path, "name: P\nsteps: [screen: {}]"), tmp_path / "last.xml"
    with watching(playbook, "-i", inventory, "--every", "200ms", "--junit", report) as watcher:
        assert watcher.round()["summary"] == {"ok": 1} and report.exists()
        inventory.write_text("hosts: [")
        assert "inventory.yaml" in watcher.round_where(lambda it: "error" in it)["error"]["message"]
        inventory_of(tmp_path, a=first, b=second)
        watcher.round_where(lambda it: it.get("summary") == {"ok": 2})
        page = fetch(watcher.url).decode().splitlines()
        watcher.process.terminate()
        assert watcher.process.wait(60) == 0
    [errors] = (line for line in page if line.startswith("fleet_rounds") and '"error"' in line)
    assert float(errors.split()[-1]) >= 1


@pytest.mark.slow
async def test_rounds_go_from_start_to_start_and_never_overlap(simulated, tmp_path):
    inventory_of(tmp_path, **simulated(1).hosts)
    async with rounds_of(tmp_path, "steps: [wait: 300ms]", every=0.1) as (play, _):
        slow = [await play() for _ in range(3)]
    assert all(b.started >= a.started + a.seconds - 0.01 for a, b in pairwise(slow))
    async with rounds_of(tmp_path, "steps: [wait: 1s]", every=2) as (play, _):
        one, two = await play(), await play()
    assert 1.99 <= two.started - one.started < one.seconds + 2


async def test_it_prunes_only_its_own_rounds_and_keeps_the_failures(simulated, tmp_path):
    lab, steps = simulated(1), "steps: [screen: {}]"
    inventory_of(tmp_path, **lab.hosts)
    async with rounds_of(tmp_path, steps, keep=2) as (play, fleet):
        by_hand = await fleet.play(tmp_path / "playbook.yaml")
        await play()
        lab.tell(None, "stop")
        failed = (await play()).outcome
        lab.tell(None, "start")
    # A new process takes up the old one's rounds.
    async with rounds_of(tmp_path, steps, keep=2) as (play, _):
        last = [(await play()).outcome.run for _ in range(5)][-3:]
    history = History(state_folder())
    assert {run["run"] for run in history.runs()} == {by_hand.run, failed.run, *last}
    assert {entry.run for entry in history.audit()} == {by_hand.run, failed.run, *last}
    assert history.screens(last[0], "final")


async def test_a_machine_that_a_person_used_is_left_alone_until_it_is_given(simulated, tmp_path):
    lab = simulated(2)
    inventory_of(tmp_path, **lab.hosts)
    async with rounds_of(tmp_path, "steps: [screen: {}, key: Shift]") as (play, fleet):
        assert (await play()).outcome.ok
        # The person left a minute ago, so a single run would use the machine.
        files, machine = LeaseFiles(fleet.home), fleet.hosts("sim-001")[0].endpoint.machine
        token = files.top_token(machine) + 1
        files.write(machine, LeaseRecord(token, "detected", "a person", "", time.time() - 60))
        result = (await play()).outcome
        assert [host.status for host in result.hosts.values()] == [Status.YIELDED, Status.OK]
        assert "29 min" in result.hosts["sim-001"].error.message
        assert len(presses(lab.events("sim-001"), "key")) == 1
        assert (await fleet.do("sim-001", Control(action="give"))).ok
        assert (await play()).outcome.ok


async def test_a_wrong_password_is_not_tried_in_every_round(tmp_path):
    (tmp_path / "password").write_text("an-old-password")
    async with password_server("the-new-password") as (settings, tried):
        inventory_of(tmp_path, box=settings | {"password": {"file": str(tmp_path / "password")}})
        async with rounds_of(tmp_path, "steps: [run: 'true']") as (play, _):
            codes = [code_of((await play()).outcome.hosts["box"]) for _ in range(5)]
    assert len(tried) == 2 and codes[2:] == [Code.AUTH_HALTED] * 3


async def test_a_password_that_is_never_confirmed_and_shows_no_desktop_is_paused(monkeypatch):
    class Silent:
        @asynccontextmanager
        async def sign_in(self, account, password):
            yield Attempt()

    gate, hosts = (
        restraint.WaryGate(Silent()),
        load_inventory(["rdp://ann@127.0.0.1:1"]).select("all"),
    )

    async def play(password, data=None):
        step = StepResult(name="", action="wait", status=Status.OK, data=data or {})
        async with gate.sign_in("ann", Secret(password)):
            result = {hosts[0].name: HostResult(status=Status.OK, steps=[step])}
        gate.round_ended(hosts, RunResult(run="", trace_id="", hosts=result))

    for data in ({}, {"found": [1, 2, 3, 4]}, {}, {}):
        await play("first-password", data)
    with pytest.raises(FleetError, match="2 rounds in a row"):
        await play("first-password")
    await play("second-password")
    await play("second-password")
    monkeypatch.setattr(restraint, "RECENT_SECONDS", 0)
    await play("second-password")


def test_the_metrics_can_ask_for_a_token_and_must_beyond_loopback(monkeypatch):
    monkeypatch.setattr("fleet.telemetry.prometheus._enabled", False)
    with serving_metrics("0", ["a-long-token"]) as url:
        fetch(url, headers={"Authorization": "Bearer a-long-token"})
        with pytest.raises(urllib.error.HTTPError, match="401"):
            fetch(url)
        taken = url.removeprefix("http://").removesuffix("/metrics")
        for place, said in (
            (taken, "cannot serve"),
            ("0.0.0.0:0", "other machines"),
            ("x", "PORT"),
        ):
            with pytest.raises(FleetError, match=said), serving_metrics(place, []):
                pass


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("items: [a, b]\nsteps: [wait: 0]", ["--every", "1s"], "`items` again"),
        ("steps: [wait: 0]", ["--metrics", "0"], "need --every"),
    ],
)
def test_what_must_not_be_repeated_is_refused(tmp_path, text, options, said):
    done = cli("play", playbook_of(tmp_path, text), "-i", "vnc://127.0.0.1:1", *options)
    assert done.returncode == 2 and said in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_after_ctrl_c_the_advice_is_for_rounds(simulated, tmp_path, options):
    lab = simulated(1)
    inventory = inventory_of(tmp_path, **lab.hosts)
    playbook = playbook_of(tmp_path, "steps: [screen: {}, key: Shift, wait: 5m]")
    argv = [*FLEET, "play", playbook, "-i", inventory, "--every", "1s", *options]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not presses(lab.events("sim-001"), "key"):
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            said, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0 and "STOPPED" in said
    assert "--resume" not in said and "run the same command again" in said


@pytest.mark.slow
def test_a_round_that_stops_by_itself_is_followed_by_the_next(simulated, tmp_path):
    inventory = inventory_of(tmp_path, **simulated(2).hosts)
    rounds = ["-i", inventory, "--every", "10ms", "--rounds", "1"]
    late = cli("play", playbook_of(tmp_path, "steps: [wait: 5m]"), *rounds, "--deadline", "1s")
    failing = playbook_of(tmp_path, "rollout: {batches: [1, 1]}\nsteps: [assert: 'false']")
    for said in (late.stdout, cli("play", failing, *rounds).stdout):
        assert "STOPPED" in said and "next round starts" in said
        assert "--resume" not in said and "--failed" not in said
