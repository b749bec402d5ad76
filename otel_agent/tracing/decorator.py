"""`@trace_step`."""

import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, overload

from otel_agent.tracing.calls import Calls
from otel_agent.tracing.definition import Definition, StepKind
from otel_agent.tracing.generators import GeneratorFunction

F = TypeVar("F", bound="Callable[..., Any] | classmethod[Any, Any, Any]")

_CALLS = "__otel_agent_calls__"


@overload
def trace_step(
    name: str | None = None,
    *,
    kind: StepKind | None = None,
    model: str | None = None,
    provider: str | None = None,
    exclude: Iterable[str] = (),
    max_value_bytes: int | None = None,
    on_error: Literal["raise", "return"] = "raise",
    max_output: int | None = None,
) -> Callable[[F], F]: ...
@overload
def trace_step(
    name: F,
    *,
    kind: StepKind | None = None,
    model: str | None = None,
    provider: str | None = None,
    exclude: Iterable[str] = (),
    max_value_bytes: int | None = None,
    on_error: Literal["raise", "return"] = "raise",
    max_output: int | None = None,
) -> F: ...
def trace_step(
    name: Any = None,
    *,
    kind: StepKind | None = None,
    model: str | None = None,
    provider: str | None = None,
    exclude: Iterable[str] = (),
    max_value_bytes: int | None = None,
    on_error: Literal["raise", "return"] = "raise",
    max_output: int | None = None,
) -> Any:
    """Record each call of a function, coroutine or generator as a step. Use it bare, or with options.

    name: the step's name; the function's by default.
    kind: agent, model, tool, plan, retrieval or step. Giving `model` implies a model step.
    model, provider: for a model step whose arguments and reply do not say.
    exclude: arguments to leave out of the record, or paths into them such as "config.token".
    max_value_bytes: where this step's values are cut; 1 MiB unless configured.
    on_error: "return" gives the caller a short error text, while the step still records the failure.
    max_output: a result longer than this many characters reaches the caller as text, visibly cut.
    """
    if on_error not in ("raise", "return"):
        raise ValueError(f'on_error is {on_error!r}; use "raise" or "return".')
    if max_output is not None and max_output < 1:
        raise ValueError(f"max_output is {max_output}; use a positive number of characters.")
    given_name = name if isinstance(name, str) else None
    shapes_output = on_error == "return" or max_output is not None
    has_options = any((given_name, kind, model, provider, exclude, max_value_bytes, shapes_output))

    def decorate(function: Any) -> Any:
        if isinstance(function, classmethod | staticmethod):
            return type(function)(decorate(function.__func__))
        if isinstance(function, property):
            return function.getter(decorate(function.fget))
        if isinstance(function, type) or not callable(function):
            raise TypeError(
                f"@trace_step takes a function, not a {type(function).__name__}. "
                "Put it directly above the def, below any other decorator."
            )
        if definition_of(function) is not None:
            if not has_options:
                return function
            inner = function.__wrapped__
            function = types.MethodType(inner, function.__self__) if inspect.ismethod(function) else inner
        step_name = given_name or _name_of(function)
        definition = Definition(step_name, kind, model, provider, max_value_bytes, function, exclude)
        if shapes_output and definition.body.endswith("generator"):
            raise ValueError(f"{step_name} is a generator, so on_error and max_output cannot apply to it.")
        calls = Calls(function, definition, on_error == "return", max_output)
        wrapper = _wrap(calls)
        setattr(wrapper, _CALLS, calls)
        return wrapper

    return decorate if name is None or isinstance(name, str) else decorate(name)


def definition_of(function: object) -> Definition | None:
    """The definition of a function that `trace_step` returned, or of a method made from one."""
    calls = getattr(function, _CALLS, None)
    # Another decorator's wrapper copies the attribute, but wraps something else.
    if isinstance(calls, Calls) and getattr(function, "__wrapped__", None) is calls.function:
        return calls.definition
    return None


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _wrap(calls: Calls) -> Any:
    if calls.definition.body.endswith("generator"):
        return GeneratorFunction(calls.function, calls.call_generator)

    def traced(*args: Any, **kwargs: Any) -> Any:
        return calls.call(args, kwargs)

    async def traced_coroutine(*args: Any, **kwargs: Any) -> Any:
        return await calls.call_async(args, kwargs)

    wrapper = traced_coroutine if calls.definition.body == "coroutine" else traced
    return functools.update_wrapper(wrapper, calls.function)
