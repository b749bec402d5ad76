"""Refusing a request of very many tiny parts before it is parsed, which takes a hundred times its size."""

from collections.abc import Iterator
from itertools import islice

from otel_agent.spans.otlp_rules import TooManySpans

SMALL_BODY_BYTES = 2 * 2**20  # whatever it holds, parsing it is quick
MOST_EMPTY_PARTS = 1_000_000

# Each list in OTLP, by its field's tag, with a length of zero.
_EMPTY_PARTS = [bytes([number << 3 | 2, 0]) for number in (1, 2, 3, 4, 9, 11, 13)]
_PATH_TO_SPANS = (0x0A, 0x12, 0x12)  # the tags of resource_spans, scope_spans and spans
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


def check_json_size(body: bytes) -> None:
    if len(body) > SMALL_BODY_BYTES:
        _check_empty_parts(body.count(b"{},"))


def check_protobuf_size(body: bytes, max_spans: int) -> None:
    if len(body) <= SMALL_BODY_BYTES:
        return
    _check_empty_parts(sum(map(body.count, _EMPTY_PARTS)))
    # At worst, each span has a resource and a scope to itself, and each of those two more fields.
    fields = islice(_fields(body, 0, len(body), _PATH_TO_SPANS), 7 * max_spans + 1)
    spans = 0
    try:
        for count, is_span in enumerate(fields):
            spans += is_span
            if spans > max_spans or count == 7 * max_spans:
                raise TooManySpans(f"This request has over {max_spans:,} spans. Send fewer at a time.")
    except (IndexError, KeyError):
        pass  # the parser will say what is wrong


def _check_empty_parts(count: int) -> None:
    if count > MOST_EMPTY_PARTS:
        raise TooManySpans(
            f"This request has over {MOST_EMPTY_PARTS:,} empty spans or values. Send fewer at a time."
        )


def _fields(body: bytes, at: int, end: int, path: tuple[int, ...]) -> Iterator[bool]:
    """For each field on the way down `path`, whether it is at the path's end."""
    while at < end:
        tag, at = _varint(body, at)
        if tag & 7 == 0:
            size, at = 0, _varint(body, at)[1]
        elif tag & 7 == 2:
            size, at = _varint(body, at)
        else:
            size = _FIXED_SIZES[tag & 7]
        yield tag == path[0] and len(path) == 1
        if tag == path[0] and len(path) > 1:
            yield from _fields(body, at, at + size, path[1:])
        at += size


def _varint(body: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = body[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number, at
