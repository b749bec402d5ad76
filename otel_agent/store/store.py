"""The store: it takes spans in and answers the questions of `views`, the same way on either engine."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from otel_agent.analysis.compare import Comparison, compare
from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.record import FORMAT_VERSION, Span
from otel_agent.spans.step import Score
from otel_agent.store import details, views
from otel_agent.store.analyst import Analyst
from otel_agent.store.engine import Engine, in_batches
from otel_agent.store.filters import Selection, select_runs
from otel_agent.store.following import Follower, position_mark
from otel_agent.store.listings import list_runs, list_sessions
from otel_agent.store.pieces import list_pieces, read_pieces
from otel_agent.store.pruning import Pruner
from otel_agent.store.receiving import Receiver
from otel_agent.store.recent import Urgency
from otel_agent.store.repair import Repricer, Sweeper, recover_own_store
from otel_agent.store.stats import read_stats
from otel_agent.store.tombstones import Tombstones
from otel_agent.store.views import Filter, StoreUnavailable

_QUERY_WAIT_SECONDS = 10  # for analysis that another thread is doing
_FILTERED_ATTRIBUTES = {"user": names.USER_ID, "session": names.CONVERSATION_ID}


class Store:
    """Implements `views.Queries`. Thread-safe. Raises `StoreUnavailable` while its database is down.

    A query covers every `add` that has returned, except that a run of thousands of spans that is still
    growing may lag by two seconds, or by little more than one analysis of it if that takes longer.
    """

    def __init__(self, engine: Engine, home: Path) -> None:
        self._engine = engine
        self._home = home
        self._closing = threading.Event()
        self._tombstones = Tombstones(engine)
        self._analyst = Analyst(engine, home, self._tombstones)
        self._receiver = Receiver(engine, self._analyst, self._tombstones)
        self._follower = Follower(engine, home, self._receiver.add)
        self._repricer = Repricer(engine, self._analyst, home)
        self._pruner = Pruner(engine, home, self._analyst, self._receiver, self._tombstones)
        self._pruning = threading.Lock()
        self._sweeper = Sweeper(engine, self._analyst) if engine.shared else None
        if self._sweeper:
            self._sweeper.sweep(grace=0)
        else:
            self._receiver.continue_after(recover_own_store(engine, self._analyst))

    @property
    def place(self) -> str:
        """Where it is, without any password."""
        return self._engine.place

    def add(self, spans: Iterable[Span]) -> None:
        """Returns once the spans, masked already, are committed. Resent and pruned ones change nothing."""
        self._receiver.add(spans)

    def catch_up(self) -> None:
        """Read the journal, notice dead writers and changed prices, and tidy up. Cheap if nothing is new."""
        self._analyst.notice_dead_writers()
        self._follow()
        self._repricer.reprice(carry_on=self._follow)
        if self._sweeper:
            self._sweeper.sweep()
        self._analyst.settle(Urgency.UPKEEP, _QUERY_WAIT_SECONDS)
        self._analyst.trim()
        self._engine.tidy()

    def settle(self) -> None:
        """Finish all analysis now, however large the runs."""
        self._analyst.settle(Urgency.FINAL)

    def ping(self) -> None:
        self._engine.select("SELECT 1 FROM marks LIMIT 1")

    def prune(self, where: Filter, dry_run: bool = False, *, routine: bool = False) -> views.Pruned:
        """Remove whole runs for good, from the journal too.

        A `routine` prune puts off rewriting DuckDB's file until a fifth of it can be freed, or for a day.
        """
        if where in (Filter(), Filter(text="")):
            raise UserError("Say which runs to remove: by age, session or user.")
        with self._pruning:
            self._follow()
            self.settle()
            return self._pruner.prune(self._select(where), dry_run, routine)

    def copy_to(self, target: "Store", on_progress: Callable[[int], None] = lambda runs: None) -> None:
        """Add everything here to `target`, what is known of pruned runs too. Doing it twice is harmless."""
        self.settle()
        pruned = set(self._tombstones.all())
        if pruned := pruned - target._tombstones.among(pruned):
            target._pruner.erase(pruned)
        for runs, spans in self._everything():
            target.add(spans)
            on_progress(runs)
        target.settle()
        self._follower.finish()
        if position := self._engine.mark(mark := position_mark(self._home)):
            target._engine.set_mark(mark, position)

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        try:
            # What is left undone here is done when the store is next opened.
            with suppress(UserError):
                self._follower.finish()
            with suppress(StoreUnavailable):
                self.settle()
        finally:
            self._engine.close()

    def stats(self, where: Filter, bucket_seconds: int | None = None) -> views.Stats:
        return read_stats(self._current(), self._select(where), bucket_seconds)

    def runs(
        self,
        where: Filter,
        order: views.RunOrder = "start",
        descending: bool = True,
        limit: int = 50,
        offset: int = 0,
    ) -> views.RunPage:
        return list_runs(self._current(), self._select(where), order, descending, limit, offset)

    def sessions(self, where: Filter, limit: int = 50, offset: int = 0) -> views.SessionPage:
        return list_sessions(self._current(), self._select(where), limit, offset)

    def run(self, run: str) -> views.RunDetail:
        return details.run_detail(self._engine, details.read_analysed(self._current(), run))

    def step(self, run: str, step: str) -> views.StepDetail:
        return details.step_detail(self._engine, details.read_analysed(self._current(), run), step)

    def turns(self, run: str) -> list[views.TurnRow]:
        return details.turns_of(self._engine, details.read_analysed(self._current(), run))

    def spans(self, run: str) -> list[Span]:
        return details.spans_of(self._current(), run)

    def whole_runs(self, ids: Iterable[str]) -> Iterator[views.WholeRun]:
        return details.whole_runs(self._current(), ids)

    def diff(self, run: str, other: str | None = None) -> Comparison:
        engine = self._current()
        named = details.read_analysed(engine, run)
        if other is None:
            a, b = details.read_analysed(engine, details.typical_run(engine, named.run)), named
        else:
            a, b = named, details.read_analysed(engine, other)
        return compare(a, details.spans_of(engine, a.run.id), b, details.spans_of(engine, b.run.id))

    def add_score(self, run: str, score: Score) -> None:
        """The score is masked already."""
        self.add([details.score_span(details.read_analysed(self._current(), run), score)])

    def _follow(self) -> bool:
        self._follower.follow(self._closing)
        return not self._closing.is_set()

    def _current(self) -> Engine:
        # A store that cannot be written, on a full disk for one, can still be read.
        with suppress(StoreUnavailable):
            self._analyst.settle(Urgency.QUERY, _QUERY_WAIT_SECONDS)
        return self._engine

    def _select(self, where: Filter) -> Selection:
        return select_runs(self._engine, where, self._masked)

    def _masked(self, field: str, value: str) -> str:
        if not self._home.is_dir():
            return value  # nothing was masked with its key, and asking must not create it
        from otel_agent.privacy.masker import masker_for

        masker = masker_for(self._home)
        if field == "text":
            return masker.text(value)
        key = _FILTERED_ATTRIBUTES[field]
        probe = Span(FORMAT_VERSION, "", "", None, "", 0, 0, "unset", {key: value}, {})
        return str(masker.span(probe).attributes.get(key, value))

    def _everything(self) -> Iterator[tuple[int, list[Span]]]:
        rows = self._engine.select(f"SELECT trace_id FROM {self._engine.current_runs} ORDER BY latest")
        for batch in in_batches(row[0] for row in rows):
            for group in list_pieces(self._engine, batch):
                pieces = read_pieces(self._engine, [piece for pieces in group.values() for piece in pieces])
                yield len(group), [copy.span for _, copies in pieces for copy in copies]
