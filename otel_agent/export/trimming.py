"""Cutting a span down to what receivers take. The journal keeps it whole."""

from typing import Any

import msgspec
from msgspec.structs import replace

from otel_agent.export.limits import SMALLEST_VALUE_BYTES
from otel_agent.spans import names
from otel_agent.spans.cutting import cut_json, cut_text
from otel_agent.spans.record import Attributes, Span

# Jaeger stores a list or map as JSON in which each of <, > and & takes six bytes.
WORST_GROWTH = 6

_LONGEST_NAME = 1024
_OUTPUTS = (names.OUTPUT, names.TOOL_RESULT)


def trimmed(span: Span, value_bytes: int, span_bytes: int) -> tuple[Span, int]:
    """The span with no value over `value_bytes`, and its size as JSON.

    Values are cut further until the span fits `span_bytes`, or they can get no smaller.
    """
    while True:
        result = _trim(span, value_bytes)
        size = len(msgspec.json.encode(result))
        if size <= span_bytes or value_bytes <= SMALLEST_VALUE_BYTES:
            return result, size
        value_bytes = max(value_bytes // 2, SMALLEST_VALUE_BYTES)


def may_need_trimming(line_bytes: int, span: Span, value_bytes: int) -> bool:
    """A quick look, since most long lines are one prompt that fits."""
    if line_bytes > value_bytes or len(span.name) * 4 > _LONGEST_NAME:
        return True
    return bool(span.events) or any(type(value) in (list, dict) for value in span.attributes.values())


def _trim(span: Span, limit: int) -> Span:
    attributes = _trim_all(span.attributes, limit)
    if cut := [key for key, value in span.attributes.items() if attributes.get(key) is not value]:
        earlier = span.attributes.get(names.CUT)
        earlier = earlier if isinstance(earlier, list) else []
        attributes[names.CUT] = earlier + [key for key in cut if key not in earlier and key in attributes]
        for key in _OUTPUTS:
            if key in cut and isinstance(output := span.attributes[key], str):
                attributes.setdefault(names.OUTPUT_SIZE, len(output))
    return replace(
        span,
        name=cut_text(span.name, _LONGEST_NAME),
        status_message=cut_text(span.status_message, limit),
        attributes=attributes,
        resource=_trim_all(span.resource, limit),
        scope=span.scope and replace(span.scope, attributes=_trim_all(span.scope.attributes, limit)),
        events=[
            replace(event, name=cut_text(event.name, limit), attributes=_trim_all(event.attributes, limit))
            for event in span.events
        ],
        links=[replace(link, attributes=_trim_all(link.attributes, limit)) for link in span.links],
    )


def _trim_all(attributes: Attributes, limit: int) -> Attributes:
    return {cut_text(key, _LONGEST_NAME): _trim_value(value, limit) for key, value in attributes.items()}


def _trim_value(value: Any, limit: int) -> Any:
    """The very same object if it fits."""
    if isinstance(value, str):
        return cut_json(value, limit)
    if not isinstance(value, list | dict):
        return value
    whole = kept = msgspec.json.encode(value).decode()
    room = limit
    while (size := _stored_size(kept)) > limit and room > 0:
        room = min(room, len(kept.encode())) * limit // size
        kept = cut_json(whole, room)
    return value if kept is whole else msgspec.json.decode(kept)


def _stored_size(encoded: str) -> int:
    return len(encoded.encode()) + (WORST_GROWTH - 1) * sum(map(encoded.count, "<>&\u2028\u2029"))
