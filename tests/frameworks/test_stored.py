"""The recordings through the store: in pieces, out of order and resent."""

import random

import pytest

from otel_agent.store.opening import open_store
from otel_agent.store.views import Filter
from tests.frameworks.recorder import RECORDED, RECORDINGS, USAGE_KEYS
from tests.support import corpus


@pytest.mark.parametrize("name", RECORDED)
def test_stats_match_the_truth_however_the_spans_arrive(name, home):
    spans, truth = corpus.spans(RECORDINGS / name), corpus.truth(RECORDINGS / name)
    chance = random.Random(name)
    sent = spans + chance.sample(spans, len(spans) // 2)
    chance.shuffle(sent)
    store = open_store(home, ":memory:")
    try:
        for piece in range(4):
            store.add(sent[piece::4])
            stats = store.stats(Filter())
    finally:
        store.close()
    assert (stats.spans, stats.runs.count) == (truth["spans"], truth["runs"])
    for key in {"model_calls", "cost_usd", *USAGE_KEYS}.difference(truth["not_in_spans"]):
        assert getattr(stats.usage, key) == pytest.approx(truth[key]), key
    assert {tool.name: {"calls": tool.calls, "errors": tool.errors} for tool in stats.tools} == truth["tools"]
