"""The pages for programmers. Their async samples run on real desktops, in test_on_the_lab.py."""

import re
import subprocess
import sys

import pytest

from fleet.lab.processes import LOOPBACK
from tests.docs.pages import ROOT, Sample, blocks, runs
from tests.support.driving import dead_port, inventory_of
from tests.support.needs import lacking, need
from tests.test_install import UV

# Each line must get the error that its comment names, and the other lines none.
MISTAKES = """
from pathlib import Path
from typing import assert_type

from fleet import Clik  # attr-defined
from fleet import Click, ClusterSettings, Files, Key, Run, RunResult, Screen, Type, Ui, Wait
from fleet.plugin import Acton  # attr-defined
from fleet.sync import Fleet, play_on_cluster
from fleet.sync import Grup  # attr-defined

Click(txet="Save")  # call-arg
Click(text="Save", timeout=[5])  # arg-type
Click(image=Path("save.png"), expect="screen-changed", settle="1s")
Screen(out=Path("shots"))
Wait(duration="2s")
Ui(op="invoke", window="Ledger", element={"name": "Save"})
Files(action="put", source=Path("a"), to="b")
Type(secret={"env": "PIN"})
Run(command="true", ok=(0, 1))
fleet = Fleet()
fleet.play("tags.yaml", limt="a")  # call-arg
fleet.open("all").do("click")  # arg-type
play_on_cluster(fleet, "tags.yaml", ClusterSettings("a:1"), limt="a")  # call-arg
run = assert_type(fleet.do("all", Key(keys="F5")).raise_for_status(), RunResult)
data = run.hosts["a"].steps[0].data
assert_type(data["exit_code"], int | None)
assert_type(data["words"][0]["box"], list[int])
data["txet"]  # typeddict-item
data["text"].no_such_method()  # union-attr
"""


@pytest.fixture
def kiosk(reader, simulated):
    """Gives a function that says what the one kiosk has saved."""
    lab = simulated(1)
    [(name, settings)] = lab.hosts.items()
    with dead_port() as dead:
        hosts = {"kiosks": settings, "dead": dead}
        inventory_of(reader.folder, **hosts)
        reader.save(Sample("README", "# tags.yaml").adapted({"hosts: desktops": "hosts: all"}))
        yield lambda: lab.saved(name)


@runs("python", click='fleet.open("kiosks")', read="Read()", play="write_reports")
@pytest.mark.slow
def test_the_blocking_samples(reader, kiosk, click, read, play):
    reader.python(click.text)
    assert kiosk() == [""]
    printed = reader.python(read.text)
    assert re.search("kiosks shows .*Asset tag", printed) and "dead UNREACHABLE" in printed
    assert reader.python(play.text) == "kiosks ok\n"
    assert kiosk() == ["", "AT-kiosks"]
    for suffix in ("html", "xml", "csv"):
        assert "kiosks" in (reader.folder / f"run.{suffix}").read_text("utf-8")


@runs("python", program="play_on_cluster")
def test_the_cluster_sample(reader, kiosk, program):
    need("temporal")
    port = reader.free_port()
    reader.start(f"temporal server start-dev --headless --ip {LOOPBACK} --port {port}", "Server:")
    home = str(reader.folder / "worker")
    reader.start(f"fleet worker --cluster {LOOPBACK}:{port}", "serving", FLEET_HOME=home)
    reader.python(program.adapted({"localhost:7233": f"{LOOPBACK}:{port}"}))
    assert kiosk() == ["AT-kiosks"]
    assert "click" in reader.sh("fleet audit", FLEET_HOME=home)


@runs("python", module="# test_kiosks.py", command="--junitxml")
@pytest.mark.slow
def test_the_pytest_sample(reader, kiosk, module, command):
    reader.save(module.text)
    assert "1 passed" in reader.sh(command.text)
    assert kiosk() == [""]


@runs("extending", commands="pip install")
def test_installing_the_example_plugin(reader, sshd, commands):
    if UV is None:
        lacking("uv")
    inventory_of(reader.folder, servers=sshd)
    motd, site = reader.folder / "motd", str(reader.folder / "site")
    install = f"{UV} pip install --python {sys.executable} --no-deps --target {site}"
    printed = reader.sh(commands.adapted({"pip install": install, "motd": motd}), PYTHONPATH=site)
    assert printed.count("fleet-example-plugin") == 3
    assert motd.read_text() == "Back at noon\n"


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_mypy_passes_the_samples_and_the_example_plugin_and_finds_mistakes(tmp_path):
    samples = [each for page in ("python", "extending") for each in blocks(page)]
    files = {
        f"{each.page}_{each.line}.py": each.text for each in samples if each.language == "python"
    }
    for name, text in {**files, "mistakes.py": MISTAKES, "mypy.ini": "[mypy]\n"}.items():
        (tmp_path / name).write_text(text, "utf-8")
    argv = [sys.executable, "-m", "mypy", "--strict", ".", ROOT / "examples/plugin/fleet_example"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r"^(\S+):(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.M)
    expected = [
        ("mistakes.py", str(number), line.partition("  # ")[2])
        for number, line in enumerate(MISTAKES.split("\n"), 1)
        if "  # " in line
    ]
    assert len(files) == 8 and found == expected, done.stdout + done.stderr
