"""What surrounds a step: the step that it is inside, its session, and whatever steers it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar, cast

from opentelemetry import context as otel_context

from otel_agent.privacy.masker import Masker
from otel_agent.spans import names
from otel_agent.spans.unicode import valid_text

if TYPE_CHECKING:
    from otel_agent.tracing.steering import Steerer
    from otel_agent.tracing.step import Step

P = ParamSpec("P")
T = TypeVar("T")


class Ambient(NamedTuple):
    session: str | None = None
    user: str | None = None
    steerers: tuple["Steerer", ...] = ()  # outermost first

    def tags(self, masker: Masker) -> dict[str, str]:
        tags = {names.CONVERSATION_ID: self.session, names.USER_ID: self.user}
        return {key: masker.text(valid_text(tag)) for key, tag in tags.items() if tag is not None}


NOTHING = Ambient()

# These are apart from OpenTelemetry's context, which libraries replace wholesale when they take a
# parent from a request: a guard or a replay must not be lost that way.
ambient: ContextVar[Ambient] = ContextVar("otel_agent.ambient", default=NOTHING)
active_step: "ContextVar[Step | None]" = ContextVar("otel_agent.step", default=None)


@contextmanager
def surrounded_by(inner: Ambient) -> Iterator[None]:
    outer = ambient.get()
    ambient.set(inner)
    try:
        yield
    finally:
        # A generator holding this block may be closed from another context, which is not ours to change.
        if ambient.get() is inner:
            ambient.set(outer)


class Place:
    """A position in a run that code can be resumed at, on any thread or task.

    Leaving remembers where the code had got to, so a generator's own blocks survive its yields.
    """

    __slots__ = ("_inner", "_tokens")

    def __init__(self) -> None:
        self._inner = (ambient.get(), active_step.get(), otel_context.get_current())

    def __enter__(self) -> None:
        surroundings, step, context = self._inner
        self._tokens = (ambient.set(surroundings), active_step.set(step), otel_context.attach(context))

    def __exit__(self, *_: object) -> None:
        self._inner = (ambient.get(), active_step.get(), otel_context.get_current())
        ambient_token, step_token, context_token = self._tokens
        try:
            ambient.reset(ambient_token)
        except ValueError:  # the task was collected while it waited, so its context is gone
            return
        active_step.reset(step_token)
        otel_context.detach(context_token)

    def move_in(self) -> None:
        """Make this the current context's place, with no way back."""
        surroundings, step, context = self._inner
        ambient.set(surroundings)
        active_step.set(step)
        otel_context.attach(context)

    def copy(self) -> "Place":
        twin = Place()
        twin._inner = self._inner
        return twin


def carry(function: Callable[P, T]) -> Callable[P, T]:
    """Bind `function` to the current step, session, guard and replay, to be called on other threads."""
    place = Place()

    @functools.wraps(function)
    def carried(*args: P.args, **kwargs: P.kwargs) -> T:
        with place.copy():
            return function(*args, **kwargs)

    @functools.wraps(function)
    async def carried_coroutine(*args: P.args, **kwargs: P.kwargs) -> Any:
        with place.copy():
            return await cast(Any, function(*args, **kwargs))

    return cast(Callable[P, T], carried_coroutine) if inspect.iscoroutinefunction(function) else carried
