"""OTLP JSON to records. Unlike protobuf's own JSON, it has hex ids and numbered enums."""

import json
from typing import Any

import msgspec

from otel_agent.faults import UserError
from otel_agent.spans import otlp_json_shapes as shapes
from otel_agent.spans.otlp_rules import (
    INT64_LIMIT,
    KINDS,
    STATUSES,
    Decoded,
    InvalidSpan,
    check_span_count,
    checked_parent,
    checked_times,
    finite,
)
from otel_agent.spans.otlp_size import check_json_size
from otel_agent.spans.record import FORMAT_VERSION, Attributes, Event, Link, Scope, Span, SpanKind, Status
from otel_agent.spans.unicode import valid_text

MAX_VALUE_DEPTH = 48  # a little over what fits in protobuf's own limit
# Around a request's groups of spans. An exported file has each of these, and each group, on a line.
DOCUMENT_START, DOCUMENT_END = '{"resourceSpans":[', "]}"

_KIND_OF: dict[int | str | None, SpanKind] = {
    key: kind
    for number, kind in enumerate(KINDS)
    for key in (number, str(number), kind, kind.upper(), f"SPAN_KIND_{kind.upper()}")
}
_STATUS_OF: dict[int | str | None, Status] = {
    key: code
    for number, code in enumerate(STATUSES)
    for key in (number, str(number), code, code.upper(), f"STATUS_CODE_{code.upper()}")
}
_read_request = msgspec.json.Decoder(shapes.TracesData, strict=False).decode
_read_span = msgspec.json.Decoder(shapes.Span, strict=False).decode


def decode_json(source: bytes | dict[str, Any], max_spans: int | None = None) -> Decoded:
    """Read one export request or `TracesData`, as bytes or already parsed.

    Invalid spans are left out and listed. Raises UserError if the body as a whole cannot be read.
    """
    try:
        if isinstance(source, dict):
            return _request(strict_json(source), max_spans)
        try:
            return _request(source, max_spans)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeError):
            return _request(strict_json(json.loads(source.decode("utf-8-sig", "replace"))), max_spans)
    except RecursionError:
        raise UserError("This JSON is nested too deeply to be OTLP. Flatten the attributes.") from None
    except ValueError as error:
        raise UserError(f"This is not an OTLP trace request in JSON: {error}.") from None


def strict_json(parsed: Any) -> bytes:
    """JavaScript writes half of a cut emoji as it is, and Python writes NaN. Neither may cost a batch."""
    text = valid_text(json.dumps(parsed, ensure_ascii=False))
    return msgspec.json.encode(json.loads(text, parse_constant=str))


def _request(body: bytes, max_spans: int | None) -> Decoded:
    if max_spans is not None:
        check_json_size(body)
    request = _read_request(body)
    if request.misspelt:
        raise ValueError("its keys must be in lowerCamelCase, such as resourceSpans")
    groups = request.resource_spans or ()
    count = sum(len(scoped.spans or ()) for group in groups for scoped in group.scope_spans or ())
    check_span_count(count, max_spans)
    decoded = Decoded()
    for group in groups:
        resource = _attributes(group.resource.attributes if group.resource else None)
        for scoped in group.scope_spans or ():
            scope = _scope(scoped)
            for raw in scoped.spans or ():
                try:
                    decoded.spans.append(_span(_read_span(raw), resource, group.schema_url or "", scope))
                except (InvalidSpan, msgspec.ValidationError) as reason:
                    decoded.rejections.append(str(reason)[:200])
    return decoded


def _scope(scoped: shapes.ScopeSpans) -> Scope | None:
    given = scoped.scope or shapes.Scope()
    scope = Scope(
        given.name or "", given.version or "", _attributes(given.attributes), scoped.schema_url or ""
    )
    return None if scope == Scope() else scope


def _span(span: shapes.Span, resource: Attributes, schema_url: str, scope: Scope | None) -> Span:
    trace_id, span_id = _hex(span.trace_id), _hex(span.span_id)
    parent_id = checked_parent(trace_id, span_id, _hex(span.parent_span_id))
    attributes = _attributes(span.attributes)
    start, end = checked_times(_time(span.start_time_unix_nano), _time(span.end_time_unix_nano), attributes)
    status = span.status or shapes.Status()
    return Span(
        FORMAT_VERSION,
        trace_id,
        span_id,
        parent_id,
        span.name or "",
        start,
        end,
        _STATUS_OF.get(status.code, "unset"),
        attributes,
        resource,
        scope,
        _KIND_OF.get(span.kind, "unspecified"),
        status.message or "",
        [_event(event) for event in span.events] if span.events else [],
        [_link(link) for link in span.links] if span.links else [],
        span.trace_state or "",
        span.flags or 0,
        schema_url,
        span.dropped_attributes_count or 0,
        span.dropped_events_count or 0,
        span.dropped_links_count or 0,
    )


def _event(event: shapes.Event) -> Event:
    return Event(
        event.name or "",
        _time(event.time_unix_nano),
        _attributes(event.attributes),
        event.dropped_attributes_count or 0,
    )


def _link(link: shapes.Link) -> Link:
    return Link(
        _hex(link.trace_id),
        _hex(link.span_id),
        _attributes(link.attributes),
        link.trace_state or "",
        link.flags or 0,
        link.dropped_attributes_count or 0,
    )


def _hex(digits: str | None) -> str:
    try:
        return bytes.fromhex(digits or "").hex()
    except ValueError:
        raise InvalidSpan("ids must be written in hex, not base64") from None


def _time(given: int | float | str | None) -> int:
    try:
        time = int(given or 0)
    except ValueError:
        time = -1
    if not 0 <= time < 2**64:
        raise InvalidSpan("times must be whole numbers of nanoseconds since 1970")
    return time


def _attributes(pairs: list[shapes.KeyValue] | None, depth: int = 0) -> Attributes:
    return {
        pair.key or "": ((held := pair.value) and held.string_value) or _value(held, depth)
        for pair in pairs or ()
    }


def _value(value: shapes.AnyValue | None, depth: int) -> Any:
    if value is None:
        return None
    if value.int_value is not None:
        return _integer(value.int_value)
    if value.string_value is not None:
        return value.string_value
    if value.double_value is not None:
        return finite(value.double_value)
    if value.bool_value is not None:
        return value.bool_value
    if depth > MAX_VALUE_DEPTH:
        raise InvalidSpan(f"an attribute is nested more than {MAX_VALUE_DEPTH} levels deep")
    if value.array_value is not None:
        return [_value(item, depth + 1) for item in value.array_value.values or ()]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values, depth + 1)
    return value.bytes_value


def _integer(given: int | float | str) -> int | float | str:
    """What is not a 64-bit integer after all is kept in the form that a record can hold."""
    try:
        number = int(given)
    except ValueError:
        return given
    if isinstance(given, float) and number != given:
        return given
    return number if -INT64_LIMIT <= number < INT64_LIMIT else str(number)
