"""Masks live spans, so that an application's own exporters get what ours get."""

from typing import Any
from weakref import WeakValueDictionary

from opentelemetry.context import Context
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import Link, SpanContext, Status, StatusCode

from otel_agent.export.records import to_record
from otel_agent.faults import contained
from otel_agent.privacy.marks import WITHHELD
from otel_agent.privacy.masker import Masker
from otel_agent.spans import record
from otel_agent.tracing.relay import relay

_METHODS = ("add_event", "add_link", "set_status", "end")

_shielded: WeakValueDictionary[int, Any] = WeakValueDictionary()  # some providers cannot be hashed


def shield(provider: Any) -> None:
    """From now on, mask each span of this provider before any processor sees it end."""
    if id(provider) not in _shielded and hasattr(provider, "add_span_processor"):
        _shielded[id(provider)] = provider
        provider.add_span_processor(_Shield())


class _Shield(SpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if (processor := relay.processor) is not None:
            with contained("masking a span for other exporters"):
                masking = _MaskingSpan(span, processor.exporter.masker)
                for name in _METHODS:
                    setattr(span, name, getattr(masking, name))

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True  # older SDKs take the default, None, for a failure


class _MaskingSpan:
    """Stands in for methods of one span: the SDK lets no event, link or status change once it is given."""

    def __init__(self, span: Span, masker: Masker) -> None:
        self._span = span
        self._masker = masker
        self._own = {name: getattr(span, name) for name in _METHODS}

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        with contained("masking an event"):
            for event in self._masked(events=[Event(name, attributes)]).events:
                self._own["add_event"](event.name, event.attributes, timestamp)

    def add_link(self, context: SpanContext, attributes: Any = None) -> None:
        with contained("masking a link"):
            for link in self._masked(links=[Link(context, attributes)]).links if context else ():
                self._own["add_link"](context, link.attributes)

    def set_status(self, status: Status | StatusCode, description: str | None = None) -> None:
        with contained("masking a status"):
            if isinstance(status, StatusCode):
                status = Status(status, description)
            if isinstance(status, Status) and status.description:
                status = Status(status.status_code, self._masked(status=status).status_message or None)
            self._own["set_status"](status)

    def end(self, end_time: int | None = None) -> None:
        span = self._span
        with contained("masking a span for other exporters"):
            for name in _METHODS:
                vars(span).pop(name, None)  # or the span would hold itself until a collection
            given = to_record(span)
            masked = self._masker.span(given)
            if masked.name != given.name:
                span.update_name(masked.name)
            if masked.attributes != given.attributes:
                # The SDK can overwrite an attribute, but not remove one.
                wanted = dict.fromkeys(given.attributes, WITHHELD) | masked.attributes
                for key, value in wanted.items():
                    if value != given.attributes.get(key):
                        span.set_attribute(key, value)
        self._own["end"](end_time)

    def _masked(self, **parts: Any) -> record.Span:
        span = self._span
        return self._masker.span(to_record(ReadableSpan("", span.context, None, span.resource, **parts)))
