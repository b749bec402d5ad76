"""The sizes that users can set."""

import os

from otel_agent.faults import UserError

CAP_VARIABLE = "OTEL_AGENT_MAX_JOURNAL_BYTES"
DEFAULT_CAP = 2 << 30
SMALLEST_CAP = 1 << 16

VALUE_VARIABLE = "OTEL_AGENT_MAX_SENT_VALUE_BYTES"
# Jaeger's disk storage puts each value into an index key, and refuses keys over 65,000 bytes.
DEFAULT_VALUE_BYTES = 60_000
SMALLEST_VALUE_BYTES = 256

_LARGEST_SEGMENT = 16 << 20


def journal_cap(given: int | None = None) -> int:
    if given is not None:
        return _bytes("max_journal_bytes", str(given), SMALLEST_CAP)
    return _bytes(CAP_VARIABLE, os.environ.get(CAP_VARIABLE) or str(DEFAULT_CAP), SMALLEST_CAP)


def segment_bytes(cap: int) -> int:
    return min(cap // 16, _LARGEST_SEGMENT)


def sent_value_bytes() -> int:
    return _bytes(
        VALUE_VARIABLE, os.environ.get(VALUE_VARIABLE) or str(DEFAULT_VALUE_BYTES), SMALLEST_VALUE_BYTES
    )


def _bytes(name: str, text: str, smallest: int) -> int:
    if not (text.strip().isdecimal() and int(text) >= smallest):
        raise UserError(f"{name} is {text!r}. Set it to a whole number of bytes, at least {smallest}.")
    return int(text)
