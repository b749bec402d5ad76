"""The SDK's default sampler, with a short cut for the usual case."""

import os
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.environment_variables import OTEL_TRACES_SAMPLER
from opentelemetry.sdk.trace.sampling import DEFAULT_ON, Decision, Sampler, SamplingResult
from opentelemetry.trace import DEFAULT_TRACE_STATE, TraceFlags, get_current_span

_SAMPLED = SamplingResult(Decision.RECORD_AND_SAMPLE)


class _QuickDefault(Sampler):
    def should_sample(self, parent_context: Context | None, *args: Any, **kwargs: Any) -> SamplingResult:
        parent = get_current_span(parent_context).get_span_context()
        if parent and parent.trace_flags & TraceFlags.SAMPLED and parent.trace_state is DEFAULT_TRACE_STATE:
            return _SAMPLED
        return DEFAULT_ON.should_sample(parent_context, *args, **kwargs)

    def get_description(self) -> str:
        default: Sampler = DEFAULT_ON
        return default.get_description()


def quick_sampler() -> Sampler | None:
    """None where the SDK is to choose."""
    # In older SDKs a span gets only the attributes that its sampler hands back, so no result can be shared.
    echoes_attributes = DEFAULT_ON.should_sample(None, 1, "", attributes={"probe": 1}).attributes
    return None if echoes_attributes or OTEL_TRACES_SAMPLER in os.environ else _QuickDefault()
