import pytest

from otel_agent.privacy.masker import masker_for


@pytest.fixture
def masker(home):
    return masker_for(home)
