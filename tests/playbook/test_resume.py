import json
import random
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from fleet import Code, Fleet, FleetError
from fleet.events import StepEnded
from fleet.store.home import state_folder
from tests.support.driving import (
    cli,
    cli_json,
    code_of,
    inventory_of,
    playbook_of,
    played,
    started,
    typed,
)
from tests.support.waiting import until

LETTERS = "abcdefghijklmnopqrstuvwxyz"


async def stopped_after(folder, text, steps, **options):
    """Play until so many steps have ended."""
    ended = []

    def listener(event):
        ended.extend([event] if isinstance(event, StepEnded) else [])
        if len(ended) == steps:
            fleet.stop()

    async with Fleet(folder / "inventory.yaml", workdir=folder, on_event=listener) as fleet:
        return await fleet.play(playbook_of(folder, text), **options)


def test_20_kills_each_followed_by_a_resume_repeat_nothing(simulated, desktops, tmp_path):
    lab, real, chance = simulated(30), desktops("tigervnc"), random.Random(5)
    inventory_of(tmp_path, real=real, **lab.hosts)
    steps = [{"key": letter, "settle": 0} for letter in LETTERS]
    playbook_of(
        tmp_path, json.dumps({"hosts": "all", "steps": steps}).replace('"hosts":', "hosts:")
    )

    def received():
        events = {"real": real.form.events(), **lab.events(None)}
        return {name: typed(each) for name, each in events.items()}

    def total():
        return sum(map(len, received().values()))

    for kill in range(20):
        resume, goal = ["--resume", "last"] * bool(kill), total() + chance.randint(1, 6)
        with started("play", "playbook.yaml", "--concurrency", 1, *resume, cwd=tmp_path) as run:
            deadline = time.monotonic() + 60
            while total() < goal and run.poll() is None:
                assert time.monotonic() < deadline
            time.sleep(chance.random() * 0.004)  # The random point within a step.
        with closing(sqlite3.connect(state_folder() / "journal.db")) as journal:
            assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert cli_json("runs")["runs"][0]["state"] == "interrupted"

    hosts = json.loads(
        cli("play", "playbook.yaml", "--resume", "last", "--json", cwd=tmp_path).stdout
    )["hosts"]
    statuses = [host["status"] for host in hosts.values()]
    assert set(statuses) <= {"ok", "unknown"} and statuses.count("unknown") <= 20
    for name, text in received().items():
        done = len(hosts[name]["steps"])
        assert text in (LETTERS[:done], LETTERS[: done + 1])
        assert text == LETTERS or hosts[name]["status"] == "unknown"


def test_ctrl_c_stops_cleanly_and_the_run_goes_on_later(tigervnc, tmp_path):
    inventory_of(tmp_path, one=tigervnc)
    playbook_of(tmp_path, "steps: [{type: a}, {screen: s.png}, {wait: {text: Go on}}, {type: b}]")
    with started("play", "playbook.yaml", cwd=tmp_path) as run:
        until((tmp_path / "s.png").exists)
        refused = cli("play", "playbook.yaml", "--resume", "last", cwd=tmp_path)
        assert refused.returncode == 2 and "still going" in refused.stderr
        run.send_signal(signal.SIGINT)
        summary = run.communicate(timeout=60)[0]
    assert run.returncode == 130 and "STOPPED" in summary and "--resume" in summary
    tigervnc.form.tell("status", "Go on")
    resumed = cli_json("play", "playbook.yaml", "--resume", "last", cwd=tmp_path)
    assert len(resumed["hosts"]["one"]["steps"]) == 4 and tigervnc.form.text() == "ab"


@pytest.mark.parametrize(
    ("meanwhile", "code"),
    [(None, None), ("dialog", Code.SCREEN_CHANGED), ("no pictures", Code.UNFENCED)],
)
async def test_blind_input_is_fenced_against_the_screen_as_it_was_left(
    tigervnc, tmp_path, monkeypatch, meanwhile, code
):
    if meanwhile == "no pictures":
        monkeypatch.setenv("FLEET_SCREENSHOTS", "none")
    inventory_of(tmp_path, one=tigervnc)
    text = "steps: [{click: [300, 130]}, {click: [305, 132]}, {type: b}]"
    await stopped_after(tmp_path, text, 1)
    if meanwhile == "dialog":
        tigervnc.form.tell("dialog")
    assert code_of((await played(tmp_path, text, resume="last")).hosts["one"]) == code
    assert typed(tigervnc.form.events()) == ("" if code else "b")


