"""Following a stream that a model step returned, so that its span ends when the stream does.

SDKs' classes are known by name. None of them is imported or patched: only the one object is touched.
"""

import functools
import io
import types
from collections.abc import Awaitable, Callable
from typing import Any, Literal, Protocol

import msgspec

from otel_agent.tracing.values.families import lineage

StreamKind = Literal["stream", "manager", "response", "iterator"]


class Watcher(Protocol):
    """`item` and `finish` do not raise, and only the first `finish` counts."""

    def wait(self, read: Callable[[], Any]) -> Any:
        """Do a read that may block, such as for the next chunk. A guard may give up on it."""

    def wait_async(self, read: Callable[[], Awaitable[Any]]) -> Awaitable[Any]: ...

    def item(self, item: object) -> None: ...

    def finish(self, error: BaseException | None = None, early: bool = False) -> None: ...


def watch(result: object, watcher: Watcher) -> object | None:
    """Return what to hand to the caller in place of `result`, or None if that is no stream.

    An SDK's `Stream` comes back as the same object, and anything else as a proxy. `watcher` is given
    each chunk, and finishes when the stream ends, fails, is closed or is collected. Generators are
    left to `generators`.
    """
    kind = stream_kind(result)
    if kind is None or (kind == "response" and not is_event_stream(result)):
        return None
    from otel_agent.tracing.stream_proxies import Tap, tapped

    followed: object = tapped(result, Tap(watcher))
    return followed


def body_of(result: object) -> Any:
    """The JSON in an SDK's raw response whose body has been read. None for anything else."""
    if stream_kind(result) != "response":
        return None
    try:
        return msgspec.json.decode(_http_response(result).content)
    except (ValueError, RuntimeError):  # not JSON, or not read
        return None


def is_event_stream(response: object) -> bool:
    return "event-stream" in _http_response(response).headers.get("content-type", "")


def _http_response(response: Any) -> Any:
    return response.http_response


def stream_kind(value: object) -> StreamKind | None:
    own: type = type(value)
    kind = _kind_of_class(own)
    if kind is None and hasattr(own, "__wrapped__"):  # a proxy: an inner step's, or an instrumentor's
        wrapped: type = value.__class__
        return None if (inner := _kind_of_class(wrapped)) == "stream" else inner
    return kind


@functools.lru_cache(maxsize=512)
def _kind_of_class(kind: type) -> StreamKind | None:
    name = kind.__name__
    # The SDKs of OpenAI, Anthropic, Groq and others come from one generator, and share these names.
    if name in ("Stream", "AsyncStream") and hasattr(kind, "__stream__"):
        return "stream"
    if name.endswith("APIResponse") and hasattr(kind, "http_request"):
        return "response"
    if "StreamManager" in name or name.endswith("ResponseContextManager"):
        return "manager"
    if issubclass(kind, io.IOBase | types.GeneratorType | types.AsyncGeneratorType):
        return None
    if "unittest.NonCallableMock" in lineage(kind):  # it has every method
        return None
    return "iterator" if hasattr(kind, "__next__") or hasattr(kind, "__anext__") else None
