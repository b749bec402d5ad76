"""The exporter on any provider, and what its journal lines hold."""

import enum
import gc
import os
import stat
import subprocess
import sys
import weakref

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler

from otel_agent import AgentSpanExporter
from otel_agent.export.journal_reader import read_trace
from otel_agent.export.processor import AgentSpanProcessor
from otel_agent.privacy.marks import Masked
from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_encode import to_request
from tests.support import corpus
from tests.support.exporting import PATIENT, Pipeline, journal_files, journal_lines, journal_names, script
from tests.support.programs import eventually, run_python


@pytest.mark.parametrize("processor", [SimpleSpanProcessor, BatchSpanProcessor, AgentSpanProcessor])
def test_works_under_any_processor(processor, home, http_receiver):
    exporter = AgentSpanExporter(otlp_endpoint=http_receiver.url)
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor(exporter))
    provider.get_tracer("app").start_span("查詢天氣", attributes={"city": "臺北市"}).end()

    assert provider.force_flush() and exporter.force_flush(PATIENT)
    provider.shutdown()
    assert http_receiver.names == ["查詢天氣"]
    assert '"city":"臺北市"' in journal_files(home)[0].read_text("utf-8")


def test_a_batch_processors_last_spans_are_delivered_at_exit(http_receiver):
    source = """
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        provider = TracerProvider()
        exporter = otel_agent.AgentSpanExporter()
        provider.add_span_processor(BatchSpanProcessor(exporter))
        provider.get_tracer("app").start_span("first").end()
        assert provider.force_flush() and exporter.force_flush()
        provider.get_tracer("app").start_span("last").end()
    """
    run_python(script(source), env=http_receiver.env)
    assert http_receiver.names == ["first", "last"]


def test_the_journal_and_the_wire_hold_what_the_stock_encoder_would_send(home, http_receiver):
    exporter, stock = AgentSpanExporter(otlp_endpoint=http_receiver.url), InMemorySpanExporter()
    resource = Resource({"service.name": "app", "zones": ["a", "b"]}, "https://example.com/resource")
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.add_span_processor(SimpleSpanProcessor(stock))
    remote = trace.SpanContext(7, 9, True, trace.TraceFlags(1), trace.TraceState([("vendor", "x")]))
    span = provider.get_tracer("lib", "1.2", "https://example.com/scope", {"tier": 1}).start_span(
        "call",
        trace.set_span_in_context(trace.NonRecordingSpan(remote)),
        trace.SpanKind.CLIENT,
        {"text": "x", "count": -3, "share": 0.5, "flag": False, "list": [1, 2], "empty": []},
        [trace.Link(remote, {"why": "retry"})],
    )
    span.add_event("note", {"level": 2})
    span.set_status(trace.StatusCode.ERROR, "it broke")
    span.end()
    assert exporter.force_flush(PATIENT)
    provider.shutdown()

    (expected,) = decode_protobuf(encode_spans(stock.get_finished_spans()).SerializeToString()).spans
    (recorded,) = read_trace(home, "last")
    assert http_receiver.spans == [recorded]
    assert recorded.flags == recorded.links[0].flags == 0x301
    assert recorded.links[0].trace_state == "vendor=x"
    # Some releases of the stock encoder leave these out.
    expected.flags, expected.links[0].flags, expected.links[0].trace_state = 0x301, 0x301, "vendor=x"
    assert recorded == expected


@pytest.mark.parametrize("folder", corpus.FOLDERS, ids=str)
def test_other_emitters_spans_survive_encoding(folder):
    spans = corpus.spans(folder)
    assert decode_protobuf(to_request(spans).SerializeToString()).spans == spans


class Colour(enum.StrEnum):
    RED = "red"


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


