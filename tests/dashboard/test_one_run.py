"""Runs of other shapes and sizes than the demo's."""

import json
import re

import pytest
from playwright.sync_api import expect

from otel_agent.spans import names
from otel_agent.spans.record import Event
from tests.dashboard.sample import Recording, long_run, looping, message
from tests.support import corpus


def test_a_failed_run_opens_at_the_step_that_raised(service, visit):
    run, error = Recording(), ("KeyError", "'city'")
    log = {names.LOG_LEVEL: "WARNING", names.LOG_LOGGER: "maps", names.LOG_MESSAGE: "No city given"}
    run.tool("search", error=("TimeoutError", "handled"))
    run.tool("locate", error=error, events=[Event(names.LOG_EVENT, run.clock, log)])
    run.tool("clean_up", error=("OSError", "also handled"))
    service.send(run.finished(error=error))
    page = visit(service, f"/runs/{run.id}")
    expect(page.locator(".pane h2")).to_have_text("locate")
    expect(page.locator("#findings")).to_have_text(re.compile(r"Failed KeyError: 'city'\s+Step 2"))
    expect(page.locator("#logs")).to_contain_text("No city given")
    expect(page.locator("#traceback")).to_contain_text('File "agent.py"')


def test_ten_thousand_steps_are_shown_a_window_at_a_time(service, visit):
    run = long_run(10_000)
    service.send(run.finished())
    page = visit(service, f"/runs/{run.id}")
    rows = page.locator("#rows .row")
    expect(rows).to_have_count(200)
    page.get_by_label("Last page").click()
    expect(rows.last.locator(".number")).to_have_text("10000")
    page.get_by_label("Go to step").fill("7778")
    page.keyboard.press("Enter")
    expect(page.locator("#gave")).to_contain_text("page 3888")
    expect(page.locator(".row[aria-current]")).to_be_in_viewport()


def test_a_long_loop_is_one_row_and_a_link_reaches_inside_it(service, visit):
    run = looping(400)
    service.send(run.finished())
    page = visit(service, f"/runs/{run.id}")
    expect(page.locator("#rows .row")).to_have_count(5)
    expect(page.locator(".fold")).to_contain_text("read_file ×400")
    page.goto(f"/runs/{run.id}/steps/500")
    expect(page.locator(".row[aria-current] .number")).to_have_text("500")
    page.get_by_role("link", name="repeats step 2").click()
    expect(page.locator(".row[aria-current] .number")).to_have_text("2")


@pytest.mark.parametrize("scripted", [True, False])
def test_notes_and_scores_are_saved(service, visit, scripted):
    run = looping(5)
    service.send(run.finished())
    page = visit(service, f"/runs/{run.id}/steps/1", refusals=[400], java_script_enabled=scripted)
    page.get_by_text("Note or score").click()
    page.get_by_label("Score's name").fill("helpful")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Write a note")
    expect(page.get_by_label("Score's name")).to_have_value("helpful")

    page.get_by_label("Value").fill("0")
    page.locator("textarea").fill("路徑錯了\nTwice.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#scores")).to_contain_text("路徑錯了")
    expect(page.locator("#scores .tag")).to_have_text("0")
    expect(page.locator(".pane h2")).to_have_text("gpt-4o-mini")
    scores = service.get(f"/api/runs/{run.id}")["run"]["scores"]
    assert scores == [{"name": "helpful", "value": 0, "note": "路徑錯了\nTwice."}]


@pytest.mark.parametrize(
    "form", [{"value": "nan"}, {"value": "high"}, {"label": "x" * 201}, {"colour": "red"}]
)
def test_a_bad_score_is_refused_and_its_note_is_not_lost(service, form):
    run = Recording()
    service.send(run.finished())
    response = service.http.post(f"/runs/{run.id}/steps/0", data=form | {"note": "My long note"})
    assert response.status_code == 400 and "My long note</textarea>" in response.text
    assert service.get(f"/api/runs/{run.id}")["run"]["scores"] == []


def test_huge_and_deep_values_make_a_page_of_ordinary_size(service):
    run = Recording()
    run.tool("read", result="word " * 400_000)
    run.tool("list", result=list(range(200_000)))
    run.model(asked=[message("user", f"Message {number}") for number in range(5_000)])
    for depth in (500, 900, 940, 960, 980, 5_000):
        run.tool("nest").attributes[names.TOOL_RESULT] = "[" * depth + "]" * depth
    service.send(run.finished())
    pages = [service.http.get(f"/runs/{run.id}/steps/{number}") for number in range(1, 10)]
    assert all(page.status_code == 200 and len(page.content) < 300_000 for page in pages)
    assert "more characters" in pages[0].text and "Message 4999" in pages[2].text


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_every_step_of_real_frameworks_has_a_page(service, folder):
    service.send_corpus(folder)
    traces = list(corpus.traces(folder))
    for run in traces:
        steps = service.get(f"/api/runs/{run}")["steps"]
        for step in steps:
            page = service.http.get(f"/runs/{run}/steps/{step['number']}")
            assert f'id="pane-{step["span_id"]}"' in page.text
        assert service.http.get(f"/runs/{run}/turns").status_code == 200
    assert (
        "First difference" in service.http.get("/compare", params=dict(zip("ab", traces, strict=False))).text
    )


def test_a_frameworks_agents_take_turns_without_recording_any(service, visit):
    service.send_corpus("ag2")
    page = visit(service, f"/runs/{next(iter(corpus.traces('ag2')))}")
    page.get_by_role("link", name="Turns").click()
    expect(page.locator(".turns strong")).to_contain_text(["coordinator", "assistant", "coordinator"])
    expect(page.locator(".turns .callee").first).to_have_text("ask_assistant")


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("明天會下雨嗎？", "zh-Hant"),
        ("明天会下雨吗？", "zh-Hans"),
        ("明日は雨ですか", "ja"),
        ("내일 비가 와요", "ko"),
    ],
)
def test_text_is_marked_with_its_language_even_if_it_was_escaped(service, text, language):
    run = Recording()
    result = {"type": "tool_call_response", "response": json.dumps({"answer": text})}
    run.model(asked=[{"role": "tool", "parts": [result]}], reply=message("assistant", text))
    service.send(run.finished())
    page = service.http.get(f"/runs/{run.id}/steps/1").text
    assert f'lang="{language}">{text}<' in page and f"&#34;{text}&#34;" in page
