"""JUnit, CSV, and the command that writes them."""

import csv
import io
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.cli.report import Outputs
from fleet.errors import FleetError
from fleet.report import table
from tests.report.recorded import RUN, record, rendered, step
from tests.support.driving import cli, cli_json, inventory_of, playbook_of

CONTROLS = "".join(map(chr, range(32))) + "\x7f\x9b\ufffe\uffff]]><&"


def rows_of(content, **dialect):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), **dialect))


def test_junit_tells_failures_from_errors_and_counts_them():
    codes = {"a": None, "b": "NOT_VERIFIED", "c": "UNREACHABLE", "d": "OUTCOME_UNKNOWN"}
    record(
        {host: [step("Save", code)] for host, code in codes.items()}, items={"1": "a", "2": None}
    )
    root = ElementTree.fromstring(rendered("junit"))
    totals = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == ["6", "1", "2", "1"]
    problems = {
        case.get("name"): [
            (each.tag, each.get("type")) for each in case if each.tag != "system-out"
        ]
        for case in root.iter("testcase")
    }
    assert problems == {
        "a": [],
        "b": [("failure", "NOT_VERIFIED")],
        "c": [("error", "UNREACHABLE")],
        "d": [("error", "OUTCOME_UNKNOWN")],
        "1": [],
        "2": [("skipped", None)],
    }


def test_junit_is_well_formed_whatever_a_machine_says():
    record({CONTROLS: [step(CONTROLS, "COMMAND_FAILED", CONTROLS, stdout=CONTROLS)]}, name=CONTROLS)
    told = ElementTree.fromstring(rendered("junit")).find(".//system-out").text
    assert "\\x1b" in told
    assert told.endswith("]]><&")


def test_csv_has_a_row_for_each_host_and_item():
    hosts = {"=cmd": [step("Ask", stdout="-2+3\n")], "büro": [step("Ask", "TIMEOUT", "@late")]}
    record(hosts, items={"+1": "büro"})
    header, *rows = rows_of(rendered("csv"))
    wanted = [
        header.index(each)
        for each in ("host", "item", "status", "message", "measure:logon", "output")
    ]
    assert [[row[at] for at in wanted] for row in rows] == [
        ["'=cmd", "", "ok", "", "1.0", "'-2+3"],
        ["büro", "", "failed", "'@late", "2.0", ""],
        ["büro", "'+1", "ok", "", "", ""],
    ]


@pytest.mark.slow
def test_a_bad_row_is_explained_and_the_csv_of_its_retry_keeps_the_other_rows(sshds, tmp_path):
    inventory_of(tmp_path, ssh=sshds())
    (tmp_path / "rows.yaml").write_text(
        """
        hosts: all
        items: {csv: rows.csv, key: ref}
        steps:
          - assert: item.region != 'Nrth'
          - {run: "printf SO-{{ item.ref }}", register: order}
        outputs: {number: "{{ order.stdout }}"}
        recover: [{run: "true"}]
        """
    )
    play = ("play", "rows.yaml", "--csv", "results.csv")

    def results():
        rows = csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines())
        return [row for row in rows if row["item"]]

    (tmp_path / "rows.csv").write_text("ref,region\nR1,South\nR2,Nrth\nR3,South\n")
    assert "R2: ASSERTION_FAILED" in cli(*play, cwd=tmp_path).stdout
    first = results()
    (tmp_path / "rows.csv").write_text("ref,region\nR1,South\nR2,North\nR3,South\n")
    assert cli(*play, "--failed", "last", cwd=tmp_path).returncode == 0
    rows = results()
    assert [row["output:number"] for row in rows] == ["SO-R1", "SO-R2", "SO-R3"]
    assert [row["run"] == first[0]["run"] for row in rows] == [True, False, True]
    cli("report", first[0]["run"], "--csv", "results.csv", cwd=tmp_path)
    assert results() == first


