"""What is known of a step before it runs: its kind, its name, and how to name its arguments."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args

from opentelemetry.trace import SpanKind

from otel_agent.privacy.masker import Masker
from otel_agent.spans import names
from otel_agent.spans.step import Kind
from otel_agent.spans.unicode import valid_text
from otel_agent.tracing.unrecorded import digest_of_object, digest_of_value, steady_form

StepKind = Literal["agent", "model", "tool", "plan", "retrieval", "step"]
Body = Literal["function", "coroutine", "generator", "async_generator", "block"]


_OPERATIONS = {
    "agent": "invoke_agent",
    "model": "chat",
    "tool": "execute_tool",
    "plan": "plan",
    "retrieval": "retrieval",
}
_NAME_KEYS = {"agent": names.AGENT_NAME, "tool": names.TOOL_NAME}
_SMALLEST_VALUE_LIMIT = 256


def checked_value_limit(max_value_bytes: int) -> int:
    if max_value_bytes < _SMALLEST_VALUE_LIMIT:
        raise ValueError(
            f"max_value_bytes is {max_value_bytes}; use {_SMALLEST_VALUE_LIMIT} or more, "
            "or configure(capture_content=False) to record no values."
        )
    return max_value_bytes


class Definition:
    def __init__(
        self,
        name: str,
        kind: StepKind | None,
        model: str | None = None,
        provider: str | None = None,
        max_value_bytes: int | None = None,
        function: Callable[..., Any] | None = None,
        exclude: Iterable[str] = (),
    ) -> None:
        kind = kind or ("model" if model else "step")
        if kind not in get_args(StepKind):
            raise ValueError(f"Unknown kind {kind!r}; use one of {', '.join(get_args(StepKind))}.")
        self.name = name
        self.kind: Kind = kind
        self.model = model
        self.max_value_bytes = None if max_value_bytes is None else checked_value_limit(max_value_bytes)
        self.function = function
        self.body = _body_of(function)

        operation = _OPERATIONS.get(kind)
        subject = model if kind == "model" and model else name
        self.span_name = f"{operation} {subject}" if operation else name
        self.span_kind = SpanKind.CLIENT if kind in ("model", "retrieval") else SpanKind.INTERNAL
        self.input_key, self.output_key = names.value_keys(kind)
        known = {
            names.OPERATION: operation,
            _NAME_KEYS.get(kind, names.STEP_NAME): name,
            names.REQUEST_MODEL: model,
            names.PROVIDER: provider,
        }
        self.attributes: dict[str, Any] = {key: value for key, value in known.items() if value}

        self._masked: tuple[Masker, tuple[str, dict[str, Any]]] | None = None
        self._positional: tuple[str, ...] = ()
        self._parameters: frozenset[str] = frozenset()
        self._rest = "args"
        self._keywords_left_out = False
        self._left_out = {exclude} if isinstance(exclude, str) else set(exclude)
        self.left_out_paths = [name.split(".") for name in self._left_out if "." in name]
        self._owner: str | None = None
        self._steady_forms: dict[str, Callable[[Any], Any]] = {}
        if function is not None:
            self._read_signature(function)
        # Plain steps are not judged for loops, nor replayed.
        self.has_unrecorded = kind != "step" and bool(self._left_out or inspect.ismethod(function))

    def masked(self, masker: Masker) -> tuple[str, dict[str, Any]]:
        """The span's name and first attributes. A name may be built from a user's data."""
        if self._masked is None or self._masked[0] is not masker:
            attributes = {key: masker.text(valid_text(value)) for key, value in self.attributes.items()}
            self._masked = masker, (masker.text(valid_text(self.span_name)), attributes)
        return self._masked[1]

    def _read_signature(self, function: Callable[..., Any]) -> None:
        try:
            parameters = inspect.signature(function).parameters
        except (ValueError, TypeError, NameError):  # built in, or annotated with names not yet defined
            return
        kinds = {parameter.kind: name for name, parameter in parameters.items()}
        self._rest = kinds.get(inspect.Parameter.VAR_POSITIONAL, self._rest)
        self._positional = tuple(
            name for name, parameter in parameters.items() if parameter.kind < parameter.VAR_POSITIONAL
        )
        for path in self.left_out_paths:
            if path[0] == kinds.get(inspect.Parameter.VAR_KEYWORD):
                del path[0]  # its items are recorded as arguments of their own
        unknown = {name.partition(".")[0] for name in self._left_out} - parameters.keys()
        if unknown and inspect.Parameter.VAR_KEYWORD not in kinds:
            raise ValueError(
                f"exclude names {min(unknown)!r}, but the parameters of {self.name} are: "
                f"{', '.join(parameters) or 'none'}."
            )
        self._keywords_left_out = kinds.get(inspect.Parameter.VAR_KEYWORD) in self._left_out
        self._parameters = frozenset(parameters)
        if self._positional[:1] in (("self",), ("cls",)):
            self._owner = self._positional[0]
            self._left_out.add(self._owner)
        forms = {name: steady_form(parameter) for name, parameter in parameters.items()}
        self._steady_forms = {name: form for name, form in forms.items() if form}

    def __getstate__(self) -> dict[str, Any]:
        # Task queues pickle a script's functions by value, and a masker holds this machine's key.
        return vars(self) | {"_masked": None}

    def name_arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments as they were passed, by parameter name, with `**kwargs` flattened in."""
        if not (args or self._left_out or self._steady_forms):
            return kwargs
        named = dict(zip(self._positional, args))  # noqa: B905  (the keyword doubles what this line costs)
        if len(args) > len(named):
            named[self._rest] = list(args[len(named) :])
        if self._keywords_left_out:
            kwargs = {name: value for name, value in kwargs.items() if name in self._parameters}
        named.update(kwargs)
        for name in self._left_out:
            named.pop(name, None)
        if self._steady_forms:
            for name in self._steady_forms.keys() & named.keys():
                named[name] = self._steady_forms[name](named[name])
        return named

    def digest_of_unrecorded(self, args: tuple[Any, ...], kwargs: dict[str, Any], recorded: Any) -> bytes:
        """Of what a call was given beyond `recorded`, its named arguments. It tells such calls apart."""
        digest = digest_of_object(self.function.__self__) if inspect.ismethod(self.function) else b""
        if self._owner and args and len(self._left_out) == 1:
            return digest + digest_of_object(args[0])
        given = dict(zip(self._positional, args, strict=False)) | kwargs
        if rest := args[len(self._positional) :]:
            given[self._rest] = rest
        in_part = {path[0] for path in self.left_out_paths}
        for name, value in sorted(given.items(), key=lambda item: item[0]):
            if (name not in recorded or name in in_part) and name not in self._steady_forms:
                digest += digest_of_object(value) if name == self._owner else digest_of_value(value)
        return digest


def remove_path(plain: Any, path: list[str]) -> None:
    """Take a field out of captured data. A list on the way stands for each of its items."""
    if isinstance(plain, list):
        for item in plain:
            remove_path(item, path)
    elif isinstance(plain, dict):
        plain.pop(".".join(path), None)
        if len(path) > 1:
            remove_path(plain.get(path[0]), path[1:])


def _body_of(function: Callable[..., Any] | None) -> Body:
    if function is None:
        return "block"
    for candidate in (function, type(function).__call__):
        if inspect.iscoroutinefunction(candidate):
            return "coroutine"
        if inspect.isgeneratorfunction(candidate):
            return "generator"
        if inspect.isasyncgenfunction(candidate):
            return "async_generator"
    return "function"
