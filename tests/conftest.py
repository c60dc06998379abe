import gc
import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.needs import PWSH_WITHOUT_PROFILE
from tests.support.servers import RealDesktop, RealSshd
from tests.support.simulated import SimulatedLab

# Where scripts/test puts the programs that Debian does not have.
os.environ["PATH"] += os.pathsep + str(Path(__file__).parents[1] / ".tools/conda/bin")
os.environ.update(PWSH_WITHOUT_PROFILE)


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the tests and their imports.


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def private_environment(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FLEET_HOME", str(tmp_path_factory.mktemp("fleet-home")))
    for name in list(os.environ):
        if name in ("FLEET_INVENTORY", "SSH_AUTH_SOCK") or name.startswith("OTEL_"):
            monkeypatch.delenv(name)


@contextmanager
def factory(make):
    """Gives a function that starts a server in a new folder, and ends them all afterwards."""
    with ExitStack() as stack:

        def start(*args, **options):
            # Not under tmp_path, which is too long to hold a socket.
            folder = tempfile.TemporaryDirectory(prefix="fleet-", ignore_cleanup_errors=True)
            server = make(*args, Path(stack.enter_context(folder)), **options)
            stack.callback(server.close)
            server.start()
            return server

        yield start


@pytest.fixture
def desktops():
    with factory(RealDesktop) as start:
        yield start


@pytest.fixture(scope="module")
def module_desktops():
    with factory(RealDesktop) as start:
        yield start


@pytest.fixture
def sshds():
    with factory(RealSshd) as start:
        yield start


@pytest.fixture(scope="module")
def module_sshds():
    with factory(RealSshd) as start:
        yield start


@pytest.fixture
def simulated():
    with factory(SimulatedLab) as start:
        yield start


@pytest.fixture(scope="module")
def module_simulated():
    with factory(SimulatedLab) as start:
        yield start


@pytest.fixture(scope="module")
def module_tigervnc(module_desktops):
    return module_desktops("tigervnc")


@pytest.fixture
def tigervnc(module_tigervnc):
    """A real desktop whose form is as new. Not to be killed or resized: the module shares it."""
    module_tigervnc.form.tell("reset")
    return module_tigervnc
