import pytest

from fleet import Fleet, Screen
from fleet.actions import named_looks
from fleet.errors import Code, FleetError
from tests.support.driving import cli, cli_json, playbook_of, played


def by_members(found):
    return {tuple(look["members"]): look for look in found["looks"]}


@pytest.mark.slow
async def test_a_saved_look_tells_an_error_and_a_stopped_clock_from_the_rest(
    simulated, tmp_path, monkeypatch
):
    lab = simulated(6)
    lab.tell(None, "status", "Ready")
    lab.tell("sim-002", "status", "Error 503")
    run = {"cwd": tmp_path}
    # The fault that one host shows while the look is saved must not become part of the look.
    saved = cli_json(
        "looks", "sim-001,sim-002,sim-003", "--save", "home", "-i", lab.inventory, **run
    )
    areas = [(area["holds"], area["ticks"]) for area in saved["saved"]["areas"]]
    assert sorted(areas) == [("clock", 1), ("name", None)]
    assert saved["saved"]["warnings"][0].startswith("sim-002 will not have this look")

    lab.tell("sim-005", "clock", False)
    found = cli_json("looks", "all", "--against", "home", "-i", lab.inventory, status=1, **run)
    looks = by_members(found)
    assert looks["sim-001", "sim-003", "sim-004", "sim-006"]["name"] == "home"
    assert (looks["sim-005",]["name"], looks["sim-005",]["frozen"]) == (None, True)
    [difference] = looks["sim-002",]["differences"]
    assert difference["summary"] == "sim-002: 'Error 503' where the look home has 'Ready'"
    done = cli("looks", "sim-004", "--against", "home", "-i", lab.inventory, **run)
    assert done.returncode == 0 and "home" in done.stdout

    steps = "steps: [{wait: {look: home}, timeout: 1s}]"
    result = await played(tmp_path, steps, hosts=lab.hosts)
    assert [name for name, host in result.hosts.items() if host.error] == ["sim-002", "sim-005"]
    assert "'Error 503' where the look has 'Ready'" in result.hosts["sim-002"].error.message
    assert "frozen" in result.hosts["sim-005"].error.message
    async with Fleet(lab.inventory, workdir=tmp_path) as fleet:
        seen = await fleet.do("sim-001,sim-002", Screen())
    assert [host.steps[0].data["look"] for host in seen.hosts.values()] == ["home", None]

    # A clock that is too slow to wait for is compared with the last look at it.
    monkeypatch.setattr(named_looks, "_LONGEST_AWAITED_TICK", 0)
    monkeypatch.setattr(named_looks, "_LATE_SECONDS", 0)
    steps = "steps: [screen: {}, wait: 2s, screen: {}]"
    hosts = (await played(tmp_path, steps, limit="sim-004,sim-005")).hosts.values()
    seen = [[step.data["look"] for step in host.steps[::2]] for host in hosts]
    assert seen == [["home", "home"], ["home", None]]
    monkeypatch.setattr(named_looks, "_LATE_SECONDS", 4)

    # The look was there before the first key, so it proves nothing. The last one brings it back.
    steps = """
    steps:
      - screen: {}
      - {key: Shift, expect: {look: home}}
      - {type: abc, expect: screen-changed}
      - {key: [BackSpace, BackSpace, BackSpace], expect: {look: home, region: [0, 0, 900, 260]}}
    """
    [host] = (await played(tmp_path, steps, limit="sim-001")).hosts.values()
    assert [(step.error, step.verified) for step in host.steps[1::2]] == [
        (None, False),
        (None, True),
    ]


@pytest.mark.slow
def test_saving_names_the_hosts_whose_screen_was_not_saved(simulated, tmp_path):
    lab = simulated(3)
    lab.tell("sim-002", "dialog")
    done = cli("looks", "all", "--save", "home", "-i", lab.inventory, cwd=tmp_path)
    assert "sim-002 showed another screen, which was not saved" in done.stderr


@pytest.mark.parametrize(
    ("name", "said"),
    [("away", "no saved look looks/away.yaml"), ("../home", "cannot be the name of a look")],
)
async def test_a_look_that_is_not_there_is_refused_before_any_host_is_touched(tmp_path, name, said):
    playbook = playbook_of(tmp_path, f"steps: [wait: {{look: {name}}}]")
    async with Fleet("vnc://127.0.0.1:1", workdir=tmp_path) as fleet:
        with pytest.raises(FleetError, match=said) as raised:
            fleet.plan(playbook)
    assert raised.value.code is Code.BAD_REQUEST and "playbook.yaml:2" in raised.value.message
