"""The tracer provider that we make where the application has none."""

import os
import sys
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider

from otel_agent.spans import names
from otel_agent.tracing.ids import IndependentIds
from otel_agent.tracing.relay import relay
from otel_agent.tracing.sampler import quick_sampler
from otel_agent.tracing.shield import shield


class _OurProvider(TracerProvider):
    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        super().add_span_processor(span_processor)
        if span_processor is not relay:
            shield(self)


def is_absent(provider: trace.TracerProvider) -> bool:
    return isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def is_the_applications(provider: trace.TracerProvider) -> bool:
    return not is_absent(provider) and not isinstance(provider, _OurProvider)


def our_provider(found: trace.TracerProvider, service_name: str | None, install: bool) -> TracerProvider:
    """`found` itself if it is ours and has this service's name, since a provider cannot be renamed."""
    resource = Resource.create({names.SERVICE_NAME: service_name} if service_name else {})
    if str(resource.attributes.get(names.SERVICE_NAME)).startswith("unknown_service"):
        resource = resource.merge(Resource({names.SERVICE_NAME: _script_name()}))
    service = resource.attributes[names.SERVICE_NAME]
    if isinstance(found, TracerProvider) and found.resource.attributes[names.SERVICE_NAME] == service:
        return found
    provider = _OurProvider(
        quick_sampler(),
        resource,
        id_generator=IndependentIds(),
        span_limits=_limits(),
        shutdown_on_exit=False,
    )
    if install and isinstance(found, trace.ProxyTracerProvider):
        trace.set_tracer_provider(provider)
    return provider


def _limits() -> SpanLimits:
    # Some instrumentors flatten a conversation into hundreds of attributes, and the SDK's limit of 128
    # would then drop the model and the token counts.
    def unless_set(*variables: str) -> int | None:
        return None if any(variable in os.environ for variable in variables) else 10_000

    return SpanLimits(
        max_span_attributes=unless_set("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT"),
        max_events=unless_set("OTEL_SPAN_EVENT_COUNT_LIMIT"),
    )


def _script_name() -> str:
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    return name if name and not name.startswith("-") else "agent"
