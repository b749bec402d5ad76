"""Following a stream that a model step returned, so that its span ends when the stream does.

SDKs' classes are known by name. None of them is imported or patched: only the one object is touched.
"""

import functools
import io
import types
from typing import Any, Literal, Protocol

import msgspec

from otel_agent.tracing.values.families import lineage

StreamKind = Literal["stream", "manager", "response", "iterator"]


class Watcher(Protocol):
    """Neither method raises, and only the first `finish` counts."""

    def item(self, item: object) -> None: ...

    def finish(self, error: BaseException | None = None, early: bool = False) -> None: ...


def watch(result: object, watcher: Watcher) -> object | None:
    """Return what to hand to the caller in place of `result`, or None if that is no stream.

    An SDK's `Stream` comes back as the same object, and anything else as a proxy. `watcher` is given
    each chunk, and finishes when the stream ends, fails, is closed or is collected. Generators are
    left to `generators`.
    """
    kind = stream_kind(type(result))
    if kind is None or (kind == "response" and not is_event_stream(result)):
        return None
    from otel_agent.tracing.stream_proxies import Tap, tapped

    return tapped(result, Tap(watcher))


def body_of(result: object) -> Any:
    """The JSON in an SDK's raw response whose body has been read. None for anything else."""
    if stream_kind(type(result)) != "response":
        return None
    try:
        return msgspec.json.decode(_http_response(result).content)
    except (ValueError, RuntimeError):  # not JSON, or not read
        return None


def is_event_stream(response: object) -> bool:
    return "event-stream" in _http_response(response).headers.get("content-type", "")


def _http_response(response: Any) -> Any:
    return response.http_response


@functools.lru_cache(maxsize=512)
def stream_kind(kind: type) -> StreamKind | None:
    name, module = kind.__name__, str(kind.__module__)
    # The SDKs of OpenAI, Anthropic, Groq and others come from one generator, and share these names.
    if module.endswith("._streaming") and name in ("Stream", "AsyncStream"):
        return "stream"
    if module.endswith(("._response", "._legacy_response")) and name.endswith("APIResponse"):
        return "response"
    if "StreamManager" in name or name.endswith("ResponseContextManager"):
        return "manager"
    if issubclass(kind, io.IOBase | types.GeneratorType | types.AsyncGeneratorType):
        return None
    if "unittest.NonCallableMock" in lineage(kind):  # it has every method
        return None
    return "iterator" if hasattr(kind, "__next__") or hasattr(kind, "__anext__") else None
