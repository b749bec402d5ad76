import pytest

from tests.providers.calls import REPLY
from tests.support.model_server import ModelServer


@pytest.fixture(scope="package")
def running_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(running_server):
    running_server.play(lambda request: REPLY)
    return running_server
