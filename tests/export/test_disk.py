"""Rotation, compression, the size cap, and disks that refuse."""

import os
import random
import shutil
import sys
import time

import pytest

from otel_agent.export.drops import read_drops
from otel_agent.export.journal_reader import read_new, read_trace
from tests.support.exporting import Pipeline, journal_files, journal_names, numbered, script
from tests.support.programs import eventually, run_python

SMALL_CAP = 1 << 20


def compressed(home):
    return [path for path in journal_files(home) if path.suffix == ".gz"]


def fill(pipeline, names):
    """With text that does not compress well."""
    words = random.Random(1)
    for name in names:
        pipeline.emit(
            name, text=" ".join("".join(words.choices("ghijklmnopqrstuv", k=9)) for _ in range(300))
        )


def test_older_files_are_compressed_and_every_reader_copes(home, http_receiver):
    http_receiver.answer = lambda request: 503
    with Pipeline(otlp_endpoint=http_receiver.url, max_journal_bytes=SMALL_CAP) as pipeline:
        (first,) = pipeline.emit("first")
        (batch,) = read_new(home)
        pipeline.emit(*numbered(1200))
        eventually(lambda: len(compressed(home)) > 3)
        http_receiver.answer = lambda request: 200
        assert pipeline.flush()

    assert http_receiver.names == ["first", *numbered(1200)]
    assert [span.name for later in read_new(home, batch.position) for span in later.spans] == numbered(1200)
    assert [span.name for span in read_trace(home, first)] == ["first"]


def test_a_follower_sees_each_span_once_while_files_rotate(home):
    seen, position = [], ""
    with Pipeline(max_journal_bytes=SMALL_CAP) as pipeline:
        for round_number in range(60):
            pipeline.emit(*numbered(50, f"{round_number}-"))
            for batch in read_new(home, position):
                seen += [span.name for span in batch.spans]
                position = batch.position
    assert seen == journal_names(home) and len(seen) == 3000


def test_a_file_is_compressed_once_it_is_an_hour_old(home):
    with Pipeline(max_journal_bytes=SMALL_CAP) as pipeline:
        pipeline.emit(*numbered(200))
    assert compressed(home) == []
    os.utime(journal_files(home)[0], (time.time() - 4000,) * 2)
    with Pipeline(max_journal_bytes=SMALL_CAP) as pipeline:
        pipeline.emit("next")
        eventually(lambda: len(compressed(home)) == 1)


def test_the_cap_removes_the_oldest_and_says_so(home, caplog):
    with Pipeline(max_journal_bytes=SMALL_CAP) as pipeline:
        fill(pipeline, numbered(1000))
        eventually(lambda: sum(map(os.path.getsize, home.glob("traces/*/*.gz"))) < SMALL_CAP)
        assert pipeline.flush()
    assert sum(path.stat().st_size for path in journal_files(home)) <= SMALL_CAP
    kept = journal_names(home)
    assert 200 < len(kept) < 1000 and kept == numbered(1000)[-len(kept) :]
    assert f"Removed {home}" in caplog.text


def test_undelivered_spans_that_the_cap_removes_are_counted(home, http_receiver):
    http_receiver.answer = lambda request: 401
    with Pipeline(otlp_endpoint=http_receiver.url, max_journal_bytes=SMALL_CAP) as pipeline:
        fill(pipeline, numbered(1000))
    assert read_drops(home) == {"size_cap": 1000 - len(journal_names(home))}

    http_receiver.answer = lambda request: 200
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        assert pipeline.flush()
    assert http_receiver.names == journal_names(home)


def test_ten_thousand_short_runs_leave_as_few_files_as_one(home):
    source = """
        from opentelemetry.sdk.trace import TracerProvider
        span = TracerProvider().get_tracer("app").start_span("run")
        span.end()
        for _ in range(int(sys.argv[1])):
            exporter = otel_agent.AgentSpanExporter()
            exporter.export([span])
            exporter.shutdown()
    """
    run_python(script(source), 1)
    after_one = sorted(home.rglob("*"))
    run_python(script(source), 9999)
    assert sorted(home.rglob("*")) == after_one
    assert len(journal_names(home)) == 10_000


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted")
def test_the_folder_may_be_deleted_under_a_running_program(home):
    with Pipeline() as pipeline:
        pipeline.emit("before")
        (batch,) = read_new(home)
        eventually(lambda: shutil.rmtree(home, ignore_errors=True) or not home.exists())
        eventually(lambda: pipeline.emit("after") and journal_files(home))
    assert {span.name for later in read_new(home, batch.position) for span in later.spans} == {"after"}


FILLING_DISK = """
    import resource
    work(0)
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, unlimited[1]))
    assert [work(item) for item in range(1, 200)] == list(range(1, 200))
    print(otel_agent.flush(60))
    resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    work(200)
    otel_agent.flush(60)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize("sends", [True, False])
def test_a_full_disk_is_said_once_and_otlp_still_flows(home, http_receiver, sends):
    done = run_python(script(FILLING_DISK), env=http_receiver.env if sends else {})
    assert done.stderr.count("\n") == 1 and "cannot write its journal" in done.stderr
    assert done.stdout == f"{sends}\n"
    assert len(http_receiver.spans) == (201 if sends else 0)
    assert read_drops(home) == {"disk": 201 - len(journal_names(home))}
    assert read_trace(home, "last")[0].attributes["gen_ai.tool.call.result"] == "200"


def test_a_folder_that_cannot_be_made_is_said_once_and_otlp_still_flows(tmp_path, http_receiver):
    # Permissions do not stop root, but nobody can make a folder inside a file.
    (tmp_path / "file").touch()
    source = """
        with otel_agent.step("slow"):
            for item in range(100):
                work(item)
            time.sleep(1)
        assert otel_agent.flush(60)
    """
    done = run_python(
        script(source), env=http_receiver.env | {"OTEL_AGENT_HOME": str(tmp_path / "file" / "home")}
    )
    assert done.stderr.count("\n") == 1 and "OTEL_AGENT_HOME" in done.stderr
    assert len(http_receiver.spans) == 101


def test_removing_another_endpoints_backlog_does_not_fail_our_flush(home, http_receiver):
    http_receiver.answer = lambda request: 401
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        fill(pipeline, numbered(400))
    with Pipeline(max_journal_bytes=SMALL_CAP) as pipeline:
        pipeline.emit("ours")
        eventually(lambda: read_drops(home) == {"size_cap": 400})
        assert pipeline.flush()
