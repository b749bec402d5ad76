"""Steps that are a `with` block rather than a function."""

from types import TracebackType
from typing import Any

from otel_agent.tracing.definition import Definition, StepKind
from otel_agent.tracing.step import Step

_NOT_GIVEN: Any = object()


class Block:
    """Works with `with` and `async with`."""

    def __init__(self, definition: Definition, input: object = _NOT_GIVEN) -> None:
        self._definition = definition
        self._input = input
        self._open: list[Step] = []

    def __enter__(self) -> Step:
        step = Step(self._definition)
        if self._input is not _NOT_GIVEN:
            step.set_input(self._input)
        step.begin()
        self._open.append(step)
        return step

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        step = self._open.pop()
        step.leave()
        step.end(error)

    async def __aenter__(self) -> Step:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)


def step(
    name: str,
    *,
    kind: StepKind | None = None,
    model: str | None = None,
    provider: str | None = None,
    input: object = _NOT_GIVEN,
    max_value_bytes: int | None = None,
) -> Block:
    """Record a `with` block as a step. The options are those of `trace_step`."""
    return Block(Definition(str(name), kind, model, provider, max_value_bytes), input)
