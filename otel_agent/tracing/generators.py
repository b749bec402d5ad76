"""Generators that stand in for the user's own, passing on `send`, `throw` and `close` unchanged.

The step is current only while the user's code runs, never across a yield, and that code runs in the
caller's own thread and task.
"""

import functools
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, Protocol


class Follower(Protocol):
    def resume(self, advance: Callable[[Any], Any], argument: Any) -> Any: ...

    async def resume_async(self, advance: Callable[[Any], Any], argument: Any) -> Any: ...

    def item(self, item: object) -> None: ...

    def finish(self, error: BaseException | None = None, early: bool = False) -> None: ...

    def open(self, inner: Any) -> Any:
        """Called on the first resume. Returns the generator to run, which replay may have swapped."""

    def returned(self, value: object) -> None: ...


def follow(inner: Generator[Any, Any, Any], follower: Follower) -> Generator[Any, Any, Any]:
    inner = follower.open(inner)
    advance: Callable[[Any], Any] = inner.send
    argument: Any = None
    while True:
        try:
            item = follower.resume(advance, argument)
        except StopIteration as stop:
            follower.returned(stop.value)
            follower.finish(early=isinstance(argument, GeneratorExit))
            return stop.value
        except BaseException as error:
            follower.finish(error)
            raise
        follower.item(item)
        try:
            advance, argument = inner.send, (yield item)
        except BaseException as thrown:
            advance, argument = inner.throw, thrown


async def follow_async(inner: AsyncGenerator[Any, Any], follower: Follower) -> AsyncGenerator[Any, Any]:
    inner = follower.open(inner)
    advance: Callable[[Any], Any] = functools.partial(_first_send, inner)
    argument: Any = None
    while True:
        try:
            item = await follower.resume_async(advance, argument)
        except StopAsyncIteration:
            follower.finish(early=isinstance(argument, GeneratorExit))
            return
        except BaseException as error:
            follower.finish(error)
            raise
        follower.item(item)
        try:
            advance, argument = inner.asend, (yield item)
        except BaseException as thrown:
            advance, argument = inner.athrow, thrown


def _first_send(inner: AsyncGenerator[Any, Any], argument: None) -> Any:
    # The event loop closes each generator that it knows of. Ours closes the inner one, so if the loop
    # knew both, they would be closed at once and the second close would fail.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        return inner.asend(argument)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class GeneratorFunction:
    """Passes for the generator function that it wraps, yet runs code when it is called.

    A real generator function runs nothing until its first resume, which may be on another thread and
    too late to learn who called it.
    """

    def __init__(self, function: Any, call: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._call = call

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        wrapped = vars(self)["__wrapped__"]
        return types.FunctionType if hasattr(wrapped, "__code__") else GeneratorFunction

    def __getattr__(self, name: str) -> Any:
        if name in (
            "__code__",
            "__defaults__",
            "__kwdefaults__",
            "__globals__",
            "__closure__",
            "__builtins__",
        ):
            return getattr(self.__wrapped__, name)
        raise AttributeError(name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return str(self.__qualname__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)
