"""The JSON that Jaeger's UI downloads. Tags that stand for OTLP's own fields become those fields again."""

from contextlib import suppress
from typing import Any

import msgspec

from otel_agent.spans import names
from otel_agent.spans.files.journal_lines import checked
from otel_agent.spans.otlp_rules import KINDS, Decoded, checked_times
from otel_agent.spans.record import FORMAT_VERSION, Attributes, Event, Link, Scope, Span, Status

_TAG_TYPES: dict[str, type] = {"bool": bool, "int64": int, "float64": float}
_STATUSES: dict[str, Status] = {"OK": "ok", "ERROR": "error"}
# Jaeger has no arrays, and writes them as JSON text.
_ARRAYS = (names.FINISH_REASONS, names.CUT, names.EXPECTED_TOOLS, names.PLANNED_STEPS)


class _Tag(msgspec.Struct):
    key: str
    type: str = "string"
    value: Any = None


class _Process(msgspec.Struct, rename="camel"):
    service_name: str = ""
    tags: list[_Tag] | None = None


class _Reference(msgspec.Struct, rename={"kind": "refType", "trace_id": "traceID", "span_id": "spanID"}):
    trace_id: str
    span_id: str
    kind: str = "CHILD_OF"


class _Log(msgspec.Struct):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Span(msgspec.Struct):
    trace_id: str = msgspec.field(name="traceID")
    span_id: str = msgspec.field(name="spanID")
    start: int = msgspec.field(name="startTime")  # microseconds, as all of Jaeger's times are
    duration: int = 0
    name: str = msgspec.field(name="operationName", default="")
    parent_id: str | None = msgspec.field(name="parentSpanID", default=None)
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process_id: str = msgspec.field(name="processID", default="")
    process: _Process | None = None


class _Trace(msgspec.Struct):
    spans: list[msgspec.Raw]
    processes: dict[str, _Process] | None = None


_decode_trace = msgspec.json.Decoder(_Trace, strict=False).decode
_decode_span = msgspec.json.Decoder(_Span, strict=False).decode


def read_jaeger_trace(encoded: bytes) -> Decoded:
    """Invalid spans are left out and listed. Raises ValueError if this is no trace."""
    trace = _decode_trace(encoded)
    resources = {key: _resource(process) for key, process in (trace.processes or {}).items()}
    decoded = Decoded()
    for raw in trace.spans:
        try:
            span = _decode_span(raw)
            resource = _resource(span.process) if span.process else resources.get(span.process_id, {})
            decoded.spans.append(checked(_record(span, resource)))
        except ValueError as reason:
            decoded.rejections.append(str(reason))
    return decoded


def _record(span: _Span, resource: Attributes) -> Span:
    tags = _attributes(span.tags)
    trace_id = span.trace_id.zfill(32)
    references = span.references or []
    inside = [reference for reference in references if reference.trace_id.zfill(32) == trace_id]
    parent = next((reference for reference in inside if reference.kind == "CHILD_OF"), None)
    parent_id = parent.span_id if parent else span.parent_id
    kind = tags.pop("span.kind", "internal")
    status = _STATUSES.get(str(tags.pop("otel.status_code", "")).upper(), "unset")
    if tags.get("error") in (True, "true"):
        del tags["error"]
        status = "error"
    scope = Scope(
        str(tags.pop("otel.scope.name", tags.pop("otel.library.name", ""))),
        str(tags.pop("otel.scope.version", tags.pop("otel.library.version", ""))),
    )
    message, trace_state = str(tags.pop("otel.status_description", "")), str(tags.pop("w3c.tracestate", ""))
    start, end = checked_times(span.start * 1000, (span.start + span.duration) * 1000, tags)
    return Span(
        FORMAT_VERSION,
        trace_id,
        span.span_id.zfill(16),
        parent_id.zfill(16) if parent_id else None,
        span.name,
        start,
        end,
        status,
        tags,
        resource,
        scope if scope.name else None,
        kind if kind in KINDS else "unspecified",
        message,
        [_event(log) for log in span.logs or ()],
        [Link(link.trace_id.zfill(32), link.span_id.zfill(16)) for link in references if link is not parent],
        trace_state,
    )


def _event(log: _Log) -> Event:
    fields = _attributes(log.fields)
    return Event(str(fields.pop("event", "")), log.timestamp * 1000, fields)


def _resource(process: _Process) -> Attributes:
    service = {names.SERVICE_NAME: process.service_name} if process.service_name else {}
    return _attributes(process.tags) | service


def _attributes(tags: list[_Tag] | None) -> Attributes:
    return {tag.key: _value(tag) for tag in tags or ()}


def _value(tag: _Tag) -> Any:
    if isinstance(tag.value, str):
        with suppress(msgspec.DecodeError, RecursionError):
            if tag.key in _ARRAYS:
                return msgspec.json.decode(tag.value, type=list[str])
            if tag.type in _TAG_TYPES:
                return msgspec.json.decode(tag.value, type=_TAG_TYPES[tag.type])
    return tag.value
