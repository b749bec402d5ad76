"""What the tracer must do for masking to see a whole secret, or for others' exporters to see none."""

import dataclasses
import gc
import weakref

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_agent
from otel_agent import MaskingExporter, trace_step
from otel_agent.privacy.marks import WITHHELD, without_fingerprints
from tests.privacy.private_values import EMAIL, KEY, PROSE
from tests.support.programs import run_python


@dataclasses.dataclass
class Config:
    region: str
    handle: str


def provider_for(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider


def test_a_path_is_left_out_of_objects_dicts_and_lists(recorded):
    @trace_step(exclude=["config.handle", "rows.owner.name", "options.hint", "config.absent.part"])
    def work(config, rows, **options):
        return config.handle, rows[0]["owner"]["name"]

    rows = [{"owner": {"name": "Ann", "id": 1}}, 7]

    assert work(Config("eu", "h"), rows, hint="x", limit=2) == ("h", "Ann")
    assert recorded.input("work") == {
        "config": {"region": "eu"},
        "rows": [{"owner": {"id": 1}}, 7],
        "limit": 2,
    }


def test_a_path_must_start_at_a_parameter():
    with pytest.raises(ValueError, match="exclude names 'confg'"):
        trace_step(exclude=["confg.handle"])(lambda config: None)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([KEY[:30], f"{KEY[30:]} for {EMAIL}"], ["[masked:api_key]", " for [masked:email]"]),
        (["", "", KEY[:30], KEY[30:]], ["", "", "[masked:api_key]", ""]),
        (["to", f"to {EMAIL[:9]}", f"to {EMAIL}."], ["to", "to [masked:email]", "to [masked:email]."]),
        ([["text", KEY[:9]], ["text", KEY[9:]]], [["text", "[masked:api_key]"], ["text", ""]]),
        ([EMAIL, "bo@example.com"], ["[masked:email]", "[masked:email]"]),
    ],
    ids=["beside another", "after empty pieces", "snapshots", "pairs", "separate values"],
)
def test_no_piece_of_a_stream_keeps_part_of_a_secret(recorded, pieces, expected):
    @trace_step
    def speak():
        yield from pieces

    assert list(speak()) == pieces
    assert without_fingerprints(repr(recorded.output("speak"))) == repr(expected)


def test_the_applications_exporter_gets_other_spans_masked_and_otherwise_whole():
    exporter = InMemorySpanExporter()
    provider = provider_for(exporter)
    otel_agent.configure(tracer_provider=provider)

    span = provider.get_tracer("other").start_span("GET /", attributes={"to": EMAIL, "sizes": (1, 2)})
    span.add_event("retry", {"attempt": 2, "to": EMAIL}, timestamp=5)
    span.set_status(trace.StatusCode.ERROR, f"no {EMAIL}")
    span.end(end_time=9)

    [got] = exporter.get_finished_spans()
    [event] = got.events
    seen = dict(got.attributes), event.name, dict(event.attributes), got.status.description
    assert without_fingerprints(repr(seen)) == repr(
        (
            {"sizes": (1, 2), "to": "[masked:email]"},
            "retry",
            {"attempt": 2, "to": "[masked:email]"},
            "no [masked:email]",
        )
    )
    assert (got.name, got.end_time, event.timestamp, got.status.is_ok) == ("GET /", 9, 5, False)


def test_with_capture_off_the_applications_exporter_keeps_counts_only():
    exporter = InMemorySpanExporter()
    provider = provider_for(exporter)
    otel_agent.configure(tracer_provider=provider, capture_content=False)

    given = {"input.value": PROSE, "gen_ai.usage.input_tokens": 7}
    provider.get_tracer("other").start_span("chat", attributes=given).end()

    assert exporter.get_finished_spans()[0].attributes == given | {"input.value": WITHHELD}


def test_a_masked_span_is_freed_without_a_collection():
    provider = provider_for(InMemorySpanExporter())
    otel_agent.configure(tracer_provider=provider)
    gc.disable()
    try:
        span = provider.get_tracer("other").start_span("work")
        span.end()
        span = weakref.ref(span)
        assert span() is None
    finally:
        gc.enable()


def test_a_masking_exporter_masks_trace_state():
    exporter = InMemorySpanExporter()
    state = trace.TraceState([("vendor", KEY), ("other", "1")])
    remote = trace.SpanContext(1, 2, True, trace.TraceFlags(1), state)
    parent = trace.set_span_in_context(trace.NonRecordingSpan(remote))

    tracer = provider_for(MaskingExporter(exporter)).get_tracer("other")
    tracer.start_span("work", parent, links=[trace.Link(remote)]).end()

    [got] = exporter.get_finished_spans()
    for context in (got.context, got.parent, got.links[0].context):
        assert without_fingerprints(context.trace_state.to_header()) == "vendor=[masked:api_key],other=1"


def test_logs_keep_their_arguments_where_tracing_is_disabled():
    source = """
        import logging, otel_agent
        otel_agent.configure()
        otel_agent.setup_logging()
        logging.info("asking for %s", "Taipei")
    """
    assert "asking for Taipei" in run_python(source, env={"OTEL_SDK_DISABLED": "true"}).stderr
