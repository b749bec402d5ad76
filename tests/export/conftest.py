import pytest

from tests.support.receiver import GrpcReceiver, HttpReceiver


@pytest.fixture(params=[HttpReceiver, GrpcReceiver], ids=["http", "grpc"])
def receiver_type(request):
    return request.param


@pytest.fixture
def receiver(receiver_type, monkeypatch):
    """A receiver of each protocol, which the environment names as the endpoint."""
    with receiver_type() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def http_receiver():
    with HttpReceiver() as running:
        yield running
