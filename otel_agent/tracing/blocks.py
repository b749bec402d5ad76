"""Steps that are a `with` block rather than a function, and sessions."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any

from otel_agent.tracing.ambient import Ambient, ambient, surrounded_by
from otel_agent.tracing.definition import Definition, StepKind
from otel_agent.tracing.held_blocks import hold, restore_lost_blocks
from otel_agent.tracing.step import Step

_NOT_GIVEN: Any = object()

# A block is defined anew each time it runs, and its definition keeps its masked name.
_definition = functools.lru_cache(maxsize=256)(Definition)


class Block:
    """Works with `with` and `async with`."""

    def __init__(self, definition: Definition, input: object = _NOT_GIVEN) -> None:
        self._definition = definition
        self._input = input
        self._open: list[tuple[Step, Callable[[], None]]] = []

    def __enter__(self) -> Step:
        step = Step(self._definition)
        if self._input is not _NOT_GIVEN:
            step.set_input(self._input)
        step.begin()
        self._open.append((step, hold(sys._getframe(1))))
        return step

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        step, release = self._open.pop()
        release()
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
    return Block(_definition(str(name), kind, model, provider, max_value_bytes), input)


@contextmanager
def session(id: object, user: object = None) -> Iterator[None]:
    """Tag the steps inside with a conversation's id, and optionally its user's."""
    restore_lost_blocks()
    outer = ambient.get()
    inner = Ambient(
        outer.session if id is None else str(id), outer.user if user is None else str(user), outer.steerers
    )
    with surrounded_by(inner):
        release = hold(sys._getframe(2))
        try:
            yield
        finally:
            release()
