"""What a person does with the demo's runs, in Chromium."""

import json
import re
import shlex
import sys
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.programs import run_cli


def run_id(demo, **where):
    return demo.get("/api/runs", **where)["runs"][0]["id"]


def healthy_id(demo):
    return run_id(demo, tool="get_weather")


def every_page(demo):
    loop = run_id(demo, finding="loop")
    return [
        "/",
        "/runs",
        f"/runs/{loop}",
        f"/runs/{loop}/steps/9",
        f"/runs/{run_id(demo, agent='write_together')}/turns",
        "/sessions",
        "/sessions?session=morning",
        "/compare",
        f"/compare?b={loop}",
    ]


@pytest.mark.parametrize("scripted", [True, False])
def test_the_guilty_step_is_one_click_away_and_the_next_is_two(demo, visit, scripted):
    page = visit(demo, java_script_enabled=scripted)
    page.locator("#attention a", has_text="Loop").click()

    expect(page.locator(".row[aria-current]")).to_contain_text("read_file")
    expect(page.locator("#error")).to_contain_text("No such file: shopping.txt")
    expect(page.locator("#given")).to_contain_text("shopping.txt")
    expect(page.locator("#traceback")).to_contain_text("FileNotFoundError")

    page.locator(".finding", has_text="Guardrail").get_by_role("link").click()
    expect(page.locator(".pane")).to_contain_text("A guard stopped this step")
    page.reload()
    expect(page.locator(".pane")).to_contain_text("A guard stopped this step")
    page.go_back()
    expect(page.locator(".pane h2")).to_have_text("read_file")


def test_the_overview_agrees_with_stats_and_each_row_leads_to_its_runs(demo, visit):
    stats, page = demo.stats(), visit(demo)
    tokens = stats["usage"]["input_tokens"] + stats["usage"]["output_tokens"]
    figures = page.locator("#totals strong").all_inner_texts()
    assert [figures[0], figures[1], figures[3]] == ["5", "60%", f"{tokens:,}"]
    assert float(figures[2].lstrip("$")) == pytest.approx(stats["usage"]["cost_usd"], rel=0.05)
    expect(page.locator(".chart h2")).to_have_text(["Runs", "Completion rate", "Cost", "Tokens", "Latency"])
    rows = {"#tool-read_file": 2, "#model-gpt-4o": 1, "#agent-assistant": 4, "#finding-unknown_tool": 1}
    for row, runs in rows.items():
        page.locator(row).click()
        expect(page.locator("#runs tbody tr")).to_have_count(runs)
        page.go_back()


def test_a_charts_column_gives_its_reading_and_leads_to_its_runs(demo, visit):
    page = visit(demo)
    column = page.locator("#chart-runs .plot a").last
    column.hover()
    expect(page.locator("#tip")).to_contain_text("Completed")
    runs = sum(map(int, re.findall(r"[a-z]: (\d+)", page.locator("#tip").inner_text())))
    column.click()
    expect(page.locator("#runs tbody tr")).to_have_count(runs)


def test_repeats_are_folded_and_open_on_a_click(demo, visit):
    page = visit(demo, f"/runs/{run_id(demo, finding='loop')}")
    fold, calls = page.locator(".fold"), page.locator(".row[data-row]", has_text="read_file")
    expect(fold).to_contain_text("read_file ×4")
    expect(fold).to_contain_text(re.compile(r"ms.*→.*\$", re.S))
    expect(calls).to_have_count(1)
    fold.click()
    expect(calls).to_have_count(4)
    page.locator(".row[data-row]").first.click()
    expect(page.locator(".pane h2")).to_have_text("assistant")
    expect(calls).to_have_count(4)
    fold.click()
    expect(calls).to_have_count(1)


def test_a_model_step_reads_as_a_conversation(demo, visit):
    page = visit(demo, f"/runs/{healthy_id(demo)}/steps/5")
    roles = ["system", "user", "assistant", "tool", "assistant", "tool"]
    expect(page.locator("#messages .speaker")).to_have_text(roles)
    expect(page.locator("#messages .callee")).to_have_text(["get_weather", "save_note"])
    expect(page.locator("#reply [lang=zh-Hant]")).to_contain_text("80% chance of rain in 臺北市")


def test_a_masked_key_is_marked(demo, visit):
    page = visit(demo, f"/runs/{run_id(demo, text='setup.md')}/steps/2")
    expect(page.locator("#gave mark")).to_contain_text("[masked:")
    assert "N0tAR3alK3y" not in page.content()


def test_two_agents_are_shown_turn_by_turn(demo, visit):
    page = visit(demo, f"/runs/{run_id(demo, agent='write_together')}")
    page.get_by_role("link", name="Turns").click()
    expect(page.locator(".turns strong")).to_have_text(["writer", "critic", "writer", "critic"])
    page.get_by_role("link", name="Round 4").click()
    expect(page.locator("#gave")).to_contain_text("Approved.")


