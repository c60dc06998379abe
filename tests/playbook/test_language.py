"""The playbook language, run against a real sshd and judged by the files that commands leave."""

import time

import anyio
import pytest

from fleet import Code, Fleet, FleetError
from tests.support.driving import code_of, dead_port, playbook_of, played, presses
from tests.support.waiting import eventually


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


async def test_when_register_loop_assert_and_include(servers, tmp_path):
    servers(1)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/note.yaml").write_text("- run: echo included {{ each }} >> {{ dir }}/log")
    run = await played(
        tmp_path,
        """
        vars: {enabled: no, who: "{{ host.name }}-{{ n }}", n: 1}
        steps:
          - run: printf 'a b\\nc'
            register: listed
          - run: echo {{ each }} >> {{ dir }}/log
            loop: "{{ listed.stdout.split('\\n') }}"
            when: each != 'c'
            register: looped
          - run: echo never >> {{ dir }}/log
            when: enabled
            register: skipped
          - include: parts/note.yaml
            loop: [1, 007]
          - run: exit 4
            ignore_errors: true
            register: failed
          - assert:
              - skipped.status == 'skipped'
              - failed.error.code == 'COMMAND_FAILED' and failed.exit_code == 4
              - looped.results | length == 2
          - assert: who == 'nobody'
            message: "it is {{ who }}"
          - run: echo after >> {{ dir }}/log
        on_failure: [{run: "echo failed >> {{ dir }}/log"}]
        always: [{run: "echo always >> {{ dir }}/log"}]
        """,
        vars={"n": 2},
    )
    host = run.hosts["h1"]
    assert (code_of(host), host.error.message) == (Code.ASSERTION_FAILED, "it is h1-2")
    assert lines(tmp_path / "log") == ["a b", "included 1", "included 007", "failed", "always"]


async def test_values_stay_text_in_commands_and_paths(sshd, tmp_path):
    hostile = 'x\'; touch pwned; echo "$(touch pwned)" {{ 7 * 7 }}'
    (tmp_path / "log").write_text("text")
    run = await played(
        tmp_path,
        """
        steps:
          - run: printf %s {{ value }} "{{ value }}" '{{ value }}'
          - run: "{{ command | raw }}"
          - files: {action: get, path: "{{ dir }}/log", to: "out/{{ host.name }}.txt"}
        """,
        hosts={"../x": sshd},
        vars={"value": hostile, "command": "echo a | tr a b", "dir": str(tmp_path)},
    )
    steps = run.hosts["../x"].steps
    assert [step.data["stdout"] for step in steps[:2]] == [hostile * 3, "b\n"]
    assert [path.parent.name for path in tmp_path.rglob("*.txt")] == ["out"]


async def test_a_command_is_retried_only_if_it_exited(servers, tmp_path):
    servers(1)
    run = await played(
        tmp_path,
        """
        steps:
          - run: echo x >> {{ dir }}/tries; test $(wc -l < {{ dir }}/tries) = 3
            retries: "{{ 2 + 3 }}"
          - run: echo x >> {{ dir }}/lost; kill -9 $PPID; sleep 5
            retries: 5
            ignore_errors: true
          - run: echo x >> {{ dir }}/after
        """,
    )
    assert run.hosts["h1"].steps[0].data["attempts"] == 3 and run.summary == {"unknown": 1}
    assert [len(lines(tmp_path / name)) for name in ("tries", "lost", "after")] == [3, 1, 0]


async def test_input_that_was_sent_is_not_retried(tigervnc, tmp_path):
    text = """
        steps: [{key: a, expect: {text: Nowhere}, timeout: 0.5, retries: 3}]
        on_failure: [{key: b}]
    """
    run = await played(tmp_path, text, hosts={"one": tigervnc})
    assert code_of(run.hosts["one"]) == Code.NOT_VERIFIED and tigervnc.form.text() == "ab"


async def test_a_mistake_late_in_the_playbook_touches_no_machine(servers, tmp_path):
    servers(2)
    for late in ("run: echo {{ nope }}", "run: echo {{ host.nme }}", "key: '{{ 'x' ~ 'yz' }}'"):
        with pytest.raises(FleetError, match=r"playbook\.yaml:4"):
            late = late.replace("'{{", '"{{').replace("}}'", '}}"')
            await played(tmp_path, "steps:\n- run: touch {{ dir }}/ran\n- " + late)
    assert not (tmp_path / "ran").exists()


