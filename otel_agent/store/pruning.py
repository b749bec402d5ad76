"""Removing whole runs, from the journal and the store, and giving their space back."""

import time
from collections.abc import Collection
from pathlib import Path

import msgspec

from otel_agent.store.analyst import Analyst
from otel_agent.store.engine import Engine
from otel_agent.store.filters import Selection
from otel_agent.store.receiving import Receiver
from otel_agent.store.tombstones import Tombstones
from otel_agent.store.views import Pruned

_OWED_MARK = "uncompacted"
_WORTH_COMPACTING = 0.2  # deleted spans, as a share of those kept
_LONGEST_OWED_SECONDS = 86_400


class _Owed(msgspec.Struct):
    """Spans that are deleted but may still be on disk."""

    spans: int = 0
    since: float = 0


class Pruner:
    def __init__(
        self, engine: Engine, home: Path, analyst: Analyst, receiver: Receiver, tombstones: Tombstones
    ) -> None:
        self._engine = engine
        self._home = home
        self._analyst = analyst
        self._receiver = receiver
        self._tombstones = tombstones

    def prune(self, selection: Selection, dry_run: bool, routine: bool) -> Pruned:
        """The steps are in such an order that, after a failure at any of them, a second try finishes."""
        from otel_agent.export.journal_pruning import remove_traces

        engine = self._engine
        rows = engine.select(f"SELECT trace_id, spans FROM {selection.source}", selection.parameters)
        spans = sum(row[1] for row in rows)
        if dry_run:
            return Pruned(len(rows), spans, None, dry_run=True)
        before = engine.bytes_on_disk()
        owed = msgspec.json.decode(engine.mark(_OWED_MARK) or "{}", type=_Owed)
        if rows:
            trace_ids = {row[0] for row in rows}
            remove_traces(self._home, trace_ids)
            owed = _Owed(owed.spans + spans, owed.since or time.time())
            engine.set_mark(_OWED_MARK, msgspec.json.encode(owed).decode())
            self.erase(trace_ids)
        if owed.spans and (not routine or self._is_worth_compacting(owed)):
            engine.compact()
            engine.set_mark(_OWED_MARK, "{}")
        return Pruned(len(rows), spans, max(before - engine.bytes_on_disk(), 0), dry_run=False)

    def erase(self, trace_ids: Collection[str]) -> None:
        with self._receiver.committing, self._analyst.forgetting(trace_ids):
            self._tombstones.add(trace_ids)
            self._engine.delete_traces(trace_ids)

    def _is_worth_compacting(self, owed: _Owed) -> bool:
        kept = self._engine.select(f"SELECT sum(spans) FROM {self._engine.current_runs}")[0][0] or 0
        return bool(
            owed.spans >= _WORTH_COMPACTING * kept or time.time() - owed.since > _LONGEST_OWED_SECONDS
        )
