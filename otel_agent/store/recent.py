"""The traces that are waiting for analysis or were lately analysed, with their steps, in memory."""

import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum

import msgspec

from otel_agent.spans.step import Step
from otel_agent.store.pieces import Copy, Rank

_MOST_STEPS = 30_000
_IDLE_SECONDS = 30
_LARGE_RUN = 2_000  # steps; below this, a run is analysed whenever it has changed
_LONGEST_LAG_SECONDS = 2  # from a span's commit until queries count it
_SHORTEST_REST_SECONDS = 0.5  # so that the queries of one page share one analysis
_REST_PER_SECOND_OF_WORK = 2
_UPKEEP_REST_PER_SECOND_OF_WORK = 20


class Urgency(Enum):
    """Who is asking. The value bounds the steps so far analysed for a large run, as a multiple of its size.

    Past that bound only a rest lets it be analysed again, so its cost stays in proportion to its size.
    """

    INGEST = 0.5
    UPKEEP = 1
    QUERY = 2
    FINAL = float("inf")


class Held(msgspec.Struct, gc=False):
    rank: Rank
    received: int  # of the piece it came in
    step: Step


class Trace:
    __slots__ = ("digests", "has_ended", "held", "id", "just_ended", "rested_at", "steps_analysed", "used_at")

    def __init__(self, trace_id: str) -> None:
        self.id = trace_id
        self.held: dict[str, Held] = {}
        self.digests: set[int] = set()  # of the pieces taken in
        self.steps_analysed = 0
        self.has_ended = self.just_ended = False  # the root's end is worth one analysis without a rest
        self.rested_at: dict[Urgency, float] = {}
        self.used_at = 0.0

    def note_analysed(self, steps: int, seconds: float) -> None:
        self.steps_analysed += steps
        now, allowed = time.monotonic(), max(_LONGEST_LAG_SECONDS - seconds, _SHORTEST_REST_SECONDS)
        self.rested_at = {
            Urgency.QUERY: now + min(_REST_PER_SECOND_OF_WORK * seconds, allowed),
            Urgency.UPKEEP: now + _UPKEEP_REST_PER_SECOND_OF_WORK * seconds,
        }

    def is_due(self, urgency: Urgency, now: float) -> bool:
        size = len(self.held)
        rested = urgency is not Urgency.INGEST and (self.just_ended or now >= self.rested_at.get(urgency, 0))
        return size < _LARGE_RUN or rested or self.steps_analysed <= urgency.value * size


class RecentTraces:
    """Thread-safe. Everything held here is committed, so forgetting it only costs reading it again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._traces: OrderedDict[str, Trace] = OrderedDict()  # the longest unused first
        self._waiting: dict[str, int | None] = {}  # with when its first unanalysed piece was received
        self._last_received = 0
        self.backlog = 0  # spans received since `due` was last asked

    def news_among(self, trace_id: str, copies: list[Copy]) -> list[Copy]:
        """Those that are not known to be stored already."""
        if (trace := self._traces.get(trace_id)) is None:
            return copies
        held = trace.held.get
        return [
            copy for copy in copies if (known := held(copy.span.span_id)) is None or known.rank < copy.rank
        ]

    def take_in(
        self, trace: Trace, digest: int, received: int, copies: Sequence[Copy], steps: Sequence[Step]
    ) -> None:
        with self._lock:
            _merge(trace, digest, received, copies, steps)

    def receive(
        self, trace_id: str, digest: int, received: int, copies: Sequence[Copy], steps: Sequence[Step]
    ) -> None:
        """Take in a piece that has just been committed."""
        with self._lock:
            _merge(self._use(trace_id), digest, received, copies, steps)
            self._waiting[trace_id] = self._waiting.get(trace_id) or received
            self._last_received = max(self._last_received, received)
            self.backlog += len(steps)

    def ask_for(self, trace_ids: Iterable[str], received: int | None = None) -> None:
        """Have these traces analysed again. `received` is not after any piece that they have waiting."""
        with self._lock:
            for trace_id in trace_ids:
                times = [moment for moment in (self._waiting.get(trace_id), received) if moment is not None]
                self._waiting[trace_id] = min(times, default=None)
            self._last_received = max(self._last_received, received or 0)

    def due(self, urgency: Urgency) -> list[str]:
        now = time.monotonic()
        with self._lock:
            self.backlog = 0
            return [
                trace_id
                for trace_id in self._waiting
                if trace_id not in self._traces or self._traces[trace_id].is_due(urgency, now)
            ]

    def start_on(self, trace_ids: Iterable[str]) -> dict[str, int | None]:
        """They stop waiting. If the analysis fails, give what this returns to `ask_for`."""
        with self._lock:
            return {trace_id: self._waiting.pop(trace_id, None) for trace_id in trace_ids}

    def trace(self, trace_id: str) -> Trace:
        with self._lock:
            return self._use(trace_id)

    def contents(self, trace: Trace) -> tuple[list[Held], int]:
        """Its steps, and the number of pieces that they come from."""
        with self._lock:
            trace.just_ended = False
            return list(trace.held.values()), len(trace.digests)

    def settled_until(self) -> int:
        """No piece received up to this time is waiting."""
        with self._lock:
            waiting = [received - 1 for received in self._waiting.values() if received is not None]
            return min(waiting, default=self._last_received)

    def trim(self) -> None:
        """Forget the longest unused traces. A large one, costly to read again, stays while it grows."""
        idle_since = time.monotonic() - _IDLE_SECONDS
        with self._lock:
            small = [len(trace.held) + 1 for trace in self._traces.values() if len(trace.held) < _LARGE_RUN]
            surplus = sum(small) - _MOST_STEPS
            for trace in list(self._traces.values()):
                idle = trace.used_at < idle_since
                if not idle and surplus <= 0:
                    break
                if trace.id not in self._waiting and (idle or len(trace.held) < _LARGE_RUN):
                    surplus -= len(trace.held) + 1
                    del self._traces[trace.id]

    def forget(self, trace_ids: Collection[str]) -> None:
        with self._lock:
            for trace_id in trace_ids:
                self._traces.pop(trace_id, None)
                self._waiting.pop(trace_id, None)

    def _use(self, trace_id: str) -> Trace:
        if (trace := self._traces.get(trace_id)) is None:
            trace = self._traces[trace_id] = Trace(trace_id)
        self._traces.move_to_end(trace_id)
        trace.used_at = time.monotonic()
        return trace


def _merge(trace: Trace, digest: int, received: int, copies: Sequence[Copy], steps: Sequence[Step]) -> None:
    trace.digests.add(digest)
    held = trace.held
    for copy, step in zip(copies, steps, strict=True):
        known = held.get(step.span_id)
        if known is None or (copy.rank, known.received) > (known.rank, received):
            held[step.span_id] = Held(copy.rank, received, step)
        if step.parent_id is None and step.end is not None and not trace.has_ended:
            trace.has_ended = trace.just_ended = True
