"""An OpenTelemetry tracer for LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otel_agent.export.exporter import AgentSpanExporter as AgentSpanExporter
    from otel_agent.privacy.settings import Masking as Masking
    from otel_agent.tracing.ambient import carry as carry
    from otel_agent.tracing.ambient import session as session
    from otel_agent.tracing.blocks import step as step
    from otel_agent.tracing.configuration import configure as configure
    from otel_agent.tracing.configuration import flush as flush
    from otel_agent.tracing.decorator import trace_step as trace_step
    from otel_agent.tracing.logs import setup_logging as setup_logging
    from otel_agent.tracing.step import Step as Step
    from otel_agent.tracing.step import current_step as current_step
    from otel_agent.tracing.turns import turn as turn

# Each name loads on first use, so the command line does not pay for the OpenTelemetry SDK.
_MODULES = {
    "AgentSpanExporter": "export.exporter",
    "Masking": "privacy.settings",
    "Step": "tracing.step",
    "carry": "tracing.ambient",
    "configure": "tracing.configuration",
    "current_step": "tracing.step",
    "flush": "tracing.configuration",
    "session": "tracing.ambient",
    "setup_logging": "tracing.logs",
    "step": "tracing.blocks",
    "trace_step": "tracing.decorator",
    "turn": "tracing.turns",
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'otel_agent' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"otel_agent.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
