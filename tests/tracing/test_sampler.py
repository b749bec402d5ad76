import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from otel_agent.tracing.sampler import quick_sampler


@pytest.mark.parametrize("state", [None, trace.TraceState([("vendor", "7")])])
@pytest.mark.parametrize("flags", [0, 1, 3])
@pytest.mark.parametrize(("span_id", "is_remote"), [(0, False), (5, False), (5, True)])
def test_it_decides_as_the_sdks_default_does(span_id, is_remote, flags, state):
    parent = trace.NonRecordingSpan(trace.SpanContext(9, span_id, is_remote, trace.TraceFlags(flags), state))

    def started(sampler):
        tracer = TracerProvider(sampler, shutdown_on_exit=False).get_tracer("test")
        span = tracer.start_span("child", trace.set_span_in_context(parent), attributes={"given": 1})
        context = span.get_span_context()
        return context.trace_flags, context.trace_state.to_header(), dict(getattr(span, "attributes", {}))

    assert started(quick_sampler()) == started(None)


def test_a_sampler_named_in_the_environment_stands(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    assert not TracerProvider(quick_sampler()).get_tracer("test").start_span("root").is_recording()
