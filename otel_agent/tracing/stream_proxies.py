"""How each kind of stream is followed. Loaded, with wrapt, when the first stream comes."""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
import wrapt

from otel_agent.faults import contained
from otel_agent.tracing.sdk_streams import Watcher, is_event_stream, stream_kind

if TYPE_CHECKING:
    _ObjectProxy = Any
else:
    # From wrapt 2 on, ObjectProxy is iterable whatever it wraps.
    _ObjectProxy = getattr(wrapt, "BaseObjectProxy", wrapt.ObjectProxy)


class Tap:
    """Shared by everything through which one stream can be read. When all of that is dropped, so is this."""

    __slots__ = ("_watcher",)

    def __init__(self, watcher: Watcher) -> None:
        self._watcher: Watcher | None = watcher

    def wait(self, read: Callable[[], Any]) -> Any:
        return read() if (watcher := self._watcher) is None else watcher.wait(read)

    def wait_async(self, read: Callable[[], Awaitable[Any]]) -> Awaitable[Any]:
        return read() if (watcher := self._watcher) is None else watcher.wait_async(read)

    def item(self, item: object) -> None:
        if (watcher := self._watcher) is not None:
            watcher.item(item)

    def finish(self, error: BaseException | None = None, early: bool = False) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.finish(error, early)

    def left(self) -> None:
        self.finish(early=True)

    __del__ = left


def tapped(source: Any, tap: Any) -> Any:
    """`source` or a proxy of it, reporting to `tap`."""
    with contained("following a stream"):
        kind = stream_kind(source)
        if kind == "manager":
            # Asked of `__class__`, since a proxy has both protocols whatever it wraps.
            return (_AsyncManager if hasattr(source.__class__, "__aenter__") else _Manager)(source, tap)
        if kind == "response":
            return _RawResponse(source, tap)
        if kind == "stream" and hasattr(source, "_iterator"):
            # Closing through a copy avoids a cycle, which would keep a dropped stream's connection open.
            source.close = _closing(copy.copy(source).close, tap)
            source._iterator = _iterator_proxy(source._iterator, tap)
        elif hasattr(source, "_raw_stream"):
            # What a manager gives its with-block. `text_stream` and the rest all read the raw stream.
            source._raw_stream = tapped(source._raw_stream, tap)
            source.close = _closing(source.close, tap)
        else:
            return _iterator_proxy(source, tap)
    return source


def _closing(close: Callable[..., Any], tap: Tap) -> Callable[..., Any]:
    # The span ends first, so that a reader whom the close interrupts does not count as a failure.
    def close_now(*args: Any, **kwargs: Any) -> Any:
        tap.left()
        return close(*args, **kwargs)

    async def close_when_awaited(*args: Any, **kwargs: Any) -> Any:
        return await close_now(*args, **kwargs)

    return functools.wraps(close)(close_when_awaited if inspect.iscoroutinefunction(close) else close_now)


class _Proxy(_ObjectProxy):  # type: ignore[misc]
    def __init__(self, wrapped: Any, tap: Any) -> None:
        super().__init__(wrapped)
        self._self_tap = tap

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        return _closing(found, self._self_tap) if name in ("close", "aclose") else found

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def _self_or_tapped(self, given: Any) -> Any:
        return self if given is self.__wrapped__ else tapped(given, self._self_tap)


class _Manager(_Proxy):
    """An exception in the with-block is the caller's own: to the stream it is only an early close."""

    def __enter__(self) -> Any:
        enter = self.__wrapped__.__enter__
        try:
            return self._self_or_tapped(self._self_tap.wait(enter))
        except BaseException as error:  # the request is sent only now
            self._self_tap.finish(error)
            raise

    def __exit__(self, *raised: Any) -> Any:
        self._self_tap.left()
        return self.__wrapped__.__exit__(*raised)


class _AsyncManager(_Proxy):
    async def __aenter__(self) -> Any:
        enter = self.__wrapped__.__aenter__
        try:
            return self._self_or_tapped(await self._self_tap.wait_async(enter))
        except BaseException as error:
            self._self_tap.finish(error)
            raise

    async def __aexit__(self, *raised: Any) -> Any:
        self._self_tap.left()
        return await self.__wrapped__.__aexit__(*raised)