async def test_registered_values_come_back_unless_they_were_scrubbed(sshd, tmp_path, monkeypatch):
    monkeypatch.setenv("MARK", "marked-Pw-77")
    host = sshd.settings | {"passphrase": {"env": "MARK"}}
    inventory_of(
        tmp_path, plain=host | {"vars": {"v": "x"}}, secret=host | {"vars": {"v": "marked"}}
    )
    text = f"""
        steps:
          - run: echo {{{{ v }}}}-Pw-77
            register: got
          - barrier:
          - run: echo {{{{ host.name }}}} >> {tmp_path}/log
          - run: echo {{{{ got.stdout | trim }}}} >> {tmp_path}/log
    """
    await stopped_after(tmp_path, text, 2)
    run = await played(tmp_path, text, resume="last")
    assert "got.stdout held a secret" in run.hosts["secret"].error.message
    assert (tmp_path / "log").read_text().split() == ["plain", "x-Pw-77"]


async def test_an_item_goes_on_where_it_stopped(servers, tmp_path):
    servers(1)
    text = """
        items: [a, b, c]
        setup: [{run: "echo setup >> {{ dir }}/log"}]
        steps: [{run: "echo {{ item }}{{ each }} >> {{ dir }}/log", loop: [1, 2]}]
    """
    first = await stopped_after(tmp_path, text, 4)
    assert [item.status for item in first.items.values()] == ["ok", "failed", "skipped"]
    run = await played(tmp_path, text, resume=first.run)
    assert run.ok and run.run == first.run
    assert (tmp_path / "log").read_text().split() == ["setup", "a1", "a2", "b1", "b2", "c1", "c2"]


@pytest.mark.parametrize("changed", ["playbook", "include", "items", "vars"])
async def test_a_resume_refuses_changed_content(servers, tmp_path, changed):
    servers(1)
    (tmp_path / "more.yaml").write_text("- run: 'true'")
    (tmp_path / "rows.csv").write_text("a\n1\n2\n")
    text, values = "items: {csv: rows.csv}\nsteps: [{include: more.yaml}]", {"n": 1}
    await stopped_after(tmp_path, text, 1, vars=values)
    text += "\nalways: []" * (changed == "playbook")
    values = {"n": 2} if changed == "vars" else values
    if changed == "include":
        (tmp_path / "more.yaml").write_text("- run: 'false'")
    if changed == "items":
        (tmp_path / "rows.csv").write_text("a\n1\n3\n")
    with pytest.raises(FleetError, match="have changed"):
        await played(tmp_path, text, resume="last", vars=values)


async def test_failed_starts_over_and_leaves_out_the_unknown(servers, tmp_path):
    servers(4)
    text = """
        rollout: {max_failures: 1}
        steps:
          - run: echo {{ host.name }} >> {{ dir }}/log
          - run: test -e {{ dir }}/mended
            when: host.name == 'h3'
          - run: kill -9 $PPID; sleep 5
            when: host.name == 'h2'
    """
    first = await played(tmp_path, text, concurrency=1)
    assert [host.status for host in first.hosts.values()] == ["ok", "unknown", "failed", "skipped"]
    (tmp_path / "mended").touch()
    assert (await played(tmp_path, text, failed="last", concurrency=1)).summary == {"ok": 2}
    assert (tmp_path / "log").read_text().split() == ["h1", "h2", "h3", "h3", "h4"]


@pytest.mark.parametrize("option", ["failed", "resume"])
@pytest.mark.parametrize("items", ["", "items: [a]"])
def test_a_host_that_a_person_had_from_the_start_needs_no_check(servers, tmp_path, items, option):
    servers(1)
    playbook_of(tmp_path, f"{items}\nsteps: [{{run: 'echo once >> {tmp_path}/log'}}]")
    cli("control", "take", "h1", cwd=tmp_path)
    said = cli("play", "playbook.yaml", cwd=tmp_path).stdout
    assert "1 yielded" in said and "--failed" in said and "fleet resolve" not in said
    again = ["play", "playbook.yaml", f"--{option}", "last"]
    assert "1 yielded" in cli(*again, cwd=tmp_path).stdout
    assert not (tmp_path / "log").exists()
    cli("control", "give", "h1", cwd=tmp_path)
    assert "1 ok" in cli(*again, cwd=tmp_path).stdout
    assert (tmp_path / "log").read_text() == "once\n"


