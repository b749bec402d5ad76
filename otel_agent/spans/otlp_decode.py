"""OTLP protobuf to records."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from otel_agent.faults import UserError
from otel_agent.spans.otlp_mending import mended
from otel_agent.spans.otlp_rules import (
    KINDS,
    STATUSES,
    Decoded,
    InvalidSpan,
    check_span_count,
    checked_parent,
    checked_times,
    finite,
)
from otel_agent.spans.otlp_size import check_protobuf_size
from otel_agent.spans.record import FORMAT_VERSION, Attributes, Event, Link, Scope, Span

_KIND_OF = dict(enumerate(KINDS))
_STATUS_OF = dict(enumerate(STATUSES))


def decode_protobuf(body: bytes, max_spans: int | None = None) -> Decoded:
    """Read an export request, or a `TracesData`, which has the same bytes.

    Invalid spans are left out and listed. Raises UserError if the body as a whole cannot be read.
    """
    if max_spans is not None:
        check_protobuf_size(body, max_spans)
    try:
        request = _parse(body)
    except DecodeError:
        raise UserError(
            "This is not an OTLP trace request in protobuf: it is cut short, nested too deeply or in "
            "another format. Check the sender's protocol, Content-Type and Content-Encoding."
        ) from None
    count = sum(len(scoped.spans) for group in request.resource_spans for scoped in group.scope_spans)
    check_span_count(count, max_spans)
    decoded = Decoded()
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = _scope(scoped)
            schema_url = group.schema_url
            for span in scoped.spans:
                try:
                    decoded.spans.append(_span(span, resource, schema_url, scope))
                except InvalidSpan as reason:
                    decoded.rejections.append(str(reason))
    return decoded


def _parse(body: bytes) -> trace_pb2.TracesData:
    try:
        return trace_pb2.TracesData.FromString(body)
    except DecodeError:
        return trace_pb2.TracesData.FromString(mended(body))


def _scope(scoped: trace_pb2.ScopeSpans) -> Scope | None:
    source = scoped.scope
    scope = Scope(source.name, source.version, _attributes(source.attributes), scoped.schema_url)
    return None if scope == Scope() else scope


def _span(span: trace_pb2.Span, resource: Attributes, schema_url: str, scope: Scope | None) -> Span:
    trace_id, span_id = span.trace_id.hex(), span.span_id.hex()
    parent_id = checked_parent(trace_id, span_id, span.parent_span_id.hex())
    attributes = _attributes(span.attributes)
    start, end = checked_times(span.start_time_unix_nano, span.end_time_unix_nano, attributes)
    status, events, links = span.status, span.events, span.links
    return Span(
        FORMAT_VERSION,
        trace_id,
        span_id,
        parent_id,
        span.name,
        start,
        end,
        _STATUS_OF.get(status.code, "unset"),
        attributes,
        resource,
        scope,
        _KIND_OF.get(span.kind, "unspecified"),
        status.message,
        [_event(event) for event in events] if events else [],
        [_link(link) for link in links] if links else [],
        span.trace_state,
        span.flags,
        schema_url,
        span.dropped_attributes_count,
        span.dropped_events_count,
        span.dropped_links_count,
    )


def _event(event: trace_pb2.Span.Event) -> Event:
    return Event(
        event.name, event.time_unix_nano, _attributes(event.attributes), event.dropped_attributes_count
    )


def _link(link: trace_pb2.Span.Link) -> Link:
    return Link(
        link.trace_id.hex(),
        link.span_id.hex(),
        _attributes(link.attributes),
        link.trace_state,
        link.flags,
        link.dropped_attributes_count,
    )


def _attributes(pairs: Sequence[KeyValue]) -> Attributes:
    # Nearly every value is a text or a count, and reading those costs less than asking which is set.
    # Looping over a slice saves the IndexError with which protobuf's own containers end a loop.
    return {
        pair.key: (held := pair.value).string_value or held.int_value or _value(held) for pair in pairs[:]
    }


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value" as field:
            return getattr(value, field)
        case "double_value":
            return finite(value.double_value)
        case "array_value":
            return [item.string_value or _value(item) for item in value.array_value.values[:]]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return None
