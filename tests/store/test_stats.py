import statistics

import pytest

from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.step import Score
from otel_agent.store.views import Durations, Filter, ScoreStats
from tests.store.runs import DAY, EVERYTHING, T0, announced, chat, run, tool, trace_id
from tests.support import corpus

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_a_recording_gives_its_true_totals(store, folder):
    for batch in corpus.batches(folder):
        store.add(batch)
    stats, truth = store.stats(EVERYTHING), corpus.truth(folder)
    found = {
        "runs": stats.runs.count,
        "cost_usd": pytest.approx(stats.usage.cost_usd, rel=1e-6),
        "models": {model.name: model.calls for model in stats.models},
        "tools": {tool.name: {"calls": tool.calls, "errors": tool.errors} for tool in stats.tools},
        **{name: getattr(stats.usage, name) for name in ("model_calls", *TOKENS)},
    }
    shown = [name for name in found if name in truth and name not in truth["not_in_spans"]]
    assert len(shown) >= 6
    assert {name: found[name] for name in shown} == {name: truth[name] for name in shown}


def test_an_empty_store_has_no_rates_or_durations(store):
    stats = store.stats(EVERYTHING, 60)
    assert (stats.spans, stats.runs.count, stats.runs.completion_rate, stats.usage.cost_usd) == (
        0,
        0,
        None,
        0,
    )
    assert stats.runs.duration_ms == Durations(None, None, None, None)
    assert not (stats.models or stats.tools or stats.agents or stats.findings or stats.scores or stats.series)


def test_percentiles_are_exact(store):
    times = [(number * 37) % 101 + 1 for number in range(60)]
    store.add([span for number, ms in enumerate(times) for span in run(number, tool(ms=ms))])
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    expected = Durations(
        *(pytest.approx(ms) for ms in (statistics.mean(times), cuts[49], cuts[94], cuts[98]))
    )
    stats = store.stats(EVERYTHING)
    assert stats.tools[0].duration_ms == stats.runs.duration_ms
    assert stats.agents[0].duration_ms == expected


def test_token_totals_are_unknown_until_a_call_states_its_usage(store):
    store.add(run(1, tool()))
    assert store.stats(EVERYTHING).usage.input_tokens == 0
    store.add(run(2, chat(tokens=None)))
    usage = store.stats(EVERYTHING).usage
    assert (usage.input_tokens, usage.output_tokens, usage.reasoning_tokens) == (None, None, None)
    store.add(run(3, chat()))
    assert store.stats(EVERYTHING).usage.input_tokens == 1000


def test_unknown_tokens_and_costs_are_not_zero(store):
    store.add(run(1, chat("home-made-model")) + run(2, chat("gpt-4o", tokens=None), agent="silent"))
    stats = store.stats(EVERYTHING)
    assert (stats.usage.cost_usd, stats.usage.unpriced_calls, stats.usage.calls_without_usage) == (None, 2, 1)
    assert [(m.name, m.input_tokens, m.cost_usd) for m in stats.models] == [
        ("gpt-4o", None, None),
        ("home-made-model", 1000, None),
    ]
    assert [(agent.name, agent.input_tokens) for agent in stats.agents] == [
        ("helper", 1000),
        ("silent", None),
    ]


def test_rates_leave_out_what_neither_succeeded_nor_failed(store):
    interrupted = tool(arguments={"n": 3}, **{names.ENDING: "interrupted"})
    store.add(run(1, tool(), tool(arguments={"n": 2}, failed=True), interrupted))
    store.add(run(2, failed=True) + [announced(span) for span in run(3, tool())])
    stats = store.stats(EVERYTHING)
    assert (stats.tools[0].calls, stats.tools[0].errors, stats.tools[0].success_rate) == (4, 1, 0.5)
    assert (stats.runs.ok, stats.runs.failed, stats.runs.incomplete) == (1, 1, 1)
    assert stats.runs.completion_rate == pytest.approx(1 / 3)


def test_a_model_or_tool_filter_narrows_its_own_figures(store):
    store.add(run(1, chat("gpt-4o", (10, 1)), chat("gpt-4o-mini", (200, 2)), tool("a"), tool("b")))
    store.add(run(2, chat("gpt-4o-mini", (3000, 3)), tool("b")))
    by_model = store.stats(Filter(model="gpt-4o-2024-08-06"), 60)
    assert [model.name for model in by_model.models] == ["gpt-4o"]
    assert (
        by_model.usage.input_tokens
        == by_model.agents[0].input_tokens
        == by_model.series[0].input_tokens
        == 10
    )
    assert (by_model.runs.count, [tool.name for tool in by_model.tools]) == (1, ["a", "b"])
    by_tool = store.stats(Filter(tool="b"))
    assert [(tool.name, tool.calls) for tool in by_tool.tools] == [("b", 2)]
    assert by_tool.usage.input_tokens == 3210


def test_a_series_has_the_buckets_that_hold_runs(store):
    store.add(run(1, chat()) + run(2, chat(), failed=True) + run(3, chat(), start=T0 + 3 * DAY - 1))
    series = store.stats(EVERYTHING, 86_400).series
    assert [(b.start_time_unix_nano, b.runs, b.completion_rate, b.input_tokens) for b in series] == [
        (T0, 2, 0.5, 2000),
        (T0 + 2 * DAY, 1, 1, 1000),
    ]
    with pytest.raises(UserError, match="bucket"):
        store.stats(EVERYTHING, 0)


def test_scores_are_averaged_and_add_nothing_to_their_run(store):
    store.add(run(1, chat()) + run(2, chat()))
    before = store.stats(EVERYTHING)
    for number, score in [(1, Score("good", 1.0)), (2, Score("good", 0.5)), (2, Score("note", note="Hm"))]:
        store.add_score(trace_id(number), score)
    after = store.stats(EVERYTHING)
    assert after.scores == [ScoreStats("good", 2, 0.75), ScoreStats("note", 1, None)]
    assert (after.spans, after.runs) == (before.spans, before.runs)
    assert store.run(trace_id(2)).run.scores == [Score("good", 0.5), Score("note", note="Hm")]


def test_extreme_numbers_stop_no_query(store):
    last = 2**63 - 1
    for number in range(3):
        spans = run(number, chat(tokens=(last, last)), chat(tokens=(10**9, 10**9)), session="s", start=1)
        spans[0].end_time_unix_nano = last
        store.add(spans)
    assert store.stats(EVERYTHING, 1).runs.count == store.runs(EVERYTHING, "tokens").total == 3
    assert store.sessions(Filter(max_duration_ms=1e308, until=2**70)).total == 1
