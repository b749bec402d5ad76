"""What is stored decides the answers; how it arrived does not."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import msgspec
import pytest

from otel_agent.spans import names
from otel_agent.store import analyst, baselines
from otel_agent.store.opening import open_store
from otel_agent.store.recent import Trace, Urgency
from tests.store.conftest import on_duckdb
from tests.store.runs import (
    DAY,
    EVERYTHING,
    SECOND,
    T0,
    announced,
    chat,
    everything_in,
    ids,
    noise,
    numbered,
    run,
    tool,
    trace_id,
    trimmed,
)
from tests.support import corpus


def answers_for(spans, home):
    with closing(open_store(home, ":memory:")) as reference:
        reference.add(spans)
        return everything_in(reference)


def deliver_anyhow(spans, seed, opened, batches):
    """Shuffled, with resends, in uneven batches, with queries and restarts in between."""
    chance = random.Random(seed)
    spans = spans + chance.sample(spans, len(spans) // 3)
    chance.shuffle(spans)
    cuts = [0, *sorted(chance.sample(range(len(spans)), batches - 1)), len(spans)]
    store = opened()
    for start, end in pairwise(cuts):
        store.add(spans[start:end])
        if (luck := chance.random()) < 0.2:
            store.close()
            store = opened()
        elif luck < 0.7:
            store.settle()
    return store


@pytest.mark.parametrize("seed", range(2))
def test_order_batching_and_resending_change_nothing(opened, home, seed):
    recorded = [
        span for folder in random.Random(seed).sample(corpus.FOLDERS, 3) for span in corpus.spans(folder)
    ]
    own = run(1, chat(), tool(result="long " * 50), session="s", start=T0 + 9999 * DAY)
    lesser = [*map(announced, own), trimmed(own[1], names.TOOL_RESULT)]
    store = deliver_anyhow(recorded + own + lesser, seed, opened, batches=10)
    assert everything_in(store) == answers_for(recorded + own, home)


@pytest.mark.parametrize("seed", range(2))
def test_unusual_runs_are_the_same_in_any_order(opened, home, seed, monkeypatch):
    monkeypatch.setattr(baselines, "SAMPLE_SIZE", 25)
    chance = random.Random(seed)
    spans = []
    for number in range(130):
        day = chance.randrange(5)
        usual_ms = 100 * 3**day  # the agent slows down, so each day's baseline differs
        ms = usual_ms * 40 if chance.random() < 0.06 else chance.randint(usual_ms, 2 * usual_ms)
        start = T0 + day * DAY + chance.randrange(80_000) * SECOND
        spans += run(number, tool(ms=ms), start=start, failed=chance.random() < 0.1)
    expected = answers_for(spans, home)
    assert expected["stats"].findings["unusual"] >= 2
    assert everything_in(deliver_anyhow(spans, seed, opened, batches=12)) == expected


def test_a_run_becomes_unusual_once_there_are_enough_others(store):
    store.add(run(0, tool(ms=60_000)) + run(99, tool(ms=60_000), agent="slow"))
    store.add([span for number in range(1, 10) for span in run(number, tool())])
    assert not ids(store, finding="unusual")
    store.add([span for number in range(10, 30) for span in run(number, tool())])
    assert ids(store, finding="unusual") == numbered(0)
    store.add(run(30, tool(ms=60_000), start=T0 + 2 * DAY))
    assert ids(store, finding="unusual") == numbered(0, 30)


@pytest.mark.parametrize("backwards", [False, True])
def test_the_best_copy_of_a_span_wins(opened, backwards):
    [call, root] = run(1, tool(result="x"))
    ended_sooner = msgspec.structs.replace(
        root, end_time_unix_nano=root.end_time_unix_nano - 1, status="error"
    )
    [waiting] = run(2)
    first_writer, second_writer = announced(waiting, "b-0.01"), announced(waiting, "a-0.02")
    copies = [
        announced(call),
        trimmed(call, names.TOOL_RESULT),
        call,
        ended_sooner,
        root,
        first_writer,
        second_writer,
    ]
    store = opened()
    for copy in reversed(copies) if backwards else copies:
        store.add([copy])
    store.close()
    store = opened()
    assert (store.spans(trace_id(1)), store.spans(trace_id(2))) == ([root, call], [second_writer])
    assert store.run(trace_id(1)).run.outcome == "ok"


def test_a_large_run_in_pieces_costs_work_in_proportion_to_its_size(store, monkeypatch):
    analysed = []

    def counting(trace_id, steps, *arguments, real=analyst.analyse, **options):
        analysed.append(len(steps))
        return real(trace_id, steps, *arguments, **options)

    monkeypatch.setattr(analyst, "analyse", counting)
    # No rest is ever over, so the bound on work is tested by itself, whatever the machine's speed.
    monkeypatch.setattr("otel_agent.store.recent._REST_PER_SECOND_OF_WORK", 1e9)
    monkeypatch.setattr("otel_agent.store.recent._LONGEST_LAG_SECONDS", 1e9)
    spans = run(1, *(tool(arguments={"page": page}, result=page) for page in range(12_000)))
    for start in range(0, len(spans), 400):
        store.add(spans[start : start + 400])
        store.runs(EVERYTHING)
    assert store.stats(EVERYTHING).spans == len(spans)
    assert sum(analysed) <= 5 * len(spans)
    assert len(store.run("last").steps) == len(spans)


@pytest.mark.parametrize("analysis_seconds", [0.05, 0.7, 1.4])
def test_a_large_run_is_due_for_a_query_two_seconds_after_its_last_analysis_began(analysis_seconds):
    trace = Trace("large")
    trace.held = dict.fromkeys(range(100_000))
    trace.note_analysed(10 * len(trace.held), analysis_seconds)
    began = time.monotonic() - analysis_seconds
    assert trace.is_due(Urgency.QUERY, began + 2.001)
    assert not trace.is_due(Urgency.INGEST, began + 1000)


def test_many_threads_add_and_ask_at_once(store, home):
    spans = [span for number in range(40) for span in run(number, chat(), tool(), chat(ms=number + 1))]

    def work(share):
        mine = spans[share::4]
        for start in range(0, len(mine), 10):
            store.add(mine[start : start + 10])
            store.catch_up()
            assert store.stats(EVERYTHING).spans >= start + 10

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert everything_in(store) == answers_for(spans, home)


@on_duckdb
def test_a_query_under_way_does_not_hold_up_ingest(store):
    store.add(run(1, tool()))
    store.settle()

    def ingest():
        store.add(run(1, tool(), tool("late")) + run(2, tool(result=noise(2, 3_000_000))))
        store.settle()
        store._engine._fold_log_in()

    with ThreadPoolExecutor(1) as pool, store._engine.snapshot():
        assert len(store._engine.select("SELECT * FROM runs")) == 1
        pool.submit(ingest).result(timeout=60)
        assert len(store._engine.select("SELECT * FROM runs")) == 1
    assert store.stats(EVERYTHING).runs.count == 2


def test_a_run_that_analysis_fails_on_costs_only_itself(store, monkeypatch, contained_faults):
    def failing(identity, *arguments, real=analyst.analyse, **options):
        assert identity != trace_id(2)
        return real(identity, *arguments, **options)

    monkeypatch.setattr(analyst, "analyse", failing)
    store.add(run(1) + run(2) + run(3))
    assert ids(store) == numbered(1, 3)
    assert store.spans(trace_id(2)) == run(2)
    assert contained_faults.pop()
