"""The ids of pruned runs, kept so that a resend or a journal cannot bring them back."""

from collections.abc import Collection, Iterable

from otel_agent.store.engine import Engine, in_batches, key_of
from otel_agent.store.schema import PRUNED

_ROWS_PER_INSERT = 100_000


class Tombstones:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._may_exist = engine.shared or bool(engine.select("SELECT 1 FROM pruned LIMIT 1"))

    def among(self, trace_ids: Collection[str]) -> set[str]:
        found: set[str] = set()
        for batch in in_batches(trace_ids if self._may_exist else ()):
            condition, parameters = self._engine.of_traces(batch)
            rows = self._engine.select(f"SELECT trace_id FROM pruned WHERE {condition}", parameters)
            found.update(row[0] for row in rows if row[0] in trace_ids)
        return found

    def all(self) -> list[str]:
        return [row[0] for row in self._engine.select("SELECT DISTINCT trace_id FROM pruned")]

    def add(self, trace_ids: Iterable[str]) -> None:
        for batch in in_batches(trace_ids, _ROWS_PER_INSERT):
            self._may_exist = True
            self._engine.insert(PRUNED, [(key_of(trace_id), trace_id) for trace_id in batch])
