"""Following the journal, finding a run in it, and removing runs from it."""

import time

import pytest
from opentelemetry import trace

from otel_agent.export.backlog import backlogs
from otel_agent.export.journal_pruning import remove_traces
from otel_agent.export.journal_reader import end_position, read_new, read_trace, writer_is_alive
from otel_agent.faults import UserError
from tests.support.exporting import Pipeline, journal_files, journal_names, numbered
from tests.support.programs import eventually


def names_after(home, position=""):
    return [span.name for batch in read_new(home, position) for span in batch.spans]


def record(*names, **options):
    with Pipeline(**options) as pipeline:
        return pipeline.emit(*names)


def append(home, line):
    with journal_files(home)[-1].open("ab") as file:
        file.write(line)


def test_a_missing_folder_is_empty(home):
    assert names_after(home, end_position(home)) == []
    assert remove_traces(home, ["a" * 32]) == 0
    with pytest.raises(UserError, match="has no runs"):
        read_trace(home, "last")
    assert not home.exists()


@pytest.mark.parametrize("writer", ["imported", "", "../../etc.x", "local-0.unknown"])
def test_an_unknown_writer_is_not_alive(home, writer):
    with Pipeline() as pipeline:
        pipeline.emit("step")
        assert not writer_is_alive(home, writer)


def test_following_from_the_end_with_two_writers(home):
    with Pipeline() as one, Pipeline() as two:
        one.emit("old")
        position = end_position(home)
        assert list(read_new(home, position)) == []
        one.emit("one")
        two.emit("two")
    assert sorted(names_after(home, position)) == ["one", "two"]


def test_a_damaged_line_costs_only_itself(home, caplog):
    record("before")
    append(home, b'\xff\x00 junk\n{"v":1}\n\n' + b"[" * 100_000 + b"\n")
    record("after")
    (batch,) = read_new(home)
    assert ([span.name for span in batch.spans], batch.damaged) == (["before", "after"], 3)
    assert "not a span" in caplog.text


def test_a_damaged_compressed_file_costs_only_itself(home, caplog):
    record(*numbered(1200), max_journal_bytes=1 << 20)
    oldest = journal_files(home)[0]
    oldest.write_bytes(oldest.read_bytes()[:200])
    assert 1000 < len(names_after(home)) < 1200
    assert oldest.name in caplog.text


def test_a_file_that_the_user_adds_is_read_and_pruned(home, tmp_path):
    kept, unwanted = record("kept", "unwanted", home=tmp_path / "other")
    (home / "traces" / "laptop").mkdir(parents=True)
    without_last_newline = journal_files(tmp_path / "other")[0].read_bytes().rstrip()
    (home / "traces" / "laptop" / "monday.jsonl").write_bytes(without_last_newline)
    assert names_after(home) == ["kept", "unwanted"]
    assert remove_traces(home, [unwanted]) == 1
    assert names_after(home) == ["kept"] == [span.name for span in read_trace(home, kept)]


def test_a_newer_format_is_refused_untouched(home, http_receiver, caplog):
    http_receiver.answer = lambda request: 401
    (run,) = record("before", otlp_endpoint=http_receiver.url)
    append(home, b'{"v":2,"trace_id":"%s","shape":"unknown"}\n' % run.encode())
    (path,) = journal_files(home)
    content = path.read_bytes()
    record("elsewhere")

    seen, position = [], ""
    for _ in range(2):
        with pytest.raises(UserError, match=r"newer otel-agent.*Upgrade"):
            for batch in read_new(home, position):
                seen += [span.name for span in batch.spans]
                position = batch.position
    assert sorted(seen) == ["before", "elsewhere"]
    with pytest.raises(UserError, match="newer otel-agent"):
        read_trace(home, run)
    with pytest.raises(UserError, match="newer otel-agent"):
        remove_traces(home, [run])
    http_receiver.answer = lambda request: 200
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        assert not pipeline.flush()
    assert http_receiver.names == ["before"] and "newer otel-agent" in caplog.text
    assert path.read_bytes() == content


def test_finding_a_run(home):
    with Pipeline() as pipeline:
        runs = pipeline.emit(*numbered(17))
        with pipeline.tracer.start_as_current_span("root"):
            pipeline.emit("child")
        now, scored = time.time_ns(), trace.SpanContext(int(runs[0], 16), 1, True, trace.TraceFlags(1))
        parent = trace.set_span_in_context(trace.NonRecordingSpan(scored))
        pipeline.tracer.start_span("score", parent, start_time=now).end(now)

    assert [span.name for span in read_trace(home, "last")] == ["root", "child"]
    assert [span.name for span in read_trace(home, runs[0][:10].upper())] == ["s0", "score"]
    starts = [run[0] for run in runs]
    for ref, problem in [
        (max(starts, key=starts.count), "Several"),
        ("0" * 32, "no run"),
        ("x", "not a run id"),
    ]:
        with pytest.raises(UserError, match=problem):
            read_trace(home, ref)


def test_removing_runs_gives_space_back_and_keeps_every_readers_place(home, http_receiver):
    with Pipeline(otlp_endpoint=http_receiver.url, max_journal_bytes=1 << 20) as pipeline:
        runs = pipeline.emit(*numbered(1000))
        assert pipeline.flush()
        position = end_position(home)
        http_receiver.answer = lambda request: 401
        runs += pipeline.emit("unsent and removed", "unsent")
    before = sum(path.stat().st_size for path in journal_files(home))

    assert remove_traces(home, runs[:300] + runs[300::2]) == 651
    assert journal_names(home) == [*numbered(1000)[301::2], "unsent"]
    assert sum(path.stat().st_size for path in journal_files(home)) < before * 0.7
    assert names_after(home, position)[-1] == "unsent"
    assert [backlog.spans for backlog in backlogs(home)] == [1]

    http_receiver.answer = lambda request: 200
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        pipeline.emit("later")
        assert eventually(pipeline.flush)
    assert sorted(http_receiver.names[1000:]) == ["later", "unsent"]


def test_removing_a_run_from_the_file_that_is_being_written(home):
    with Pipeline() as pipeline:
        _, unwanted = pipeline.emit("before", "private")
        assert remove_traces(home, [unwanted]) == 1
        pipeline.emit("after")
    (batch,) = read_new(home)
    assert ([span.name for span in batch.spans], batch.damaged) == (["before", "after"], 0)
    assert b"private" not in journal_files(home)[0].read_bytes()


def test_a_follower_misses_nothing_after_the_newest_file_was_pruned_empty(home):
    runs = record(*numbered(200), max_journal_bytes=1 << 20)
    position = end_position(home)
    remove_traces(home, runs[1:])
    record("later", max_journal_bytes=1 << 20)
    assert names_after(home, position) == ["later"]
