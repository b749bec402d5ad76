"""From an address to a store."""

import os
from pathlib import Path
from urllib.parse import parse_qsl

from otel_agent.faults import UserError
from otel_agent.home import prepare_home
from otel_agent.store.engine import Engine
from otel_agent.store.store import Store
from otel_agent.store.views import STORE_VARIABLE

STORE_FILE = "store.duckdb"
OWN_STORE = "duckdb://"
IN_MEMORY = ":memory:"

_CLICKHOUSE = ("clickhouse://", "clickhouses://", "chdb://")


def open_store(home: Path, address: str | None = None, *, wait: float = 10) -> Store:
    """Open the store at `address`, or $OTEL_AGENT_STORE, or else the data folder's own DuckDB file.

    It follows the journal in `home` and uses its prices. Waits `wait` seconds for a file that is in use.
    """
    engine = _engine_at(address or os.environ.get(STORE_VARIABLE) or OWN_STORE, home, wait)
    try:
        return Store(engine, home)
    except BaseException:
        engine.close()
        raise


def store_file(home: Path, address: str) -> Path | None:
    """The DuckDB file that `address` names. None for another kind of store."""
    if address == IN_MEMORY or address.startswith(_CLICKHOUSE):
        return None
    if address.startswith(OWN_STORE):
        address = address.removeprefix(OWN_STORE).partition("?")[0]
    elif "://" in address or not address.endswith(".duckdb"):
        # The address may hold a password, so it is not repeated.
        raise UserError(
            "The store's address must be a file ending in .duckdb, or start with duckdb://, clickhouse://, "
            "clickhouses:// or chdb://."
        )
    return (Path(address).expanduser() if address else home / STORE_FILE).resolve()


def _engine_at(address: str, home: Path, wait: float) -> Engine:
    if address.startswith(_CLICKHOUSE):
        from otel_agent.store.clickhouse_engine import ClickHouse

        return ClickHouse(address, wait)

    from otel_agent.store.duckdb_engine import DuckDB

    options = dict(parse_qsl(address.partition("?")[2])) if address.startswith(OWN_STORE) else {}
    if unknown := options.keys() - {"memory_limit"}:
        raise UserError(f"A DuckDB store has no option {min(unknown)!r}. Its only one is memory_limit.")
    if path := store_file(home, address):
        if "?" in str(path.relative_to(path.anchor)):
            raise UserError(f"DuckDB cannot write under a path with a question mark. Rename or move {path}.")
        try:
            if path.parent == home.resolve():
                prepare_home(home)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot create {path.parent}: {error.strerror}. Choose a writable folder."
            ) from None
    return DuckDB(path, wait, **options)
