"""Calling tools by the name that a model asks for, without letting its mistakes end the conversation."""

import dataclasses
import datetime
import enum
import functools
import inspect
import re
import types
import typing
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from otel_agent.analysis.wording import safe_line
from otel_agent.control.marks import tool_name
from otel_agent.tracing.decorator import definition_of, trace_step
from otel_agent.tracing.values.families import lineage

F = TypeVar("F", bound=Callable[..., Any])

_JSON_TYPES = (str, int, float, bool, list, dict, types.NoneType, Any, typing.Union, types.UnionType)
_WRITTEN_AS_JSON = (tuple, set, datetime.datetime, datetime.date, datetime.time, uuid.UUID)


class UnknownTool(LookupError):
    """Recorded on the step; the caller gets its text."""


class BadArguments(TypeError):
    """Recorded on the step; the caller gets its text."""


class Toolbox:
    """Tools by name. Give it functions, a list of them, or a dict from name to function.

    A function that is not a step yet becomes a tool with `on_error="return"`.
    """

    def __init__(
        self, *tools: Callable[..., Any] | Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]
    ) -> None:
        self._tools: dict[str, _Tool] = {}
        for given in tools:
            if isinstance(given, Mapping):
                for name, function in given.items():
                    self.add(function, name)
            else:
                for function in [given] if callable(given) else given:
                    self.add(function)

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    def add(self, function: F, name: str | None = None) -> F:
        """Also works as a decorator."""
        name = name or tool_name(function)
        if name in self._tools:
            raise ValueError(f"The toolbox has a tool called {name} already; give this one another name.")
        # Another decorator may be around the step, which must not be recorded twice.
        is_a_step = definition_of(inspect.unwrap(function, stop=definition_of)) is not None
        traced = function if is_a_step else trace_step(name, kind="tool", on_error="return")(function)
        self._tools[name] = _Tool(name, traced)
        return function

    def call(self, call: Any, arguments: Any = None) -> Any:
        """Return the tool's result or, for an unknown name or bad arguments, a message for the model.

        `call` is a tool call from OpenAI, Anthropic or Gemini, as an object or a dict; or a name, with
        `arguments` as a dict or as JSON.
        """
        result = self._start(call, arguments)
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("That tool is async; use `await toolbox.acall(...)`.")
        return result

    async def acall(self, call: Any, arguments: Any = None) -> Any:
        """The same for async tools. Sync ones run as they would in any coroutine."""
        result = self._start(call, arguments)
        return await result if inspect.isawaitable(result) else result

    def _start(self, call: Any, arguments: Any) -> Any:
        name, arguments = (call, arguments) if isinstance(call, str) else _name_and_arguments(call)
        tool = self._tools.get(name)
        try:
            arguments = _parsed(arguments)
            work = tool.bound_to(arguments) if tool else None
        except BadArguments as mistake:
            if tool is not None:
                return _recorded(name, arguments, BadArguments(f"{mistake}. Call it as {tool.usage}."))
            work = None
        if work is None:
            name = safe_line(name, 100) or "(no name)"
            available = ", ".join(other.usage for other in self._tools.values()) or "none"
            return _recorded(
                name, arguments, UnknownTool(f"There is no tool called {name}. Available: {available}.")
            )
        return work()


class _Tool:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name = name
        self._function = function
        self._signature = inspect.signature(function)

    @functools.cached_property
    def _types(self) -> dict[str, Any]:
        """The annotations that JSON can be checked against. Other arguments are passed as they come."""
        with suppress(NameError, TypeError):
            hints = typing.get_type_hints(inspect.unwrap(self._function))
            return {name: hint for name, hint in hints.items() if _is_json_type(hint)}
        return {}

    @functools.cached_property
    def usage(self) -> str:
        """Such as "search(query: str, limit: int = ...)". Defaults stay out: one may be a key."""
        shown = [
            name
            + (f": {_shown(self._types[name])}" if name in self._types else "")
            + ("" if parameter.default is parameter.empty else " = ...")
            for name, parameter in self._signature.parameters.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        return f"{self._name}({', '.join(shown)})"

    def bound_to(self, arguments: dict[str, Any]) -> Callable[[], Any]:
        try:
            self._signature.bind(**arguments)
        except TypeError as error:
            raise BadArguments(f"Bad arguments for {self._name}: {safe_line(str(error), 200)}") from None
        converted = dict(arguments)
        for name, value in arguments.items():
            parameter = self._signature.parameters.get(name)
            if parameter and name in self._types and value is not parameter.default:
                try:
                    converted[name] = msgspec.convert(value, self._types[name], strict=False, dec_hook=_model)
                except msgspec.ValidationError as error:
                    raise BadArguments(f"Bad argument {name} for {self._name}: {error}") from None
                except TypeError:  # a union that msgspec cannot tell apart
                    continue
        return functools.partial(self._function, **converted)


def _shown(hint: Any) -> str:
    return re.sub(r"\b(?:[\w<>]+\.)+(?=\w+(?:[],[ ]|$))", "", inspect.formatannotation(hint))


def _is_json_type(hint: Any) -> bool:
    origin = typing.get_origin(hint) or hint
    return origin is typing.Literal or (
        (origin in _JSON_TYPES or origin in _WRITTEN_AS_JSON or _is_data_class(origin) or hint is ...)
        and all(map(_is_json_type, typing.get_args(hint)))
    )


def _is_data_class(hint: Any) -> bool:
    return isinstance(hint, type) and (
        issubclass(hint, enum.Enum) or dataclasses.is_dataclass(hint) or "pydantic.BaseModel" in lineage(hint)
    )


def _model(kind: Any, value: Any) -> Any:
    """msgspec asks this for the classes that it does not know."""
    if not hasattr(kind, "model_validate"):
        return value
    try:
        return kind.model_validate(value)
    except ValueError as error:
        problems = [f"{'.'.join(map(str, each['loc']))} {each['msg']}".strip() for each in error.errors()]  # type: ignore[attr-defined]
        raise ValueError(safe_line("; ".join(problems), 300)) from None


def _field(holder: Any, *keys: str) -> Any:
    values = (holder.get(key) if isinstance(holder, Mapping) else getattr(holder, key, None) for key in keys)
    return next((value for value in values if value is not None), None)


def _name_and_arguments(call: Any) -> tuple[str, Any]:
    inner = _field(call, "function", "function_call", "functionCall") or call
    name = _field(inner, "name")
    if not isinstance(name, str):
        raise TypeError(
            f"This {type(call).__name__} names no tool; pass one tool call, or a name and arguments."
        )
    return name, _field(inner, "arguments", "input", "args")


def _parsed(arguments: Any) -> dict[str, Any]:
    if isinstance(arguments, str):
        try:
            arguments = msgspec.json.decode(arguments.strip() or "null")
        except (ValueError, RecursionError):
            raise BadArguments("The arguments are not valid JSON") from None
    if not isinstance(arguments, Mapping | None):
        raise BadArguments("The arguments are not a JSON object")
    return dict(arguments or {})


def _recorded(name: str, arguments: Any, mistake: Exception) -> str:
    """Make it a failed tool step, which guards count and replays answer like any other."""

    def fail(**arguments: Any) -> None:
        raise mistake

    with suppress(type(mistake)):
        trace_step(name, kind="tool")(fail)(
            **arguments if isinstance(arguments, dict) else {"arguments": arguments}
        )
    return f"Error: {mistake}"
