import os

import pytest


def skip_for_missing(reason):
    """Skip a test whose outside program is not installed. `.ci/run` installs them all, so there it fails."""
    if os.environ.get("REQUIRE_ALL_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
