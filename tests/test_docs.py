"""The manual is true: its links lead somewhere, its samples load, and its commands work.

The pages about servers that keep running have their commands run beside those servers' tests.
"""

import io
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import pytest
from PIL import Image

from fleet.actions.paths import Paths
from fleet.cli import fleet
from fleet.documents.yaml import parse_yaml
from fleet.inventory.loading import load_inventory
from fleet.playbook.parse import parse_playbook
from tests.support.driving import cli, cli_json

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text("utf-8"), re.S | re.M)
    return [textwrap.dedent(block) for block in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_is_up_to_date():
    generated = runpy.run_path(ROOT / "scripts/reference.py")["reference"]()
    assert generated == (ROOT / "docs/reference.md").read_text("utf-8"), "run scripts/reference.py"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/(\w+\.md)\)", PAGES[0].read_text("utf-8")))
    assert listed == {page.name for page in PAGES[1:]}


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@every_page
def test_yaml_samples_load(page, tmp_path):
    (tmp_path / "icons").mkdir()
    (tmp_path / "icons/printer.png").write_bytes(_an_icon())
    for text in blocks(page, "yaml"):
        data = parse_yaml(text, page.name)
        if isinstance(data, list) or "steps" in data:
            text = text if "steps" in data else "steps:\n" + text
            assert parse_playbook(text, page.name, Paths(tmp_path)).steps
            continue
        if not data.keys() & {"hosts", "groups"}:
            text = "hosts:\n" + textwrap.indent(text, "  ")
        (tmp_path / "sample.yaml").write_text(text, "utf-8")
        (tmp_path / "jump.yaml").write_text("hosts: {bastion: 'ssh://jump.corp.example'}")
        sources = ["sample.yaml"] if "bastion:" in text else ["jump.yaml", "sample.yaml"]
        assert len(load_inventory(sources, tmp_path).hosts) >= len(sources)


def _an_icon():
    file = io.BytesIO()
    Image.linear_gradient("L").resize((24, 24)).save(file, "png")
    return file.getvalue()


@every_page
def test_commands_parse(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(line.partition(" > ")[0], comments=True)
        if words[:1] == ["fleet"]:
            command, arguments = fleet, words[1:]
            while isinstance(command, click.Group):
                _, command, arguments = command.resolve_command(click.Context(command), arguments)
            parsed, unknown, _ = command.make_parser(click.Context(command)).parse_args(arguments)
            assert parsed is not None and not unknown, line


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder with the samples in it. Any lab is ended afterwards."""
    (tmp_path / "playbooks").symlink_to(ROOT / "playbooks")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    yield tmp_path
    cli("lab", "down")


def follow(page, folder):
    """Save each named sample, then run each command and program, as a reader would."""
    for text in blocks(page, "yaml"):
        if named := re.match(r"# (\S+\.yaml)\n", text):
            (folder / named[1]).write_text(text, "utf-8")
    script = "".join(blocks(page, "sh"))
    script = "\n".join(line for line in script.splitlines() if not line.startswith("scripts/"))
    programs = [[sys.executable, "-c", text] for text in blocks(page, "python")]
    for argv in (["sh", "-ex", "-c", script], *programs):
        done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=170)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_readme_works(folder):
    follow(PAGES[0], folder)
    assert "Register asset tags" in (folder / "run.html").read_text()


def test_the_lab_page_works(folder):
    follow(ROOT / "docs/lab.md", folder)
    assert (folder / "shots/vnc-1.png").exists()


@pytest.mark.parametrize("name", ["playbooks", "safety", "python", "extending"])
def test_a_page_works_on_the_lab(folder, monkeypatch, name):
    monkeypatch.setenv(
        "FLEET_INVENTORY", cli_json("lab", "up", "--vnc", 1, "--rdp", 1)["inventory"]
    )
    follow(ROOT / f"docs/{name}.md", folder)
    if name == "playbooks":
        assert cli_json("play", "popups.yaml", cwd=folder)["summary"] == {"ok": 2}
        assert json.loads((folder / "playbook.schema.json").read_text())["title"]
    assert cli_json("runs")["runs"]
