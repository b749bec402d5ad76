"""What a series still owes its endpoint."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from otel_agent.export.endpoint import recorded_endpoint
from otel_agent.export.lines import ANNOUNCEMENT
from otel_agent.export.segments import Chunk, Mark, Segment, read_chunks
from otel_agent.export.series import NO_DESTINATION, Series, series_in


def undelivered_in(segments: list[Segment], delivered: Mark) -> int:
    """How many finished spans follow the mark."""
    chunks = (chunk.lines for chunk in read_chunks(segments, delivered))
    return sum(lines.count(b"}\n") - lines.count(ANNOUNCEMENT) for lines in chunks)


def has_backlog(series: Series) -> bool:
    delivered = series.delivered()
    return next(read_chunks(series.segments(delivered.number), delivered), None) is not None


def chunks_so_far(series: Series, after: Mark) -> Iterator[Chunk]:
    """The lines that follow the mark, up to about where the series ends now, however fast it grows."""
    segments = series.segments(after.number)
    if not segments:
        return
    last = segments[-1]
    try:
        end = Mark(last.number, last.revision, last.size())
    except FileNotFoundError:  # It was compressed, pruned or removed just now.
        yield from chunks_so_far(series, after)
        return
    while True:
        for chunk in read_chunks(segments, after):
            yield chunk
            after = chunk.end
            if after >= end:
                return
        # Reading stops at a segment that has gone, so look whether one has.
        listed, segments = segments, [s for s in series.segments(after.number) if s.number <= end.number]
        if segments == [segment for segment in listed if segment.number >= after.number]:
            return


class Backlog(msgspec.Struct):
    destination: str
    url: str | None  # without credentials; None if its note in the data folder is gone
    protocol: str | None
    spans: int


def backlogs(home: Path) -> list[Backlog]:
    """One for each endpoint that is still owed spans."""
    counts: Counter[str] = Counter()
    for series in series_in(home):
        if series.destination != NO_DESTINATION:
            counts[series.destination] += undelivered_in(series.segments(), series.delivered())
    found = []
    for destination, count in (+counts).items():
        note = recorded_endpoint(home, destination)
        found.append(Backlog(destination, note.url if note else None, note.protocol if note else None, count))
    return found
