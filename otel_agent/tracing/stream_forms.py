"""Naming the form of a stream, and making a stream of that form from recorded chunks, with no network."""

import importlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, NamedTuple, Self

from otel_agent.faults import UserError
from otel_agent.tracing.values.families import label_of, lineage
from otel_agent.tracing.values.raw_responses import http_library_of

_HELPERS = (
    ("openai.lib.streaming.chat", "{}ChatCompletionStream"),
    ("openai.lib.streaming.responses", "{}ResponseStream"),
    ("anthropic.lib.streaming", "{}MessageStream"),
    ("anthropic.lib.streaming", "Beta{}MessageStream"),
)

# The only classes that a recording can select: each form, as "package.Class", and its module.
_MODULES = {
    **{f"{sdk}.{name}": sdk for sdk in ("openai", "anthropic") for name in ("Stream", "AsyncStream")},
    **{
        f"{module.partition('.')[0]}.{name.format(mode)}{role}": module
        for module, name in _HELPERS
        for mode in ("", "Async")
        for role in ("", "Manager")
    },
}


class Stall(NamedTuple):
    """Among a rebuilt stream's chunks: something for an asynchronous reader to wait for at that point."""

    wait: Callable[[], Awaitable[None]]


def form_of(result: object) -> str:
    """Name the form of a result that `watch` follows, or of what `watch` returned for it."""
    kind = result.__class__  # a proxy gives that of its stream
    if known := next((name for name in lineage(kind) if name in _MODULES), None):
        return known
    if hasattr(kind, "__anext__"):
        return "either_iterator" if hasattr(kind, "__next__") else "async_iterator"
    return "iterator" if hasattr(kind, "__next__") else lineage(kind)[0]


def parsing_of(manager: object) -> dict[str, Any]:
    """What an SDK's stream manager was asked to parse: the label of a class, and whether tool arguments."""
    parsing: dict[str, Any] = {}
    for name, value in vars(manager).items() if form_of(manager) in _MODULES else ():
        if name.endswith("_format") and isinstance(value, type):
            parsing["format"] = label_of(value)
        elif name.endswith("_input_tools") and isinstance(value, list | tuple):
            tools = [tool.get("function", tool) for tool in value if isinstance(tool, dict)]
            if any(tool.get("strict") for tool in tools):
                parsing["tools"] = True
    return parsing


def rebuild(form: str, chunks: Iterator[object], parsed_as: type | None = None) -> object:
    """A stream of that form which yields `chunks`, and raises what that iterator raises.

    An SDK's stream or manager is a real one. UserError if the form is not one that can be made.
    """
    if form in _STAND_INS:
        return _STAND_INS[form](chunks)
    if form not in _MODULES:
        raise UserError(
            f"A result of the form {form[:80]!r} cannot be replayed. "
            "Return the parsed stream from the step, or keep the step live."
        )
    package, _, name = form.partition(".")
    sdk = importlib.import_module(package)
    stream = _sdk_stream(sdk, sdk.AsyncStream if "Async" in name else sdk.Stream, chunks)
    kind = getattr(importlib.import_module(_MODULES[form]), name)
    if isinstance(stream, kind):
        return stream
    # The other parameters, which differ between releases, are for parsing structured output.
    source, *others = inspect.signature(kind).parameters
    unset = {other: None if other == "starting_after" else sdk.NOT_GIVEN for other in others}
    unset |= {other: parsed_as for other in others if parsed_as and other.endswith("_format")}
    if name.endswith("Manager"):
        return kind(_Ready(stream), **unset)
    return kind(**{source: stream}, **unset)


def _sdk_stream(sdk: Any, kind: Any, chunks: Iterator[object]) -> object:
    http = http_library_of(sdk)
    stream = kind.__new__(kind)
    stream.response = http.Response(200, request=http.Request("POST", "replay:"))
    stream._iterator = (_AsyncChunks if hasattr(kind, "__anext__") else _SyncChunks)(chunks)
    return stream


class _Ready:
    """A manager's request: called by a synchronous one, and awaited by an asynchronous one."""

    def __init__(self, stream: object) -> None:
        self._stream = stream

    def __call__(self) -> object:
        return self._stream

    def __await__(self) -> Any:
        yield from ()
        return self._stream


class _Chunks:
    def __init__(self, chunks: Iterator[object]) -> None:
        self._chunks = chunks


class _SyncChunks(_Chunks, Iterator[object]):
    def __next__(self) -> object:
        return next(chunk for chunk in self._chunks if type(chunk) is not Stall)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        self._chunks = iter(())


class _AsyncChunks(_Chunks, AsyncIterator[object]):
    async def __anext__(self) -> object:
        for chunk in self._chunks:
            if type(chunk) is not Stall:
                return chunk
            await chunk.wait()
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._chunks = iter(())

    def close(self) -> Any:
        return self.aclose()


class _EitherChunks(_SyncChunks, _AsyncChunks):
    pass


_STAND_INS: dict[str, type[_Chunks]] = {
    "iterator": _SyncChunks,
    "async_iterator": _AsyncChunks,
    "either_iterator": _EitherChunks,
}
