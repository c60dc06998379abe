from contextlib import suppress

import psutil
import pytest

from tests.serve.serving import server_address


@pytest.fixture(autouse=True)
def no_server_is_left(private_environment):
    """Ends the one that a test started in the background, in that test's own state folder."""
    yield
    if address := server_address():
        with suppress(psutil.NoSuchProcess):
            psutil.Process(address.pid).kill()
