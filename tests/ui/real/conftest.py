"""Real GTK and Qt programs, over a real sshd. What counts is what each program prints."""

import pytest

from tests.support.accessible import TITLE, AccessibleDesktop
from tests.support.ui import driving


@pytest.fixture(scope="module")
def sshd(module_sshds):
    return module_sshds()


@pytest.fixture(scope="module")
def desk(module_desktops):
    return AccessibleDesktop(module_desktops("tigervnc", program=None))


@pytest.fixture(params=["gtk", "qt"])
def form(request, desk):
    program = desk.show(request.param)
    yield program
    program.kill()


@pytest.fixture
async def ui(desk, sshd, tmp_path):
    async with driving(tmp_path, desk.ssh_host(sshd, allow=["look", "ui"]), TITLE) as driver:
        yield driver
