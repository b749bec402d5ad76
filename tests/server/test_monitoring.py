import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from otel_agent.server.metrics import MAX_NAMES, OTHER, Metrics
from otel_agent.store.views import StoreUnavailable
from tests.server.sample import agent_run, protobuf
from tests.support.missing import skip_for_missing
from tests.support.programs import ROOT, TOOLS, run

ALERTS = ROOT / "collector" / "alerts.yml"
ODD_NAME = 'a "tool"\\\n天氣'


@pytest.fixture(scope="module")
def scrape(service):
    model, tool, root = agent_run(tools=[ODD_NAME])
    service.export(protobuf([model, replace(tool, status="error"), root, replace(root, span_id="")]))
    service.send(agent_run(tools=[ODD_NAME, *(f"invented_{number}" for number in range(70))], age=7_200))
    service.export(b"\xff")
    service.http.get("/stats", headers={"Host": "evil.example"})
    return service.http.get("/metrics").text


@pytest.fixture
def promtool():
    return (
        shutil.which("promtool", path=TOOLS)
        or shutil.which("promtool")
        or skip_for_missing("promtool is missing; run `make tools`")
    )


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def value(text, name, **labels):
    (found,) = [s.value for s in samples(text) if (s.name, s.labels) == (f"otel_agent_{name}", labels)]
    return found


def test_figures_on_runs(scrape):
    assert value(scrape, "runs", outcome="ok") == 2
    assert value(scrape, "recent_runs", outcome="ok", window="1h") == 1
    assert value(scrape, "recent_runs", outcome="ok", window="24h") == 2
    assert value(scrape, "findings", kind="loop") == 0
    assert value(scrape, "tokens", type="input") == 2000
    assert value(scrape, "cost_usd") == pytest.approx(0.00042)
    assert value(scrape, "tool_errors", tool=ODD_NAME) == 1
    assert value(scrape, "run_duration_seconds", percentile="95") == pytest.approx(0.1, rel=0.01)


def test_figures_on_the_service(scrape):
    assert value(scrape, "intake_spans_total", result="accepted") == 76
    assert value(scrape, "intake_spans_total", result="rejected") == 1
    assert value(scrape, "refusals_total", reason="invalid") == 1
    assert value(scrape, "refusals_total", reason="foreign_host_or_origin") == 1
    assert value(scrape, "intake_lag_seconds_sum") > 7_200
    assert value(scrape, "store_up") == 1
    assert value(scrape, "journal_lag_seconds") >= 0


def test_labels_are_bounded_and_no_call_is_lost(scrape):
    calls = {s.labels["tool"]: s.value for s in samples(scrape) if s.name == "otel_agent_tool_calls"}
    assert (len(calls), sum(calls.values()), calls[OTHER]) == (MAX_NAMES + 1, 72, 21)


def test_a_store_that_is_down_shows_as_that_and_not_as_zeros():
    def stats(where):
        raise StoreUnavailable("down")

    text = Metrics(stats).render().decode()
    assert value(text, "store_up") == 0 and "otel_agent_runs" not in text


def test_the_alerts_and_the_manual_name_only_real_metrics(scrape):
    real = {sample.name for sample in samples(scrape)} | set(re.findall(r"# TYPE (\w+)", scrape))
    for path in (ALERTS, ROOT / "docs" / "monitoring.md"):
        named = set(re.findall(r"otel_agent_\w*[a-z]\b", path.read_text(encoding="utf-8")))
        assert named and named <= real


def test_promtool_accepts_the_metrics(promtool, scrape):
    run(promtool, "check", "metrics", input=scrape)


def test_the_alerts_fire_on_trouble_and_not_before(promtool):
    run(promtool, "check", "rules", ALERTS)
    run(promtool, "test", "rules", Path(__file__).with_name("alerts_test.yml"))