def test_a_session_reads_in_order(demo, visit):
    page = visit(demo, "/sessions")
    expect(page.locator("#session-morning")).to_contain_text("1 run needs attention")
    page.get_by_role("link", name="morning").click()
    expect(page.locator(".bubble.asked")).to_contain_text(["umbrella", "run the project", "dentist"])


def test_links_and_commands_can_be_copied(demo, visit):
    run = healthy_id(demo)
    page = visit(demo, f"/runs/{run}/steps/2", permissions=["clipboard-read"])
    span_id = demo.get(f"/api/runs/{run}/steps/2")["step"]["span_id"]

    def copied(label):
        page.get_by_label(label).click()
        return page.evaluate("navigator.clipboard.readText()")

    assert copied("Copy a link to this step") == f"{demo.url}/runs/{run}/steps/{span_id}"
    trace = f"http://localhost:16686/trace/{run}"
    expect(page.get_by_role("link", name="Jaeger", exact=True)).to_have_attribute("href", trace)
    expect(page.get_by_label("This step in Jaeger")).to_have_attribute("href", f"{trace}?uiFind={span_id}")

    page.get_by_text("Replay up to this step").click()
    assert " --until 1 -- " in copied("Copy the command that replays up to this step")
    page.locator("#replay summary").click()
    program, *arguments, _, _ = shlex.split(copied("Copy the replay command"))
    assert program == "otel-agent"
    done = run_cli(*arguments, sys.executable, "-c", "from otel_agent.demo.stories import healthy; healthy()")
    assert "Replayed 5 of 5" in done.stderr


def test_a_run_downloads_in_each_format(demo, visit):
    run = healthy_id(demo)
    page = visit(demo, f"/runs/{run}")
    page.locator("#download summary").click()
    files = {}
    for choice in page.locator("#download a").all():
        with page.expect_download() as started:
            choice.click()
        files[started.value.suggested_filename.removeprefix(f"run-{run}")] = started.value.path().read_bytes()
    assert [*map(json.loads, files[".jsonl"].splitlines())] == demo.get(f"/api/runs/{run}/spans")
    assert json.loads(files[".json"])["resourceSpans"]
    assert b"get_weather" in files[".csv"] and files[".parquet"].startswith(b"PAR1")


def test_times_are_in_the_viewers_zone(demo, visit):
    run = demo.get("/api/runs/last")["run"]
    began = datetime.fromtimestamp(run["start_time_unix_nano"] // 10**9, UTC)
    page = visit(demo, "/runs/last", timezone_id="Asia/Kathmandu")
    expect(page.locator("#started")).to_contain_text(f"{began + timedelta(hours=5, minutes=45):%H:%M:%S}")
    page = visit(demo, "/runs/last", timezone_id="Asia/Kathmandu", java_script_enabled=False)
    expect(page.locator("#started")).to_contain_text(f"{began:%H:%M} UTC")


def test_the_keyboard_is_enough(demo, visit):
    page = visit(demo, "/runs")
    page.keyboard.press("/")
    page.keyboard.type("umbrella")
    page.keyboard.press("Enter")
    expect(page.locator("#runs tbody tr")).to_have_count(1)
    for key in ("Tab", "Tab", "Tab", "j", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(f"/runs/{healthy_id(demo)}")
    for key in ("j", "ArrowDown", "j", "k"):
        page.keyboard.press(key)
    expect(page.locator(".pane h2")).to_have_text("get_weather")
    page.keyboard.press("Tab")
    expect(page.locator(".pane")).to_be_focused()

    page.locator("#note summary").press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("textarea")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("textarea")).to_be_hidden()
    expect(page.locator("#note summary")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_switched(demo, visit):
    def is_dark():
        return (
            int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 50
        )

    page = visit(demo, color_scheme="dark")
    assert is_dark()
    page.get_by_label("Switch between light and dark").click()
    assert not is_dark()
    page.goto("/runs")
    assert not is_dark()


@pytest.mark.parametrize("width", [320, 800])
def test_no_page_is_wider_than_a_narrow_screen(demo, visit, width):
    page = visit(demo, viewport={"width": width, "height": 800})
    for path in every_page(demo):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == width, path
        for menu in page.locator(".menu > summary").all():
            menu.click()
            box = page.locator(".menu[open] .popup").bounding_box()
            assert box["x"] >= 0 and box["x"] + box["width"] <= width, path
            page.keyboard.press("Escape")


def test_every_control_has_a_name_and_every_id_is_unique(demo, visit):
    page = visit(demo)
    for path in every_page(demo):
        page.goto(path)
        unnamed = r"^\s*- (?:link|button|textbox|searchbox|combobox|checkbox|spinbutton)(?::| \[.*\])?$"
        assert not re.findall(unnamed, page.locator("body").aria_snapshot(), re.M), path
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
        assert len(ids) == len(set(ids)), path
