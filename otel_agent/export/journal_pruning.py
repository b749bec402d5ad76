"""Removing whole runs from the journal, while other processes go on writing it."""

from collections.abc import Collection, Iterator
from contextlib import nullcontext
from pathlib import Path

import msgspec

from otel_agent.export.lines import UNREADABLE, NewerJournal
from otel_agent.export.segments import Chunk, Mark, Segment, all_series, read_chunks, segment_name
from otel_agent.export.series import Series, series_named
from otel_agent.export.upkeep import lock_upkeep, replace_segment
from otel_agent.faults import UserError
from otel_agent.spans.record import FORMAT_VERSION

_LONGEST_WAIT = 60

Extents = dict[int, int]  # the lines to remove: offset to length, with the newline


class _Head(msgspec.Struct):
    v: int
    trace_id: object = ""


_decode_head = msgspec.json.Decoder(_Head).decode


def remove_traces(home: Path, trace_ids: Collection[str]) -> int:
    """Remove these runs' lines and give the space back. Returns how many lines there were.

    In a file that a running program is writing, the lines are overwritten with spaces instead. A journal
    with lines from a newer release is refused untouched.
    """
    if not trace_ids or not all_series(home):
        return 0
    unwanted = frozenset(trace_ids)
    lock = lock_upkeep(home, wait=_LONGEST_WAIT)
    if lock is None:
        raise UserError(f"Another process is pruning or compressing the journal in {home}. Try again.")
    with lock:
        found = [
            (series_named(home, name), segment, segment is segments[-1], extents)
            for name, segments in all_series(home).items()
            for segment in segments
            if (extents := _find(segment, unwanted))
        ]
        for series, segment, is_newest, extents in found:
            claim = series.claim() if series and is_newest else nullcontext()
            if claim is None:
                _blank(segment, extents)
                continue
            with claim:
                _rewrite(series, segment, extents, keep_empty=is_newest and series is not None)
    return sum(len(extents) for *_, extents in found)


def _lines_of(chunk: Chunk) -> Iterator[tuple[int, bytes]]:
    offset = chunk.start.offset
    for line in chunk.split():
        yield offset, line
        offset += len(line)


def _find(segment: Segment, unwanted: frozenset[str]) -> Extents:
    extents = {}
    for chunk in read_chunks([segment], Mark()):
        for offset, line in _lines_of(chunk):
            try:
                head = _decode_head(line)
            except UNREADABLE:
                continue
            if head.v > FORMAT_VERSION:
                raise NewerJournal(chunk, head.v)
            if isinstance(head.trace_id, str) and head.trace_id in unwanted:
                extents[offset] = len(line)
    return extents


def _blank(segment: Segment, extents: Extents) -> None:
    with segment.path.open("r+b") as file:
        for offset, length in extents.items():
            file.seek(offset)
            file.write(b" " * (length - 1))


def _rewrite(series: Series | None, segment: Segment, extents: Extents, *, keep_empty: bool) -> None:
    """Without its newest file, a series would go on in an older one, which readers have already passed."""
    delivered = series.delivered() if series else Mark()
    delivered_bytes = segment.offset_of(delivered)
    kept: list[bytes] = []
    kept_delivered_bytes = 0
    for chunk in read_chunks([segment], Mark()):
        for offset, line in _lines_of(chunk):
            if offset not in extents and line.strip():
                kept.append(line)
                kept_delivered_bytes += len(line) if offset < delivered_bytes else 0
    if not kept and not keep_empty:
        segment.path.unlink()
        return

    path = segment.path
    if segment.number:
        path = path.with_name(segment_name(segment.number, segment.revision + 1) + ".gz" * segment.compressed)
    replace_segment(segment, path, [b"".join(kept)])
    if series and delivered_bytes:
        series.save_delivered(Mark(segment.number, segment.revision + 1, kept_delivered_bytes))
