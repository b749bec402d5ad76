"""What OTLP's two encodings share: its enums, and what makes a span valid."""

import math

import msgspec

from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.record import Attributes, Span, SpanKind, Status

# In the order of OTLP's numbers.
KINDS: tuple[SpanKind, ...] = ("unspecified", "internal", "server", "client", "producer", "consumer")
STATUSES: tuple[Status, ...] = ("unset", "ok", "error")

INT64_LIMIT = 2**63
_NO_TRACE = "0" * 32
_NO_SPAN = "0" * 16


class Decoded(msgspec.Struct):
    spans: list[Span] = []
    rejections: list[str] = []  # why, for each span that was left out


class InvalidSpan(ValueError):
    """The message says why, and never quotes the span: nothing is masked yet."""


class TooManySpans(UserError):
    """Tiny spans take far more memory and time than the size of their request suggests."""


def check_span_count(count: int, limit: int | None) -> None:
    if limit is not None and count > limit:
        raise TooManySpans(f"This request has {count:,} spans. Send at most {limit:,} at a time.")


def checked_parent(trace_id: str, span_id: str, parent_id: str | None) -> str | None:
    """Check a span's hex ids, and return its parent's, which is None for a root."""
    if len(trace_id) != 32 or trace_id == _NO_TRACE:
        raise InvalidSpan("the trace id must have 16 bytes (32 hex digits), not all zero")
    if len(span_id) != 16 or span_id == _NO_SPAN:
        raise InvalidSpan("the span id must have 8 bytes (16 hex digits), not all zero")
    if not parent_id or parent_id == _NO_SPAN:
        return None
    if len(parent_id) != 16:
        raise InvalidSpan("the parent span id must be empty or have 8 bytes (16 hex digits)")
    return parent_id


def checked_times(start: int, end: int, attributes: Attributes) -> tuple[int, int | None]:
    """A span's times, where OTLP's zero means missing. No duration comes out negative."""
    if 0 < start < end < INT64_LIMIT:
        return start, end
    if not (0 <= start < INT64_LIMIT and 0 <= end < INT64_LIMIT):
        raise InvalidSpan("times must be nanoseconds since 1970, before the year 2262")
    if not start:
        return end, end
    # OTLP has no open spans, so an announcement of ours is written with no duration.
    is_open = not end or names.WRITER in attributes
    return start, None if is_open else start


def finite(number: float) -> float | str:
    """Strict JSON has no NaN or infinity, so a record holds their names."""
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