@pytest.mark.slow
def test_the_page_and_junit_of_a_retry_tell_of_the_whole_job(sshds, tmp_path):
    inventory_of(tmp_path, ssh=sshds())
    (tmp_path / "rows.yaml").write_text(
        """
        hosts: all
        items: {csv: rows.csv, key: ref}
        steps:
          - assert: item.region != 'Nrth'
          - run: "test {{ item.ref }} != R4"
        recover: [{run: "true"}]
        """
    )
    play = ("play", "rows.yaml", "--report", "run.html", "--junit", "run.xml")
    table = "ref,region\nR1,South\nR2,{}\nR3,South\nR4,South\n"
    (tmp_path / "rows.csv").write_text(table.format("Nrth"))
    first = cli_json(*play, cwd=tmp_path, status=1)["run"]
    (tmp_path / "rows.csv").write_text(table.format("North"))
    cli(*play, "--failed", "last", cwd=tmp_path)

    items = ElementTree.parse(tmp_path / "run.xml").findall("testsuite")[1]
    assert [items.get(name) for name in ("tests", "failures")] == ["4", "1"]
    assert items.find(".//property[@name='retry_of']").get("value") == first
    earlier = {case.get("name"): first in case.findtext("system-out") for case in items[1:]}
    assert earlier == {"R1": True, "R2": False, "R3": True, "R4": True}

    page = (tmp_path / "run.html").read_text()
    assert "<h1>1 row still uncertain or open</h1>" in page
    assert "3 of 4 items done." in page
    assert "The hosts, steps and causes are of this run alone." in page
    rows = re.findall(r"<tr><th>(R\d)<(.*)", page)
    assert {name: first in rest for name, rest in rows} == earlier


@pytest.mark.slow
def test_the_reports_of_a_retry_count_the_hosts_that_it_did_not_start(sshds, tmp_path):
    inventory_of(tmp_path, a=sshds(), b=sshds())
    (tmp_path / "one.yaml").write_text("hosts: all\nsteps: [assert: host.name == 'a']")
    play = ("play", "one.yaml", "--report", "run.html", "--junit", "run.xml")
    cli(*play, cwd=tmp_path)
    cli(*play, "--failed", "last", cwd=tmp_path)
    assert "Hosts of the whole job: 1 failed, 1 ok." in (tmp_path / "run.html").read_text()
    root = ElementTree.parse(tmp_path / "run.xml")
    assert [case.get("name") for case in root.iter("testcase")] == ["b"]
    assert root.find(".//property[@name='hosts_of_job']").get("value") == "1 failed, 1 ok"


@settings(derandomize=True, deadline=None)
@given(st.text('=+-@;,"\t\r\n a', max_size=8), st.sampled_from(",;"))
def test_no_cell_is_a_formula_with_either_separator(text, separator):
    rows = rows_of(table.as_csv(["a", "b"], [["x", text]]), delimiter=separator)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


@pytest.mark.slow
def test_the_command_writes_a_page_by_default_and_only_what_is_asked(tmp_path):
    assert "no run yet" in cli("report", "last", cwd=tmp_path).stderr
    record({"a": [step("One", "TIMEOUT")]})
    assert cli("report", "last", cwd=tmp_path).returncode == 0
    assert cli("report", RUN, "--junit", "ci/a.xml", "--csv", "a.csv", cwd=tmp_path).returncode == 0
    written = {each.name for each in tmp_path.rglob("*.*")}
    assert written == {f"fleet-{RUN}.html", "a.xml", "a.csv"}
    assert cli("report", "nonsense", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize("path", [".", "", "new/", "file/report.html", "x" * 300, "nul\0"])
def test_an_unwritable_path_is_refused_at_once(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(FleetError, match=r"is a folder|cannot be written"):
        Outputs(html=path)


def test_checking_a_path_leaves_the_disk_as_it_was(tmp_path):
    (tmp_path / "old.html").write_text("yesterday")
    Outputs(tmp_path / "old.html", tmp_path / "new/a.xml")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["yesterday"]
    with pytest.raises(FleetError, match="the same file"):
        Outputs(tmp_path / "a", tmp_path / "b/../a")


def test_one_output_that_fails_is_a_warning_and_the_others_are_written(tmp_path, capsys):
    record({"a": [step("One")]})
    (tmp_path / "link.csv").symlink_to("a.csv")
    outputs = Outputs(tmp_path / "a.html", csv=tmp_path / "link.csv")
    (tmp_path / "a.html").mkdir()
    assert not outputs.write(RUN)
    assert f"fleet report {RUN}" in capsys.readouterr().err
    assert (tmp_path / "a.csv").read_bytes() == rendered("csv")


def test_the_commands_in_the_manual_work(sshds, tmp_path):
    inventory_of(tmp_path, box=sshds())
    playbook_of(tmp_path, "steps: [run: 'true']")
    manual = (Path(__file__).parents[2] / "docs/reference/reports.md").read_text(encoding="utf-8")
    commands = re.findall(r"^fleet (.*)$", "".join(re.findall("```sh(.*?)```", manual, re.S)), re.M)
    assert [cli(*shlex.split(each), cwd=tmp_path).returncode for each in commands] == [0] * 7
    assert "The host is ok" in (tmp_path / "run.html").read_text(encoding="utf-8")
