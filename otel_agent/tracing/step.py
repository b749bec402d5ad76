"""One step as it runs: its span, what it records, and the steerers around it."""

import functools
from collections.abc import Awaitable, Callable
from time import time_ns
from typing import TYPE_CHECKING, Any, TypeVar

from opentelemetry import context as otel_context
from opentelemetry import trace

from otel_agent.faults import contained, report_fault
from otel_agent.privacy.marks import MARK_START, Masked
from otel_agent.spans import names
from otel_agent.spans.step import CALL_KINDS, Ending
from otel_agent.spans.unicode import valid_text
from otel_agent.tracing import errors, held_blocks
from otel_agent.tracing.ambient import NOTHING, active_step, ambient
from otel_agent.tracing.configuration import current_recording
from otel_agent.tracing.definition import Definition, remove_path
from otel_agent.tracing.ids import roots_in_trace
from otel_agent.tracing.steering import process_steerers
from otel_agent.tracing.values.capture import capture, capture_text, encode, mask_check
from otel_agent.tracing.values.walker import Shape, Walker, to_plain

if TYPE_CHECKING:
    from otel_agent.tracing.model_call import ModelCall, Recorded

T = TypeVar("T")

LARGEST_REPLY_BYTES = 64 << 20

_MAX_MESSAGE_BYTES = 4096
_MAX_TRACEBACK_BYTES = 65536


