from collections import Counter

import anyio
import pytest

from fleet import FleetError
from fleet.actions.paths import Paths
from fleet.playbook.check import check_file
from tests.support.driving import cli, dead_port, inventory_of, playbook_of, played
from tests.support.waiting import eventually

LOG = 'echo {{ item.tag }} >> {{ dir }}/log; test {{ item.tag }} != "{{ bad }}"'


def rows(folder, count):
    (folder / "rows.csv").write_text("tag;owner\n" + "".join(f"{n:03};x\n" for n in range(count)))
    return [f"{n:03}" for n in range(count)]


async def test_200_rows_over_5_real_desktops_one_of_them_killed(desktops, tmp_path):
    pool = {f"d{n}": desktops("tigervnc", size=(700, 540)) for n in range(5)}
    tags = rows(tmp_path, 200)

    async def strike():
        await eventually(lambda: len(pool["d2"].form.saved()) >= 8, timeout=120)
        pool["d2"].kill()

    text = """
        items: {csv: rows.csv, key: tag}
        setup: [{wait: {text: Asset register}}]
        steps:
          - type: "{{ item.tag }}"
            expect: {text: "{{ item.tag }}", region: [180, 115, 260, 30]}
          - key: Enter
            expect: {text: Saved}
    """
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(strike)
        run = await played(tmp_path, text, hosts=pool)
    entered = Counter(tag for desktop in pool.values() for tag in desktop.form.saved())
    assert set(entered.values()) == {1} and list(run.items) == tags
    for tag, item in run.items.items():
        if item.status == "ok":
            assert tag in pool[item.host].form.saved()
    assert len([item for item in run.items.values() if item.status != "ok"]) <= 1
    assert all(run.items[tag].status != "ok" for tag in tags if tag not in entered)
    assert [name for name, host in run.hosts.items() if host.status != "ok"] == ["d2"]


async def test_a_failed_item_stops_its_host_and_is_never_entered_again(servers, tmp_path):
    servers(1)
    rows(tmp_path, 5)
    text = f"items: {{csv: rows.csv, key: tag}}\nsteps:\n- run: {LOG}"
    run = await played(tmp_path, text, vars={"bad": "002"})
    assert [item.status for item in run.items.values()] == ["ok"] * 2 + ["failed"] + ["skipped"] * 2
    again = await played(tmp_path, text, vars={"bad": "none"}, failed="last")
    assert list(again.items) == ["003", "004"] and again.ok
    with pytest.raises(FleetError, match="already taken up"):
        await played(tmp_path, text, vars={"bad": "none"}, failed=run.run)
    assert (tmp_path / "log").read_text().split() == ["000", "001", "002", "003", "004"]


async def test_an_item_of_which_nothing_was_sent_goes_to_another_host(servers, tmp_path):
    tags = rows(tmp_path, 4)
    with dead_port() as dead:
        servers(1, dead=dead | {"protocol": "ssh", "vars": {"dir": "/"}})
        text = f"items: {{csv: rows.csv, key: tag}}\nsteps:\n- run: {LOG}"
        run = await played(tmp_path, text, vars={"bad": "none"}, concurrency=1)
    assert (tmp_path / "log").read_text().split() == tags
    assert run.to_json()["items"]["000"] == {
        "status": "ok",
        "host": "h1",
        "error": None,
        "outputs": {},
        "entered": "yes",
        "resolved": False,
    }


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("tag,a\n1,x\n2,y\n1,z\n", r"rows\.csv:4: the key '1' is on line 2 too"),
        ("tag,a\n1,x\n,y\n", r"rows\.csv:3: this row has no 'tag'"),
        ("tags,a\n1,x\n", "Did you mean 'tags'"),
        ("tag,b\n1,x\n", r"playbook\.yaml:\d+: .*'a'"),
    ],
)
async def test_a_bad_table_is_refused_first(servers, tmp_path, table, expected):
    servers(1)
    (tmp_path / "rows.csv").write_text(table)
    with pytest.raises(FleetError, match=expected):
        await played(
            tmp_path, "items: {csv: rows.csv, key: tag}\nsteps: [{run: 'ls {{ item.a }}'}]"
        )


async def test_failed_refuses_rows_that_may_have_moved(servers, tmp_path):
    servers(1)
    rows(tmp_path, 3)
    text = f"items: {{csv: rows.csv}}\nsteps:\n- run: {LOG}"
    await played(tmp_path, text, vars={"bad": "001"})
    (tmp_path / "rows.csv").write_text("tag\nnew\n000\n001\n002\n")
    with pytest.raises(FleetError, match="entered twice"):
        await played(tmp_path, text, vars={"bad": "none"}, failed="last")


async def test_a_canary_proves_itself_on_one_item_and_the_budget_ends_the_claims(servers, tmp_path):
    servers(3)
    rows(tmp_path, 200)
    text = """
        items: {csv: rows.csv, key: tag}
        rollout: {batches: [1, 100%], max_failures: 0}
        steps: [{run: "test {{ host.name }} != h3"}]
    """
    run = await played(tmp_path, text)
    assert run.items["000"].host == "h1" and run.hosts["h3"].status == "failed"
    assert run.items["199"].status == "skipped"


@pytest.mark.parametrize(("setting", "warned"), [("", True), (", encoding: windows-1251", False)])
def test_a_table_that_is_not_unicode_is_read_as_named_or_with_a_warning(
    tmp_path, sshds, setting, warned
):
    (tmp_path / "names.csv").write_bytes("ref,name\n1,Иван Петров\n".encode("cp1251"))
    inventory_of(tmp_path, box=sshds())
    steps = f"steps: [{{run: 'echo {{{{ item.name }}}} > {tmp_path}/got'}}]"
    playbook = playbook_of(tmp_path, f"items: {{csv: names.csv{setting}}}\n{steps}")
    done = cli("play", playbook, cwd=tmp_path)
    assert ("read as Windows-1252" in done.stderr) is warned
    assert ((tmp_path / "got").read_text() == "Иван Петров\n") is not warned


def test_a_table_that_is_not_unicode_is_among_the_playbooks_warnings(tmp_path):
    """A line in the log would not reach a person whose run is carried out by `fleet serve`."""
    (tmp_path / "rows.csv").write_bytes("owner\nИван\n".encode("cp1251"))
    playbook = playbook_of(tmp_path, "items: {csv: rows.csv}\nsteps: [{run: id}]")
    _, [warning] = check_file(str(playbook), Paths(tmp_path), {}, None)
    assert "rows.csv: is not Unicode, so it was read as Windows-1252" in warning
