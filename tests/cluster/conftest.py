from contextlib import closing

import pytest

from tests.cluster.harness import Server


@pytest.fixture(scope="module")
def temporal(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("temporal"))) as server:
        server.start()
        yield server


@pytest.fixture
def cluster(temporal, tmp_path):
    with closing(temporal.cluster(tmp_path)) as made:
        yield made
