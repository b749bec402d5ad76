import sys
import textwrap

import pytest

import otel_agent
from otel_agent import trace_step
from tests.support.programs import run


@trace_step(kind="tool")
def read_file(path):
    raise FileNotFoundError(path)


@trace_step(kind="agent")
def agent(attempts):
    with otel_agent.step("think", model="gpt-4o-mini") as step:
        step.set_usage(1000, 100)
    trace_step("search", kind="tool")(lambda: [])()
    for _ in range(attempts):
        with pytest.raises(FileNotFoundError):
            read_file("a.txt")


def test_assertions_hold_and_the_runs_stay_out_of_the_data_folder(agent_runs, home):
    agent(1)
    assert agent_runs.tools() == ["search", "read_file"]
    agent_runs.assert_called("read_file", times=1)
    agent_runs.assert_not_called("delete")
    agent_runs.assert_order("search", "read_file")
    agent_runs.assert_outcome("ok")
    agent_runs.assert_no_findings()
    agent_runs.assert_within(steps=3, tokens=1100, cost=0.00022)
    assert not home.exists()


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda runs: runs.assert_called("save"), "save was called 0 times"),
        (lambda runs: runs.assert_not_called("read_file"), "read_file was called 4 times"),
        (lambda runs: runs.assert_order("read_file", "search"), "Expected read_file → search"),
        (lambda runs: runs.assert_outcome("failed"), "Expected the outcome failed"),
        (lambda runs: runs.assert_no_findings(), "Unexpected findings: loop"),
        (lambda runs: runs.assert_finding("plan_drift"), "Expected a plan_drift"),
        (lambda runs: runs.assert_within(steps=5), "6 steps"),
        (lambda runs: runs.assert_within(tokens=1099), "1100 tokens"),
        (lambda runs: runs.assert_within(cost=0.0002), "over the budget"),
    ],
)
def test_a_failure_prints_the_tree(agent_runs, check, message):
    agent(4)
    with pytest.raises(AssertionError, match=message) as failure:
        check(agent_runs)
    assert "read_file ×4" in str(failure.value)


def test_no_assertion_passes_on_nothing(agent_runs):
    with pytest.raises(AssertionError, match="No run was recorded"):
        agent_runs.assert_no_findings()


def run_pytest(folder, *options, **more):
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return run(sys.executable, "-m", "pytest", "-p", "otel_agent", *options, cwd=folder, env=plugins, **more)


def test_the_marker_records_on_request_and_then_replays(tmp_path, home):
    (tmp_path / "test_agent.py").write_text(
        textwrap.dedent("""
        import pathlib, pytest, otel_agent

        @otel_agent.trace_step(kind="tool")
        def read(path):
            return pathlib.Path(path).read_text()

        @pytest.mark.agent_replay
        def test_agent():
            otel_agent.configure(otlp_endpoint="http://127.0.0.1:9")
            assert read("note.txt") == "hello"
        """)
    )
    assert "--record-agent-runs" in run_pytest(tmp_path, check=False).stdout
    (tmp_path / "note.txt").write_text("hello")
    run_pytest(tmp_path, "--record-agent-runs")
    (tmp_path / "note.txt").unlink()
    assert "1 passed" in run_pytest(tmp_path, "--strict-markers").stdout
    assert (tmp_path / "recordings" / "test_agent" / "test_agent.jsonl").exists()
    assert not home.exists()


def test_a_suite_that_does_not_use_it_loads_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test_it():\n    assert not {'opentelemetry', 'msgspec'} & set(sys.modules)\n"
    )
    assert "1 passed" in run_pytest(tmp_path).stdout


def test_no_assertion_passes_because_of_how_it_was_written(agent_runs):
    agent(1)
    trace_step("recall", kind="retrieval")(lambda: [])()
    for tool in (read_file, ["read_file"], "recall"):
        with pytest.raises(AssertionError, match="was called 1 time"):
            agent_runs.assert_not_called(tool)
    with pytest.raises(ValueError, match="No finding is called 'loops'"):
        agent_runs.assert_no_findings("loops")


def test_fixtures_are_replayed_and_each_parameter_has_its_own_recording(tmp_path):
    (tmp_path / "test_agent.py").write_text(
        textwrap.dedent("""
        import pathlib, pytest
        from otel_agent import trace_step

        @trace_step(kind="tool")
        def read(question):
            return pathlib.Path("note.txt").read_text()

        @pytest.fixture
        def note():
            yield read("before")
            read("after")

        @pytest.mark.agent_replay
        @pytest.mark.parametrize("question", ["Why?", "Why!", "why " * 100])
        def test_agent(note, question):
            assert read(question) == note == "hello"
        """)
    )
    (tmp_path / "note.txt").write_text("hello")
    run_pytest(tmp_path, "--record-agent-runs")
    (tmp_path / "note.txt").unlink()
    assert "3 passed" in run_pytest(tmp_path).stdout