class _Iterator(_Manager):
    def __iter__(self) -> Any:
        return self._self_or_tapped(iter(self.__wrapped__))

    def __next__(self) -> Any:
        try:
            item = self._self_tap.wait(self.__wrapped__.__next__)
        except BaseException as error:
            self._self_tap.finish(None if isinstance(error, StopIteration) else error)
            raise
        self._self_tap.item(item)
        return item


class _AsyncIterator(_AsyncManager):
    def __aiter__(self) -> Any:
        return self._self_or_tapped(aiter(self.__wrapped__))

    async def __anext__(self) -> Any:
        try:
            item = await self._self_tap.wait_async(self.__wrapped__.__anext__)
        except BaseException as error:
            self._self_tap.finish(None if isinstance(error, StopAsyncIteration) else error)
            raise
        self._self_tap.item(item)
        return item


class _EitherIterator(_Iterator, _AsyncIterator):
    """As LiteLLM's stream is. Web frameworks choose how to read a stream by the methods that it has."""


def _iterator_proxy(source: Any, tap: Any) -> Any:
    kind = type(source)
    if hasattr(kind, "__anext__"):
        return (_EitherIterator if hasattr(kind, "__next__") else _AsyncIterator)(source, tap)
    return _Iterator(source, tap) if hasattr(kind, "__next__") else source


class _RawResponse(_Proxy):
    """From `with_raw_response` or `with_streaming_response`. Its body may be parsed, or read as it is."""

    _self_parsed: Any = None
    _self_stream: Any = None

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name in ("iter_lines", "iter_text", "iter_bytes"):
            body = _Body(self._self_tap, is_event_stream(self), by_line=name == "iter_lines")
            return lambda *args, **kwargs: _iterator_proxy(found(*args, **kwargs), body)
        if name in ("parse", "read", "json", "text") and callable(found):
            return self._self_reading(found)
        return found

    def _self_reading(self, read: Callable[..., Any]) -> Callable[..., Any]:
        def read_now(*args: Any, **kwargs: Any) -> Any:
            try:
                return self._self_was_read(read(*args, **kwargs))
            except BaseException as error:
                self._self_tap.finish(error)
                raise

        async def read_when_awaited(*args: Any, **kwargs: Any) -> Any:
            try:
                return self._self_was_read(await read(*args, **kwargs))
            except BaseException as error:
                self._self_tap.finish(error)
                raise

        return functools.wraps(read)(read_when_awaited if inspect.iscoroutinefunction(read) else read_now)

    def _self_was_read(self, given: Any) -> Any:
        if stream_kind(given) is not None:
            # `parse` gives the same stream every time.
            if given is not self._self_parsed:
                self._self_parsed, self._self_stream = given, tapped(given, self._self_tap)
            return self._self_stream
        body = _Body(self._self_tap, is_event_stream(self))
        with suppress(RuntimeError):  # the body is still unread
            body.item(self.http_response.content)
            body.finish()
        return given


class _Body:
    """Stands between a body that the caller reads as bytes, text or lines and the tap, which takes JSON."""

    def __init__(self, tap: Tap, has_events: bool, by_line: bool = False) -> None:
        self._tap = tap
        self._has_events = has_events
        self._ending = b"\n" if by_line else b""
        self._pending: list[bytes] = []
        self.left, self.wait, self.wait_async = tap.left, tap.wait, tap.wait_async

    def item(self, piece: bytes | str) -> None:
        data = (piece.encode(errors="replace") if isinstance(piece, str) else piece) + self._ending
        self._pending.append(data)
        if self._has_events and b"\n" in data:
            *lines, rest = b"".join(self._pending).split(b"\n")
            self._pending = [rest]
            for line in lines:
                self._pass_on(line)

    def finish(self, error: BaseException | None = None) -> None:
        self._pass_on(b"".join(self._pending))
        self._tap.finish(error)

    def _pass_on(self, data: bytes) -> None:
        with suppress(ValueError, RecursionError):  # an event's name, a comment, or "[DONE]"
            self._tap.item(msgspec.json.decode(data.removeprefix(b"data:")))
