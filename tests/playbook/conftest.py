import pytest

from tests.support.driving import inventory_of


@pytest.fixture(scope="module")
def sshd(module_sshds):
    return module_sshds()


@pytest.fixture
def servers(sshd, tmp_path):
    """Writes an inventory of so many SSH hosts, h1 and on. Their `dir` is the test's folder."""

    def write(count, **others):
        host = sshd.settings | {"vars": {"dir": str(tmp_path)}}
        return inventory_of(tmp_path, **others, **{f"h{n + 1}": host for n in range(count)})

    return write