@pytest.mark.parametrize("option", ["failed", "resume"])
async def test_a_host_that_yielded_after_a_step_still_needs_a_check(servers, tmp_path, option):
    servers(1)
    text = "steps: [{run: 'echo 1 >> {{ dir }}/log'}, {run: 'echo 2 >> {{ dir }}/log'}]"
    await stopped_after(tmp_path, text, 1)
    cli("control", "take", "h1", cwd=tmp_path)
    assert (await played(tmp_path, text, resume="last")).summary == {"yielded": 1}
    cli("control", "give", "h1", cwd=tmp_path)
    assert "ok" not in (await played(tmp_path, text, **{option: "last"})).summary
    assert (tmp_path / "log").read_text() == "1\n"


async def test_failed_can_try_one_host_first(servers, tmp_path):
    servers(3)
    text = "steps: [{run: 'test -e {{ dir }}/mended'}]"
    first = (await played(tmp_path, text)).run
    (tmp_path / "mended").touch()
    assert list((await played(tmp_path, text, failed=first, limit="h2")).hosts) == ["h2"]
    assert list((await played(tmp_path, text, failed=first)).hosts) == ["h1", "h3"]
    with pytest.raises(FleetError, match="already taken up"):
        await played(tmp_path, text, failed=first)


async def test_a_host_whose_vars_changed_is_not_resumed(sshd, tmp_path):
    text = f"steps: [{{run: 'echo {{{{ each }}}} >> {tmp_path}/log', loop: '{{{{ names }}}}'}}]"
    inventory_of(tmp_path, one=sshd.settings | {"vars": {"names": ["a", "b"]}})
    await stopped_after(tmp_path, text, 1)
    inventory_of(tmp_path, one=sshd.settings | {"vars": {"names": ["new", "a", "b"]}})
    assert (
        "vars have changed"
        in (await played(tmp_path, text, resume="last")).hosts["one"].error.message
    )
    inventory_of(tmp_path, one=sshd.settings | {"vars": {"names": ["a", "b"], "unused": 1}})
    assert (await played(tmp_path, text, resume="last")).ok
    assert (tmp_path / "log").read_text().split() == ["a", "b"]


async def test_a_run_that_slept_past_its_lease_can_be_resumed(servers, tmp_path):
    text = "steps: [{run: 'echo {{ each }} >> {{ dir }}/log', loop: [a, b]}]"

    def sleep(event):
        if isinstance(event, StepEnded):
            fleet.engine.leases._clock = lambda: time.time() + 3600

    async with Fleet(servers(1), on_event=sleep) as fleet:
        assert (
            code_of((await fleet.play(playbook_of(tmp_path, text))).hosts["h1"]) == "LEASE_NOT_HELD"
        )
    assert (await played(tmp_path, text, resume="last")).ok
    assert (tmp_path / "log").read_text().split() == ["a", "b"]


async def test_a_resume_does_not_type_into_a_new_terminal(servers, tmp_path):
    servers(1)
    text = 'steps: [{term: "cd {{ dir }}\\n"}, {term: "touch {{ dir }}/typed\\n"}]'
    await stopped_after(tmp_path, text, 1)
    assert code_of((await played(tmp_path, text, resume="last")).hosts["h1"]) == Code.LIMB_GONE
    assert not (tmp_path / "typed").exists()


@pytest.mark.parametrize(
    ("text", "arguments", "flags", "in_python", "in_a_shell"),
    [
        ("steps: [status]", {}, [], "give `limit=`.", "give --limit."),
        ("hosts: h1\nsteps: [run: '{{ x }}']", {}, [], "with `vars=`.", "with -e."),
        (
            "hosts: h1\nsteps: [status]",
            {"check": True, "resume": "last"},
            ["--check", "--resume", "last"],
            "`check=`, `resume=` and `failed=` exclude",
            "--check, --resume and --failed exclude",
        ),
    ],
)
async def test_an_error_names_arguments_as_its_caller_writes_them(
    servers, tmp_path, text, arguments, flags, in_python, in_a_shell
):
    (tmp_path / "it.yaml").write_text(text)
    async with Fleet(servers(1), workdir=tmp_path) as fleet:
        with pytest.raises(FleetError) as refused:
            await fleet.play("it.yaml", **arguments)
    assert in_python in f"{refused.value.message} {refused.value.hint}"
    assert in_a_shell in cli("play", "it.yaml", *flags, cwd=tmp_path).stderr
