"""A receiver that is down, slow or busy makes delivery late, and does nothing else."""

import time
from contextlib import ExitStack

import pytest

from otel_agent.export import spool
from tests.support.exporting import Pipeline, journal_names, numbered, running, script
from tests.support.programs import eventually, free_port, run_python
from tests.support.receiver import HttpReceiver, Response

TROUBLES = {
    "down": None,
    "slow": Response(503, delay=3),
    "hanging": Response(503, delay=200),
    "429": Response(429, retry_after=30),
    "503": Response(503),
}

# Exit hooks run last first, so this one sees how long ours took.
TIMED_EXIT = """
    import atexit
    atexit.register(lambda: print(time.monotonic() - finished))
    for item in range(300):
        work(item)
    input()
    for item in range(300, 600):
        work(item)
    finished = time.monotonic()
"""


@pytest.mark.parametrize("trouble", TROUBLES)
def test_one_warning_a_quick_exit_and_the_next_process_delivers(home, receiver_type, trouble):
    receiver = receiver_type(lambda request: TROUBLES[trouble], port=free_port())
    with ExitStack() as stack:
        if trouble != "down":
            stack.enter_context(receiver)
        with running(TIMED_EXIT, env=receiver.env) as program:
            warning = (
                program.stderr.readline()
                if trouble == "down"
                else eventually(lambda: receiver.requests) and ""
            )
            program.stdin.write("\n")
            program.stdin.flush()
            assert float(program.stdout.read()) < 2
            warning += program.stderr.read()
            assert program.wait() == 0
    assert warning.count("\n") == 1 and receiver.url in warning and "otel-agent send" in warning
    assert len(journal_names(home)) == 600

    with receiver_type(port=receiver.port) as back:
        run_python(script("otel_agent.configure(); assert otel_agent.flush(60)"), env=back.env)
    assert len({span.span_id for span in back.spans}) == len(back.spans) == 600


def test_the_same_process_delivers_once_the_receiver_is_back(receiver_type, monkeypatch, caplog):
    receiver = receiver_type(port=free_port())
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", receiver.protocol)
    with Pipeline(otlp_endpoint=receiver.url) as pipeline:
        pipeline.emit(*numbered(100))
        eventually(lambda: caplog.records)
        with receiver:
            eventually(lambda: receiver.names == numbered(100))
            assert pipeline.flush()


def test_steps_do_not_wait_for_a_hanging_receiver_and_flush_keeps_its_deadline(home, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "200")
    receiver.answer = lambda request: Response(503, delay=200)
    with Pipeline() as pipeline:
        pipeline.emit("first")
        eventually(lambda: receiver.requests)
        pipeline.emit(*numbered(2000))
        assert (len(journal_names(home)), len(receiver.requests)) == (2001, 1)

        started = time.monotonic()
        assert not pipeline.flush(300)
        assert not pipeline.flush(0)
        assert 0.3 <= time.monotonic() - started < 1.5


def test_a_flush_ends_while_other_threads_go_on_recording(http_receiver):
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        http_receiver.answer = lambda request: pipeline.emit("more") and 200
        pipeline.emit("first")
        assert pipeline.flush()
        assert http_receiver.names[0] == "first"
        http_receiver.answer = lambda request: 200


def test_spans_go_only_where_they_were_recorded_for(http_receiver):
    with Pipeline() as pipeline:
        pipeline.emit("for nobody")
    with HttpReceiver(lambda request: 401) as other:
        with Pipeline(otlp_endpoint=other.url) as pipeline:
            pipeline.emit("for the other")
        with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
            pipeline.emit("for this one")
            assert pipeline.flush()
    assert http_receiver.names == ["for this one"]


def test_with_the_journal_off_spans_go_from_memory(home, receiver):
    with Pipeline(journal=False) as pipeline:
        pipeline.emit(*numbered(5000))
        assert pipeline.flush()
    assert receiver.names == numbered(5000)
    assert not home.exists()


def test_memory_is_bounded_and_its_losses_are_reported(http_receiver, monkeypatch, caplog):
    monkeypatch.setattr(spool, "MOST_BYTES", 20_000)
    http_receiver.answer = lambda request: 503
    with Pipeline(otlp_endpoint=http_receiver.url, journal=False) as pipeline:
        pipeline.emit(*numbered(200))
        http_receiver.answer = lambda request: 200
        assert not pipeline.flush()
    assert 0 < len(http_receiver.names) < 200
    assert caplog.text.count("losing spans") == 1
