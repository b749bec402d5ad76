import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from starlette.testclient import TestClient

from otel_agent.server.access import Access
from otel_agent.server.app import create_app
from otel_agent.server.service import Service
from otel_agent.server.settings import Settings
from otel_agent.store import stats
from otel_agent.store.opening import open_store
from otel_agent.store.views import Filter
from tests.server.sample import agent_run, protobuf
from tests.support.programs import eventually
from tests.support.service import PROTOBUF

QUERY_THREADS = 40  # all that Starlette has


def test_queries_that_never_end_hold_up_neither_ingest_nor_the_health_check(home, monkeypatch):
    inside, go_on = [], threading.Event()

    def stall(engine, selection):
        """In the middle of a query, with its transaction open."""
        inside.append(selection)
        go_on.wait(240)
        return {}

    def send(spans):
        return http.post("/v1/traces", content=protobuf(spans), headers={"Content-Type": PROTOBUF})

    monkeypatch.setattr(stats, "_findings", stall)
    settings, first = Settings(home), agent_run()
    with closing(open_store(home)) as store, ThreadPoolExecutor(QUERY_THREADS + 6) as askers:
        service = Service(settings, store, Access(settings, on_loopback=True))
        with service.upkeep(), TestClient(create_app(service), base_url="http://localhost") as http:
            send(first[:1])
            queries = [askers.submit(http.get, "/stats") for _ in range(QUERY_THREADS + 5)]
            try:
                eventually(lambda: len(inside) >= QUERY_THREADS)
                # The late spans replace a row that the queries are reading.
                for spans in [first[1:], *(agent_run() for _ in range(5))]:
                    assert askers.submit(send, spans).result(60).status_code == 200
                assert askers.submit(http.get, "/healthz").result(60).status_code == 200
                assert [run.spans for run in store.runs(Filter()).runs] == [3] * 6
                assert not any(query.done() for query in queries)
            finally:
                go_on.set()
            assert {query.result().status_code for query in queries} == {200}
