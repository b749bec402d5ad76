"""What the service and its clients agree on, beyond the answers in `store.views`."""

from typing import Annotated, Literal

import msgspec

JSON = "application/json"
PROTOBUF = "application/x-protobuf"
TRACES_PATH = "/v1/traces"

MAX_BODY_BYTES = 64 * 2**20
MAX_SPANS_PER_REQUEST = 250_000


class Health(msgspec.Struct):
    status: Literal["ok"]


class Problem(msgspec.Struct, omit_defaults=True):
    detail: str
    parameter: str | None = None


class PartialSuccess(msgspec.Struct, rename="camel"):
    rejected_spans: str  # OTLP writes 64-bit integers as strings
    error_message: str


class ExportResult(msgspec.Struct, rename="camel", omit_defaults=True):
    partial_success: PartialSuccess | None = None


class ExportProblem(msgspec.Struct):
    """A `google.rpc.Status`."""

    code: int
    message: str


class NewScore(msgspec.Struct, forbid_unknown_fields=True):
    """A judgement of a run. It needs a value, a label or a note."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)] = "note"
    value: float | bool | None = None
    label: Annotated[str, msgspec.Meta(max_length=200)] | None = None
    note: Annotated[str, msgspec.Meta(max_length=50_000)] | None = None
