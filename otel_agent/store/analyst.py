"""Derives the runs table from the pieces, many runs at a time, and keeps it true."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from otel_agent.analysis.baseline import Baseline, Profile, is_healthy, profile_of
from otel_agent.analysis.summary import analyse
from otel_agent.export.journal_reader import writer_is_alive
from otel_agent.faults import contained
from otel_agent.spans.dialects.steps import READER_VERSION, read_step
from otel_agent.spans.prices import Prices
from otel_agent.spans.step import Step
from otel_agent.store.baselines import Baselines, HealthyRun
from otel_agent.store.engine import LARGEST_INT, Engine, in_batches
from otel_agent.store.pieces import Listed, list_pieces, read_pieces
from otel_agent.store.recent import RecentTraces, Trace, Urgency
from otel_agent.store.run_rows import run_columns, write_profile
from otel_agent.store.schema import RUNS
from otel_agent.store.tombstones import Tombstones

# Raise it when analysis, or the shape of `Run` or `Node`, changes: stored runs are then analysed again.
ANALYSIS_VERSION = 1
SETTLED_MARK = "settled_until"

_LARGE_REVIEW = 5_000  # runs; after one of this size, rest
_REST_PER_SECOND_OF_REVIEW = 4
_REVIEW_ROUNDS = 3

_in_column_order = itemgetter(*RUNS.columns)


class _Draft(msgspec.Struct):
    """A run that has been analysed but not yet compared with its baseline."""

    trace: Trace
    steps: list[Step]
    profile: Profile | None
    healthy: HealthyRun | None
    columns: dict[str, Any]


class Analyst:
    def __init__(self, engine: Engine, home: Path, tombstones: Tombstones) -> None:
        self.recent = RecentTraces()
        self.prices = Prices()
        self._engine = engine
        self._home = home
        self._tombstones = tombstones
        self._baselines = Baselines(engine)
        self._working = threading.RLock()
        self._review_at = 0.0
        self._after_crash = False
        self.settled_until = int(engine.mark(SETTLED_MARK) or 0)
        running = engine.select(
            f"SELECT trace_id, live_writers FROM {engine.current_runs} WHERE outcome = 'running'"
        )
        self._live_writers: dict[str, Sequence[str]] = {row[0]: row[1] for row in running}

    @property
    def rules(self) -> str:
        return f"{ANALYSIS_VERSION} {READER_VERSION} {self.prices.version}"

    def use_prices(self, prices: Prices) -> None:
        with self._working:
            self.prices = prices

    def recover(self, trace_ids: Collection[str], received: int) -> None:
        """Take on traces that a process committed, and may have died before it finished with."""
        if trace_ids:
            self.recent.ask_for(trace_ids, received)
            self._after_crash = not self._engine.shared

    def notice_dead_writers(self) -> None:
        watched = self._live_writers.copy()
        writers = {writer for writers in watched.values() for writer in writers}
        if dead := {writer for writer in writers if not writer_is_alive(self._home, writer)}:
            self.recent.ask_for(run for run, writers in watched.items() if not dead.isdisjoint(writers))

    def settle(self, urgency: Urgency, wait: float = -1) -> None:
        """Analyse what is due. Gives up if another thread is still at it after `wait` seconds."""
        if not self._working.acquire(timeout=wait):
            return
        try:
            self._analyse_due(urgency)
            for _ in range(_REVIEW_ROUNDS):
                if not self._review_baselines(urgency):
                    break
                self._analyse_due(urgency)
            self._after_crash = False
            settled_until = self.recent.settled_until()
            if settled_until > self.settled_until and not (self._engine.shared or self._baselines.in_doubt):
                self._engine.set_mark(SETTLED_MARK, str(settled_until))
                self.settled_until = settled_until
        finally:
            self._working.release()

    def trim(self) -> None:
        if self._working.acquire(blocking=False):
            self.recent.trim()
            self._working.release()

    @contextmanager
    def forgetting(self, trace_ids: Collection[str]) -> Iterator[None]:
        """Hold off analysis while these runs are deleted."""
        with self._working:
            yield
            self.recent.forget(trace_ids)
            self._baselines.forget()
            for trace_id in trace_ids:
                self._live_writers.pop(trace_id, None)

    def _review_baselines(self, urgency: Urgency) -> bool:
        began = time.monotonic()
        may_wait = urgency is Urgency.INGEST or (began < self._review_at and urgency is not Urgency.FINAL)
        if not self._baselines.in_doubt or may_wait:
            return False
        changed, seen = self._baselines.review()
        if seen >= _LARGE_REVIEW:
            self._review_at = time.monotonic() + _REST_PER_SECOND_OF_REVIEW * (time.monotonic() - began)
        self.recent.ask_for(changed)
        return bool(changed)

    def _analyse_due(self, urgency: Urgency) -> None:
        for batch in in_batches(self.recent.due(urgency)):
            # A piece committed from here on puts its trace back in the queue, so none is overlooked.
            taken = self.recent.start_on(batch)
            try:
                for group in list_pieces(self._engine, batch):
                    self._analyse(group)
                    self.recent.trim()
            except BaseException:
                for trace_id, received in taken.items():
                    self.recent.ask_for([trace_id], received)
                self._after_crash = True
                raise

    def _analyse(self, listed: dict[str, list[Listed]]) -> None:
        traces = {trace_id: self.recent.trace(trace_id) for trace_id in listed}
        unread = [
            piece
            for pieces in listed.values()
            for piece in pieces
            if piece.digest not in traces[piece.trace_id].digests
        ]
        for piece, copies in read_pieces(self._engine, unread):
            steps = [read_step(copy.span) for copy in copies]
            self.recent.take_in(traces[piece.trace_id], piece.digest, piece.received, copies, steps)

        prices, rules = self.prices, self.rules
        drafts: list[_Draft] = []
        spare: list[int] = []
        for trace_id, pieces in listed.items():
            self._live_writers.pop(trace_id, None)
            if pieces:
                with contained("analysing a run"):
                    drafts.append(self._draft(traces[trace_id], pieces, prices, spare))
        if not drafts:
            return

        before = self._stored({draft.trace.id for draft in drafts})
        now_healthy = [draft.healthy for draft in drafts if draft.healthy]
        moved = [
            run
            for draft in drafts
            if draft.healthy != before.get(draft.trace.id) or self._engine.shared or self._after_crash
            for run in (draft.healthy, before.get(draft.trace.id))
            if run
        ]
        self._baselines.prepare(now_healthy + moved)
        rows = [self._finish(draft, prices, rules) for draft in drafts]
        self._engine.put_runs(rows, before.keys(), spare)
        self._baselines.note_written(moved, self._after_crash)
        # Another replica may have pruned a run between the check on its arrival and now.
        if self._engine.shared and (pruned := self._tombstones.among(listed)):
            self._engine.delete_traces(pruned)

    def _stored(self, trace_ids: Collection[str]) -> dict[str, HealthyRun | None]:
        condition, parameters = self._engine.of_traces(trace_ids)
        rows = self._engine.select(
            f"SELECT trace_id, agent, start, profile FROM {self._engine.current_runs} WHERE {condition}",
            parameters,
        )
        return {
            row[0]: HealthyRun(*row[1:]) if row[1] and row[3] else None for row in rows if row[0] in trace_ids
        }

    def _draft(self, trace: Trace, pieces: list[Listed], prices: Prices, spare: list[int]) -> _Draft:
        """Adds to `spare` the pieces in which every span has a better or earlier copy elsewhere."""
        began = time.monotonic()
        held, piece_count = self.recent.contents(trace)
        steps = [one.step for one in held]
        alive: list[str] = []

        def is_alive(writer: str) -> bool:
            if answer := writer_is_alive(self._home, writer):
                alive.append(writer)
            return answer

        analysed = analyse(trace.id, steps, prices, is_alive=is_alive)
        columns = run_columns(analysed)
        profile = profile_of(analysed.nodes) if analysed.run.spans and is_healthy(analysed.run) else None
        latest = max(max([piece.received for piece in pieces]), max([step.start for step in steps]))
        columns.update(
            pieces=piece_count,
            latest=min(latest, LARGEST_INT),
            live_writers=alive,
            healthy=int(profile is not None),
            profile=write_profile(profile),
        )
        if alive:
            self._live_writers[trace.id] = alive
        if len(pieces) > 1:
            needed = {one.received for one in held}
            spare += [piece.received for piece in pieces if piece.received not in needed]
        trace.note_analysed(len(steps), time.monotonic() - began)
        agent = analysed.run.agent
        healthy = HealthyRun(agent, columns["start"], columns["profile"]) if agent and profile else None
        return _Draft(trace, steps, profile, healthy, columns)

    def _finish(self, draft: _Draft, prices: Prices, rules: str) -> tuple[Any, ...]:
        baseline: Baseline | None = self._baselines.baseline_for(draft.healthy) if draft.healthy else None
        departures = baseline.departures(draft.profile) if baseline and draft.profile else ""
        if departures:
            judged = analyse(draft.trace.id, draft.steps, prices, is_alive=lambda _: False, baseline=baseline)
            draft.columns.update(run_columns(judged))
        draft.columns.update(departures=departures, rules=rules, analysed=time.time_ns())
        row: tuple[Any, ...] = _in_column_order(draft.columns)
        return row
