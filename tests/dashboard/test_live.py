"""Pages follow what is happening, and leave the person's place alone."""

import secrets
import subprocess
import sys

from playwright.sync_api import expect

from tests.dashboard.sample import Recording, long_run
from tests.support.programs import eventually, run_python
from tests.support.service import RunningService

AGENT = """
import sys, otel_agent
otel_agent.configure(sys.argv[2], home=sys.argv[1])

@otel_agent.trace_step(kind="tool")
def look_up(word): return word

@otel_agent.trace_step(kind="agent")
def patient():
    for line in sys.stdin:
        look_up(line)

patient()
"""


def test_the_empty_page_gives_a_program_that_fills_it(home, tmp_path, visit):
    with RunningService(home) as service:
        page = visit(service)
        expect(page.get_by_role("heading", level=1)).to_have_text("Send a first trace")
        program = page.get_by_label("Copy the program").get_attribute("data-copy")
        run_python(program, env={"OTEL_AGENT_HOME": str(tmp_path / "elsewhere")})
        expect(page.locator("#totals strong").first).to_have_text("1")
        expect(page.locator("#tool-get_weather")).to_be_visible()
        page.close()


def test_a_running_run_grows_and_ends_while_a_note_is_being_typed(service, visit):
    name = secrets.token_hex(4)
    command = [sys.executable, "-c", AGENT, str(service.home), name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as agent:
        print(*range(60), sep="\n", file=agent.stdin, flush=True)
        [run] = eventually(lambda: service.get("/api/runs", service=name, outcome="running")["runs"])
        listing = visit(service, f"/runs?service={name}")
        expect(listing.locator("#runs .outcome")).to_have_text("Running")
        duration = listing.locator("#runs td.numeric").nth(1)
        expect(duration, "time passes while no step ends").not_to_have_text(duration.inner_text())
        page = visit(service, f"/runs/{run['id']}")
        rows = page.locator("#rows .row")
        expect(rows).to_have_count(61)
        rows.nth(50).click()
        expect(page.locator("#gave")).to_contain_text("49")
        page.locator("#attributes summary").click()
        page.get_by_text("Note or score").click()
        page.locator("textarea").fill("Half a thou")
        scrolled = page.evaluate("document.getElementById('rows').scrollTop")
        assert scrolled > 0

        # A loop, so that a finding appears above everything else.
        print(*["again"] * 6, sep="\n", file=agent.stdin, flush=True)
        expect(page.locator("#findings")).to_contain_text("Loop")
    expect(page.locator(".heading .outcome")).to_have_text("Finished")
    expect(listing.locator("#runs .outcome")).to_have_text("Finished")

    page.keyboard.type("ght")
    expect(page.locator("textarea")).to_have_value("Half a thought")
    expect(page.locator("#gave")).to_contain_text("49")
    expect(page.locator("#attributes")).to_have_attribute("open", "")
    assert page.evaluate("document.getElementById('rows').scrollTop") == scrolled


def test_new_runs_leave_focus_ticks_and_a_half_typed_search_alone(service, visit):
    name = secrets.token_hex(4)
    runs = [Recording(service=name) for _ in range(40)]
    service.send([span for run in runs for span in run.finished()])
    page = visit(service, f"/runs?service={name}")
    page.get_by_role("searchbox").fill("half typ")
    row = page.locator(f"#run-{runs[5].id}")
    row.get_by_role("checkbox").check()
    row.get_by_role("link").focus()
    before = row.bounding_box()["y"]

    service.send(long_run(2, service=name).finished())
    expect(page.locator("#runs tbody tr")).to_have_count(41)
    expect(row.get_by_role("link")).to_be_focused()
    expect(page.locator("#runs :checked")).to_have_value(runs[5].id)
    expect(page.get_by_role("searchbox")).to_have_value("half typ")
    assert abs(row.bounding_box()["y"] - before) < 2


def test_a_page_says_when_it_can_no_longer_update(service, visit):
    run = Recording(service=(name := secrets.token_hex(4)))
    run.model()
    service.send(run.spans)
    page = visit(service, f"/runs/{run.id}", refusals=[404])
    expect(page.locator("#findings")).to_contain_text("Its root span has not arrived")
    assert service.http.post("/api/prune", params={"service": name}).json()["runs"] == 1
    expect(page.locator("#connection")).to_have_text("Not updating")
    expect(page.locator(".pane h2")).to_have_text("gpt-4o-mini")
