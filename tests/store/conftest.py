"""The contract: a test that takes `store` or `opened` runs on every engine.

Set TEST_CLICKHOUSE to a server's address, such as clickhouse://default:secret@localhost:8123, to run it there
too. Each test makes a database of its own and drops it.
"""

import os
import uuid
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from otel_agent.store.opening import open_store

SERVER = os.environ.get("TEST_CLICKHOUSE")
SHARED_ENGINES = ["chdb", *(["server"] if SERVER else [])]
on_shared_engines = pytest.mark.parametrize("engine", SHARED_ENGINES, indirect=True)
on_duckdb = pytest.mark.parametrize("engine", ["duckdb"], indirect=True)


@pytest.fixture(scope="session")
def chdb_folder(tmp_path_factory):
    """One for the session, held open: a process has one embedded engine, which is slow to start."""
    folder = tmp_path_factory.mktemp("chdb")
    with closing(open_store(folder, f"chdb://{folder}")):
        yield folder


@pytest.fixture(params=["duckdb", *SHARED_ENGINES])
def engine(request):
    return request.param


@pytest.fixture
def new_address(engine, request, tmp_path):
    """Gives the address of another empty store each time that it is called."""
    base = SERVER if engine == "server" else None
    if engine == "chdb":
        base = f"chdb://{request.getfixturevalue('chdb_folder')}"
    made = []

    def new():
        name = f"test_{uuid.uuid4().hex}"
        made.append(name)
        return (
            f"{base}{'&' if urlsplit(base).query else '?'}database={name}"
            if base
            else f"{tmp_path / name}.duckdb"
        )

    yield new
    if base and made:
        with closing(open_store(tmp_path, new())) as store, store._engine._client() as client:
            cluster = store._engine._cluster
            for name in made:
                client.command(
                    f"DROP DATABASE IF EXISTS {name}{f' ON CLUSTER `{cluster}`' if cluster else ''} SYNC"
                )


@pytest.fixture
def address(engine, new_address):
    return "duckdb://" if engine == "duckdb" else new_address()


@pytest.fixture
def opened(home, address):
    """Opens the test's store, or another; all are closed after the test."""
    with ExitStack() as stack:
        yield lambda at=address: stack.enter_context(closing(open_store(home, at)))


@pytest.fixture
def store(opened):
    return opened()
