"""A step whose output comes in pieces, and which ends when they do."""

import functools
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from otel_agent.faults import contained, report_fault
from otel_agent.spans import names
from otel_agent.tracing.ambient import Place
from otel_agent.tracing.definition import Definition
from otel_agent.tracing.step import Step
from otel_agent.tracing.values.pieces import Pieces
from otel_agent.tracing.values.walker import to_plain


class Flow:
    """Follows a generator or stream from the place where it was created, for the step that it adopts."""

    _step: Step | None = None
    _pieces: Pieces | None = None

    def __init__(self) -> None:
        self._place = Place()

    def adopt(self, step: Step, form: str) -> None:
        self._step = step
        step.attributes[names.OUTPUT_FORM] = form
        if step.needs_values:
            self._pieces = Pieces(step.recording.masker, step.max_value_bytes)

    def open(self, inner: Any) -> Any:
        return inner

    def resume(self, advance: Callable[[Any], Any], argument: Any) -> Any:
        step = self._step
        with self._place:
            if step is not None and step.steerers:
                return step.run(functools.partial(advance, argument))
            return advance(argument)

    async def resume_async(self, advance: Callable[[Any], Any], argument: Any) -> Any:
        step = self._step
        with self._place:
            if step is not None and step.steerers:
                return await step.run_async(functools.partial(advance, argument))
            return await advance(argument)

    def wait(self, read: Callable[[], Any]) -> Any:
        step = self._step
        return step.run(read) if step is not None and step.steerers else read()

    def wait_async(self, read: Callable[[], Awaitable[Any]]) -> Awaitable[Any]:
        step = self._step
        return step.run_async(read) if step is not None and step.steerers else read()

    def item(self, item: object) -> None:
        step = self._step
        if step is None or step.ended:
            return
        try:
            plain = self._pieces.add(item) if self._pieces else None
            if step.model_call is not None:
                step.model_call.chunk(to_plain(item) if plain is None else plain)
        except Exception as fault:
            report_fault("recording a stream's item", fault)

    def returned(self, value: object) -> None:
        if value is not None and self._step is not None:
            with contained("recording a generator's return value"):
                self._step.note_with_shape(names.OUTPUT_RETURNED, value)

    def finish(self, error: BaseException | None = None, early: bool = False) -> None:
        step = self._step
        if step is None or step.ended:
            return
        with contained("recording a stream"):
            if step.model_call is not None:
                step.note_model(step.model_call.streamed())
            if self._pieces is not None:
                step.note_output(*self._pieces.gathered())
        if early:
            step.ending = "closed_early"
        step.end(error)

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self.finish(early=True)


class GeneratorFlow(Flow):
    """For a generator function, whose step begins when its body does: on the first resume."""

    def __init__(self, definition: Definition, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__()
        self._call = definition, args, kwargs

    def open(self, inner: Any) -> Any:
        definition, args, kwargs = self._call
        del self._call
        with self._place:
            step = Step(definition)
            step.begin(args, kwargs)
        self.adopt(step, definition.body)
        return inner if step.stand_in is None else step.stand_in()
