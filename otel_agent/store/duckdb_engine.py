"""DuckDB: one file, held by one process at a time."""

import os
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from otel_agent.faults import UserError
from otel_agent.store.duckdb_tables import COPY_MOST, COPY_THE_REST, as_arrow, attach, definition
from otel_agent.store.engine import Engine, Parameters, Row, key_of
from otel_agent.store.schema import MARKS, PIECES, RUNS, TABLES, NewerStore, Table, bring_up_to_date
from otel_agent.store.sharing import Gate, hold_file
from otel_agent.store.views import StoreUnavailable

DEFAULT_MEMORY_LIMIT = "1GB"

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Large enough for a checkpoint to write full row groups, which it then never writes again.
    "checkpoint_threshold": "64MB",
}
_SMALL_LOG_BYTES = 1 << 20
_QUIET_SECONDS = 1.0
_WRITE_WAIT_SECONDS = 30


class DuckDB(Engine):
    shared = False
    current_runs = "runs"

    def __init__(self, path: Path | None, wait: float, memory_limit: str = DEFAULT_MEMORY_LIMIT) -> None:
        """Without a path, everything stays in memory."""
        self.place = str(path or ":memory:")
        self._path = path
        self._memory_limit = memory_limit
        self._gate = Gate()
        self._writing = threading.Lock()
        self._this_thread = threading.local()
        self._idle: list[duckdb.DuckDBPyConnection] = []
        self._database: duckdb.DuckDBPyConnection | None = None
        self._broken = self._closed = False
        self._last_write = 0.0
        self._release_file = hold_file(path, wait) if path else lambda: None
        try:
            self._connect()
            bring_up_to_date(self)
        except BaseException:
            self._disconnect()
            self._release_file()
            raise

    def _connect(self) -> duckdb.DuckDBPyConnection:
        try:
            self._database = duckdb.connect(config={**_SETTINGS, "memory_limit": self._memory_limit})
            self._database.execute("PRAGMA disable_checkpoint_on_shutdown")
            self._database.execute("SET temp_directory = ?", [f"{self._path}.tmp" if self._path else ""])
            attach(self._database, self._path, "store")
        except duckdb.Error as error:
            self._disconnect()
            problem = _first_line(error)
            if "newer version" in str(error):
                raise NewerStore(self.place) from None
            if "not a valid DuckDB" in problem or "orrupt" in problem:
                raise UserError(
                    f"{self.place} is damaged or is no DuckDB file. Restore a backup, or move it away "
                    "and the store is rebuilt from the journal."
                ) from None
            raise StoreUnavailable(f"The store at {self.place} cannot be opened: {problem}") from None
        self._broken = False
        return self._database

    def _disconnect(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if self._database is not None:
            with suppress(duckdb.Error):
                self._database.close()
        self._database, self._broken = None, True

    @contextmanager
    def _connected(self) -> Iterator[duckdb.DuckDBPyConnection]:
        while not self._closed:
            with self._gate.together():
                if self._database is not None and not self._broken:
                    yield self._database
                    return
            with self._gate.alone():
                if self._broken and not self._closed:
                    self._disconnect()
                    self._connect()
        raise StoreUnavailable(f"The store at {self.place} is closed.")

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        if (in_use := getattr(self._this_thread, "cursor", None)) is not None:
            yield in_use
            return
        with self._connected() as database:
            cursor = None
            try:
                with suppress(IndexError):
                    cursor = self._idle.pop()
                cursor = self._this_thread.cursor = cursor or database.cursor().execute("USE store")
                yield cursor
                self._idle.append(cursor)
                cursor = None
            except (duckdb.OperationalError, duckdb.FatalException, duckdb.InternalError) as error:
                # A failed checkpoint, on a full disk for one, leaves DuckDB refusing all until reopened.
                self._broken = self._broken or not isinstance(error, duckdb.OutOfMemoryException)
                raise StoreUnavailable(
                    f"The store at {self.place} failed: {_first_line(error)} Check its disk and memory."
                ) from None
            finally:
                self._this_thread.cursor = None
                if cursor is not None:
                    cursor.close()  # which rolls back

    @contextmanager
    def _only_writer(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=_WRITE_WAIT_SECONDS):
            raise StoreUnavailable(f"The store at {self.place} is busy pruning. Try again shortly.")
        try:
            yield
        finally:
            self._last_write = time.monotonic()
            self._writing.release()

    def select(self, sql: str, parameters: Parameters | None = None) -> Sequence[Row]:
        used = {name: value for name, value in (parameters or {}).items() if f"${name}" in sql}
        with self._cursor() as cursor:
            return cursor.execute(sql, used).fetchall()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._cursor() as cursor:
            cursor.begin()
            yield
            cursor.commit()

    def insert(self, table: Table, rows: Sequence[Row]) -> None:
        columns = as_arrow(table, rows)
        # Left to commit by itself, `insert_into` does not report a failed commit in every DuckDB release.
        with self._only_writer(), self.snapshot(), self._cursor() as cursor:
            cursor.from_arrow(columns).insert_into(table.name)

    def put_runs(self, rows: Sequence[Row], replaced: Collection[str], spare_pieces: Collection[int]) -> None:
        columns = as_arrow(RUNS, rows)
        with self._only_writer(), self.snapshot(), self._cursor() as cursor:
            if replaced:
                condition, parameters = self.of_traces(replaced)
                cursor.execute(
                    f"DELETE FROM runs WHERE {condition} AND {self.among('trace_id', '$ids')}",
                    parameters | {"ids": list(replaced)},
                )
            if spare_pieces:
                cursor.execute(
                    f"DELETE FROM pieces WHERE {self.among('received', '?')}", [list(spare_pieces)]
                )
            cursor.from_arrow(columns).insert_into(RUNS.name)

    def set_mark(self, name: str, value: str) -> None:
        with self._only_writer(), self.snapshot(), self._cursor() as cursor:
            cursor.execute("DELETE FROM marks WHERE name = ?", [name])
            cursor.execute("INSERT INTO marks VALUES (?, ?, ?)", [name, value, time.time_ns()])

    def has_tables(self) -> bool:
        try:
            self.select(f"SELECT 1 FROM {MARKS.name} LIMIT 0")
        except duckdb.CatalogException:
            return False
        return True

    def create_tables(self) -> None:
        with self.snapshot(), self._cursor() as cursor:
            for table in TABLES:
                cursor.execute(definition(table, "store"))

    def delete_traces(self, trace_ids: Collection[str]) -> None:
        with self._only_writer(), self.snapshot(), self._cursor() as cursor:
            for table in (PIECES, RUNS):
                cursor.execute(
                    f"DELETE FROM {table.name} WHERE {self.among('trace_id', '?')}", [list(trace_ids)]
                )

    def compact(self) -> None:
        """DuckDB neither shrinks a file nor wipes its free blocks, so what is left goes into a new file.

        Writers wait only while what they wrote in the meantime is copied too.
        """
        if self._path is None:
            return
        fresh = self._path.with_name(self._path.name + ".new")
        try:
            _remove(fresh)
            self._write_into(fresh, [*(definition(table, "fresh") for table in TABLES), *COPY_MOST])
            with self._only_writer():
                self._write_into(fresh, COPY_THE_REST)
                with self._gate.alone():
                    # With its log emptied first, either file is whole wherever a crash comes.
                    (self._database or self._connect()).execute("CHECKPOINT store")
                    self._disconnect()
                    _log_of(self._path).unlink(missing_ok=True)
                    os.replace(fresh, self._path)
        except (OSError, duckdb.Error) as error:
            self._broken = True
            raise StoreUnavailable(f"{self.place} cannot be rewritten: {_first_line(error)}") from None
        finally:
            _remove(fresh)

    def _write_into(self, fresh: Path, statements: Sequence[str]) -> None:
        with self._cursor() as cursor:
            attach(cursor, fresh, "fresh")
            try:
                for statement in statements:
                    cursor.execute(statement)
                cursor.execute("CHECKPOINT fresh")
            finally:
                cursor.execute("DETACH fresh")

    def bytes_on_disk(self) -> int:
        return _size(self._path) + _size(_log_of(self._path)) if self._path else 0

    def tidy(self) -> None:
        if time.monotonic() - self._last_write > _QUIET_SECONDS and self._fold_log_in():
            # DuckDB keeps what it wrote in memory. The next use opens the file again.
            self._gate.if_empty(self._disconnect)

    def _fold_log_in(self) -> bool:
        """The write-ahead log is not compressed. A small one is cheaper to read than to fold in."""
        if self._path and _size(_log_of(self._path)) > _SMALL_LOG_BYTES:
            # DuckDB refuses while a query still reads replaced rows; the next call tries again.
            with self._only_writer(), self._cursor() as cursor, suppress(duckdb.TransactionException):
                cursor.execute("CHECKPOINT store")
                return True
        return False

    def close(self) -> None:
        if self._closed:
            return
        with suppress(StoreUnavailable):
            self._fold_log_in()
        with self._gate.alone():
            self._closed = True
            self._disconnect()
        self._release_file()

    def among(self, column: str, parameter: str) -> str:
        # As a join, the list is applied during the scan, before any wide column is read.
        return f"{column} IN (SELECT unnest({parameter}))"

    def of_traces(self, trace_ids: Collection[str]) -> tuple[str, dict[str, Any]]:
        keys = [key_of(trace_id) for trace_id in trace_ids]
        if len(keys) == 1:
            return "trace_key = $traces", {"traces": keys[0]}
        return self.among("trace_key", "$traces"), {"traces": keys}

    def spread(self, source: str, *lists: str, keep: str | None = None) -> str:
        columns = [f"unnest({name}) AS {name}" for name in lists] + ([keep] if keep else [])
        return f"(SELECT {', '.join(columns)} FROM {source})"

    def position(self, items: str, item: str) -> str:
        return f"list_position({items}, {item})"

    def contains(self, text: str, part: str) -> str:
        return f"contains({text}, {part})"

    def total(self, integers: str) -> str:
        return f"sum({integers})"

    def percentiles(self, values: str) -> str:
        return f"quantile_cont({values}, [0.5, 0.95, 0.99])"


def _log_of(path: Path) -> Path:
    return path.with_name(path.name + ".wal")


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _log_of(path).unlink(missing_ok=True)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
