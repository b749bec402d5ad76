"""What guards, expectations and scores share: naming tools, and marking the run."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from otel_agent.faults import contained
from otel_agent.tracing.configuration import current_recording
from otel_agent.tracing.decorator import definition_of

Tool = str | Callable[..., Any]


def tool_name(tool: object) -> str:
    if isinstance(tool, str):
        return tool
    definition = definition_of(tool)
    # Frameworks' tool objects have a `name`.
    name = definition.name if definition else getattr(tool, "__name__", None) or getattr(tool, "name", None)
    if not isinstance(name, str):
        raise TypeError(f"A {type(tool).__name__} does not name a step; give its name or its function.")
    return name


def tool_names(tools: Iterable[Tool] | Tool) -> list[str]:
    return [tool_name(tools)] if isinstance(tools, str) or callable(tools) else list(map(tool_name, tools))


def run_id() -> str | None:
    """The id of the run that the caller is in, or None outside one and when nothing is traced."""
    context = trace.get_current_span().get_span_context()
    return f"{context.trace_id:032x}" if context.is_valid else None


def record_mark(name: str, attributes: Mapping[str, Any], parent: Context | None = None) -> None:
    """A span of no length, which no guard or replay takes for a step. Its text must be masked already."""
    with contained("marking a run"):
        now = time.time_ns()
        current_recording().tracer.start_span(name, parent, attributes=attributes, start_time=now).end(now)
