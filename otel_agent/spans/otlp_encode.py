"""From records to OTLP's protobuf messages."""

from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from otel_agent.spans.otlp_rules import INT64_LIMIT, KINDS, STATUSES
from otel_agent.spans.record import Attributes, Span

_KIND_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}
_STATUS_NUMBERS = {status: number for number, status in enumerate(STATUSES)}


def to_request(spans: Iterable[Span]) -> ExportTraceServiceRequest:
    """The spans in their order; neighbours with the same resource and scope share them.

    An announcement gets OTLP's "missing" end time of zero. Raises ValueError for a span that protobuf
    cannot hold, such as one whose ids are not hex.
    """
    request = ExportTraceServiceRequest()
    previous: Span | None = None
    for span in spans:
        if previous and (
            span.resource != previous.resource or span.resource_schema_url != previous.resource_schema_url
        ):
            previous = None
        if previous is None:
            of_resource = request.resource_spans.add(schema_url=span.resource_schema_url)
            _fill_attributes(of_resource.resource.attributes, span.resource)
        if previous is None or span.scope != previous.scope:
            of_scope = of_resource.scope_spans.add()
            if scope := span.scope:
                of_scope.schema_url = scope.schema_url
                of_scope.scope.name, of_scope.scope.version = scope.name, scope.version
                _fill_attributes(of_scope.scope.attributes, scope.attributes)
            add_span = of_scope.spans.add
        _fill_span(add_span(), span)
        previous = span
    return request


def _fill_span(message: Any, span: Span) -> None:
    message.trace_id = bytes.fromhex(span.trace_id)
    message.span_id = bytes.fromhex(span.span_id)
    if span.parent_span_id:
        message.parent_span_id = bytes.fromhex(span.parent_span_id)
    message.name = span.name
    message.kind = _KIND_NUMBERS[span.kind]
    message.flags = span.flags
    message.start_time_unix_nano = span.start_time_unix_nano
    message.end_time_unix_nano = span.end_time_unix_nano or 0
    _fill_attributes(message.attributes, span.attributes)
    if span.status != "unset" or span.status_message:
        message.status.code = _STATUS_NUMBERS[span.status]
        message.status.message = span.status_message
    if span.trace_state:
        message.trace_state = span.trace_state
    if span.dropped_attributes_count or span.dropped_events_count or span.dropped_links_count:
        message.dropped_attributes_count = span.dropped_attributes_count
        message.dropped_events_count = span.dropped_events_count
        message.dropped_links_count = span.dropped_links_count
    for event in span.events:
        added = message.events.add(
            name=event.name,
            time_unix_nano=event.time_unix_nano,
            dropped_attributes_count=event.dropped_attributes_count,
        )
        _fill_attributes(added.attributes, event.attributes)
    for link in span.links:
        added = message.links.add(
            trace_id=bytes.fromhex(link.trace_id),
            span_id=bytes.fromhex(link.span_id),
            trace_state=link.trace_state,
            flags=link.flags,
            dropped_attributes_count=link.dropped_attributes_count,
        )
        _fill_attributes(added.attributes, link.attributes)


def _fill_attributes(pairs: Any, attributes: Attributes) -> None:
    add = pairs.add
    for key, value in attributes.items():
        pair = add()
        pair.key = key
        if type(value) is str:
            pair.value.string_value = value
        else:
            _fill_value(pair.value, value)


def _fill_value(message: AnyValue, value: object) -> None:
    if isinstance(value, bool):
        message.bool_value = value
    elif isinstance(value, int) and -INT64_LIMIT <= value < INT64_LIMIT:
        message.int_value = value
    elif isinstance(value, float):
        message.double_value = value
    elif isinstance(value, list):
        message.array_value.SetInParent()
        for item in value:
            _fill_value(message.array_value.values.add(), item)
    elif isinstance(value, dict):
        message.kvlist_value.SetInParent()
        _fill_attributes(message.kvlist_value.values, value)
    elif value is not None:
        message.string_value = str(value)
