import pytest

from tests.support.service import RunningService


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One service for a module's tests that only add runs of their own to it."""
    with RunningService(tmp_path_factory.mktemp("shared"), "--grpc-port", 0) as running:
        yield running
