"""What a series still owes its endpoint."""

from collections.abc import Iterator

from otel_agent.export.lines import ANNOUNCEMENT
from otel_agent.export.segments import Chunk, Mark, Segment, read_chunks
from otel_agent.export.series import Series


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
