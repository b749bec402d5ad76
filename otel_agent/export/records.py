"""From the SDK's spans, whoever made them, to records that hold only what strict JSON can."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import DEFAULT_TRACE_STATE, SpanContext

from otel_agent.privacy.marks import Masked
from otel_agent.spans.otlp_rules import INT64_LIMIT, KINDS, STATUSES, finite
from otel_agent.spans.record import (
    FORMAT_VERSION,
    PARENT_IS_REMOTE,
    PARENT_KNOWN_LOCAL_OR_REMOTE,
    Attributes,
    Event,
    Link,
    Scope,
    Span,
)
from otel_agent.spans.unicode import valid_text

_INT64 = range(-INT64_LIMIT, INT64_LIMIT)
_DECIMAL_BITS = 2000  # Python refuses to print much longer integers in decimal
_DEEPEST = 20  # protobuf parsers stop at 100 messages, and a level of a map takes three
_MOST_ORIGINS = 256

# Converted once for each resource and scope. Holding the originals keeps their ids from being reused.
_origins: dict[tuple[int, int], tuple[Attributes, str, Scope | None, object]] = {}


def to_record(span: ReadableSpan) -> Span:
    context, parent, status = span.context, span.parent, span.status
    resource, scope = span.resource, span.instrumentation_scope
    origin = _origins.get((id(resource), id(scope))) or _origin(resource, scope)
    name, start, end, state = span.name, span.start_time, span.end_time, context.trace_state
    code = status.status_code._value_
    record = Span(
        FORMAT_VERSION,
        context.trace_id.to_bytes(16).hex(),
        context.span_id.to_bytes(8).hex(),
        None,
        name if type(name) is str and name.isascii() else _text(name),
        int(start or 0),
        None if end is None else int(end),
        STATUSES[code],
        _attributes(span.attributes),
        origin[0],
        origin[2],
        KINDS[span.kind._value_ + 1],
    )
    record.flags = context.trace_flags | PARENT_KNOWN_LOCAL_OR_REMOTE
    if parent is not None and (parent_id := parent.span_id):
        record.parent_span_id = parent_id.to_bytes(8).hex()
        if parent.is_remote:
            record.flags |= PARENT_IS_REMOTE
    record.resource_schema_url = origin[1]
    record.dropped_attributes_count = span.dropped_attributes
    if code and (description := status.description):
        record.status_message = _text(description)
    if state is not DEFAULT_TRACE_STATE and state:
        record.trace_state = state.to_header()
    if events := span.events:
        record.dropped_events_count = span.dropped_events
        record.events = [
            Event(
                _text(event.name),
                int(event.timestamp),
                _cleaned(event.attributes),
                event.dropped_attributes,
            )
            for event in events
        ]
    if links := span.links:
        record.dropped_links_count = span.dropped_links
        record.links = [_link(link.context, link.attributes, link.dropped_attributes) for link in links]
    return record


def _origin(
    resource: Resource, scope: InstrumentationScope | None
) -> tuple[Attributes, str, Scope | None, object]:
    if len(_origins) >= _MOST_ORIGINS:
        _origins.clear()
    converted = None
    if scope is not None:
        texts = [_text(text or "") for text in (scope.name, scope.version, scope.schema_url)]
        converted = Scope(texts[0], texts[1], _cleaned(scope.attributes), texts[2])
    origin = _cleaned(resource.attributes), _text(resource.schema_url or ""), converted, (resource, scope)
    _origins[id(resource), id(scope)] = origin
    return origin


def _link(context: SpanContext, attributes: Mapping[str, Any] | None, dropped: int) -> Link:
    return Link(
        context.trace_id.to_bytes(16).hex(),
        context.span_id.to_bytes(8).hex(),
        _cleaned(attributes),
        context.trace_state.to_header(),
        context.trace_flags | PARENT_KNOWN_LOCAL_OR_REMOTE | (PARENT_IS_REMOTE if context.is_remote else 0),
        dropped,
    )


def _attributes(view: Any) -> Attributes:
    # The SDK gives a view of its own mapping. `copy` is one C call, where iterating is one per key.
    attributes: Attributes = view.copy() if type(view) is MappingProxyType else dict(view or ())
    if not "".join(attributes).isascii():
        return _cleaned(attributes)
    for key, value in attributes.items():
        kind = type(value)
        if not ((kind is str and value.isascii()) or kind is Masked or (kind is int and value in _INT64)):
            attributes[key] = _value(value, 0)
    return attributes


def _cleaned(attributes: Mapping[str, Any] | None, depth: int = 0) -> Attributes:
    return {_text(key): _value(value, depth) for key, value in (attributes or {}).items()}


def _value(value: object, depth: int) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        number = int(value)
        if number in _INT64:
            return number
        return str(number) if number.bit_length() < _DECIMAL_BITS else hex(number)
    if isinstance(value, float):
        return finite(float(value))
    if isinstance(value, bytes):
        # Not base64, in which the masker could not see a secret.
        return value.decode(errors="backslashreplace")
    if isinstance(value, tuple | list | Mapping):
        if depth >= _DEEPEST:
            return "…[cut: nested too deeply]"
        if isinstance(value, Mapping):
            return _cleaned(value, depth + 1)
        return [_value(item, depth + 1) for item in value]
    return _text(value)


def _text(value: object) -> str:
    return valid_text(str.__str__(value) if isinstance(value, str) else str(value))
