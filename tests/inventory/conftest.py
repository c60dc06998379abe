import textwrap

import pytest

from fleet.errors import Code, FleetError
from fleet.inventory.loading import load_inventory


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding=encoding)
        return path

    return write


@pytest.fixture
def load(tmp_path, write):
    def load(text, name="pool.yaml"):
        write(name, text)
        return load_inventory([name], tmp_path)

    return load


@pytest.fixture
def refusal(load):
    """The message and hint with which an inventory is refused."""

    def refusal(text, name="pool.yaml"):
        with pytest.raises(FleetError) as raised:
            load(text, name)
        assert raised.value.code is Code.BAD_REQUEST
        return f"{raised.value.message} {raised.value.hint}"

    return refusal
