"""Finding runs among many, and comparing two."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.dashboard.sample import Recording, a_week, looping
from tests.support.service import RunningService


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    with RunningService(tmp_path_factory.mktemp("week")) as running:
        running.send(a_week(240))
        yield running


def listed(page):
    return page.locator("#runs [name=run]").evaluate_all("boxes => boxes.map(box => box.value)")


def query_of(page):
    return dict(parse_qsl(urlsplit(page.url).query))


@pytest.mark.parametrize("scripted", [True, False])
def test_filter_search_sort_and_page_are_kept_in_the_address(week, visit, scripted):
    def expected():
        return [run["id"] for run in week.get("/api/runs", **query_of(page))["runs"]]

    page = visit(week, "/runs", java_script_enabled=scripted)
    page.get_by_role("link", name="30d").click()
    page.get_by_role("link", name="Cost").click()
    page.wait_for_url("**sort=cost")
    page.get_by_label("Outcome").select_option("ok")
    page.get_by_role("searchbox").fill("search_orders")
    page.get_by_role("searchbox").press("Enter")
    page.wait_for_url("**text=search_orders**")
    first = listed(page)
    assert first == expected()
    page.get_by_label("Next page").click()
    page.wait_for_url("**offset=50")
    assert query_of(page) == {
        "since": "30d",
        "sort": "cost",
        "outcome": "ok",
        "text": "search_orders",
        "offset": "50",
    }
    page.reload()
    assert listed(page) == expected() and not set(first) & set(listed(page))
    expect(page.get_by_label("Outcome")).to_have_value("ok")
    page.get_by_role("link", name="Cost").click()
    page.wait_for_url("**order=asc")
    assert "offset" not in query_of(page) and listed(page) == expected()


def test_a_typed_time_is_the_viewers_and_a_filter_can_be_taken_off(week, visit):
    page = visit(week, "/runs", timezone_id="Asia/Taipei")
    since = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(days=2)
    page.get_by_text("More filters").click()
    page.get_by_label("Since").fill(f"{since + timedelta(hours=8):%Y-%m-%dT%H:%M}")
    page.get_by_label("Agent", exact=True).fill("旅遊助理")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**since=**")
    assert datetime.fromisoformat(query_of(page)["since"]) == since
    page.locator(".chip", has_text="Since").click()
    expect(page.locator("#total")).to_have_text(str(week.stats(agent="旅遊助理")["runs"]["count"]))


def test_a_bad_filter_is_named_and_stays_in_the_form(week, visit):
    page = visit(week, "/runs", refusals=[400])
    page.get_by_text("More filters").click()
    page.get_by_label("Min cost").fill("cheap")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("min_cost")
    expect(page.get_by_label("Min cost")).to_have_value("cheap")


def test_a_pasted_id_finds_its_run(week, visit):
    run = week.get("/api/runs", offset=100)["runs"][0]["id"]
    assert listed(visit(week, f"/runs?text={run[:8]}")) == [run]


@pytest.mark.parametrize("query", ["", "since=7d", "since=24h", "since=2001-01-01", "until=3d"])
def test_the_charts_hold_every_run(week, visit, query):
    page = visit(week, f"/?{query}")
    readings = page.locator("#chart-runs .plot a").evaluate_all("all => all.map(each => each.ariaLabel)")
    counts = [int(line.partition(": ")[2]) for reading in readings for line in reading.splitlines()[1:]]
    assert len(readings) <= 61 and str(sum(counts)) == page.locator("#totals strong").first.inner_text()


@pytest.mark.parametrize(
    ("path", "status", "says"),
    [
        ("/?since=2200-01-01", 200, "No runs in this range"),
        ("/runs?text=nothing+has+this", 200, "No runs match"),
        ("/runs?offset=99999", 200, "No runs match"),
        ("/sessions?user=nobody", 200, "No sessions match"),
        ("/sessions?session=none", 404, "No run is in that session"),
        ("/?since=soon", 400, "an ISO time"),
        ("/runs?since=soon&colour=red", 400, "an ISO time"),
        ("/runs?where=1&self=2&offset=3", 400, "unknown here"),
        ("/runs/zzz", 404, "No run has the id"),
        ("/runs/last/steps/999", 404, "has no step"),
        ("/runs/last?offset=99999", 200, "Tokens in"),
        ("/runs/last/turns", 200, "step 1"),
        ("/runs/last/download/pdf", 404, "jsonl, otlp"),
        ("/compare?a=last&b=zzz", 404, "No run has the id"),
    ],
)
def test_a_dead_end_is_a_page_that_says_why(week, path, status, says):
    response = week.http.get(path)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert says in response.text


def test_a_run_with_findings_never_looks_clean(service, visit):
    labels = {"service": secrets.token_hex(4), "session": secrets.token_hex(4)}
    clean, flawed = Recording(**labels), looping(**labels)
    service.send(clean.finished() + flawed.finished())
    assert service.get(f"/api/runs/{flawed.id}")["run"]["outcome"] == "ok"
    page = visit(service, "/sessions")
    for path in ("/?service={service}", "/runs?service={service}", "/sessions?session={session}"):
        page.goto(path.format(**labels))
        expect(page.locator(f"#run-{clean.id} .outcome.good")).to_have_text("OK")
        expect(page.locator(f"#run-{flawed.id} .outcome.warning")).to_have_text("Finished")
        expect(page.locator(f"#run-{flawed.id} .tag")).to_have_text("Loop")


def test_unknown_is_not_shown_as_zero(service, visit):
    name = secrets.token_hex(4)
    run = Recording(name, service=name)
    run.model("home-made", tokens=None)
    service.send(run.finished())
    page = visit(service, f"/?service={name}")
    expect(page.locator("#totals strong")).to_contain_text(["1", "100%", "unknown", "unknown"])
    expect(page.locator("#chart-cost .plot a")).to_have_accessible_name(re.compile("Cost: unknown"))
    for path in (f"/runs?service={name}", f"/runs/{run.id}/steps/1"):
        page.goto(path)
        assert "$" not in page.locator("main").inner_text()
    expect(page.locator(".row[aria-current] .unknown")).to_have_count(2)

    run.model("gpt-4o-mini")
    service.send(run.spans)
    page.goto(f"/?service={name}")
    expect(page.locator("#totals strong")).to_contain_text(["$0.00021+", "1,100+"])
    expect(page.locator("#agents")).to_contain_text("$0.00021+")
    expect(page.locator("#chart-cost .plot a")).to_have_accessible_name(re.compile(r"\$0.00021\+"))
    expect(page.locator("#caveat")).to_contain_text("1 model call without a price")


def test_two_ticked_runs_are_compared_at_their_first_difference(service, visit):
    name, runs = secrets.token_hex(4), []
    for weather in ("sunny", "rainy"):
        runs.append(run := Recording(name, service=name))
        for number in range(1, 160):
            run.tool("get_weather", {"day": number}, weather if number == 130 else "mild")
        service.send(run.finished())
    page = visit(service, f"/runs?service={name}")
    for run in runs:
        page.get_by_label(f"Compare run {run.id[:8]}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#verdict .removed")).to_contain_text("sunny")
    expect(page.locator("#verdict .added")).to_contain_text("rainy")
    expect(page.locator("#first-difference .number")).to_have_text(["130", "130"])
    page.locator("#first-difference .side.b").click()
    expect(page.locator("#gave")).to_contain_text("rainy")

    page.get_by_role("main").get_by_role("link", name="Compare").click()
    expect(page.locator(".sides .card", has_text="Typical run")).to_contain_text(runs[0].id[:8])
