import json
import os
import socket
import stat

import pytest

from otel_agent.cli.source import open_source
from otel_agent.faults import UserError
from otel_agent.server import client
from otel_agent.server.presence import find_service
from otel_agent.spans.step import Score
from otel_agent.store.views import Filter, NotFound, StoreUnavailable
from tests.server.sample import agent_run, new_name
from tests.support.programs import eventually, run_cli, run_python
from tests.support.service import RunningService

AGENT = """
    import otel_agent

    @otel_agent.trace_step(kind="tool")
    def get_weather(city):
        return "rain"

    @otel_agent.trace_step(kind="agent")
    def assistant():
        with otel_agent.step("draft", kind="model", model="gpt-4o-mini") as step:
            step.set_usage(input_tokens=1000, output_tokens=100)
        return get_weather("臺北市")

    assistant()
    assert otel_agent.flush(timeout=60)
"""


def every_answer(home):
    with open_source(home) as source:
        newest, older, *_ = (run.id for run in source.runs(Filter()).runs)
        return type(source).__name__, [
            source.stats(Filter(), 3600),
            source.stats(Filter(since=1, tool="get_weather")),
            source.runs(Filter(), "cost", False, 2, 1),
            source.sessions(Filter()),
            source.run("last"),
            source.step(newest[:10], "1"),
            source.turns(older),
            source.spans(older),
            source.diff(newest, older),
        ]


def test_answers_are_the_same_with_and_without_the_service(home):
    commands = [("stats",), ("runs",), ("show", "last")]
    with RunningService(home) as service:
        service.send_corpus("ag2")
        run_python(AGENT)
        printed = [run_cli(*command, "--json").stdout for command in commands]
        remote, remote_answers = every_answer(home)
    local, local_answers = every_answer(home)

    assert (remote, local) == ("RemoteQueries", "Store")
    assert remote_answers == local_answers
    assert printed == [run_cli(*command, "--json").stdout for command in commands]
    assert json.loads(printed[0])["runs"]["count"] == 3


def test_a_span_that_arrives_both_ways_counts_once(home):
    with RunningService(home) as service:
        run_python(AGENT, env={"OTEL_EXPORTER_OTLP_ENDPOINT": service.url})
        stats = service.stats()
        assert 'otel_agent_intake_spans_total{result="accepted"} 3.0' in service.http.get("/metrics").text
    assert (stats["spans"], stats["runs"]["ok"], stats["usage"]["input_tokens"]) == (3, 1, 1000)


def test_the_client_adds_pages_scores_and_prunes(service, monkeypatch):
    monkeypatch.setattr(client, "MAX_PAGE", 2)
    where = Filter(service=new_name())
    runs = [agent_run(where.service, age=age) for age in range(5)]
    ids = [spans[0].trace_id for spans in runs]
    with open_source(service.home) as source:
        source.add([span for spans in runs for span in spans])
        assert sorted(source.spans(ids[0]), key=str) == sorted(runs[0], key=str)
        assert [run.id for run in source.runs(where, limit=10**9, offset=1).runs] == ids[1:]
        assert [run.id for run in source.runs(where, limit=3).runs] == ids[:3]
        source.add_score(ids[0], Score("right", 0.5))
        assert source.run(ids[0]).run.scores == [Score("right", 0.5)]
        assert (source.prune(where, dry_run=True).runs, source.runs(where).total) == (5, 5)
        assert (source.prune(where).runs, source.runs(where).total) == (5, 0)
        for reference in [ids[0], "../../stats", "..", ""]:
            with pytest.raises(NotFound):
                source.run(reference)


def test_a_bad_url_is_named(service):
    for url, message in [
        ("localhost:4319", "must start with"),
        (f"{service.url}/healthz?", "not as this version"),
    ]:
        with pytest.raises(UserError, match=message), open_source(None, url) as source:
            source.stats(Filter())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(StoreUnavailable, match="otel-agent serve"), open_source(None, url) as source:
            source.stats(Filter())


def test_reading_a_missing_folder_creates_nothing(home):
    with open_source(home) as source:
        assert source.stats(Filter(user="someone", text="word")).spans == 0
    assert not home.exists()


def test_commands_honour_the_store_variable(home, monkeypatch):
    monkeypatch.setenv("OTEL_AGENT_STORE", "nonsense://store")
    with pytest.raises(UserError, match="clickhouse://"), open_source(home):
        pass


def test_a_killed_services_port_is_never_contacted(home):
    with RunningService(home, token="open" + "-sesame") as service:
        service.send(agent_run())
        assert find_service(home).url == service.url
        assert os.name == "nt" or stat.S_IMODE((home / "service.json").stat().st_mode) == 0o600
        service.kill()
    with socket.create_server(("127.0.0.1", service.port)) as successor:
        assert json.loads(run_cli("stats", "--json").stdout)["spans"] == 3
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_port_in_use_is_a_one_line_error(option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run_cli("serve", "--port", 0, option, port, check=False)
    assert refused.returncode == 2
    assert (
        refused.stderr == f"Error: Port {port} is already in use. Free it, or choose another with {option}.\n"
    )


def test_a_second_service_leaves_the_first_its_folder(service):
    refused = run_cli("serve", "--port", 0, "--home", service.home, check=False)
    assert refused.returncode == 2 and "already holds" in refused.stderr
    assert find_service(service.home).url == service.url


@pytest.mark.parametrize(
    ("option", "value"), [("--retention", "30"), ("--retention", "0d"), ("--jaeger-url", "x")]
)
def test_a_bad_option_is_named(home, option, value):
    refused = run_cli("serve", "--port", 0, option, value, check=False)
    assert refused.returncode == 2 and option in refused.stderr and not home.exists()


def test_retention_removes_old_runs_and_keeps_the_rest(home):
    old, new = agent_run(age=31 * 86_400), agent_run(age=29 * 86_400)
    with open_source(home, create=True) as source:
        source.add(old + new)
    with RunningService(home, "--retention", "30d") as service:
        eventually(lambda: service.get("/api/runs")["total"] == 1)
        assert service.get("/api/runs/last")["run"]["id"] == new[0].trace_id
    assert not (home / "service.json").exists()


def test_heavy_libraries_load_only_when_needed():
    loaded = "import sys, {}; print(*{{name.partition('.')[0] for name in sys.modules}})"
    for_commands = run_python(loaded.format("otel_agent.cli.source, otel_agent.server.client")).stdout.split()
    for_service = run_python(loaded.format("otel_agent.server.running")).stdout.split()
    assert not {"fastapi", "starlette", "duckdb"} & set(for_commands)
    assert not {"grpc", "genai_prices"} & set(for_service)


def test_the_store_can_be_clickhouse(home, tmp_path):
    address = f"chdb:///{tmp_path / 'clickhouse'}"
    with RunningService(home, env={"OTEL_AGENT_STORE": address}) as service:
        service.send(agent_run())
        stats = service.stats()
    assert stats["usage"]["input_tokens"] == 1000 and not list(home.glob("*.duckdb"))
    assert json.loads(run_cli("stats", "--json", env={"OTEL_AGENT_STORE": address}).stdout) == stats
