import pytest

from otel_agent.control.guards.ledger import Ledger
from otel_agent.spans.dialects.steps import read_step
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
