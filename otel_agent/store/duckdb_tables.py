"""How the tables are laid out in DuckDB, and how rows get into them."""

from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import duckdb

from otel_agent.store.engine import Row
from otel_agent.store.schema import Table

_TYPES = {
    "int": "BIGINT",
    "text": "VARCHAR",
    "prose": "VARCHAR USING COMPRESSION zstd",
    "bytes": "BLOB USING COMPRESSION uncompressed",  # compressed already
    "int[]": "BIGINT[]",
    "float[]": "DOUBLE[]",
    "text[]": "VARCHAR[]",
    "int[][]": "BIGINT[][]",
}
# A piece is a wide row, and a checkpoint rewrites whole row groups: keep them at the smallest size.
_FILE_OPTIONS = "ROW_GROUP_SIZE 2048, STORAGE_VERSION 'v1.4.0'"

# From `store` into `fresh`: first while writers go on, then what they wrote meanwhile.
COPY_MOST = ("INSERT INTO fresh.pieces FROM store.pieces", "INSERT INTO fresh.runs FROM store.runs")
COPY_THE_REST = (
    "INSERT INTO fresh.pieces FROM store.pieces "
    "WHERE received > (SELECT coalesce(max(received), 0) FROM fresh.pieces)",
    "CREATE OR REPLACE TEMPORARY TABLE changed AS "
    "SELECT trace_key, analysed FROM store.runs EXCEPT SELECT trace_key, analysed FROM fresh.runs",
    "DELETE FROM fresh.runs WHERE trace_key IN (SELECT trace_key FROM changed)",
    "INSERT INTO fresh.runs FROM store.runs WHERE trace_key IN (SELECT trace_key FROM changed)",
    "INSERT INTO fresh.pruned FROM store.pruned",
    "INSERT INTO fresh.marks FROM store.marks",
)


def attach(connection: duckdb.DuckDBPyConnection, path: Path | None, name: str) -> None:
    quoted = str(path or ":memory:").replace("'", "''")  # ATTACH takes no parameters
    connection.execute(f"ATTACH '{quoted}' AS {name} (TYPE duckdb, {_FILE_OPTIONS})")


def definition(table: Table, database: str) -> str:
    columns = ", ".join(f"{name} {_TYPES[kind]}" for name, kind in table.columns.items())
    return f"CREATE TABLE IF NOT EXISTS {database}.{table.name} ({columns})"


def as_arrow(table: Table, rows: Sequence[Row]) -> Any:
    from arro3 import core

    types = {"int": core.DataType.int64(), "float": core.DataType.float64()}
    types |= {"text": core.DataType.large_string(), "bytes": core.DataType.large_binary()}
    types["prose"] = types["text"]

    def array(values: Sequence[Any], kind: str) -> Any:
        if not kind.endswith("[]"):
            return core.Array(values, types[kind])
        offsets = core.Array([0, *accumulate(map(len, values))], types["int"])
        return core.list_array(offsets, array(list(chain.from_iterable(values)), kind[:-2]))

    columns = zip(table.columns.items(), zip(*rows, strict=True), strict=True)
    return core.Table.from_pydict({name: array(values, kind) for (name, kind), values in columns})
