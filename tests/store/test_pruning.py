import json
import time

import pytest

from otel_agent.faults import UserError
from otel_agent.privacy.masker import masker_for
from otel_agent.store.views import Filter, NotFound, Pruned
from tests.store.conftest import on_duckdb
from tests.store.runs import (
    DAY,
    EVERYTHING,
    SECOND,
    T0,
    everything_in,
    ids,
    noise,
    numbered,
    run,
    tool,
    trace_id,
    write_journal,
)
from tests.support.programs import run_cli
from tests.support.service import RunningService


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("where", [Filter(user="ann"), Filter(session="s1"), Filter(until=T0 + 3 * SECOND)])
def test_whole_runs_go_and_stay_gone(opened, home, where):
    going = run(1, tool(), user="ann", session="s1") + run(2, tool(), user="ann", session="s1")
    write_journal(home, going + run(3, tool(), user="bob"))
    store = opened()
    assert store.prune(where, dry_run=True) == Pruned(2, 4, None, dry_run=True)
    assert ids(store) == numbered(1, 2, 3)

    assert store.prune(where).runs == 2
    assert trace_id(1).encode() not in bytes_in(home / "traces")
    store.close()

    store = opened()
    store.add(going)
    write_journal(home, run(1, tool(), tool("late")))
    store.catch_up()
    assert (ids(store), store.stats(EVERYTHING).spans) == (numbered(3), 2)
    assert trace_id(1).encode() not in bytes_in(home / "traces")
    assert trace_id(3).encode() in bytes_in(home / "traces")
    with pytest.raises(NotFound):
        store.spans(trace_id(1))


def test_an_old_run_that_was_never_pruned_can_still_be_added(store):
    store.add(run(5))
    store.prune(Filter(until=T0 + DAY))
    store.add(run(1))
    assert ids(store) == numbered(1)


def test_everything_cannot_be_pruned_by_accident(store):
    store.add(run(1))
    with pytest.raises(UserError, match="Say which"):
        store.prune(EVERYTHING)
    assert store.prune(Filter(user="")).runs == 0


def test_space_comes_back(store):
    for number in range(12):
        store.add(run(number, tool(result=noise(number, 500_000)), user="ann"))
    store.add(run(99, tool()))
    before = store._engine.bytes_on_disk()
    assert store.prune(Filter(user="ann")).bytes_freed > before / 2
    assert everything_in(store)["spans"] == [run(99, tool())[::-1]]


@on_duckdb
def test_no_byte_of_a_pruned_run_is_left_in_the_folder(store, home):
    write_journal(home, run(1, tool(result=noise(1, 2000)), user="ann-with-a-long-name") + run(2, tool()))
    store.catch_up()
    [(payload,)] = store._engine.select(
        "SELECT payload FROM pieces WHERE trace_id = $id", {"id": trace_id(1)}
    )
    traces = [payload[100:140], b"ann-with-a-long-name", noise(1, 2000)[:40].encode()]
    assert all(trace in bytes_in(home) for trace in traces)
    store.prune(Filter(user="ann-with-a-long-name"))
    assert not any(trace in bytes_in(home) for trace in traces)


@on_duckdb
def test_what_arrives_while_the_file_is_rewritten_is_kept(store, monkeypatch):
    growing = run(2, tool(), tool("late"))
    store.add(run(1, user="ann") + growing[:1])
    arrivals = [growing[1:] + run(3)]

    def then_ingest(*arguments, real=store._engine._write_into):
        real(*arguments)
        if arrivals:
            store.add(arrivals.pop())
            store.settle()

    monkeypatch.setattr(store._engine, "_write_into", then_ingest)
    store.prune(Filter(user="ann"))
    assert [(found.id, found.spans) for found in store.runs(EVERYTHING).runs] == [
        (trace_id(3), 1),
        (trace_id(2), 3),
    ]
    assert len(store.spans(trace_id(2))) == 3


@on_duckdb
def test_retention_rewrites_the_file_when_that_pays_or_after_a_day(store, monkeypatch):
    rewrites = []
    monkeypatch.setattr(store._engine, "compact", lambda: rewrites.append(len(ids(store))))
    store.add([span for number in range(20) for span in run(number)])
    for seconds in (1, 2, 6, 7):
        store.prune(Filter(until=T0 + seconds * SECOND), routine=True)
    assert rewrites == [14]
    tomorrow = time.time() + 90_000
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    store.prune(Filter(until=T0), routine=True)
    assert rewrites == [14, 13]


def test_the_command_prunes_a_masked_user_with_or_without_a_service(home):
    def prune(*arguments):
        return json.loads(run_cli("prune", "--json", *arguments).stdout)["runs"]

    ann, bob = (name + "@" + "gmail.com" for name in ("ann", "bob"))
    spans = run(1, user=ann) + run(2, user=bob) + run(3)
    write_journal(home, [masker_for(home).span(span) for span in spans])
    assert "Would remove 1 run with 1 span" in run_cli("prune", "--user", ann, "--dry-run").stdout
    assert prune("--user", ann) == 1
    with RunningService(home) as service:
        assert (prune("--user", bob), prune("--older-than", "9999d")) == (1, 0)
        assert service.stats()["runs"]["count"] == 1


@pytest.mark.parametrize("arguments", [[], ["--older-than", "1d", "--user", ""], ["--older-than", "soon"]])
def test_the_command_refuses_an_unclear_choice(home, arguments):
    done = run_cli("prune", *arguments, check=False)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