async def test_a_host_that_lacks_a_var_fails_before_its_first_step(servers, sshd, tmp_path):
    servers(1, bare=sshd)
    run = await played(tmp_path, "steps: [{run: 'true'}, {run: 'ls {{ dir }}'}]")
    assert run.hosts["bare"].steps == [] and "'dir'" in run.hosts["bare"].error.message
    assert run.hosts["h1"].status == "ok"


async def test_a_barrier_holds_more_hosts_than_there_are_slots(servers, tmp_path):
    servers(5)
    text = """
        steps:
          - run: echo before >> {{ dir }}/log; test {{ host.name }} != h2
          - barrier:
          - run: echo after >> {{ dir }}/log
    """
    run = await played(tmp_path, text, concurrency=2)
    assert lines(tmp_path / "log") == ["before"] * 5 + ["after"] * 4
    assert run.summary == {"ok": 4, "failed": 1}


async def test_batches_go_in_turn_and_the_budget_stops_the_rest(servers, tmp_path):
    servers(10)
    text = """
        rollout: {batches: [1, 30%], max_failures: 1}
        steps: [{run: "echo {{ host.name }} >> {{ dir }}/log; test {{ host.name[1:] }} -lt 4"}]
    """
    run = await played(tmp_path, text)
    log = lines(tmp_path / "log")
    assert [sorted(log[:1]), sorted(log[1:4])] == [["h1"], ["h2", "h3", "h4"]]
    assert run.summary == {"ok": 3, "failed": 4, "skipped": 3}
    assert "max_failures" in run.hosts["h10"].error.message


async def test_an_unreachable_canary_stops_the_run(servers, tmp_path):
    with dead_port() as dead:
        servers(2, canary=dead | {"protocol": "ssh"})
        run = await played(tmp_path, "rollout: {batches: [1, 100%]}\nsteps: [{run: 'true'}]")
    assert run.summary == {"unreachable": 1, "skipped": 2} and run.hosts["canary"].steps == []


async def test_the_window_slides_and_limbs_are_let_go(servers, tmp_path):
    text = """
        steps:
          - run: >-
              touch {{ dir }}/{{ host.name }};
              {% if host.name == 'h1' %}until test -e {{ dir }}/h8; do sleep 0.05; done{% endif %}
    """
    open_limbs = []
    listener = lambda event: open_limbs.append(len(fleet.engine.limbs))  # noqa: E731
    async with Fleet(servers(8), on_event=listener) as fleet:
        run = await fleet.play(playbook_of(tmp_path, text), concurrency=2)
    assert run.summary == {"ok": 8} and (max(open_limbs), open_limbs[-1]) == (2, 0)


async def test_the_deadline_says_what_was_in_flight(servers, tmp_path):
    servers(2)
    run = await played(tmp_path, "steps: [{run: sleep 300}]", deadline="5s", concurrency=1)
    assert [host.status for host in run.hosts.values()] == ["unknown", "skipped"]
    assert "deadline" in run.hosts["h2"].error.message


async def test_check_reaches_but_sends_nothing_and_makes_no_logon(
    tigervnc, desktops, sshd, tmp_path
):
    rdp = desktops("freerdp").settings | {"password": "wrong-Pw-9", "ssh": sshd.settings}
    with dead_port() as dead:
        side = {"ssh": sshd.settings}
        hosts = {"v": tigervnc.settings | side, "r": rdp, "dead": dead | side, "s": sshd}
        text = f"steps: [{{type: abc}}, {{run: touch {tmp_path}/ran}}]"
        run = await played(tmp_path, text, hosts=hosts, check=True)
    codes = {name: code_of(host) for name, host in run.hosts.items()}
    assert codes == {"v": None, "r": None, "dead": "UNREACHABLE", "s": "WRONG_PROTOCOL"}
    assert tigervnc.form.events() == [] and not (tmp_path / "ran").exists()


