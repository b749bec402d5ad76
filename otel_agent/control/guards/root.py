"""Making one run of a guard's block, where no span is around it."""

from opentelemetry import trace

from otel_agent.export.processor import provisional_spans
from otel_agent.spans import names
from otel_agent.tracing.ambient import active_step
from otel_agent.tracing.definition import Definition
from otel_agent.tracing.step import Step


class Root:
    """A span around the block, which is recorded only if something turns out to need it as a parent.

    It has to start with the block, since other instrumentors take the current span without asking. An
    agent step needs no parent, so it becomes a root of the same trace instead.
    """

    def __init__(self, name: str) -> None:
        self._step = Step(Definition(name, "step"))
        self._step.steerers = ()
        self._step.begin()
        active_step.set(None)  # to replay and to the limits, the steps in the block are still top-level
        self._span = self._step.span
        self._is_needed = self._is_closed = False
        provisional_spans.add(self._span)

    @staticmethod
    def is_lacking() -> bool:
        return active_step.get() is None and not trace.get_current_span().get_span_context().is_valid

    def place(self, step: Step) -> None:
        if trace.get_current_span() is not self._span:
            return
        if step.definition.kind == "agent" and not self._is_in_use():
            step.root_in_trace = self._span.get_span_context().trace_id
        else:
            self._keep()

    def note_child_of(self, parent: trace.SpanContext | None) -> None:
        if parent is not None and parent.span_id == self._span.get_span_context().span_id:
            self._keep()

    def close(self, error: BaseException | None) -> None:
        if trace.get_current_span() is self._span:
            active_step.set(self._step)
            self._step.leave()
        if self._is_in_use():
            self._step.end(error)
        self._is_closed = True

    def _is_in_use(self) -> bool:
        return self._is_needed or names.EXPECTED_TOOLS in getattr(self._span, "attributes", ())

    def _keep(self) -> None:
        self._is_needed = True
        provisional_spans.discard(self._span)
        if self._is_closed:  # a generator or a task from the block has only now begun
            self._step.end()
