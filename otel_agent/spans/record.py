"""The span record: the one model that the journal, sender, intake, store and replay exchange."""

from typing import Any, Literal

import msgspec

FORMAT_VERSION = 1

Status = Literal["unset", "ok", "error"]
SpanKind = Literal["unspecified", "internal", "server", "client", "producer", "consumer"]

# Values are what strict JSON can hold: valid Unicode text, booleans, 64-bit integers, finite floats,
# null, and lists and maps of those. Each codec converts anything else on the way in.
Attributes = dict[str, Any]

# Bits of `Span.flags`, as OTLP defines them.
PARENT_KNOWN_LOCAL_OR_REMOTE = 0x100
PARENT_IS_REMOTE = 0x200


class Event(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    time_unix_nano: int
    attributes: Attributes = {}
    dropped_attributes_count: int = 0


class Link(msgspec.Struct, omit_defaults=True, gc=False):
    trace_id: str
    span_id: str
    attributes: Attributes = {}
    trace_state: str = ""
    flags: int = 0
    dropped_attributes_count: int = 0


class Scope(msgspec.Struct, omit_defaults=True, gc=False):
    name: str = ""
    version: str = ""
    attributes: Attributes = {}
    schema_url: str = ""


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    """One span; encoded as JSON, one journal line.

    Ids are lower-case hex. An end time of None announces a step that is still open. Spans may share
    one `resource` and `scope` object, so replace those rather than change them.
    """

    v: int
    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_time_unix_nano: int
    end_time_unix_nano: int | None
    status: Status
    attributes: Attributes
    resource: Attributes
    scope: Scope | None = None
    kind: SpanKind = "internal"
    status_message: str = ""
    events: list[Event] = []
    links: list[Link] = []
    trace_state: str = ""
    flags: int = 0
    resource_schema_url: str = ""
    dropped_attributes_count: int = 0
    dropped_events_count: int = 0
    dropped_links_count: int = 0
