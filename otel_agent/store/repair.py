"""Finding runs whose row is out of date: after a crash, another replica's work, or a change of prices."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from otel_agent.faults import UserError, warn_once
from otel_agent.spans.prices import load_prices
from otel_agent.spans.times import SECOND
from otel_agent.store.analyst import SETTLED_MARK, Analyst
from otel_agent.store.engine import Engine, in_batches
from otel_agent.store.recent import Urgency

_GRACE = SECOND  # for a live replica to analyse what it received
_SLACK = 300 * SECOND  # for clocks that differ, and replication that lags
_MARK_EVERY = 60 * SECOND
_REST_PER_SECOND_OF_SWEEP = 10
_RUNS_PER_PAGE = 100_000
_RUNS_PER_ROUND = 500
_SHORT_REPRICING_SECONDS = 2


def recover_own_store(engine: Engine, analyst: Analyst) -> int:
    """Queue what a killed process committed but did not analyse. Returns when the last of it was received."""
    rows = engine.select(
        "SELECT trace_id, max(received) FROM pieces WHERE received > $settled GROUP BY trace_id "
        "ORDER BY max(received)",
        {"settled": analyst.settled_until},
    )
    last: int = rows[-1][1] if rows else 0
    analyst.recover([row[0] for row in rows], analyst.settled_until + 1)
    analyst.recent.ask_for((), last)
    return last


class Sweeper:
    """Looks over a shared store for runs that have more pieces than their row was derived from.

    Each replica lists a trace's pieces after committing its own, so on one server the last to look sees them
    all. This is for the replica that died first, and for the one that read from a lagging server.
    """

    def __init__(self, engine: Engine, analyst: Analyst) -> None:
        self._engine = engine
        self._analyst = analyst
        self._sweeping = threading.Lock()
        self._since = self._marked = analyst.settled_until
        self._next_at = 0.0

    def sweep(self, grace: int = _GRACE) -> None:
        began = time.monotonic()
        if began < self._next_at or not self._sweeping.acquire(blocking=False):
            return
        try:
            until = time.time_ns() - grace
            lately = (
                "trace_id IN (SELECT trace_id FROM pieces WHERE received >= $since AND received <= $until)"
            )
            rows = self._engine.select(
                "SELECT trace_id FROM ("
                f"SELECT trace_id, count(DISTINCT digest) AS stored, 0 AS seen FROM pieces WHERE {lately} "
                "GROUP BY trace_id UNION ALL "
                f"SELECT trace_id, 0 AS stored, pieces AS seen FROM runs WHERE {lately}"
                ") GROUP BY trace_id HAVING max(stored) > max(seen)",
                {"since": self._since - _SLACK, "until": until},
            )
            self._next_at = began + max(1, _REST_PER_SECOND_OF_SWEEP * (time.monotonic() - began))
            self._analyst.recover([row[0] for row in rows], until)
            self._analyst.settle(Urgency.UPKEEP)
            self._since = until
            if until - self._marked > _MARK_EVERY:
                self._engine.set_mark(SETTLED_MARK, str(until))
                self._marked = until
        finally:
            self._sweeping.release()


class Repricer:
    """Analyses stored runs again when the prices or the analysis have changed, the newest first."""

    def __init__(self, engine: Engine, analyst: Analyst, home: Path) -> None:
        self._engine = engine
        self._analyst = analyst
        self._home = home
        self._repricing = threading.Lock()
        self._began = 0.0
        # One pass for each change, so that replicas with different prices do not undo each other forever.
        self._applied = ""
        self._reload()

    def reprice(self, carry_on: Callable[[], bool]) -> None:
        """`carry_on` is called between rounds. Other threads wait for a short pass, not a long one."""
        patience = max(self._began + _SHORT_REPRICING_SECONDS - time.monotonic(), 0.05)
        if not self._repricing.acquire(timeout=patience):
            return
        try:
            self._began = time.monotonic()
            if not self._reload():
                return
            rules = self._analyst.rules
            tried: set[str] = set()
            while self._applied != rules:
                rows = self._engine.select(
                    f"SELECT trace_id FROM {self._engine.current_runs} WHERE rules != $rules "
                    f"ORDER BY latest DESC LIMIT {_RUNS_PER_PAGE}",
                    {"rules": rules},
                )
                stale = [row[0] for row in rows]
                for batch in in_batches((run for run in stale if run not in tried), _RUNS_PER_ROUND):
                    self._analyst.recent.ask_for(batch)
                    self._analyst.settle(Urgency.INGEST)
                    if not carry_on():
                        return
                if len(stale) < _RUNS_PER_PAGE or tried.issuperset(stale):
                    self._applied = rules
                tried = set(stale)
        finally:
            self._repricing.release()

    def _reload(self) -> bool:
        """A bad prices file neither stops ingest nor changes a stored run."""
        try:
            prices = load_prices(self._home)
        except UserError as problem:
            warn_once(f"prices {problem}", "%s Until then, stored runs keep their costs.", problem)
            return False
        if prices.version != self._analyst.prices.version:
            self._analyst.use_prices(prices)
        return True
