"""From journal lines to records."""

from typing import NamedTuple

import msgspec

from otel_agent.export.segments import Chunk, Mark
from otel_agent.faults import UserError
from otel_agent.spans.record import FORMAT_VERSION, Span

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

# As our encoder writes it. Inside a string the quotes would be escaped.
ANNOUNCEMENT = b'"end_time_unix_nano":null,"status":'


class NewerJournal(UserError):
    def __init__(self, chunk: Chunk, version: int) -> None:
        super().__init__(
            f"{chunk.path} was written by a newer otel-agent (format {version}; this release reads "
            f"{FORMAT_VERSION}), and is left untouched. Upgrade otel-agent to read it."
        )


class Lines(NamedTuple):
    spans: list[Span]
    sizes: list[int]  # of each span's line
    damaged: int
    end: Mark  # short of the chunk's end when `newer` is set
    newer: NewerJournal | None


class _Version(msgspec.Struct):
    v: int


decode_line = msgspec.json.Decoder(Span).decode
_decode_version = msgspec.json.Decoder(_Version).decode


def version_of(line: bytes) -> int:
    try:
        return _decode_version(line).v
    except UNREADABLE:
        return 0


def decode_chunk(chunk: Chunk) -> Lines:
    """A damaged line costs only itself. Decoding stops before a line from a newer release."""
    spans: list[Span] = []
    sizes: list[int] = []
    damaged = 0
    lines = chunk.split()
    for index, line in enumerate(lines):
        try:
            span = decode_line(line)
        except UNREADABLE:
            version = version_of(line)
        else:
            version = span.v
            if version <= FORMAT_VERSION:
                spans.append(span)
                sizes.append(len(line))
                continue
        if version > FORMAT_VERSION:
            end = chunk.start._replace(offset=chunk.start.offset + sum(map(len, lines[:index])))
            return Lines(spans, sizes, damaged, end, NewerJournal(chunk, version))
        damaged += bool(line.strip())
    return Lines(spans, sizes, damaged, chunk.end, None)


def is_announcement(line: bytes) -> bool:
    return ANNOUNCEMENT in line
