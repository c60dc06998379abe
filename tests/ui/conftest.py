import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from fleet.limb import time_limit
from tests.python.step_data import misfits
from tests.support.scene import Scene
from tests.support.ui import Driver


@pytest.fixture(autouse=True)
def long_grace(monkeypatch):
    """A short timeout ends a wait, but never an attempt that a busy machine makes slow."""
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", 90.0)


@pytest.fixture(scope="module")
def stage(module_sshds):
    """Gives a scene's server, and an inventory's host that leads to it."""

    @contextmanager
    def staged(server_class):
        with (
            tempfile.TemporaryDirectory(prefix="fleet-", ignore_cleanup_errors=True) as folder,
            closing(Scene(Path(folder))) as scene,
            closing(server_class(scene)) as server,
        ):
            sshd = module_sshds(**server.sshd_options)
            yield server, {**sshd.settings, **server.settings, "allow": ["look", "ui"]}

    return staged


@pytest.fixture(autouse=True)
def data_fits_its_type(monkeypatch):
    """Checks `StepData` against every result that these tests get."""
    do = Driver.do

    async def checked(driver, action):
        step = await do(driver, action)
        assert misfits(step.data) == []
        return step

    monkeypatch.setattr(Driver, "do", checked)