def test_awkward_values_cost_nothing_else(home, receiver):
    values = {
        "half": ("a\ud83d", "a\ufffd"),
        "nan": (float("nan"), "NaN"),
        "huge": (2**64, "18446744073709551616"),
        "bytes": (b"ok\xff", "ok\\xff"),
        "masked": ([Masked("done")], ["done"]),
        "enum": (Colour.RED, "red"),
        "map": ({"k\udc00": (float("-inf"), None, {})}, {"k\ufffd": ["-Infinity", None, {}]}),
    }
    with Pipeline() as pipeline:
        pipeline.emit("before")
        pipeline.emit("odd\ud83d", **{key: given for key, (given, _) in values.items()})
        pipeline.emit("worse", deep=nested(200), vast=10**5000, **{"key\ud83d": 1})
        assert pipeline.flush()

    assert journal_names(home) == receiver.names == ["before", "odd\ufffd", "worse"]
    assert receiver.spans[1].attributes == {key: kept for key, (_, kept) in values.items()}
    assert "nested too deeply" in str(receiver.spans[2].attributes["deep"])


def test_listeners_the_journal_and_the_wire_get_masked_spans(home, http_receiver):
    key = "sk-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL"
    heard = []
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        pipeline.exporter.listeners.append(heard.append)
        with pipeline.tracer.start_as_current_span("call", attributes={"text": key, "raw": key.encode()}):
            pipeline.processor.announce_open_spans()
        assert pipeline.flush()

    assert heard == http_receiver.spans
    assert len(list(journal_lines(home))) == 2
    assert key not in str(heard) + journal_files(home)[0].read_text("utf-8")


def test_nothing_is_created_until_a_span_ends(home, http_receiver):
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        assert pipeline.flush()
    assert not home.exists()
    assert http_receiver.requests == []


def test_without_an_endpoint_no_network_code_is_loaded():
    source = """
        work(1)
        assert otel_agent.flush()
        print([name for name in ("google.protobuf", "urllib3", "grpc") if name in sys.modules])
    """
    assert run_python(script(source)).stdout.strip() == "[]"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_the_folder_is_private_and_ignored_by_git(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    with Pipeline(tmp_path / "data") as pipeline:
        pipeline.emit("step")
    for path in (tmp_path / "data", *journal_files(tmp_path / "data")):
        assert stat.S_IMODE(os.stat(path).st_mode) & 0o077 == 0
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""


def test_spans_that_are_not_sampled_are_not_recorded(home):
    provider = TracerProvider(StaticSampler(Decision.RECORD_ONLY), shutdown_on_exit=False)
    provider.add_span_processor(AgentSpanProcessor(AgentSpanExporter()))
    provider.get_tracer("app").start_span("ended").end()
    with provider.get_tracer("app").start_as_current_span("open"):
        provider.shutdown()
    assert not home.exists()


def test_a_span_that_is_never_ended_is_not_kept_in_memory(home):
    with Pipeline() as pipeline:
        forgotten = weakref.ref(pipeline.tracer.start_span("forgotten"))
        eventually(lambda: gc.collect() >= 0 and forgotten() is None)
    assert [line["end_time_unix_nano"] for line in journal_lines(home)] == [None]


def test_a_span_after_shutdown_still_reaches_the_journal(home):
    with Pipeline() as pipeline:
        pipeline.emit("early")
    pipeline.emit("late")
    assert journal_names(home) == ["early", "late"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
def test_spans_may_end_in_signal_handlers_and_finalizers(home):
    source = """
        import gc, itertools, signal
        from opentelemetry import trace
        otel_agent.configure(max_journal_bytes=256 << 20)
        tracer, ended = trace.get_tracer("app"), itertools.count()

        def emit(*_):
            tracer.start_span("step", attributes={"text": "x " * 500}).end()
            next(ended)

        class Cycle:
            def __init__(self):
                self.me = self
            __del__ = emit

        def on_alarm(*_):
            emit()
            signal.setitimer(signal.ITIMER_REAL, 0.0003)

        emit()
        gc.set_threshold(7)
        signal.signal(signal.SIGALRM, on_alarm)
        on_alarm()
        for _ in range(7000):
            Cycle()
            emit()
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        gc.collect()
        print(next(ended))
    """
    ended = int(run_python(script(source)).stdout)
    assert len(journal_files(home)) > 1
    assert len(journal_names(home)) == ended > 14_000
