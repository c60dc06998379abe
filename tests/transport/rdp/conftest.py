import pytest

from tests.transport.rdp.scripted import Network


@pytest.fixture
async def network(tmp_path):
    network = Network(tmp_path)
    yield network
    await network.close()