class Step:
    """What `step()` and `current_step()` give. Its `set_` methods and `span` are for users.

    `arguments` and `output` are masked JSON, or None if nothing needs them. `attributes` are set on
    the span when it ends.
    """

    def __init__(self, definition: Definition) -> None:
        # Not defaults on the class, which would keep Python from optimising each use of them.
        self.span: trace.Span = trace.INVALID_SPAN
        self.arguments: str | None = None
        self.output: str | None = None
        self.error: BaseException | None = None
        self.ending: Ending | None = None
        self.stand_in: Callable[[], Any] | None = None
        self.model_call: ModelCall | None = None
        self.start_time: int | None = None  # if earlier than `begin`
        self.root_in_trace = 0  # if set, the span has no parent and joins the trace with this id
        self.ended = False
        self._outer_context: otel_context.Context | None = None
        self.unrecorded: int | None = None
        self.definition = definition
        if held_blocks.held:
            held_blocks.restore_lost_blocks()
        self.parent = active_step.get()
        self.recording = recording = current_recording(self.parent is None)
        self.max_value_bytes = definition.max_value_bytes or recording.max_value_bytes
        self._surroundings = ambient.get()
        steerers = self._surroundings.steerers
        self.steerers = (*process_steerers, *steerers) if process_steerers else steerers
        self.attributes: dict[str, Any] = {}
        self._keeps_content = recording.masker.capture_content
        self.needs_values = self._keeps_content or bool(self.steerers)
        if definition.kind == "model":
            self.model_call = _model_call_class()(definition.model)

    # For users.

    def set_input(self, value: object) -> None:
        """Record what the step was given. For a model call, that is its request or its messages."""
        with contained("recording a step's input"):
            self._note_input(value)
            self.span.set_attributes(self.attributes)

    def set_output(self, value: object) -> None:
        """Record what the step produced. A model's reply also gives the model and the token counts."""
        if not self.needs_values and self.model_call is None:
            return
        try:
            walker = Walker(self.max_value_bytes, self.recording.masker.text)
            plain = walker.plain(value)
            self.note_output(plain, walker.shape, walker.whole, walker.room)
            if self.model_call is not None:
                from otel_agent.tracing.sdk_streams import body_of

                # A reply's usage comes last, where a cut would take it.
                reply = body_of(value) or (plain if walker.room > 0 else to_plain(value, LARGEST_REPLY_BYTES))
                self.note_model(self.model_call.reply(reply))
        except Exception as fault:
            report_fault("recording a step's output", fault)

    def set_usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        *,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """Record token counts. Input includes cached tokens, and output includes reasoning."""
        counts = {
            names.INPUT_TOKENS: input_tokens,
            names.OUTPUT_TOKENS: output_tokens,
            names.CACHE_READ_TOKENS: cache_read_tokens,
            names.CACHE_WRITE_TOKENS: cache_write_tokens,
            names.REASONING_TOKENS: reasoning_tokens,
        }
        for key, count in counts.items():
            if isinstance(count := to_plain(count), int | float):
                self.attributes[key] = int(count)

    # Its life: begin, run, leave, end.

    def begin(self, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None) -> None:
        """Start the span and make the step current. Raises only if a steerer refuses the step."""
        definition = self.definition
        try:
            if kwargs is not None and (self.needs_values or self.model_call):
                self._note_input(named := definition.name_arguments(args, kwargs))
                if definition.has_unrecorded and self.needs_values:
                    self._note_unrecorded(definition.digest_of_unrecorded(args, kwargs, named))
        except Exception as fault:
            report_fault("recording a step's input", fault)

        if steerers := self.steerers:
            for steerer in steerers:
                steerer.screen(self)
            for steerer in steerers:
                steerer.admit(self)

        self._outer_context = outer = otel_context.get_current()
        try:
            name, attributes = definition.masked(self.recording.masker)
            attributes = attributes | self.attributes
            if self._surroundings is not NOTHING:
                attributes |= self._surroundings.tags(self.recording.masker)
            if self.model_call is not None:
                name = self._model_span_name()
            start_span, kind = self.recording.tracer.start_span, definition.span_kind
            if self.root_in_trace:
                with roots_in_trace(self.root_in_trace):
                    no_parent = trace.set_span_in_context(trace.INVALID_SPAN, outer)
                    self.span = start_span(name, no_parent, kind, attributes)
            else:
                self.span = start_span(name, outer, kind, attributes, start_time=self.start_time)
            if self.span is not trace.INVALID_SPAN:
                otel_context.attach(trace.set_span_in_context(self.span, outer))
            if not self.steerers and not self.span.is_recording():
                self.needs_values, self.model_call = False, None
        except Exception as fault:
            report_fault("starting a span", fault)
        self.attributes.pop(definition.input_key, None)  # it is on the span already
        active_step.set(self)

        for steerer in self.steerers:
            with contained("steering a step"):
                steerer.started(self)

    def run(self, work: Callable[[], T]) -> T:
        for steerer in reversed(self.steerers):
            work = functools.partial(steerer.run, self, work)
        return work()

    def run_async(self, work: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        for steerer in reversed(self.steerers):
            work = functools.partial(steerer.run_async, self, work)
        return work()

    def leave(self) -> None:
        """Stop being current. An abandoned generator or task may get here in another's context."""
        if active_step.get() is self and self._outer_context is not None:
            active_step.set(self.parent)
            otel_context.attach(self._outer_context)

    def end(self, error: BaseException | None = None, end_time: int | None = None) -> None:
        """End the span, once. Our own work from here on, such as loading prices, is not part of its time."""
        if self.ended:
            return
        self.ended = True
        end_time = end_time or time_ns()
        if error is not None:
            with contained("recording an exception"):
                self._note_error(error)
        for steerer in self.steerers[::-1]:
            with contained("steering a step"):
                steerer.ended(self)
        self.error = None  # its traceback holds the frame that holds this step
        try:
            if self.ending is not None:
                self.attributes[names.ENDING] = self.ending
            if self.model_call is not None:
                self.span.update_name(self._model_span_name())
            if len(self.attributes) > 1:
                self.span.set_attributes(self.attributes)
            else:  # usually the output alone, for which the SDK's other method is much quicker
                for key, value in self.attributes.items():
                    self.span.set_attribute(key, value)
            self.span.end(end_time)
        except Exception as fault:
            report_fault("ending a span", fault)

    # Recording.

    def note_output(self, plain: Any, shape: Shape, whole: bool, room: int = 0) -> None:
        if not self.needs_values:
            return
        self.output = self._note(self.definition.output_key, plain, whole, room)
        if shape is not None and self._keeps_content:
            self.attributes[names.OUTPUT_TYPES] = Masked(encode(shape))

    def note_with_shape(self, key: str, value: object) -> None:
        if self._keeps_content:
            walker = Walker(self.max_value_bytes, self.recording.masker.text)
            self._note(key, {"value": walker.plain(value), "shape": walker.shape}, walker.whole)

    def note_model(self, recorded: "Recorded") -> None:
        mask = self.recording.masker.text
        for key, fact in recorded.facts.items():
            # What the user said outright, by `set_usage` or `provider=`, stands.
            if key not in self.attributes and key not in self.definition.attributes:
                self.attributes[key] = mask(valid_text(fact)) if isinstance(fact, str) else fact
        if names.OPERATION in recorded.facts:
            self.attributes[names.OPERATION] = recorded.facts[names.OPERATION]
        if self._keeps_content:
            for key, plain in recorded.content.items():
                self._note(key, plain, True)

    def _note(self, key: str, plain: Any, whole: bool, room: int = 0) -> str:
        """`room` is what the walker had left, if that is known."""
        limit = self.max_value_bytes
        value, size_before_cut = capture(plain, self.recording.masker, limit, limit - room)
        if self._keeps_content:
            self.attributes[key] = Masked(value)
            if size_before_cut or not whole:
                self.attributes[names.CUT] = (*self.attributes.get(names.CUT, ()), key)
            if size_before_cut and key == self.definition.output_key:
                self.attributes[names.OUTPUT_SIZE] = size_before_cut
        return value

    def _note_input(self, value: object) -> None:
        walker = Walker(self.max_value_bytes, self.recording.masker.text)
        plain = walker.plain(value)
        for path in self.definition.left_out_paths:
            remove_path(plain, path)
        if self.needs_values:
            self.arguments = self._note(self.definition.input_key, plain, walker.whole, walker.room)
            if MARK_START in self.arguments:
                self.attributes[names.MASK_CHECK] = mask_check(self.recording.masker)
        if self.model_call is not None:
            self.note_model(
                self.model_call.request(plain if isinstance(plain, dict) else {"messages": plain})
            )

    def _note_unrecorded(self, digest: bytes) -> None:
        if self._keeps_content:
            self.unrecorded = self.recording.masker.fingerprints.number(digest)
            self.attributes[names.UNRECORDED] = self.unrecorded
        else:
            self.unrecorded = hash(digest)

    def _note_error(self, error: BaseException) -> None:
        self.error = error
        self.ending = errors.ending_of(error, self.recording.settings.interrupts)
        if not self.span.is_recording():
            return
        masker = self.recording.masker
        is_raised_again = self.ending in (None, "interrupted") or isinstance(error, Exception)
        if is_raised_again and self.definition.kind in CALL_KINDS:
            self.note_with_shape(names.ERROR_DETAILS, error)
        if self.ending is not None:
            return
        kind = self.attributes[names.ERROR_TYPE] = errors.type_name(error)
        event = {names.EXCEPTION_TYPE: kind}
        message = None
        if self._keeps_content:
            message = capture_text(errors.message_of(error), masker, _MAX_MESSAGE_BYTES)
            stack = capture_text(errors.traceback_of(error), masker, _MAX_TRACEBACK_BYTES)
            event |= {names.EXCEPTION_MESSAGE: message, names.EXCEPTION_STACKTRACE: stack}
        self.span.add_event(names.EXCEPTION_EVENT, event)
        self.span.set_status(trace.Status(trace.StatusCode.ERROR, message))

    def _model_span_name(self) -> str:
        known = self.definition.masked(self.recording.masker)[1] | self.attributes
        model = known.get(names.REQUEST_MODEL) or known.get(names.RESPONSE_MODEL) or known[names.STEP_NAME]
        return f"{known[names.OPERATION]} {model}"


@functools.cache
def _model_call_class() -> "type[ModelCall]":
    from otel_agent.tracing.model_call import ModelCall  # slow to load, and not every program needs it

    return ModelCall


def current_step() -> Step | None:
    """The step that the caller is inside, if any."""
    return active_step.get()
