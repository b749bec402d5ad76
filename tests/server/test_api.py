import re

import msgspec
import pytest

from otel_agent.store.views import Stats
from tests.server.sample import KEY, agent_run, new_name
from tests.support import corpus
from tests.support.missing import skip_for_missing
from tests.support.programs import TOOLS, run
from tests.support.service import RunningService


@pytest.fixture(scope="module")
def three_runs(service):
    """A service's name, and the ids of its runs, oldest first."""
    name = new_name()
    runs = [
        agent_run(name, age=3 * 86_400, session=f"{name}-a"),
        agent_run(
            name, age=7_200, session=f"{name}-a", tools=["search", "save", "send"], question="臺北市會下雨嗎"
        ),
        agent_run(name, session=f"{name}-b", tools=["search", "save"]),
    ]
    service.send([span for spans in runs for span in spans])
    return name, [spans[0].trace_id for spans in runs]


def test_an_empty_service_has_no_rates_to_show(home):
    with RunningService(home) as service:
        stats = service.stats()
        assert (stats["spans"], stats["runs"]["count"], stats["runs"]["completion_rate"]) == (0, 0, None)
        assert service.get("/api/runs") == {"runs": [], "total": 0}
        assert service.http.get("/api/runs/last").status_code == 404


@pytest.mark.parametrize("folder", ["pydantic-ai", "vercel-ai-v6"])
def test_recorded_traffic_gives_the_true_totals(home, folder):
    truth = corpus.truth(folder)
    with RunningService(home) as service:
        service.send_corpus(folder)
        stats = msgspec.convert(service.stats(), Stats)
    assert (stats.spans, stats.runs.count) == (truth["spans"], truth["runs"])
    assert (stats.usage.input_tokens, stats.usage.output_tokens) == (
        truth["input_tokens"],
        truth["output_tokens"],
    )
    assert stats.usage.cost_usd == pytest.approx(truth["cost_usd"])
    assert {tool.name: {"calls": tool.calls, "errors": tool.errors} for tool in stats.tools} == truth["tools"]
    assert stats.findings["loop"] == truth["loop_runs"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, [2, 1, 0]),
        ({"since": "24h"}, [2, 1]),
        ({"since": "2001-01-01", "until": "1h"}, [1, 0]),
        ({"tool": "search", "model": "gpt-4o-mini", "agent": "helper"}, [2, 1]),
        ({"text": "下雨"}, [1]),
        ({"text": "'; drop table runs; --%"}, []),
        ({"outcome": "failed"}, []),
        ({"min_cost": "0.0002", "max_cost": "0.0003"}, [2, 1, 0]),
        ({"min_duration_ms": "101"}, []),
    ],
)
def test_runs_and_stats_take_the_same_filters(service, three_runs, query, expected):
    name, ids = three_runs
    page = service.get("/api/runs", service=name, **query)
    assert [run["id"] for run in page["runs"]] == [ids[index] for index in expected]
    assert page["total"] == service.stats(service=name, **query)["runs"]["count"] == len(expected)


def test_runs_sort_and_page(service, three_runs):
    name, ids = three_runs
    page = service.get("/api/runs", service=name, sort="steps", order="asc", limit=2, offset=1)
    assert ([run["id"] for run in page["runs"]], page["total"]) == ([ids[2], ids[1]], 3)


def test_a_series_and_sessions(service, three_runs):
    name, _ = three_runs
    assert [bucket["runs"] for bucket in service.stats(service=name, bucket="1h")["series"]] == [1, 1, 1]
    sessions = service.get("/api/sessions", service=name)["sessions"]
    assert {row["id"]: row["input_tokens"] for row in sessions} == {f"{name}-a": 2000, f"{name}-b": 1000}


