"""The one span processor that we add to providers."""

from typing import Any
from weakref import WeakValueDictionary

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_agent.export.exporter import AgentSpanExporter
from otel_agent.export.processor import AgentSpanProcessor
from otel_agent.faults import contained, warn_once
from otel_agent.spans import names
from otel_agent.tracing.ambient import NOTHING, Ambient, ambient
from otel_agent.tracing.steering import Steerer

_MAX_WATCHED = 10_000  # spans that are never ended must not pile up


class Relay(SpanProcessor):
    """Passes spans to the exporter of the latest `configure()`, since a provider cannot drop a processor.

    It also brings other instrumentors' spans into the session, and before the steerers, around them.
    """

    def __init__(self) -> None:
        self.processor: AgentSpanProcessor | None = None
        self.console: SpanProcessor | None = None
        self._providers: WeakValueDictionary[int, Any] = WeakValueDictionary()  # some cannot be hashed
        self._watched: dict[int, tuple[Steerer, ...]] = {}

    def join(self, provider: Any) -> None:
        if not hasattr(provider, "add_span_processor"):
            warn_once(
                "provider",
                "Steps go to the application's %s, which takes no span processor, so they are not in the "
                "journal. To keep one, pass configure() an SDK provider as tracer_provider=.",
                type(provider).__name__,
            )
        elif id(provider) not in self._providers:
            self._providers[id(provider)] = provider
            provider.add_span_processor(self)

    def export_to(self, exporter: AgentSpanExporter | None) -> None:
        """Spans that are open now will end on the new exporter."""
        if self.processor is not None and exporter is not None and self.processor.exporter in exporter.live:
            self.processor.exporter = exporter
            return
        if self.processor is not None:
            self.processor.shutdown()
        self.processor = None if exporter is None else AgentSpanProcessor(exporter)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        surroundings = ambient.get()
        if surroundings is not NOTHING:
            scope = span.instrumentation_scope
            if scope is None or scope.name != names.SCOPE:
                with contained("noting another instrumentor's span"):
                    self._adopt(span, surroundings)
        if self.processor is not None:
            self.processor.on_start(span)
        if self.console is not None:
            self.console.on_start(span)

    def _adopt(self, span: Span, surroundings: Ambient) -> None:
        if self.processor is not None:
            span.set_attributes(surroundings.tags(self.processor.exporter.masker))
        if surroundings.steerers:
            if len(self._watched) >= _MAX_WATCHED:
                self._watched.pop(next(iter(self._watched)), None)
            self._watched[span.context.span_id] = surroundings.steerers
            for steerer in surroundings.steerers:
                steerer.other_span_started(span)

    def on_end(self, span: ReadableSpan) -> None:
        if self._watched:
            for steerer in self._watched.pop(span.context.span_id, ()):
                with contained("counting another instrumentor's span"):
                    steerer.other_span_ended(span)
        if self.processor is not None:
            self.processor.on_end(span)
        if self.console is not None:
            self.console.on_end(span)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return self.processor is None or self.processor.force_flush(timeout_millis)

    def shutdown(self) -> None:
        if self.processor is not None:
            self.processor.shutdown()


relay = Relay()
