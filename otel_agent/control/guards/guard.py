"""`guard()`: as a block and as a decorator."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from types import TracebackType
from typing import Any, TypeVar, cast

from otel_agent.control.guards.guarded_run import GuardedRun
from otel_agent.control.guards.limits import Limits
from otel_agent.control.marks import Tool, tool_name, tool_names
from otel_agent.spans import names
from otel_agent.tracing.ambient import ambient
from otel_agent.tracing.decorator import definition_of
from otel_agent.tracing.flow import Flow
from otel_agent.tracing.generators import GeneratorFunction, follow, follow_async
from otel_agent.tracing.held_blocks import hold, restore_lost_blocks

F = TypeVar("F", bound=Callable[..., Any])


def guard(
    *,
    max_steps: int | None = None,
    max_calls: Mapping[Any, int] | None = None,
    max_repeats: int | None = None,
    allow_repeats: Iterable[Tool] | Tool = (),
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_duration: float | None = None,
    step_timeout: float | None = None,
    same_thread: Iterable[Tool] | Tool = (),
    warn_only: bool = False,
) -> "Guard":
    """Limit a run, as a `with` block or a decorator. A stop leaves it as `GuardrailExceeded`.

    max_steps: how many model, tool, plan and retrieval steps may start.
    max_calls: the same for single tools, such as {"search": 5}.
    max_repeats: how often one call, or a cycle of calls, may be made in a row with the same outcome.
    allow_repeats: tools that the loop rule passes over, here and in findings.
    max_tokens, max_cost, max_duration: tokens, dollars and seconds, past which no step starts.
    step_timeout: seconds after which a step's caller gets `StepTimeout`.
    same_thread: steps that `step_timeout` leaves on their caller's thread and task. Sync ones then run on.
    warn_only: log and record what would be stopped, and stop nothing.
    """
    if not isinstance(max_calls, Mapping | None):
        raise TypeError(f'max_calls is {max_calls!r}; give a limit for each tool, such as {{"search": 5}}.')
    return Guard(
        Limits(
            max_steps=max_steps,
            max_calls={tool_name(tool): calls for tool, calls in (max_calls or {}).items()},
            max_repeats=max_repeats,
            allow_repeats=frozenset(tool_names(allow_repeats)),
            max_tokens=max_tokens,
            max_cost=max_cost,
            max_duration=max_duration,
            step_timeout=step_timeout,
            same_thread=frozenset(tool_names(same_thread)),
            warn_only=warn_only,
        )
    )


class Guard:
    """Each use starts from nothing, so one guard can serve many runs, at once too."""

    def __init__(self, limits: Limits, name: str = names.GUARD_SPAN) -> None:
        self._limits = limits
        self._name = name
        self._open: dict[Any, Callable[[], None]] = {}

    def __enter__(self) -> GuardedRun:
        restore_lost_blocks()
        run = GuardedRun(self._limits, self._name)
        self._open[run] = hold(sys._getframe(1))
        return run

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # A generator that holds the block may be closed from a context that never saw it.
        mine = next(run for run in reversed([*self._open, *ambient.get().steerers]) if run in self._open)
        self._open.pop(mine)()
        mine.close(error)

    async def __aenter__(self) -> GuardedRun:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        if isinstance(function, classmethod | staticmethod):
            return cast(F, type(function)(self(function.__func__)))
        limits, name = self._limits, self._name
        if definition_of(function) is None:
            name = str(getattr(function, "__name__", name))

        def guarded(*args: Any, **kwargs: Any) -> Any:
            with Guard(limits, name):
                result = function(*args, **kwargs)
                # Behind another decorator, an async function's work is yet to happen.
                return finished_later(result) if inspect.iscoroutine(result) else result

        async def finished_later(coroutine: Any) -> Any:
            with Guard(limits, name):
                return await coroutine

        async def guarded_coroutine(*args: Any, **kwargs: Any) -> Any:
            with Guard(limits, name):
                return await function(*args, **kwargs)

        def guarded_generator(*args: Any, **kwargs: Any) -> Any:
            flow = _GuardedFlow(limits, name, functools.partial(function, *args, **kwargs))
            return (follow if inspect.isgeneratorfunction(function) else follow_async)(cast(Any, None), flow)

        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            return cast(F, GeneratorFunction(function, guarded_generator))
        wrapper = guarded_coroutine if inspect.iscoroutinefunction(function) else guarded
        return cast(F, functools.update_wrapper(wrapper, function))


class _GuardedFlow(Flow):
    """Holds a guard around a generator's own code, and not around its caller's between the items."""

    _run: GuardedRun | None = None

    def __init__(self, limits: Limits, name: str, make_generator: Callable[[], Any]) -> None:
        super().__init__()
        self._limits, self._name, self._make_generator = limits, name, make_generator

    def open(self, inner: Any) -> Any:
        with self._place:
            self._run = GuardedRun(self._limits, self._name)
            try:
                return self._make_generator()
            except BaseException as error:
                self.finish(error)
                raise

    def finish(self, error: BaseException | None = None, early: bool = False) -> None:
        run, self._run = self._run, None
        if run is not None:
            with self._place.copy():
                run.close(GeneratorExit() if early else error)
