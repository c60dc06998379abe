import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import factory
from tests.docs.pages import ROOT
from tests.docs.reader import AccountDesktop, Reader


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """With fleet installed, the samples at hand, and a home folder that is not the real one."""
    folder, home = tmp_path / "work", tmp_path / "home"
    (home / ".ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("TRACEPARENT", raising=False)
    with closing(Reader(folder)) as made:
        for samples in ("playbooks", "examples"):
            (folder / samples).symlink_to(ROOT / samples)
        yield made


@pytest.fixture
def sshd(sshds, reader):
    """It admits the reader's `~/.ssh/id_ed25519`, and logs each tunnel."""
    server = sshds(LogLevel="DEBUG1")
    (Path.home() / ".ssh/id_ed25519").symlink_to(server.key)
    return server


@pytest.fixture
def accounts():
    with factory(AccountDesktop) as start:
        yield start
