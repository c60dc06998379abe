"""What a new user installs works, away from the checkout and with no help from its environment."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import lacking

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv", path=f"{os.environ['PATH']}{os.pathsep}{ROOT / '.tools/uv/bin'}")


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A wheel, and the URL of a repository, of the files that are tracked now."""
    if UV is None:
        lacking("uv")
    copy = tmp_path_factory.mktemp("clone")
    for name in filter(None, run("git", "ls-files", "-z", cwd=ROOT).split("\0")):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *step)
    run(UV, "build", "--wheel", cwd=copy)
    return {"wheel": next(copy.glob("dist/*.whl")), "git": f"git+{copy.as_uri()}"}


def interpreter(version):
    from_conda = ROOT / f".tools/conda/bin/python{version}"
    return from_conda if from_conda.exists() else version


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_it_installs_into_an_empty_environment_and_runs_the_demo(
    sources, tmp_path, version, source
):
    run(UV, "venv", "--python", interpreter(version), "env", cwd=tmp_path)
    run(UV, "pip", "install", "--python", "env/bin/python", sources[source], cwd=tmp_path)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    assert version in run("env/bin/python", "--version", cwd=tmp_path)
    assert "5 ok" in run("env/bin/fleet", "demo", cwd=tmp_path, env=env)
    assert len(list(tmp_path.glob("shots/*.png"))) == 10
    shutil.rmtree(tmp_path / "env")
