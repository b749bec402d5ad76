import json
import os
import re
import signal
import subprocess
import sys

import httpx
import pytest

from otel_agent.server.presence import find_service
from tests.support.programs import run_cli


def test_the_demo_shows_each_story_and_exits(home, recorded):
    printed = run_cli("demo").stdout
    assert "scripted" in printed
    assert re.search(r"GET http://127.0.0.1:\d+/stats\nRuns +5 ", printed)
    assert "read_file ×4" in printed
    assert find_service(home) is None

    runs = json.loads(run_cli("runs", "--json").stdout)["runs"]
    assert [
        (run["outcome"], sorted(found["kind"] for found in run["findings"])) for run in reversed(runs)
    ] == [
        ("ok", []),
        ("ok", []),
        ("failed", ["unknown_tool", "unmet_expectation"]),
        ("ok", []),
        ("stopped", ["guardrail", "loop"]),
    ]
    assert "OPENAI_API_KEY=[masked:" in recorded.text()
    assert "d3m0" not in recorded.text()
    assert "Approved." in run_cli("show", runs[1]["id"], "--turns").stdout


def test_at_a_terminal_the_service_stays_up_until_ctrl_c(home):
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "otel_agent", "demo"]
    demo = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    try:
        printed = b""
        while b"until you press Ctrl-C" not in printed:
            printed += os.read(ours, 65536)
        assert httpx.get(f"{find_service(home).url}/stats", trust_env=False).json()["runs"]["count"] == 5
    finally:
        os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait(60) == 0
    os.close(ours)
    assert find_service(home) is None
