"""OTLP JSON's messages. As in proto3, any field may be null, and a number may come as a string."""

from typing import Annotated

import msgspec

UInt32 = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _Message(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class AnyValue(_Message):
    string_value: str | None = None
    int_value: int | float | str | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    array_value: "ArrayValue | None" = None
    kvlist_value: "KeyValueList | None" = None
    bytes_value: str | None = None


class KeyValue(_Message):
    key: str | None = None
    value: AnyValue | None = None


class ArrayValue(_Message):
    values: list[AnyValue | None] | None = None


class KeyValueList(_Message):
    values: list[KeyValue] | None = None


class Event(_Message):
    name: str | None = None
    time_unix_nano: int | float | str | None = None
    attributes: list[KeyValue] | None = None
    dropped_attributes_count: UInt32 | None = None


class Link(_Message):
    trace_id: str | None = None
    span_id: str | None = None
    attributes: list[KeyValue] | None = None
    trace_state: str | None = None
    flags: UInt32 | None = None
    dropped_attributes_count: UInt32 | None = None


class Status(_Message):
    code: int | str | None = None
    message: str | None = None


class Span(_Message):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | float | str | None = None
    end_time_unix_nano: int | float | str | None = None
    status: Status | None = None
    attributes: list[KeyValue] | None = None
    events: list[Event] | None = None
    links: list[Link] | None = None
    trace_state: str | None = None
    flags: UInt32 | None = None
    dropped_attributes_count: UInt32 | None = None
    dropped_events_count: UInt32 | None = None
    dropped_links_count: UInt32 | None = None


class Scope(_Message):
    name: str | None = None
    version: str | None = None
    attributes: list[KeyValue] | None = None


class ScopeSpans(_Message):
    scope: Scope | None = None
    spans: list[msgspec.Raw] | None = None  # read one at a time, so that a bad one costs only itself
    schema_url: str | None = None


class Resource(_Message):
    attributes: list[KeyValue] | None = None


class ResourceSpans(_Message):
    resource: Resource | None = None
    scope_spans: list[ScopeSpans] | None = None
    schema_url: str | None = None


class TracesData(_Message):
    resource_spans: list[ResourceSpans] | None = None
    # Protobuf's own spelling is not OTLP. Ignoring it would drop every span without a word.
    misspelt: msgspec.Raw = msgspec.field(name="resource_spans", default=msgspec.Raw())
