"""Pieces: the spans of one trace that arrived together, kept as compressed journal lines."""

from collections.abc import Collection, Iterable, Iterator

import msgspec
from xxhash import xxh3_64_intdigest

from otel_agent.spans import names
from otel_agent.spans.record import Span
from otel_agent.store.compression import compress, decompress
from otel_agent.store.engine import Engine, Row, digest_of, key_of
from otel_agent.store.search import searchable_parts


class _Id(msgspec.Struct, gc=False):
    span_id: str


Rank = tuple[int, str, int, int, int]

_PIECE_BYTES = 1 << 20
_SPANS_PER_READ = 16_384
_decode_id = msgspec.json.Decoder(_Id).decode
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Span).decode


class Copy(msgspec.Struct, gc=False):
    """One of the forms in which a span has arrived. Of a span's copies, the one of highest rank counts."""

    span: Span
    line: bytes
    rank: Rank


def copy_of(span: Span, line: bytes | None = None) -> Copy:
    """Finished beats open, a later end or writer an earlier, and whole beats trimmed. Content breaks ties."""
    line = line or _encode(span)
    end, attributes = span.end_time_unix_nano, span.attributes
    cut = attributes.get(names.CUT)
    wholeness = 0 if not cut else -len(cut) if isinstance(cut, list | tuple) else -1
    writer = str(attributes.get(names.WRITER)).partition(".")[2] if end is None else ""
    rank = (-1 if end is None else end, writer, wholeness, len(line), xxh3_64_intdigest(line))
    return Copy(span, line, rank)


class Piece(msgspec.Struct, gc=False):
    trace_id: str
    copies: list[Copy]
    payload: bytes
    digest: int
    words: list[str]

    def rows(self, received: int) -> list[Row]:
        start = (key_of(self.trace_id), self.trace_id, self.digest)
        return [
            (*start, part, received, len(self.copies), b"" if part else self.payload, words)
            for part, words in enumerate(self.words)
        ]


def pack(trace_id: str, copies: list[Copy]) -> list[Piece]:
    lines = b"\n".join([copy.line for copy in copies])
    if len(lines) > _PIECE_BYTES and len(copies) > 1:
        half = len(copies) // 2
        return pack(trace_id, copies[:half]) + pack(trace_id, copies[half:])
    payload = compress(lines)
    words = searchable_parts([copy.span for copy in copies])
    return [Piece(trace_id, copies, payload, digest_of(payload), words)]


def unpack(payload: bytes, span_ids: Collection[str] | None = None) -> list[Copy]:
    lines = decompress(payload).split(b"\n")
    if span_ids is not None:
        lines = [line for line in lines if _decode_id(line).span_id in span_ids]
    return [copy_of(_decode(line), line) for line in lines]


class Listed(msgspec.Struct, gc=False):
    """A stored piece, without its content."""

    trace_id: str
    digest: int
    received: int
    spans: int


def list_pieces(engine: Engine, trace_ids: Collection[str]) -> Iterator[dict[str, list[Listed]]]:
    """The traces' pieces, in groups of whole traces that are each a modest amount to read at once."""
    condition, parameters = engine.of_traces(trace_ids)
    listed: dict[str, list[Listed]] = {trace_id: [] for trace_id in trace_ids}
    for row in engine.select(
        f"SELECT trace_id, digest, received, spans FROM pieces WHERE {condition} AND part = 0", parameters
    ):
        if row[0] in listed:
            listed[row[0]].append(Listed(*row))
    group: dict[str, list[Listed]] = {}
    spans = 0
    for trace_id, pieces in listed.items():
        group[trace_id] = pieces
        spans += sum(piece.spans for piece in pieces)
        if spans >= _SPANS_PER_READ:
            yield group
            group, spans = {}, 0
    if group:
        yield group


def read_pieces(engine: Engine, wanted: Collection[Listed]) -> Iterator[tuple[Listed, list[Copy]]]:
    """Those of the `wanted` pieces that are still stored; of several with the same content, the earliest."""
    if not wanted:
        return
    latest_first = sorted(wanted, key=lambda piece: -piece.received)
    by_content = {(piece.trace_id, piece.digest): piece for piece in latest_first}
    condition, parameters = engine.of_traces({piece.trace_id for piece in wanted})
    rows = engine.select(
        f"SELECT trace_id, digest, payload FROM pieces WHERE {condition} AND part = 0 AND received >= $first",
        parameters | {"first": latest_first[-1].received},
    )
    for trace_id, digest, payload in rows:
        if piece := by_content.pop((trace_id, digest), None):
            yield piece, unpack(payload)


def read_spans(engine: Engine, trace_id: str, span_ids: Collection[str] | None = None) -> list[Span]:
    """The best copy of each of a trace's spans, or of those named, in order of start."""
    condition, parameters = engine.of_traces([trace_id])
    rows = engine.select(f"SELECT trace_id, payload FROM pieces WHERE {condition} AND part = 0", parameters)
    return best_spans(
        copy for found, payload in rows if found == trace_id for copy in unpack(payload, span_ids)
    )


def best_spans(copies: Iterable[Copy]) -> list[Span]:
    best = {copy.span.span_id: copy.span for copy in sorted(copies, key=lambda copy: copy.rank)}
    return sorted(best.values(), key=lambda span: (span.start_time_unix_nano, span.span_id))
