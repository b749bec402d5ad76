"""How the tables are laid out in ClickHouse, on one server or on a replicated cluster."""

from collections.abc import Iterator
from typing import NamedTuple

from otel_agent.store.schema import MARKS, PIECES, PRUNED, RUNS, TABLES, ColumnType, Table

TYPES: dict[ColumnType, str] = {
    "int": "Int64",
    "text": "String",
    "prose": "String",
    "bytes": "String",
    "int[]": "Array(Int64)",
    "float[]": "Array(Float64)",
    "text[]": "Array(String)",
    "int[][]": "Array(Array(Int64))",
}
_WEEK = 7 * 86_400 * 10**9

# Replaced parts may hold pruned content, so they go within seconds; what replaces them is synced first.
_TABLE_SETTINGS = (
    "old_parts_lifetime = 0, cleanup_delay_period = 1, max_cleanup_delay_period = 5, "
    "cleanup_delay_period_random_add = 0, merge_tree_clear_old_parts_interval_seconds = 1, "
    "min_rows_to_fsync_after_merge = 1"
)


class _Layout(NamedTuple):
    order: str
    version: str = ""  # of rows with one key, the highest counts
    partition: str = "tuple()"
    shard: str = "cityHash64(trace_id)"
    granularity: int = 1024
    extra_column: str = ""


_LAYOUTS = {
    MARKS.name: _Layout("name", "written", shard="cityHash64(name)"),
    PIECES.name: _Layout(
        "(trace_id, digest, part)", "received", f"intDiv(received, {_WEEK})", granularity=256
    ),
    # Pieces are only added, so the row derived from most of them is the true one, whichever replica wrote
    # it and whenever. Among equals, as after a change of prices, it is the later.
    RUNS.name: _Layout(
        "trace_id",
        "version",
        f"intDiv(latest, {_WEEK})",
        extra_column="version UInt128 MATERIALIZED bitShiftLeft(toUInt128(pieces), 64) + toUInt128(analysed)",
    ),
    PRUNED.name: _Layout("trace_id"),
}


def database_definition(database: str, cluster: str | None) -> str:
    return f"CREATE DATABASE IF NOT EXISTS `{database}`{_on(cluster)}"


def definitions(database: str, cluster: str | None) -> Iterator[str]:
    """On a cluster, each table is a distributed one over replicated `<name>_local` tables."""
    for table in TABLES:
        layout = _LAYOUTS[table.name]
        columns = [f"`{name}` {TYPES[kind]} CODEC(ZSTD(1))" for name, kind in table.columns.items()]
        local = _local(table, database, cluster)
        # With no arguments for Keeper, the server's default replica path and name apply.
        engine = f"{'Replicated' if cluster else ''}ReplacingMergeTree({layout.version})"
        yield (
            f"CREATE TABLE IF NOT EXISTS {local}{_on(cluster)} "
            f"({', '.join(filter(None, [*columns, layout.extra_column]))}) ENGINE = {engine} "
            f"PARTITION BY {layout.partition} ORDER BY {layout.order} "
            f"SETTINGS index_granularity = {layout.granularity}, {_TABLE_SETTINGS}"
        )
        if cluster:
            yield (
                f"CREATE TABLE IF NOT EXISTS `{database}`.{table.name}{_on(cluster)} AS {local} "
                f"ENGINE = Distributed('{cluster}', '{database}', '{table.name}_local', {layout.shard})"
            )


def deletion(table: Table, database: str, cluster: str | None) -> str:
    return f"ALTER TABLE {_local(table, database, cluster)}{_on(cluster)} DELETE WHERE trace_id IN %(ids)s"


def _local(table: Table, database: str, cluster: str | None) -> str:
    return f"`{database}`.{table.name}{'_local' if cluster else ''}"


def _on(cluster: str | None) -> str:
    return f" ON CLUSTER `{cluster}`" if cluster else ""
