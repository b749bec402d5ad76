"""ClickHouse, on a server or embedded as chdb. Rows are only ever appended, so replicas need no lock."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from otel_agent.faults import UserError
from otel_agent.store import clickhouse_tables
from otel_agent.store.engine import Engine, Parameters, Row, in_batches
from otel_agent.store.schema import MARKS, PIECES, RUNS, TABLES, Table, bring_up_to_date
from otel_agent.store.sharing import hold_file
from otel_agent.store.views import StoreUnavailable

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_PARAMETER = re.compile(r"\$(\w+)")
_BINARY = {name: "bytes" for table in TABLES for name, kind in table.columns.items() if kind == "bytes"}
_SETTINGS = {
    # A run's versions may lie in different partitions.
    "do_not_merge_across_partitions_select_final": 0,
    "max_partitions_per_insert_block": 0,
    "wait_for_async_insert": 1,
    "max_query_size": 1 << 20,
}
_CLUSTER_SETTINGS = {
    "distributed_product_mode": "local",
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
}
_IDS_PER_DELETION = 20_000  # Keeper holds a statement of up to a mebibyte
_CLEANUP_SECONDS = 30
_UNKNOWN_DATABASE = 81
_REFUSED_LOGIN = (192, 193, 194, 516)


class ClickHouse(Engine):
    shared = True
    current_runs = "runs FINAL"

    def __init__(self, address: str, wait: float) -> None:
        try:
            import clickhouse_connect  # noqa: F401
        except ImportError:
            raise UserError("This store needs ClickHouse's client: pip install clickhouse-connect") from None
        try:
            parts = urlsplit(address)
            parts.port  # noqa: B018
        except ValueError:
            raise UserError(
                "The store's address is not a URL. Percent-encode any punctuation in its password."
            ) from None
        options = dict(parse_qsl(parts.query))
        self._cluster = options.pop("cluster", None)
        self._embedded = parts.scheme == "chdb"
        named = options.pop("database", None) or (None if self._embedded else unquote(parts.path.strip("/")))
        self._database = named or "otel_agent"
        if not all(_NAME.fullmatch(name) for name in (self._database, self._cluster or "none")):
            raise UserError("A database or cluster name may hold only letters, digits, _ and -.")
        self._secure = options.pop("secure", "").lower() in ("true", "1") or parts.scheme == "clickhouses"
        path = parts.path if self._embedded else ""
        self._dsn = f"{parts.scheme}://{parts.netloc}{path}?{urlencode(options)}".rstrip("?")
        self._folder = Path(path) if path and not parts.netloc else None
        self.place = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path or '/' + self._database}"
        self._idle: list[Any] = []
        self._closed = False
        self._release_folder = _hold_folder(self._folder, wait) if self._folder else lambda: None
        try:
            bring_up_to_date(self)
        except BaseException:
            self.close()
            raise

    def _connect(self, database: str | None) -> Any:
        import clickhouse_connect

        over_http = {"secure": self._secure, "autogenerate_session_id": False}
        options: dict[str, Any] = {} if self._embedded else over_http
        settings = _SETTINGS | (_CLUSTER_SETTINGS if self._cluster else {})
        try:
            return clickhouse_connect.get_client(
                dsn=self._dsn, database=database, settings=settings, **options
            )
        except ImportError:
            raise UserError("A chdb:// store needs the embedded engine: pip install chdb") from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        from clickhouse_connect.driver.exceptions import ClickHouseError
        from urllib3.exceptions import HTTPError

        try:
            yield
        except (ClickHouseError, HTTPError, OSError) as error:
            if getattr(error, "code", None) in _REFUSED_LOGIN:
                raise StoreUnavailable(
                    f"ClickHouse at {self.place} refused the user or password. Correct them in the address."
                ) from error
            # The server's own words may quote a stored value.
            cause = getattr(error, "name", None) or type(error).__name__
            raise StoreUnavailable(
                f"ClickHouse at {self.place} failed or does not answer ({cause}). Check that it is running, "
                "that the port is its HTTP port, and its log."
            ) from error

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """One client for each thread at work. One that has failed is not used again."""
        if self._closed:
            raise StoreUnavailable(f"The store at {self.place} is closed.")
        with self._reporting():
            try:
                client = self._idle.pop()
            except IndexError:
                client = self._connect(self._database)
            try:
                yield client
            except BaseException:
                client.close()
                raise
            self._idle.append(client)

    def select(self, sql: str, parameters: Parameters | None = None) -> Sequence[Row]:
        given, used = parameters or {}, {}

        def typed(found: re.Match[str]) -> str:
            value = used[found[1]] = given[found[1]]
            kind = (
                "Array(String)"
                if isinstance(value, list)
                else "String"
                if isinstance(value, str)
                else "Int64"
            )
            return f"{{{found[1]}:{kind}}}"

        sql = _PARAMETER.sub(typed, sql)
        with self._client() as client:
            rows: Sequence[Row] = client.query(sql, used, column_formats=_BINARY).result_rows
        return rows

    def snapshot(self) -> AbstractContextManager[None]:
        return nullcontext()

    def insert(self, table: Table, rows: Sequence[Row]) -> None:
        types = [clickhouse_tables.TYPES[kind] for kind in table.columns.values()]
        with self._client() as client:
            client.insert(table.name, rows, column_names=list(table.columns), column_type_names=types)

    def put_runs(self, rows: Sequence[Row], replaced: Collection[str], spare_pieces: Collection[int]) -> None:
        self.insert(RUNS, rows)

    def set_mark(self, name: str, value: str) -> None:
        self.insert(MARKS, [(name, value, time.time_ns())])

    def has_tables(self) -> bool:
        try:
            sql = "SELECT 1 FROM system.tables WHERE database = $database AND name = $table"
            return bool(self.select(sql, {"database": self._database, "table": MARKS.name}))
        except StoreUnavailable as error:
            if getattr(error.__cause__, "code", None) != _UNKNOWN_DATABASE:
                raise
        with self._reporting():
            client = self._connect(None)
            try:
                client.command(clickhouse_tables.database_definition(self._database, self._cluster))
            finally:
                client.close()
        return False

    def create_tables(self) -> None:
        with self._client() as client:
            for statement in clickhouse_tables.definitions(self._database, self._cluster):
                client.command(statement)

    def delete_traces(self, trace_ids: Collection[str]) -> None:
        batches = list(in_batches(trace_ids, _IDS_PER_DELETION))
        with self._client() as client:
            for table in (PIECES, RUNS):
                for batch in batches:
                    # Waiting only for the last lets the server apply several in one rewrite.
                    client.command(
                        clickhouse_tables.deletion(table, self._database, self._cluster),
                        parameters={"ids": tuple(batch)},
                        settings={"mutations_sync": 2 if batch is batches[-1] else 0},
                    )

    def compact(self) -> None:
        """Deleting has rewritten the parts, and the server removes the old ones within seconds.

        The embedded engine stops with this process, so wait for it to have done that.
        """
        replaced = (
            "SELECT 1 FROM system.parts WHERE database = $database AND table IN ('pieces', 'runs') "
            "AND NOT active AND rows > 0"
        )
        deadline = time.monotonic() + _CLEANUP_SECONDS
        while (
            self._embedded
            and time.monotonic() < deadline
            and self.select(replaced, {"database": self._database})
        ):
            time.sleep(0.1)

    def bytes_on_disk(self) -> int:
        sql = "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = $database AND active"
        return int(self.select(sql, {"database": self._database})[0][0])

    def tidy(self) -> None:
        """The server merges by itself."""

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            while self._idle:
                self._idle.pop().close()
            self._release_folder()

    def among(self, column: str, parameter: str) -> str:
        return f"{column} IN {parameter}"

    def of_traces(self, trace_ids: Collection[str]) -> tuple[str, dict[str, Any]]:
        return "trace_id IN $traces", {"traces": list(trace_ids)}

    def spread(self, source: str, *lists: str, keep: str | None = None) -> str:
        columns = ", ".join([*lists, keep] if keep else lists)
        return f"(SELECT {columns} FROM (SELECT {columns} FROM {source}) ARRAY JOIN {', '.join(lists)})"

    def position(self, items: str, item: str) -> str:
        return f"indexOf({items}, {item})"

    def contains(self, text: str, part: str) -> str:
        return f"position({text}, {part}) > 0"

    def total(self, integers: str) -> str:
        return f"sum(toInt128({integers}))"

    def percentiles(self, values: str) -> str:
        return f"quantilesExactInclusive(0.5, 0.95, 0.99)({values})"


def _hold_folder(folder: Path, wait: float) -> Callable[[], None]:
    """chdb serves one process at a time, though any number of stores within it."""
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return hold_file(folder / "store", wait, share_within_process=True)
