"""`otel-agent replay` and `otel-agent run`, on a script that knows nothing of them."""

import json
import sys

import pytest

from tests.support.model_server import ModelServer
from tests.support.programs import run, run_cli

AGENT = """
import sys, uuid
from otel_agent import trace_step

@trace_step(kind="tool")
def draw(slot):
    print("LIVE", slot, file=sys.stderr)
    return (slot, uuid.uuid4().hex[:6])

@trace_step(kind="agent")
def agent():
    return [draw(slot) for slot in sys.argv[1:]]

print(agent())
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    return tmp_path / "agent.py"


@pytest.fixture
def first(script):
    return run(sys.executable, script, "a", "b").stdout


def replayed(script, *options, slots="ab", **more):
    return run_cli("replay", "last", *options, "--", sys.executable, script, *slots, **more)


def test_replay_needs_no_change_to_the_program(script, first):
    done = replayed(script)
    assert done.stdout == first
    assert "LIVE" not in done.stderr
    assert "Replayed 2 of 2 recorded steps" in done.stderr


def test_options_reach_the_program(script, first):
    done = replayed(script, "--until", "1", "--substitute", '1=["a", "mine"]', slots="ac")
    assert done.stdout.startswith("[('a', 'mine'), ('c', ")
    assert done.stderr.count("LIVE") == 1


def test_a_mismatch_fails_the_command(script, first):
    done = replayed(script, slots="ac", check=False)
    assert done.returncode == 1
    assert '+slot: "c"' in done.stderr
    assert "LIVE" not in done.stderr


def test_stepping_edits_a_result_and_goes_live(script, first):
    done = replayed(script, "--step", input='e\nnot json\n["a", "edited"]\nl\n')
    assert done.stdout.startswith("[('a', 'edited'), ('b', ")
    assert "Step 1: tool draw" in done.stderr
    assert done.stderr.count("LIVE") == 1


def test_stepping_on_changes_nothing(script, first):
    assert replayed(script, "--step", input="\n\n").stdout == first


def test_a_live_run_pauses_the_same_way(script):
    done = run_cli("run", "--step", script, "a", "b", input='e\n"edited"\n\n')
    assert done.stdout.startswith("['edited', ('b', ")
    assert 'arguments: {"slot":"b"}' in done.stderr


def test_run_records_a_script_that_never_imports_us(tmp_path, recorded):
    (tmp_path / "helper.py").write_text("MODEL = 'claude-sonnet-4-5'")
    (tmp_path / "plain.py").write_text(
        "import sys, anthropic, helper\n"
        "messages = [{'role': 'user', 'content': 'Hi'}]\n"
        "anthropic.Anthropic().messages.create(model=helper.MODEL, max_tokens=9, messages=messages)\n"
        "print(__name__, sys.argv[1:])\n"
        "sys.exit(3)\n"
    )
    with ModelServer() as server:
        done = run_cli("run", tmp_path / "plain.py", "--step", env=server.env, check=False)
    assert (done.returncode, done.stdout) == (3, "__main__ ['--step']\n")
    assert {span["resource"]["service.name"] for span in recorded.spans()} == {"plain"}
    usage = json.loads(run_cli("stats", "--json").stdout)["usage"]
    assert (usage["model_calls"], usage["input_tokens"]) == (1, server.usage().input_tokens)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["replay", "fffffffff", "--", "python"], "otel-agent runs"),
        (["replay", "last", "--substitute", "1=sunny", "--", "python"], "STEP=JSON"),
        (["replay", "last", "--", "no-such-program"], "Cannot run no-such-program"),
        (["run", "missing.py"], "no script missing.py"),
    ],
)
def test_mistakes_get_one_line(first, arguments, remedy):
    done = run_cli(*arguments, check=False)
    assert done.returncode != 0
    assert remedy in done.stderr
    assert done.stderr.count("\n") == 1
