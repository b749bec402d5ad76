"""The seam through which guards and replay act on steps, whether or not those are recorded."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, ClassVar, TypeVar

from opentelemetry.sdk.trace import ReadableSpan, Span

from otel_agent.spans.step import Ending
from otel_agent.tracing.ambient import ambient, surrounded_by

if TYPE_CHECKING:
    from otel_agent.tracing.step import Step

T = TypeVar("T")


class Steerer:
    """Each hook does nothing until overridden, and may be called from any thread.

    What `screen`, `admit`, `run` and `run_async` raise reaches the step's caller. Other faults are contained.
    """

    def screen(self, step: "Step") -> None:
        """Before any steerer's `admit`, so that a replayed run is stopped where the recorded one was."""

    def admit(self, step: "Step") -> None:
        """Before the step has a span. Raise to refuse it, or set `step.stand_in` to replace its body."""

    def started(self, step: "Step") -> None:
        """The step has its span, which is current."""

    def run(self, step: "Step", work: Callable[[], T]) -> T:
        """Run the user's code: a function's body, or a generator up to its next yield."""
        return work()

    def run_async(self, step: "Step", work: Callable[[], Awaitable[T]]) -> Awaitable[T]:
        return work()

    def ended(self, step: "Step") -> None:
        """The step's result or error is known, and its span is about to end."""

    def other_span_started(self, span: Span) -> None:
        """Another instrumentor began a recorded span in this steerer's block."""

    def other_span_ended(self, span: ReadableSpan) -> None:
        """That span ended. It is not masked."""


class NotAFailure:
    """Mixed into an exception that ends the steps it passes through without failing them."""

    ending: ClassVar[Ending] = "stopped"


# These also see steps that have no steerer of their own, such as those on a thread that was not carried.
process_steerers: list[Steerer] = []


def steered_by(steerer: Steerer) -> AbstractContextManager[None]:
    outer = ambient.get()
    return surrounded_by(outer._replace(steerers=(*outer.steerers, steerer)))
