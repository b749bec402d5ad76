"""From an address to a store."""

import os
from pathlib import Path
from urllib.parse import parse_qsl

from otel_agent.faults import UserError
from otel_agent.home import prepare_home
from otel_agent.store.engine import Engine
from otel_agent.store.store import Store

STORE_VARIABLE = "OTEL_AGENT_STORE"
STORE_FILE = "store.duckdb"
IN_MEMORY = ":memory:"


def open_store(home: Path, address: str | None = None, *, wait: float = 10) -> Store:
    """Open the store at `address`, or $OTEL_AGENT_STORE, or else the data folder's own DuckDB file.

    It follows the journal in `home` and uses its prices. Waits `wait` seconds for a file that is in use.
    """
    engine = _engine_at(address or os.environ.get(STORE_VARIABLE) or "duckdb://", home, wait)
    try:
        return Store(engine, home)
    except BaseException:
        engine.close()
        raise


def _engine_at(address: str, home: Path, wait: float) -> Engine:
    scheme, separator, rest = address.partition("://")
    if separator and scheme in ("clickhouse", "clickhouses", "chdb"):
        from otel_agent.store.clickhouse_engine import ClickHouse

        return ClickHouse(address, wait)

    from otel_agent.store.duckdb_engine import DuckDB

    if address == IN_MEMORY:
        return DuckDB(None, wait)
    if (scheme != "duckdb") if separator else not address.endswith(".duckdb"):
        # The address may hold a password, so it is not repeated.
        raise UserError(
            "The store's address must be a file ending in .duckdb, or start with duckdb://, clickhouse://, "
            "clickhouses:// or chdb://."
        )
    file, _, query = rest.partition("?") if separator else (address, "", "")
    options = dict(parse_qsl(query))
    if unknown := options.keys() - {"memory_limit"}:
        raise UserError(f"A DuckDB store has no option {min(unknown)!r}. Its only one is memory_limit.")
    path = Path(file).expanduser().absolute() if file else home / STORE_FILE
    try:
        if file:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        else:
            prepare_home(home)
    except OSError as error:
        raise UserError(f"Cannot create {path.parent}: {error.strerror}. Choose a writable folder.") from None
    return DuckDB(path, wait, **options)
