"""Records to OTLP JSON."""

from collections.abc import Iterable
from typing import Any

import msgspec

from otel_agent.spans import otlp_json_shapes as shapes
from otel_agent.spans.otlp_rules import (
    KINDS,
    STATUSES,
)
from otel_agent.spans.record import Attributes, Event, Link, Scope, Span


def encode_json(spans: Iterable[Span], *, keep_open: bool = False) -> bytes:
    """One `TracesData`, on one line.

    An open span is given no duration, which any viewer can show, or with `keep_open` no end at all.
    """
    groups: dict[bytes, tuple[Span, dict[bytes, list[Span]]]] = {}
    for span in spans:
        _, scopes = groups.setdefault(
            msgspec.json.encode((span.resource, span.resource_schema_url)), (span, {})
        )
        scopes.setdefault(msgspec.json.encode(span.scope), []).append(span)
    resource_spans = [
        shapes.ResourceSpans(
            shapes.Resource(_to_pairs(first.resource)),
            [_to_scope_spans(scoped, keep_open) for scoped in scopes.values()],
            first.resource_schema_url or None,
        )
        for first, scopes in groups.values()
    ]
    return msgspec.json.encode(shapes.TracesData(resource_spans))


def _to_scope_spans(spans: list[Span], keep_open: bool) -> shapes.ScopeSpans:
    scope = spans[0].scope or Scope()
    return shapes.ScopeSpans(
        shapes.Scope(scope.name or None, scope.version or None, _to_pairs(scope.attributes)),
        [msgspec.Raw(msgspec.json.encode(_to_span(span, keep_open))) for span in spans],
        scope.schema_url or None,
    )


def _to_span(span: Span, keep_open: bool) -> shapes.Span:
    return shapes.Span(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        KINDS.index(span.kind),
        str(span.start_time_unix_nano),
        str(span.end_time_unix_nano or (0 if keep_open else span.start_time_unix_nano)),
        shapes.Status(STATUSES.index(span.status) or None, span.status_message or None),
        _to_pairs(span.attributes),
        [_to_event(event) for event in span.events] or None,
        [_to_link(link) for link in span.links] or None,
        span.trace_state or None,
        span.flags or None,
        span.dropped_attributes_count or None,
        span.dropped_events_count or None,
        span.dropped_links_count or None,
    )


def _to_event(event: Event) -> shapes.Event:
    return shapes.Event(
        event.name,
        str(event.time_unix_nano),
        _to_pairs(event.attributes),
        event.dropped_attributes_count or None,
    )


def _to_link(link: Link) -> shapes.Link:
    return shapes.Link(
        link.trace_id,
        link.span_id,
        _to_pairs(link.attributes),
        link.trace_state or None,
        link.flags or None,
        link.dropped_attributes_count or None,
    )


def _to_pairs(attributes: Attributes) -> list[shapes.KeyValue] | None:
    return [shapes.KeyValue(key, _to_value(value)) for key, value in attributes.items()] or None


def _to_value(value: Any) -> shapes.AnyValue:
    match value:
        case str():
            return shapes.AnyValue(string_value=value)
        case bool():
            return shapes.AnyValue(bool_value=value)
        case int():
            return shapes.AnyValue(int_value=str(value))
        case float():
            return shapes.AnyValue(double_value=value)
        case list() | tuple():
            return shapes.AnyValue(array_value=shapes.ArrayValue([_to_value(item) for item in value]))
        case dict():
            return shapes.AnyValue(kvlist_value=shapes.KeyValueList(_to_pairs(value)))
    return shapes.AnyValue()
