"""Several services on one ClickHouse."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_agent.faults import UserError
from otel_agent.store import clickhouse_tables
from otel_agent.store.opening import STORE_FILE, open_store
from otel_agent.store.views import Filter, StoreUnavailable
from tests.store.conftest import on_shared_engines
from tests.store.runs import DAY, EVERYTHING, T0, chat, everything_in, ids, numbered, run, tool
from tests.store.test_arrival import answers_for
from tests.support.programs import eventually, free_port
from tests.support.service import RunningService

TLS_HANDSHAKE = b"\x16"


@pytest.fixture
def replicas(opened):
    """Two stores on the same tables, which the server is told not to merge."""
    first, second = opened(), opened()
    with first._engine._client() as client:
        if not first._engine._cluster:
            client.command("SYSTEM STOP MERGES runs")
    return first, second


@on_shared_engines
def test_two_replicas_each_get_half_of_every_run_at_the_same_moment(replicas, home):
    runs = [run(number, chat(), *[tool(failed=True)] * 4) for number in range(6)]
    together = threading.Barrier(2)

    def receive(half):
        for spans in runs:
            together.wait()
            replicas[half].add(spans[half::2] + spans[:1])
            replicas[half].settle()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(receive, (0, 1)))
    expected = answers_for([span for spans in runs for span in spans], home)
    assert expected["stats"].findings == {"loop": 6}
    assert everything_in(replicas[0]) == everything_in(replicas[1]) == expected


@on_shared_engines
def test_a_partial_analysis_that_is_written_last_does_not_win(replicas, monkeypatch):
    slow, quick = replicas
    spans = run(1, chat(), tool())

    def overtaken(*arguments, real=slow._analyst._finish):
        quick.add(spans[1:])
        quick.settle()
        return real(*arguments)

    monkeypatch.setattr(slow._analyst, "_finish", overtaken)
    slow.add(spans[:1])
    slow.settle()
    assert slow.stats(EVERYTHING).spans == 3


@on_shared_engines
def test_a_run_whose_start_moves_is_not_found_at_its_old_time(replicas):
    first, second = replicas
    [call, root] = run(1, tool(), start=T0 + 9000 * DAY)
    root.start_time_unix_nano = T0
    first.add([call])
    first.settle()
    second.add([root])
    second.settle()
    assert (ids(first, since=T0 + DAY), ids(first, until=T0 + DAY)) == (set(), numbered(1))


@on_shared_engines
def test_a_replica_finishes_what_a_dead_one_committed(replicas, opened):
    dead, living = replicas
    dead.add(run(1, chat()))
    eventually(lambda: living.catch_up() or ids(living) == numbered(1))
    dead.add(run(2, chat()))
    assert ids(opened()) == numbered(1, 2)


@on_shared_engines
def test_a_run_pruned_at_one_replica_does_not_return_through_another(opened, monkeypatch):
    first, second = opened(), opened()
    spans = run(1, tool(), user="ann")
    first.add(spans[1:])
    first.settle()

    def pruned_meanwhile(*arguments, real=second._engine.insert):
        first.prune(Filter(user="ann"))
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(second._engine, "insert", pruned_meanwhile)
        second.add(spans[:1])
    assert not ids(second)
    assert not first._engine.select("SELECT 1 FROM pieces")


@on_shared_engines
def test_a_store_that_is_down_says_so_and_recovers_by_itself(store):
    def rename(old, new):
        with store._engine._client() as client:
            client.command(f"RENAME TABLE {old} TO {new}")

    store.add(run(1, chat()))
    for table in ("pieces", "runs", "marks"):
        rename(table, f"{table}_away")
    for attempt in (lambda: store.add(run(2)), lambda: store.stats(EVERYTHING), store.catch_up, store.ping):
        with pytest.raises(StoreUnavailable):
            attempt()
    for table in ("pieces", "runs", "marks"):
        rename(f"{table}_away", table)
    store.add(run(2))
    assert ids(store) == numbered(1, 2)


def test_an_unreachable_server_is_named_without_its_password(home):
    port = free_port()
    with pytest.raises(StoreUnavailable, match=f"127.0.0.1:{port}/traces") as raised:
        open_store(home, f"clickhouse://ann:hunter2@127.0.0.1:{port}/traces")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("address", ["clickhouses://127.0.0.1:{}", "clickhouse://127.0.0.1:{}?secure=true"])
def test_a_secure_address_speaks_tls(home, address):
    def first_byte():
        with listener, listener.accept()[0] as connection:
            return connection.recv(1)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(60)
    port = listener.getsockname()[1]
    with ThreadPoolExecutor(1) as pool:
        heard = pool.submit(first_byte)
        with pytest.raises(StoreUnavailable):
            open_store(home, address.format(port))
    assert heard.result() == TLS_HANDSHAKE


@pytest.mark.parametrize(
    "address",
    [
        "postgres://ann:hunter2@db/x",
        "clickhouse://ann:hunter2/x@db",
        "chdb://memory?database=a`b",
        "duckdb://?x=1",
        "why?/store.duckdb",
    ],
)
def test_a_bad_address_is_refused(home, address):
    with pytest.raises(UserError) as raised:
        open_store(home, address)
    assert "hunter2" not in str(raised.value)
    assert not isinstance(raised.value, StoreUnavailable)


@on_shared_engines
def test_the_cluster_definitions_parse_and_keep_a_trace_on_one_shard(store):
    statements = list(clickhouse_tables.definitions("traces", "main"))
    for statement in statements:
        assert store._engine.select("SELECT formatQuery($sql)", {"sql": statement})
    assert (
        sum("ON CLUSTER `main`" in statement and "= Replicated" in statement for statement in statements) == 4
    )
    assert sum(statement.endswith("_local', cityHash64(trace_id))") for statement in statements) == 3


def test_the_service_on_clickhouse_keeps_what_it_acknowledged_through_a_kill(home, tmp_path):
    on_clickhouse = ("--store", f"chdb://{tmp_path / 'clickhouse'}")
    with RunningService(home, *on_clickhouse) as service:
        service.send(run(1, chat(), tool()))
        service.kill()
    with RunningService(home, *on_clickhouse) as service:
        assert service.stats()["spans"] == 3
    assert not (home / STORE_FILE).exists()
