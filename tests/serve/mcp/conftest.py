import pytest

from tests.serve.mcp.calls import inventory_of


@pytest.fixture(scope="module")
def shared_desktop(module_desktops):
    return module_desktops("tigervnc")


@pytest.fixture
def desktop(shared_desktop):
    shared_desktop.form.tell("reset")
    shared_desktop.form.tell("clock", False)
    return shared_desktop


@pytest.fixture
def inventory(desktop, tmp_path):
    return inventory_of(tmp_path, desk=desktop)
