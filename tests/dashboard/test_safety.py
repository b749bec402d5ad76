"""Trace content stays text, and a token keeps the pages shut."""

import html
import json
import re
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

from otel_agent.spans import names
from otel_agent.spans.record import Event
from tests.dashboard.sample import Recording, message
from tests.support.service import RunningService

MARKUP = (
    "\"'></title></textarea></svg><img class=planted src=/planted><script>alert(1)</script>{{7*7}}&lt;/../?#"
)
TOKEN = "open-" + "sesame"


def marked_up_run(variant):
    run = Recording(MARKUP, MARKUP, service=MARKUP, session=MARKUP, user=MARKUP)
    parts = [
        {"type": "reasoning", "content": MARKUP},
        {"type": "tool_call", "name": MARKUP, "arguments": {MARKUP: MARKUP}},
        {"type": "tool_call_response", "response": MARKUP},
        {"type": "uri", "modality": "image", "uri": "/planted.png"},
        {"type": MARKUP, MARKUP: [MARKUP]},
    ]
    asked = [{"role": MARKUP, "name": MARKUP, "parts": parts}] * 4 + [message("user", MARKUP)] * 4
    call = run.model(MARKUP, asked=asked, reply=message("assistant", MARKUP + variant))
    call.attributes |= {MARKUP: MARKUP, names.TOOL_DEFINITIONS: json.dumps([{"name": MARKUP}])}
    run.tool(MARKUP, {MARKUP: [MARKUP]}, "[masked:key]" + MARKUP)
    run.turn(MARKUP, MARKUP, MARKUP)
    log = dict.fromkeys((names.LOG_LEVEL, names.LOG_LOGGER, names.LOG_MESSAGE), MARKUP)
    for _ in range(5):
        run.tool(MARKUP, error=(MARKUP, MARKUP), events=[Event(names.LOG_EVENT, run.clock, log)])
    run.add(MARKUP, {names.INPUT: MARKUP, names.REPLAY_SOURCE: MARKUP})
    run.finished(MARKUP, error=(MARKUP, MARKUP) if variant else None)
    return run


def test_markup_in_every_field_stays_text(home, visit):
    with RunningService(home) as service:
        a, b = marked_up_run(""), marked_up_run("!")
        service.send(a.spans + b.spans)
        score = {"name": MARKUP, "label": MARKUP, "note": MARKUP}
        assert service.http.post(f"/runs/{a.id}/steps/0", data=score).status_code == 303
        fields = ("text", "agent", "service", "model", "tool", "session", "user")
        page = visit(service, refusals=[400, 404], viewport={"width": 390, "height": 800})
        for path in [
            "/",
            "/?" + urlencode({"agent": MARKUP}),
            "/runs",
            "/runs?" + urlencode(dict.fromkeys(fields, MARKUP)),
            "/runs?" + urlencode({"since": MARKUP, MARKUP: MARKUP}),
            "/sessions",
            "/sessions?" + urlencode({"session": MARKUP}),
            *(f"/runs/{a.id}/steps/{number}" for number in (0, 1, 2, 3, 4, 6, 9)),
            f"/runs/{b.id}",
            f"/runs/{a.id}?" + urlencode({"step": MARKUP}),
            f"/runs/{a.id}/turns",
            f"/compare?a={a.id}&b={b.id}",
            "/compare?" + urlencode({"a": MARKUP, "b": MARKUP}),
        ]:
            policy = page.goto(path).headers["content-security-policy"]
            assert policy.startswith("default-src 'none'") and "unsafe" not in policy
            assert page.locator(".planted, main img, body script, [style]").count() == 0, path
            assert "</textarea></svg><img" in page.locator("main").text_content(), path
            assert page.evaluate("document.documentElement.scrollWidth") == 390, path

        page.goto("/")
        for table in ("#tools", "#agents"):
            page.locator(f"{table} .lead").click()
            expect(page.locator("#runs tbody tr")).to_have_count(2)
            page.go_back()
        page.goto("/sessions")
        page.locator("#sessions .lead").click()
        expect(page.locator(".exchange")).to_have_count(2)
        page.close()


def test_invisible_characters_are_spelled_out(service):
    run = Recording("safe\u202efdp.exe", "red \x1b[31m")
    service.send(run.finished())
    page = service.http.get(f"/runs/{run.id}").text
    assert "safe\\u202efdp.exe" in page and "\u202e" not in page and "\x1b" not in page


def test_the_replay_command_is_quoted_for_the_shell(service):
    run = Recording("$(date)")
    service.send(run.finished())
    page = service.http.get(f"/runs/{run.id}", headers={"Host": "[::1]:4319"}).text
    command = html.unescape(re.search(r'data-copy="(otel-agent replay[^"]*)"', page)[1])
    assert command == f"otel-agent replay {run.id} --url 'http://[::1]:4319' -- python agent.py"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with RunningService(tmp_path_factory.mktemp("locked"), token=TOKEN) as running:
        running.send(Recording("confidential").finished())
        yield running


def test_signing_in_leads_to_the_page_that_was_asked_for(locked, visit):
    page = visit(locked, "/runs?sort=cost", refusals=[401])
    assert "confidential" not in page.content()
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px", "the stylesheet needs no token"
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this service's token")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#runs")).to_contain_text("confidential")
    assert page.url == f"{locked.url}/runs?sort=cost"
    assert page.evaluate("document.cookie") == "" and TOKEN not in str(page.context.cookies())

    page.get_by_label("Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.goto("/runs/last").status == 401


@pytest.mark.parametrize(
    "wanted", ["//elsewhere.test", "/\\elsewhere.test", "/\t/elsewhere.test", "http://x.test", ""]
)
def test_signing_in_never_leads_to_another_site(locked, wanted):
    form = {"token": TOKEN, "next": wanted}
    response = httpx.post(
        f"{locked.url}/sign-in", data=form, headers={"Accept": "text/html"}, trust_env=False
    )
    assert response.status_code == 303 and re.fullmatch(r"/(%\w+[\w./]*)?", response.headers["location"])


def test_nothing_is_read_or_written_without_the_token_or_from_another_site(locked):
    with httpx.Client(base_url=locked.url, headers={"Accept": "text/html"}, trust_env=False) as stranger:
        for path in ("/", "/runs/last/download/jsonl", "/static/other.css"):
            response = stranger.get(path)
            assert response.status_code == 401 and "confidential" not in response.text
        assert stranger.post("/runs/last/steps/0", data={"note": "x"}).status_code == 401
    foreign = {"Origin": "http://elsewhere.test"}
    assert locked.http.post("/runs/last/steps/0", data={"note": "x"}, headers=foreign).status_code == 403
    assert locked.get("/api/runs/last")["run"]["scores"] == []
