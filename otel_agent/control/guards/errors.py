"""What a guard raises."""

from dataclasses import dataclass
from typing import Any

from otel_agent.tracing.steering import NotAFailure


@dataclass(frozen=True)
class Spent:
    """What the limits count. The figures include estimates for as many calls as the last two say."""

    steps: int
    tokens: int
    cost_usd: float
    seconds: float
    unpriced_calls: int
    calls_without_usage: int


@dataclass(frozen=True)
class Result:
    """How a model, tool, plan or retrieval step ended. Its value is as recorded: plain data, masked."""

    name: str
    kind: str
    value: Any
    error: str | None


class GuardrailExceeded(NotAFailure, Exception):
    """Leaves a `guard` block whose run was stopped. `reason` is the name of the limit."""

    def __init__(
        self, message: str, reason: str, run_id: str | None, spent: Spent, last_results: list[Result]
    ) -> None:
        # All of them, so that it survives pickling on its way out of a worker process.
        super().__init__(message, reason, run_id, spent, last_results)
        self.message = message
        self.reason = reason
        self.run_id = run_id
        self.spent = spent
        self.last_results = last_results

    def __str__(self) -> str:
        return self.message


class RunStopped(NotAFailure, BaseException):
    """A stop on its way to the `guard` block. It is no `Exception`, so that retry loops let it pass."""


class StepTimeout(TimeoutError):
    """A step outlasted `step_timeout`. The run goes on if the agent handles this."""
