"""Testing agents: the `agent_runs` fixture and `agent_replay` marker, and `capture_runs` without pytest."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otel_agent.testing.runs import Runs, capture_runs
else:

    def __getattr__(name: str) -> object:
        # pytest imports this package in every project, so nothing loads before it is used.
        if name not in __all__:
            raise AttributeError(f"module 'otel_agent.testing' has no attribute {name!r}")
        return getattr(import_module("otel_agent.testing.runs"), name)


__all__ = ["Runs", "capture_runs"]
