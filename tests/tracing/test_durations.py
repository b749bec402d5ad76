"""A step's time is the user's work, without ours. The order of clock readings is asserted, not a speed."""

import time
from contextlib import suppress

import pytest

import otel_agent
from otel_agent import Masking, trace_step
from otel_agent.tracing.steering import Steerer, steered_by


@pytest.mark.parametrize("fails", [False, True])
def test_a_step_ends_before_its_outcome_is_masked_or_counted(recorded, fails):
    moments = {}

    def hook(text):
        if "outcome" in text:
            moments.setdefault("masked", time.time_ns())
        return text

    class Counting(Steerer):
        def ended(self, step):
            moments["counted"] = time.time_ns()

    @trace_step(kind="tool")
    def work():
        moments["done"] = time.time_ns()
        if fails:
            raise ValueError("outcome")
        return "outcome"

    otel_agent.configure(masking=Masking(hook=hook))
    with steered_by(Counting()), suppress(ValueError):
        work()
    assert moments["done"] <= recorded.one()["end_time_unix_nano"] <= moments["masked"] <= moments["counted"]
