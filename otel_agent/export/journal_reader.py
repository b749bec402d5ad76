"""Reading the journal while any number of processes write it. Nothing here changes a file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from otel_agent.export.lines import NewerJournal, decode_chunk
from otel_agent.export.segments import CLOCK_SLACK_NS, Mark, Segment, all_series, newest_first, read_chunks
from otel_agent.export.series import series_named
from otel_agent.faults import UserError, warn_once
from otel_agent.spans.record import Span

Marks = dict[str, Mark]

_TRACE_ID_LENGTH = 32
_DISTINCTIVE_PREFIX = 8  # from this length on, older files are not searched for a second match


class Batch(NamedTuple):
    spans: list[Span]  # announcements too; a finished span outranks its announcement, in either order
    position: str  # save it together with the spans, and give it to `read_new` to go on from here
    damaged: int  # lines that were skipped


def read_new(home: Path, position: str = "") -> Iterator[Batch]:
    """What was written after `position` ("" is the beginning), about a mebibyte at a time.

    Spans may come again after a prune. At a line from a newer release its series stops; once the other
    series have been read, NewerJournal (a UserError) is raised.
    """
    marks = _marks_of(position)
    newer: NewerJournal | None = None
    for name, segments in all_series(home, marks).items():
        for chunk in read_chunks(segments, marks.get(name, Mark())):
            lines = decode_chunk(chunk)
            if lines.damaged:
                path = chunk.path
                warn_once(f"damaged {path}", "Skipped a line of %s that is not a span.", path)
            if lines.end != chunk.start:
                marks[name] = lines.end
                yield Batch(lines.spans, _position_of(marks), lines.damaged)
            if lines.newer:
                newer = lines.newer
                break
    if newer:
        raise newer


def end_position(home: Path) -> str:
    """The position after everything written so far."""
    marks: Marks = {}
    for name, segments in all_series(home).items():
        marks[name] = Mark(segments[-1].number)
        for chunk in read_chunks(segments[-1:], Mark()):
            marks[name] = chunk.end
    return _position_of(marks)


def writer_is_alive(home: Path, writer: str) -> bool:
    """Whether the process that announced a step with this `names.WRITER` still writes to `home`."""
    series = series_named(home, writer.partition(".")[0])
    return series is not None and series.is_written_by(writer)


def read_trace(home: Path, ref: str) -> list[Span]:
    """A run's spans in order of start, each once; a step that never ended is its announcement.

    `ref` is a trace id, the start of one, or "last" for the run that started last. Raises UserError if
    it matches no run, or several.
    """
    segments = newest_first(home)
    prefix = _last_trace_id(home, segments) if ref == "last" else ref.strip().lower()
    if not re.fullmatch(f"[0-9a-f]{{1,{_TRACE_ID_LENGTH}}}", prefix):
        raise UserError(f'{ref!r} is not a run id. Give an id from `otel-agent runs`, its start, or "last".')

    needle = f'"{prefix}'.encode()
    spans: dict[str, Span] = {}
    trace_id, root_start = "", 0
    for modified, segment in segments:
        if len(prefix) >= _DISTINCTIVE_PREFIX and modified + CLOCK_SLACK_NS < root_start:
            break
        for span in spans_in(segment, needle):
            if not span.trace_id.startswith(prefix):
                continue
            if span.trace_id != (trace_id := trace_id or span.trace_id):
                raise UserError(f"Several runs start with {ref}: {trace_id}, {span.trace_id}. Give more.")
            if span.span_id not in spans or spans[span.span_id].end_time_unix_nano is None:
                spans[span.span_id] = span
            if span.parent_span_id is None and not _is_instant(span):
                root_start = span.start_time_unix_nano
    if not spans:
        raise UserError(f"The journal in {home} has no run {ref}. `otel-agent runs` lists the runs.")
    return sorted(spans.values(), key=lambda span: span.start_time_unix_nano)


def _last_trace_id(home: Path, segments: list[tuple[int, Segment]]) -> str:
    starts: dict[str, int] = {}
    for modified, segment in segments:
        if modified + CLOCK_SLACK_NS < max(starts.values(), default=0):
            break
        for span in spans_in(segment):
            if not _is_instant(span):
                start = span.start_time_unix_nano
                starts[span.trace_id] = min(start, starts.get(span.trace_id, start))
    if not starts:
        raise UserError(f"The journal in {home} has no runs. Run a traced program first.")
    return max(starts, key=starts.__getitem__)


def _is_instant(span: Span) -> bool:
    """A score, which may be added to a run long after it."""
    return span.end_time_unix_nano == span.start_time_unix_nano


def spans_in(segment: Segment, needle: bytes = b"") -> Iterator[Span]:
    """The spans of the lines that hold `needle`."""
    for chunk in read_chunks([segment], Mark()):
        if needle not in chunk.lines:
            continue
        wanted = b"".join(line for line in chunk.split() if needle in line)
        lines = decode_chunk(chunk._replace(lines=wanted))
        if lines.newer:
            raise lines.newer
        yield from lines.spans


def _marks_of(position: str) -> Marks:
    return msgspec.json.decode(position, type=Marks) if position else {}


def _position_of(marks: Marks) -> str:
    return msgspec.json.encode(marks).decode()
