"""Committing spans. One insert makes them durable; analysis follows later, in larger batches."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress

from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.record import Span
from otel_agent.spans.step import Step
from otel_agent.store.analyst import Analyst
from otel_agent.store.engine import Engine, in_batches
from otel_agent.store.pieces import Copy, Piece, copy_of, pack
from otel_agent.store.recent import Urgency
from otel_agent.store.schema import PIECES
from otel_agent.store.tombstones import Tombstones
from otel_agent.store.views import StoreUnavailable

_SPANS_PER_COMMIT = 4_096
# A service analyses in the background well before this, while the committing thread is inside the database.
_LONGEST_BACKLOG = 24_000


class Receiver:
    def __init__(self, engine: Engine, analyst: Analyst, tombstones: Tombstones) -> None:
        self._engine = engine
        self._analyst = analyst
        self._tombstones = tombstones
        # In a store of our own, commits are in order of `received`: one time then marks what is analysed.
        self.committing: AbstractContextManager[object] = nullcontext() if engine.shared else threading.Lock()
        self._reader = ThreadPoolExecutor(1, thread_name_prefix="otel-agent-steps")
        self._counting = threading.Lock()
        self._last_received = analyst.settled_until

    def continue_after(self, received: int) -> None:
        """Keep `received` rising even if the clock was set back."""
        self._last_received = max(self._last_received, received)

    def add(self, spans: Iterable[Span]) -> set[str]:
        """Returns the ids of the pruned runs whose spans were left out."""
        pruned: set[str] = set()
        for batch in in_batches(spans, _SPANS_PER_COMMIT):
            pruned |= self._commit(batch)
            if self._analyst.recent.backlog >= _LONGEST_BACKLOG:
                # The sender waits for this, which bounds memory. Its spans are safe even if it fails.
                with suppress(StoreUnavailable):
                    self._analyst.settle(Urgency.INGEST)
        return pruned

    def _commit(self, spans: Sequence[Span]) -> set[str]:
        recent = self._analyst.recent
        by_trace: defaultdict[str, list[Copy]] = defaultdict(list)
        for span in spans:
            by_trace[span.trace_id].append(copy_of(span))
        packed = [
            piece
            for trace_id, copies in by_trace.items()
            if (news := recent.news_among(trace_id, copies))
            for piece in pack(trace_id, news)
        ]
        with self.committing:
            pruned = self._tombstones.among(by_trace)
            packed = [piece for piece in packed if piece.trace_id not in pruned]
            if not packed:
                return pruned
            with self._counting:
                first = max(time.time_ns(), self._last_received + 1)
                self._last_received = first + len(packed)
            rows = [row for received, piece in enumerate(packed, first) for row in piece.rows(received)]
            # The database works outside the interpreter's lock, so the steps are read meanwhile.
            reading = self._reader.submit(_steps_of, packed)
            try:
                self._engine.insert(PIECES, rows)
                read = reading.result()
            except BaseException:
                recent.ask_for({piece.trace_id for piece in packed}, first)  # it may be committed even so
                raise
            for received, (piece, steps) in enumerate(zip(packed, read, strict=True), first):
                recent.receive(piece.trace_id, piece.digest, received, piece.copies, steps)
        return pruned


def _steps_of(pieces: list[Piece]) -> list[list[Step]]:
    return [[read_step(copy.span) for copy in piece.copies] for piece in pieces]