INTERRUPTS = """
interrupts:
  - seen: {text: Update available}
    steps: [{click: {text: Later}, expect: {text_gone: Update available}}]
"""


async def test_an_interrupt_is_handled_when_a_step_is_fenced(tigervnc, tmp_path):
    async def pop_up():
        await eventually((tmp_path / "first.png").exists)
        tigervnc.form.tell("dialog")

    text = INTERRUPTS + "steps: [{screen: first.png}, {wait: 3s}, {type: abc}, {key: Enter}]"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pop_up)
        run = await played(tmp_path, text, hosts={"one": tigervnc})
    assert run.ok and tigervnc.form.saved() == ["abc"]
    assert not any(key["dialog"] for key in presses(tigervnc.form.events(), "key"))


async def test_an_interrupt_is_handled_while_a_step_waits_and_measure_times_it(tigervnc, tmp_path):
    tigervnc.form.tell("dialog")
    text = INTERRUPTS + "steps: [{wait: {text_gone: Install}, measure: logon}]"
    began = time.monotonic()
    host = (await played(tmp_path, text, hosts={"one": tigervnc})).hosts["one"]
    assert [(step.action, step.verified) for step in host.steps] == [
        ("click", True),
        ("wait", True),
    ]
    assert 0 < host.measures["logon"] < time.monotonic() - began


@pytest.mark.parametrize("how", ["kill", "freeze"])
async def test_a_server_lost_in_the_middle_of_a_step_costs_only_its_own_result(
    desktops, tigervnc, tmp_path, how
):
    doomed = desktops("tigervnc")

    async def strike():
        await eventually(doomed.form.events)
        getattr(doomed, how)()

    text = "steps: [{type: {text: abcdefghijklmnopqrst, wpm: 120}, timeout: 6}, {key: Enter}]"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(strike)
        run = await played(tmp_path, text, hosts={"doomed": doomed, "sound": tigervnc})
    assert [host.status for host in run.hosts.values()] == ["unknown", "ok"]
    assert tigervnc.form.saved() == ["abcdefghijklmnopqrst"]


async def test_nobody_passes_a_barrier_once_the_budget_is_spent(servers, tmp_path):
    servers(3)
    text = """
        rollout: {max_failures: 0}
        steps: [{run: "test {{ host.name }} != h3"}, barrier, {run: "touch {{ dir }}/ran"}]
    """
    run = await played(tmp_path, text)
    assert code_of(run.hosts["h1"]) == Code.STOPPED and not (tmp_path / "ran").exists()


async def during_a_command(folder, desktop, sshd, text):
    """Play `text`, whose PAUSE is a command during which the dialog appears."""

    async def pop_up():
        await eventually((folder / "paused").exists)
        desktop.form.tell("dialog")
        (folder / "go").touch()

    pause = f"touch {folder}/paused; until test -e {folder}/go; do sleep 0.05; done"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pop_up)
        hosts = {"one": desktop.settings | {"ssh": sshd.settings}}
        return (await played(folder, text.replace("PAUSE", pause), hosts=hosts)).hosts["one"]


async def test_a_command_that_times_out_is_no_look_for_on_failure(tigervnc, sshd, tmp_path):
    text = "steps: [screen, {run: PAUSE; sleep 300, timeout: 4}]\non_failure: [{key: Return}]"
    host = await during_a_command(tmp_path, tigervnc, sshd, text)
    assert code_of(host.steps[-1]) == Code.SCREEN_CHANGED
    assert presses(tigervnc.form.events(), "key") == []


BESIDE = "steps: [screen, {run: PAUSE}, {wait: 1s}, {click: {text: Asset tag, offset: [200, 0]}}"


async def test_a_popup_beside_the_target_is_dealt_with_first(tigervnc, sshd, tmp_path):
    await during_a_command(tmp_path, tigervnc, sshd, INTERRUPTS + BESIDE + ", {type: abc}]")
    assert tigervnc.form.text() == "abc"


async def test_a_popup_that_no_interrupt_names_draws_a_warning(tigervnc, sshd, tmp_path):
    host = await during_a_command(tmp_path, tigervnc, sshd, BESIDE + "]")
    assert "a window came or went" in host.steps[-1].data["warnings"][0]
