import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.missing import skip_for_missing
from tests.support.programs import run_python
from tests.support.service import RunningService

JAEGER = "http://localhost:16686"  # only linked to, never asked
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=60_000)


# Playwright keeps an event loop running in this thread, which other modules' tests must not find.
@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("TEST_CHROMIUM") or shutil.which("chromium")
    if not program:
        skip_for_missing("Chromium is not installed. Run .ci/tools/chromium, or set TEST_CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a page. A console message, a script's error or a request to another host fails the test.

    `refusals` are the statuses that the test expects, which Chromium reports in the console.
    """
    contexts, problems = [], []

    def open_page(service, path="/", *, refusals=(), **options):
        def on_console(message):
            if not any(f"status of {status}" in message.text for status in refusals):
                problems.append(message.text)

        def on_request(request):
            if not request.url.startswith(service.url + "/"):
                problems.append(request.url)

        options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-US", **options}
        contexts.append(browser.new_context(base_url=service.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", problems.append)
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A service that has the demo's runs and no others."""
    home = tmp_path_factory.mktemp("demo")
    run_python(
        """
        import sys, otel_agent
        from otel_agent.demo.stories import play_all
        otel_agent.configure(home=sys.argv[1], otlp_endpoint=False)
        play_all()
        """,
        home,
    )
    with RunningService(home, "--jaeger-url", JAEGER) as running:
        yield running


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A service for tests that add runs of their own, and look only at those."""
    with RunningService(tmp_path_factory.mktemp("shared")) as running:
        yield running
