"""An OpenTelemetry tracer for LLM agents."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otel_agent.control.guards.errors import GuardrailExceeded as GuardrailExceeded
    from otel_agent.control.guards.errors import StepTimeout as StepTimeout
    from otel_agent.control.guards.guard import guard as guard
    from otel_agent.control.marks import run_id as run_id
    from otel_agent.control.planning import progress as progress
    from otel_agent.control.planning import set_plan as set_plan
    from otel_agent.control.replay.errors import IncompleteReplay as IncompleteReplay
    from otel_agent.control.replay.errors import ReplayMismatch as ReplayMismatch
    from otel_agent.control.replay.replayer import replay as replay
    from otel_agent.control.success import expect as expect
    from otel_agent.control.success import score as score
    from otel_agent.control.toolbox import Toolbox as Toolbox
    from otel_agent.export.exporter import AgentSpanExporter as AgentSpanExporter
    from otel_agent.export.masking_exporter import MaskingExporter as MaskingExporter
    from otel_agent.faults import UserError as UserError
    from otel_agent.privacy.settings import Masking as Masking
    from otel_agent.tracing.ambient import carry as carry
    from otel_agent.tracing.blocks import session as session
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
    "GuardrailExceeded": "control.guards.errors",
    "IncompleteReplay": "control.replay.errors",
    "Masking": "privacy.settings",
    "MaskingExporter": "export.masking_exporter",
    "ReplayMismatch": "control.replay.errors",
    "Step": "tracing.step",
    "StepTimeout": "control.guards.errors",
    "Toolbox": "control.toolbox",
    "UserError": "faults",
    "carry": "tracing.ambient",
    "configure": "tracing.configuration",
    "current_step": "tracing.step",
    "expect": "control.success",
    "flush": "tracing.configuration",
    "guard": "control.guards.guard",
    "progress": "control.planning",
    "replay": "control.replay.replayer",
    "run_id": "control.marks",
    "score": "control.success",
    "session": "tracing.blocks",
    "set_plan": "control.planning",
    "setup_logging": "tracing.logs",
    "step": "tracing.blocks",
    "trace_step": "tracing.decorator",
    "turn": "tracing.turns",
}

REPLAY_VARIABLE = "OTEL_AGENT_REPLAY"  # set by `otel-agent replay` for the program that it runs

if REPLAY_VARIABLE in os.environ:
    import_module("otel_agent.control.replay.whole_process").start(os.environ[REPLAY_VARIABLE])

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'otel_agent' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"otel_agent.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