def test_a_run_its_steps_and_its_difference_from_another(service, three_runs):
    _, ids = three_runs
    steps = service.get(f"/api/runs/{ids[1][:12]}")["steps"]
    assert [step["name"] for step in steps] == ["helper", "gpt-4o-mini", "search", "save", "send"]
    assert "臺北市" in service.http.get(f"/api/runs/{ids[1]}/steps/1").text
    comparison = service.get(f"/api/runs/{ids[2]}/diff", other=ids[1])
    assert (comparison["a"]["id"], comparison["b"]["id"], comparison["steps_change"]) == (ids[2], ids[1], 1)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/stats?sinse=1h", "sinse"),
        ("/stats?since=yesterday", "since"),
        ("/stats?bucket=0s", "bucket"),
        ("/stats?user=", "user"),
        ("/stats?limit=1", "limit"),
        ("/stats?agent=a&agent=b", "agent"),
        ("/api/runs?outcome=great", "outcome"),
        ("/api/runs?finding=bug", "finding"),
        ("/api/runs?min_cost=nan", "min_cost"),
        ("/api/runs?limit=-1", "limit"),
        ("/api/runs?limit=10001", "limit"),
        ("/api/runs?offset=1e99", "offset"),
        ("/api/runs?sort=name", "sort"),
        ("/api/runs?needs_attention=maybe", "needs_attention"),
        ("/api/runs/last?verbose=1", "verbose"),
    ],
)
def test_a_bad_parameter_is_named(service, path, name):
    response = service.http.get(path)
    assert (response.status_code, response.json()["parameter"]) == (400, name)
    assert name in response.json()["detail"]


def test_what_is_not_there_is_404(service, three_runs):
    for path in ["/api/runs/" + "f" * 32, f"/api/runs/{three_runs[1][0]}/steps/99", "/docs", "/redoc"]:
        response = service.http.get(path)
        assert response.status_code == 404 and response.json()["detail"], path


def test_scores_and_notes_are_masked_and_attached(service):
    name = new_name()
    spans = agent_run(name)
    service.send(spans)
    path = f"/api/runs/{spans[0].trace_id}"
    for score in [{"name": "helpful", "value": True}, {"note": f"it printed {KEY}"}]:
        response = service.http.post(f"{path}/scores", json=score)
        assert response.status_code == 201 and KEY not in response.text

    stored = service.get(path)["run"]
    scores = {score["name"]: score for score in stored["scores"]}
    assert scores["helpful"]["value"] == 1 and scores["note"]["note"].startswith("it printed")
    assert KEY not in str(stored) + service.http.get(f"{path}/spans").text
    assert stored["spans"] == 3
    assert {"name": "helpful", "count": 1, "mean": 1} in service.stats(service=name)["scores"]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"name": "a"}', "value"),
        (b'{"name": "a", "value": "high"}', "value"),
        (b'{"name": "a", "value": 1e999}', "value"),
        (b'{"name": "", "value": 1}', "name"),
        (b'{"name": "a", "valeu": 1}', "valeu"),
        (b"name=a", "JSON"),
    ],
)
def test_a_bad_score_is_named(service, three_runs, body, named):
    response = service.http.post("/api/runs/last/scores", content=body)
    assert response.status_code == 400 and named in response.json()["detail"]


def test_a_score_for_an_unknown_run_makes_no_run(service):
    assert service.http.post(f"/api/runs/{'e' * 32}/scores", json={"value": 1}).status_code == 404
    assert service.http.get(f"/api/runs/{'e' * 32}").status_code == 404


@pytest.mark.parametrize("query", ["", "dry_run=false", "until=1h&user=", "until=1h&dryrun=true"])
def test_a_prune_that_is_unclear_removes_nothing(service, three_runs, query):
    assert service.http.post(f"/api/prune?{query}").status_code == 400
    assert service.stats(service=three_runs[0])["runs"]["count"] == 3


def test_every_answer_is_typed(service):
    description = service.get("/openapi.json")
    components = description["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([^']+)", str(description))) == set(components)
    for path, operations in description["paths"].items():
        for operation in operations.values():
            assert all(
                "schema" in kind and kind["schema"]
                for response in operation["responses"].values()
                for kind in response["content"].values()
            ), path
    assert components["Stats"]["properties"]["runs"] == {"$ref": "#/components/schemas/RunTotals"}


def test_schemathesis_finds_no_fault(home, tmp_path):
    program = TOOLS / "schemathesis" / "bin" / "schemathesis"
    if not program.exists():
        skip_for_missing("schemathesis is missing; run `make tools`")
    with RunningService(home) as service:
        service.send_corpus("pydantic-ai")
        # Times and ages are strings to the schema, so the API rightly refuses some that it allows.
        checks = "--exclude-checks=positive_data_acceptance"
        bounds = ["--phases=examples,fuzzing", "--max-examples=12", "--seed=1", "--suppress-health-check=all"]
        run(program, "run", f"{service.url}/openapi.json", checks, *bounds, cwd=tmp_path)
