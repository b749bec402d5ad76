import logging
import os
import traceback

import pytest
from opentelemetry import trace

from otel_agent import faults
from otel_agent.tracing import ambient, configuration
from tests.support.tracing import Recorded

# Frameworks under test must not report to their makers.
os.environ.update(
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a data folder of its own, and none of the developer's OTEL_ or terminal settings."""
    for name in list(os.environ):
        if name.startswith("OTEL_") or name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR"):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    monkeypatch.setenv("OTEL_AGENT_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def contained_faults():
    """A fault that we contained fails the test. A test that causes one on purpose clears this list."""
    found = []

    def collect(record):
        if hasattr(record, "otel_agent_fault"):
            found.append(record.otel_agent_fault)
        return True

    faults.forget_what_was_said()
    logging.getLogger("otel_agent").addFilter(collect)
    yield found
    logging.getLogger("otel_agent").removeFilter(collect)
    if found:
        pytest.fail("".join(traceback.format_exception(found[0])), pytrace=False)


@pytest.fixture(autouse=True)
def fresh_tracer(home, contained_faults, monkeypatch):
    """Each test sets the tracer up anew, and must leave no step current."""
    # A global provider cannot be taken back, so tests that need one run a program of their own.
    monkeypatch.setattr(trace, "set_tracer_provider", lambda provider: None)
    yield
    configuration.reset()
    assert ambient.active_step.get() is None
    assert ambient.ambient.get() == ambient.NOTHING
    assert trace.get_current_span() is trace.INVALID_SPAN


@pytest.fixture
def recorded(home):
    return Recorded(home)
