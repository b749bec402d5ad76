"""One call of a decorated function, from its step's beginning to what the caller gets."""

import functools
import types
from collections.abc import Awaitable, Callable
from time import time_ns
from typing import Any

from otel_agent.faults import contained
from otel_agent.spans import names
from otel_agent.tracing.ambient import Place
from otel_agent.tracing.definition import Definition
from otel_agent.tracing.flow import Flow, GeneratorFlow
from otel_agent.tracing.generators import follow, follow_async
from otel_agent.tracing.step import Step
from otel_agent.tracing.tool_output import capped, error_text
from otel_agent.tracing.values.capture import encode

_GENERATOR_FORMS: dict[type, str] = {
    types.GeneratorType: "generator",
    types.AsyncGeneratorType: "async_generator",
}


class _Unawaited:
    """Ends a step whose coroutine is dropped or closed before it runs."""

    def __init__(self, step: Step) -> None:
        self.step = step

    def __del__(self) -> None:
        if not self.step.ended and names.OUTPUT_FORM not in self.step.attributes:
            self.step.end(GeneratorExit())


class Calls:
    def __init__(
        self,
        function: Callable[..., Any],
        definition: Definition,
        returns_errors: bool,
        max_output: int | None,
    ) -> None:
        self.function = function
        self.definition = definition
        self._returns_errors = returns_errors
        self._max_output = max_output

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        step = Step(self.definition)
        step.begin(args, kwargs)
        try:
            if step.steerers:
                result = step.run(step.stand_in or functools.partial(self.function, *args, **kwargs))
            else:
                result = self.function(*args, **kwargs)
        except BaseException as error:
            if (text := self._failed(step, error)) is None:
                raise
            return text
        if type(result) is types.CoroutineType:
            # The work is yet to happen: SDKs put plain decorators around their async methods.
            step.attributes[names.OUTPUT_AWAITED] = True
            rest = self._await_later(_Unawaited(step), Place(), result)
            step.leave()
            return rest
        return self._returned(step, result)

    async def call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        step = Step(self.definition)
        step.begin(args, kwargs)
        return await self._await(step, step.stand_in or functools.partial(self.function, *args, **kwargs))

    def call_generator(self, /, *args: Any, **kwargs: Any) -> Any:
        inner = self.function(*args, **kwargs)
        return _followed(self.definition.body, inner, GeneratorFlow(self.definition, args, kwargs))

    async def _await_later(self, pending: _Unawaited, place: Place, coroutine: Awaitable[Any]) -> Any:
        with place:
            return await self._await(pending.step, lambda: coroutine)

    async def _await(self, step: Step, work: Callable[[], Awaitable[Any]]) -> Any:
        try:
            result = await step.run_async(work)
        except BaseException as error:
            if (text := self._failed(step, error)) is None:
                raise
            return text
        return self._returned(step, result)

    def _failed(self, step: Step, error: BaseException) -> str | None:
        """End the step. Returns the text to hand back, or None if the error is to be raised."""
        step.leave()
        step.end(error)
        if self._returns_errors and isinstance(error, Exception) and step.ending in (None, "stopped"):
            return error_text(step, error)
        return None

    def _returned(self, step: Step, result: Any) -> Any:
        returned_at = time_ns()
        if step.model_call is not None and (stream := _watched_stream(step, result)) is not None:
            step.leave()
            return stream
        step.leave()
        if step.output is None or result is not None:
            step.set_output(result)
        if self._max_output is not None:
            result = capped(step, result, self._max_output)
        step.end(None, returned_at)
        return result


def _followed(form: str, inner: Any, flow: Flow) -> Any:
    outer: Any = follow(inner, flow) if form == "generator" else follow_async(inner, flow)
    outer.__name__, outer.__qualname__ = inner.__name__, inner.__qualname__
    return outer


def _watched_stream(step: Step, result: Any) -> Any:
    """What to give the caller if a model step returned a stream, which then ends the step."""
    from otel_agent.tracing.sdk_streams import watch
    from otel_agent.tracing.stream_forms import form_of, parsing_of

    flow = Flow()
    if form := _GENERATOR_FORMS.get(type(result)):
        flow.adopt(step, form)
        return _followed(form, result, flow)
    with contained("watching a stream"):
        stream = watch(result, flow)
        if stream is not None:
            flow.adopt(step, form_of(result))
            if step.recording.masker.capture_content and (parsing := parsing_of(result)):
                step.attributes[names.OUTPUT_PARSING] = encode(parsing)
        return stream
    return None
