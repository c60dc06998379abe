import gc
import os
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from fleet import redact
from fleet.lab.desktop import SERVERS
from tests.support import needs
from tests.support.servers import RealDesktop, RealSshd
from tests.support.simulated import SimulatedLab

# Where scripts/test puts the programs that Debian does not have.
os.environ["PATH"] += os.pathsep + str(Path(__file__).parents[1] / ".tools/conda/bin")
os.environ.update(needs.PWSH_WITHOUT_PROFILE)
# A shell's background job ignores Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


SERVER_PROGRAMS = {*SERVERS.values(), "sshd", "temporal", "krb5kdc"}


@pytest.hookimpl(tryfirst=True)  # Before -m selects by the marks.
def pytest_collection_modifyitems(items):
    for test in items:
        fixtures = (each[-1].func for each in test._fixtureinfo.name2fixturedefs.values())
        functions = [test.function, *fixtures]
        if any(map(needs.needs_a_program, functions)):
            test.add_marker(needs.MARK)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.running_test = item


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the tests and their imports.


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module", autouse=True)
def private_secrets():
    """A process masks every secret that it has seen, which would garble later files' messages."""
    known = set(redact._spellings)
    yield
    redact._spellings.intersection_update(known)
    redact._pattern.cache_clear()


@pytest.fixture(autouse=True)
def private_environment(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FLEET_HOME", str(tmp_path_factory.mktemp("fleet-home")))
    for name in list(os.environ):
        if name in ("FLEET_INVENTORY", "SSH_AUTH_SOCK") or name.startswith("OTEL_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server_stand_ins(tmp_path_factory):
    """A folder with a script in place of each server. The script only notes that it was started."""
    folder = tmp_path_factory.mktemp("stand-ins")
    for name in SERVER_PROGRAMS:
        (folder / name).write_text(f'#!/bin/sh\necho {name} >> "{folder}/started"\nexit 1\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(autouse=True)
def no_server_without_the_mark(request, server_stand_ins, monkeypatch):
    """Catches the servers that `need` does not hear of, such as those of `fleet demo`."""
    if not request.node.get_closest_marker(needs.MARK):
        monkeypatch.setenv("PATH", f"{server_stand_ins}{os.pathsep}{os.environ['PATH']}")
    yield
    if (started := server_stand_ins / "started").exists():
        names = sorted(set(started.read_text().split()))
        started.unlink()
        pytest.fail(needs.UNMARKED.format(", ".join(names)))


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
