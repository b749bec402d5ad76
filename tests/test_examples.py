"""The examples, on the real clients. The assistant's way to Jaeger is tested with Jaeger."""

import json
import sys

import pytest

from otel_agent.spans import names
from tests.frameworks.recorder import ENVIRONMENTS, QUIET
from tests.support.missing import skip_for_missing
from tests.support.model_server import ModelServer, Reply, ToolCall
from tests.support.programs import ROOT, run, run_cli

EXAMPLES = ROOT / "examples"


def python_of(environment):
    if not (ENVIRONMENTS / environment / "installed").exists():
        skip_for_missing("The frameworks are not installed; `make tools` installs them.")
    return ENVIRONMENTS / environment / "bin" / "python"


def test_the_assistants_guard_stops_a_loop():
    with ModelServer(lambda _: Reply(tool_calls=[ToolCall("read_file", {"path": "a.txt"})])) as server:
        done = run(sys.executable, EXAMPLES / "assistant.py", env=server.env, check=False)
    assert (done.returncode, len(server.requests)) == (1, 5)
    assert "Stopped before read_file" in done.stderr


def test_two_autogen_agents_are_recorded_turn_by_turn(recorded, tmp_path):
    with ModelServer() as server:
        env = server.env | QUIET | {"PYTHONPATH": str(ROOT)}
        run(python_of("autogen"), EXAMPLES / "two_agents.py", env=env, cwd=tmp_path)
    keys = [names.TURN_ROUND, names.TURN_SENDER, names.TURN_IS_FUNCTION_CALL]
    turns = [span["attributes"] for span in recorded.spans() if names.TURN_ROUND in span["attributes"]]
    assert [[turn[key] for key in keys] for turn in turns] == [
        [1, "traveller", False],
        [2, "planner", True],
        [3, "traveller", False],
        [4, "planner", False],
    ]
    stats = json.loads(run_cli("stats", "--json").stdout)
    assert (stats["runs"]["ok"], stats["usage"]["input_tokens"]) == (1, server.usage().input_tokens)


@pytest.mark.parametrize("options", [{}, {"stream": True, "stream_options": {"include_usage": True}}])
def test_run_switches_on_the_installed_instrumentors(recorded, tmp_path, options):
    (tmp_path / "plain.py").write_text(
        "import openai\n"
        "messages = [{'role': 'user', 'content': 'Will it rain?'}]\n"
        f"options = {options}\n"
        "list(openai.OpenAI().chat.completions.create(model='gpt-4o', messages=messages, **options))\n"
    )
    with ModelServer() as server:
        env = server.env | QUIET | {"PYTHONPATH": str(ROOT), "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        run(python_of("python"), "-m", "otel_agent", "run", "plain.py", env=env, cwd=tmp_path)
    assert "Will it rain?" in recorded.text()
    usage = json.loads(run_cli("stats", "--json").stdout)["usage"]
    assert (usage["model_calls"], usage["input_tokens"]) == (1, server.usage().input_tokens)
