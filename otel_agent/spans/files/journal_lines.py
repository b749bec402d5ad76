"""Lines in the journal's format that come from elsewhere, and so are checked before they are trusted."""

import re
from typing import Any

import msgspec

from otel_agent.spans.otlp_json import MAX_VALUE_DEPTH
from otel_agent.spans.otlp_rules import INT64_LIMIT, InvalidSpan, checked_parent
from otel_agent.spans.record import Span

_HEX = re.compile("(?:[0-9a-f]{2})*")
_decode = msgspec.json.Decoder(Span, strict=False).decode


def read_journal_line(encoded: bytes) -> Span:
    """Raises ValueError, with the reason."""
    return checked(_decode(encoded))


def checked(span: Span) -> Span:
    """The span, if every later reader and codec can hold it. Raises InvalidSpan if not."""
    span.trace_id, span.span_id = _id(span.trace_id), _id(span.span_id)
    span.parent_span_id = checked_parent(span.trace_id, span.span_id, _id(span.parent_span_id or ""))
    times = [span.start_time_unix_nano, span.end_time_unix_nano or 0]
    counts = [span.flags, span.dropped_attributes_count, span.dropped_events_count, span.dropped_links_count]
    values = [span.attributes, span.resource, span.scope.attributes if span.scope else {}]
    for event in span.events:
        times.append(event.time_unix_nano)
        counts.append(event.dropped_attributes_count)
        values.append(event.attributes)
    for link in span.links:
        link.trace_id, link.span_id = _id(link.trace_id), _id(link.span_id)
        counts += link.flags, link.dropped_attributes_count
        values.append(link.attributes)
    if min(times) < 0 or max(times) >= INT64_LIMIT:
        raise InvalidSpan("times must lie between the years 1970 and 2262")
    if min(counts) < 0 or max(counts) >= 2**32:
        raise InvalidSpan("flags and counts must fit in 32 bits")
    if span.end_time_unix_nano is not None:
        span.end_time_unix_nano = max(span.end_time_unix_nano, span.start_time_unix_nano)
    for attributes in values:
        _fit_values(attributes, 0)
    return span


def _id(digits: str) -> str:
    if not _HEX.fullmatch(digits := digits.lower()):
        raise InvalidSpan("ids must be written as pairs of hex digits")
    return digits


def _fit_values(values: Any, depth: int) -> None:
    """Integers beyond 64 bits become text, in place."""
    if depth > MAX_VALUE_DEPTH:
        raise InvalidSpan(f"an attribute is nested more than {MAX_VALUE_DEPTH} levels deep")
    for key, value in values.items() if type(values) is dict else enumerate(values):
        kind = type(value)
        if kind is dict or kind is list:
            _fit_values(value, depth + 1)
        elif kind is int and not -INT64_LIMIT <= value < INT64_LIMIT:
            values[key] = str(value)
