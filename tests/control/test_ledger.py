import pytest

from otel_agent.control.guards.ledger import Ledger
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.step import Step
from otel_agent.spans.usage import Usage
from tests.support import corpus
from tests.support.totals import analyse_spans


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_counting_as_spans_end_gives_the_stored_totals(folder, home):
    for spans in corpus.traces(folder).values():
        ledger = Ledger(home, needs_tokens=True, needs_cost=True)
        for span in sorted(spans, key=lambda span: span.end_time_unix_nano):
            step = read_step(span)
            if step.kind == "model" or step.usage:
                ledger.add(step)
        run = analyse_spans(spans)[0].run
        assert ledger.tokens == run.usage.input_tokens + run.usage.output_tokens
        assert ledger.cost() == (pytest.approx(run.cost_usd), 0)


@pytest.mark.parametrize("order", ["qrqrqr", "qqqrrr", "qqrqrr"])
def test_a_stream_that_is_reported_after_its_request_counts_once(home, order):
    ledger = Ledger(home, needs_tokens=True, needs_cost=False)
    for number, letter in enumerate(order):
        step = Step(
            f"{number:016x}", None, "model", "m", number * 10**9, number * 10**9 + 1, emitter="logfire"
        )
        step.model, step.output_size = "m", 400
        if letter == "r":
            step.is_report, step.usage = True, Usage(10, 1)
        ledger.add(step)
    assert (ledger.tokens, ledger.calls_without_usage) == (33, 0)
