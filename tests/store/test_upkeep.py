"""The journal, prices, crashes and locks."""

import subprocess
import sys
import threading
from contextlib import closing

import pytest

from otel_agent.faults import UserError
from otel_agent.store.opening import STORE_FILE, open_store
from otel_agent.store.views import StoreUnavailable
from tests.store.conftest import on_duckdb
from tests.store.runs import EVERYTHING, chat, ids, noise, numbered, run, tool, write_journal
from tests.support.programs import ROOT, eventually, run_python

HANGING_AGENT = """
import sys
from otel_agent import trace_step

@trace_step(kind="tool")
def wait_for_input():
    sys.stdin.read()

@trace_step(kind="agent")
def assistant():
    wait_for_input()

assistant()
"""


def test_the_journal_is_followed_from_where_it_was_left(opened, home, monkeypatch):
    store = opened()
    write_journal(home, run(1, chat()))
    store.add(run(1, chat()))
    store.catch_up()
    assert store.stats(EVERYTHING).spans == 2
    store.close()

    write_journal(home, run(2))
    store, read = opened(), []
    monkeypatch.setattr(
        store._follower, "_add", lambda spans: read.extend(spans) or store._receiver.add(spans)
    )
    store.catch_up()
    assert (read, ids(store)) == (run(2), numbered(1, 2))


def test_a_running_run_becomes_incomplete_when_its_program_dies(opened):
    store = opened()
    with subprocess.Popen([sys.executable, "-c", HANGING_AGENT], stdin=subprocess.PIPE, cwd=ROOT) as program:
        try:
            eventually(lambda: store.catch_up() or store.stats(EVERYTHING).spans == 2)
            store.close()
            store = opened()
            store.catch_up()
            assert store.run("last").run.outcome == "running"
        finally:
            program.kill()
    store.catch_up()
    found = store.run("last").run
    assert (found.outcome, found.open_step) == ("incomplete", "wait_for_input")


def test_changed_prices_apply_to_stored_runs(opened, home, caplog):
    def cost_at(price):
        (home / "prices.toml").write_text(f'["home-made"]\ninput = {price}\noutput = 0\n')
        store.catch_up()
        return store.stats(EVERYTHING).usage.cost_usd

    home.mkdir(exist_ok=True)
    store = opened()
    store.add(run(1, chat("home-made", (1_000_000, 0))))
    assert store.stats(EVERYTHING).usage.cost_usd is None
    assert cost_at(2) == 2
    store.close()
    store = opened()
    assert cost_at(3) == store.run("last").steps[1].cost_usd == 3

    assert cost_at("oops") == 3
    store.close()
    store = opened()
    store.add(run(2, chat("home-made", (1_000_000, 0))))
    assert cost_at("oops") == 3
    assert "prices.toml" in caplog.text
    assert cost_at(1) == 2


@on_duckdb
def test_acknowledged_spans_survive_a_kill_before_their_analysis(opened, home):
    run_python(
        """
        import os, sys
        from pathlib import Path
        from otel_agent.store.opening import open_store
        from tests.store.runs import run, tool

        store = open_store(Path(sys.argv[1]))
        first = run(0, tool(ms=60_000))
        store.add(first[:1])
        store.settle()
        store.add(first[1:] + [span for number in range(1, 30) for span in run(number, tool())])
        os._exit(0)
        """,
        home,
        cwd=ROOT,
    )
    stats = opened().stats(EVERYTHING)
    assert (stats.spans, stats.runs.ok, stats.findings) == (60, 30, {"unusual": 1})


@on_duckdb
def test_a_second_opener_waits_its_turn(store, home):
    store.add(run(1))
    with pytest.raises(StoreUnavailable, match="Another process"):
        open_store(home, wait=0.05)
    closer = threading.Timer(0.2, store.close)
    closer.start()
    with closing(open_store(home, wait=60)) as second:
        assert ids(second) == numbered(1)
    closer.join()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_loses_nothing_that_was_acknowledged(home):
    run_python(
        """
        import resource, sys
        from pathlib import Path
        from otel_agent.store.opening import open_store
        from otel_agent.store.views import StoreUnavailable
        from tests.store.runs import ids, noise, numbered, run, tool

        store = open_store(Path(sys.argv[1]))
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, unlimited[1]))
        kept = []
        for number in range(20):
            try:
                store.add(run(number, tool(result=noise(number, 200_000))))
                kept.append(number)
                store.settle()
                store._engine._fold_log_in()
            except StoreUnavailable:
                pass
        assert 0 < len(kept) < 20, kept
        assert ids(store)
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        store.add(run(99))
        store.close()
        store = open_store(Path(sys.argv[1]))
        assert ids(store) >= numbered(*kept, 99)
        """,
        home,
        cwd=ROOT,
    )


def test_a_file_that_is_no_store_is_refused_untouched(home):
    home.mkdir()
    content = noise(1, 50_000)
    (home / STORE_FILE).write_text(content)
    with pytest.raises(UserError, match="no DuckDB file"):
        open_store(home)
    assert (home / STORE_FILE).read_text() == content


def test_a_store_in_memory_touches_no_file(home):
    with closing(open_store(home, ":memory:")) as store:
        store.catch_up()
        assert not ids(store, user="ann" + "@" + "gmail.com")
    assert not home.exists()


def test_the_store_needs_no_data_frame_library(tmp_path):
    run_python(
        """
        import sys
        from pathlib import Path
        sys.modules.update(numpy=None, pandas=None, pyarrow=None, pytz=None)
        from otel_agent.store.opening import open_store
        from tests.store.runs import chat, everything_in, run

        store = open_store(Path(sys.argv[1]))
        store.add(run(1, chat()))
        assert everything_in(store)["stats"].spans == 2
        """,
        tmp_path / "it's a 資料夾 [*]",
        cwd=ROOT,
    )


@on_duckdb
def test_spans_sent_again_much_later_are_not_kept_twice(opened):
    spans = run(1, chat(), tool())
    for batch in (spans, spans[:2], spans):
        with closing(opened()) as store:
            store.add(batch)
    assert opened()._engine.select("SELECT sum(spans) FROM pieces") == [(3,)]
