from tests.support import corpus


def test_runs_read_in_a_batch_are_those_read_one_by_one(store):
    traces = corpus.traces("ag2") | corpus.traces("pydantic-ai")
    for spans in traces.values():
        store.add(spans[::2])
        store.add(spans)
    ids = sorted(traces, reverse=True)
    found = [(whole.run, whole.steps, whole.spans) for whole in store.whole_runs(["f" * 32, *ids])]
    assert found == [(store.run(run).run, store.run(run).steps, store.spans(run)) for run in ids]
