"""What only a real process shows: terminals, pipes, signals and following live."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_agent
from otel_agent.cli.main import COMMANDS
from otel_agent.export.processor import AgentSpanProcessor
from tests.support import corpus
from tests.support.programs import eventually, run_cli, run_python
from tests.support.service import RunningService
from tests.support.step_logs import StepLog, write_log
from tests.support.terminal import cli

PROGRAM = [sys.executable, "-m", "otel_agent"]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals or terminals")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["rnus"], "No such command"),
        (["runs", "--since", "yesterday"], "--since"),
        (["runs", "--outcome", "\x1b[2J"], "one of ok"),
        (["runs", "--url", "localhost"], "http://"),
        (["runs", "--url", "http://me:secret@localhost"], "Leave the password out"),
        (["show", "ffff0000"], "ffff0000"),
        (["show", "--step", 99], "99"),
        (["show", "--step", 1, "--turns"], "only one"),
        (["stats", "--fail-under-completion", "90"], "90%"),
        (["import", "absent.jsonl"], "absent.jsonl"),
        (["import", ".", "--timezone", "Mars/Olympus"], "Asia/Taipei"),
        (["export", "-o", "absent/runs.jsonl"], "absent"),
        (["export", "-o", "runs.xlsx"], "--format"),
        (["export", "-o", "."], "Check the path"),
        (["export", "--session", "nobody"], "No run matches"),
        (["import", "steps.jsonl", "--home", "steps.jsonl"], "steps.jsonl"),
    ],
)
def test_an_error_is_one_line(runs, tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    out, err = cli(*words, status=2)
    assert out == ""
    assert err.startswith("Error: ") and err[:-1].isprintable() and said in err


def test_help_loads_nothing_heavy():
    names = ["runs", "show", "stats", "tail", "import", "export"]
    script = """
        import sys
        from otel_agent.cli.main import cli
        for name in sys.argv[1:]:
            cli.main([name, "--help"], standalone_mode=False)
        heavy = {"duckdb", "fastapi", "genai_prices", "google.protobuf", "opentelemetry.sdk", "rich.console"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
    """
    assert run_python(script, *names).stdout.count("Usage:") == len(names)
    assert all(name in cli().out for name in COMMANDS)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_that_is_not_utf8(runs, encoding):
    shown = run_cli("show", runs["healthy"], env={"PYTHONIOENCODING": encoding}, errors="replace").stdout
    assert "|- tool get_weather" in shown and "\\u81fa" in shown
    as_json = run_cli("show", runs["healthy"], "--json", env={"PYTHONIOENCODING": encoding}).stdout
    assert json.loads(as_json)["output"] == "要，今天會下雨。"


@posix_only
@pytest.mark.parametrize("command", ["show", "export"])
def test_a_closed_pipe_is_silent(runs, command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PROGRAM, command], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_ctrl_c_during_a_query_is_no_fault():
    script = """
        import duckdb, signal
        from otel_agent.cli.failures import one_line_errors
        database = duckdb.connect(config={"threads": 1})
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with one_line_errors(hosting=lambda: False):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            database.execute("SELECT count(*) FROM range(20000000000) WHERE range % 7 = 1").fetchall()
    """
    done = run_python(script, check=False)
    assert (done.returncode, done.stderr) == (130, "")


def at_a_terminal(*words, **variables):
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm"} | variables
    with subprocess.Popen([*PROGRAM, *map(str, words)], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


@posix_only
def test_colour_and_progress_only_at_a_terminal(runs, tmp_path):
    assert "\x1b[31m" in at_a_terminal("show")
    assert "\x1b" not in at_a_terminal("show", NO_COLOR="1")
    assert "Importing" in at_a_terminal("import", tmp_path / "steps.jsonl")


@contextmanager
def tailing(path, *options):
    def printed():
        return path.read_text("utf-8")

    with open(path, "wb") as file:
        process = subprocess.Popen(
            [*PROGRAM, "tail", *options],
            stdout=file,
            stderr=file,
            # Tests started in the background inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        eventually(lambda: "Watching" in printed())
        yield printed
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in printed()
    finally:
        process.kill()
        process.wait()


@posix_only
def test_tail_follows_the_journal_and_leaves_the_store_free(tmp_path):
    @otel_agent.trace_step(kind="tool")
    def read_file(path):
        raise FileNotFoundError(path)

    with otel_agent.step("earlier", kind="tool"):
        pass
    with tailing(tmp_path / "out") as printed:
        with otel_agent.step("assistant", kind="agent"):
            for _ in range(3):
                with suppress(FileNotFoundError):
                    read_file("\x1b[2J筆記")
            eventually(lambda: "! loop" in printed() and "agent assistant  running" in printed())
            assert cli("runs", "--json").json["runs"][0]["outcome"] == "running"
        eventually(lambda: "3 tool errors" in printed())
    assert printed().count("tool read_file ✗") == 3
    assert printed().count("● assistant") == printed().count("! loop (step") == 1
    assert "earlier" not in printed() and "\x1b" not in printed()


@posix_only
def test_tail_reports_a_killed_run_with_its_earlier_steps(tmp_path):
    script = """
import sys, otel_agent
with otel_agent.step("assistant", kind="agent"):
    with otel_agent.step("first", kind="tool"):
        print(flush=True)
    sys.stdin.readline()
    with otel_agent.step("stuck", kind="tool"):
        sys.stdin.readline()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as agent:
        eventually(lambda: cli("runs", "--json", "--outcome", "running").json["runs"])
        with tailing(tmp_path / "out") as printed:
            os.write(agent.stdin.fileno(), b"\n")
            eventually(lambda: "tool stuck  running" in printed())
            agent.kill()
            eventually(lambda: "was in stuck" in printed())
    assert "2 steps" in printed() and "tool first" not in printed()


@posix_only
def test_tail_follows_a_service(tmp_path):
    def news():
        return [json.loads(line) for line in printed().split("\n")[1:-1]]

    with RunningService(tmp_path / "remote") as service:
        service.send_corpus("ag2")
        with tailing(tmp_path / "out", "--url", service.url, "--json") as printed:
            service.send(corpus.spans("pydantic-ai"))
            eventually(lambda: sum(item["event"] == "run" for item in news()) == 2)
    models = [item for item in news() if item["event"] == "step" and item["step"]["kind"] == "model"]
    assert len(models) == corpus.truth("pydantic-ai")["model_calls"]
    assert [item["finding"]["kind"] for item in news() if item["event"] == "finding"] == ["loop"]


def test_an_export_that_waits_for_its_reader_leaves_the_store_free(tmp_path):
    cli("import", write_log(tmp_path / "long.jsonl", StepLog().looping(300)))  # more than a pipe holds
    with subprocess.Popen([*PROGRAM, "export"], stdout=subprocess.PIPE) as export:
        export.stdout.read(1)
        assert cli("runs", "--json").json["total"] == 1
        assert len(export.stdout.read().splitlines()) == 602


def test_a_run_that_hangs_shows_its_time_until_now():
    hour_ago = time.time_ns() - 3_600 * 10**9
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(AgentSpanProcessor(otel_agent.AgentSpanExporter()))
    provider.get_tracer("test").start_span("hanging", start_time=hour_ago)
    try:
        eventually(lambda: "running" in cli("runs").out)
        assert "1h 00m" in cli("runs").out and "1h 00m so far" in cli("show").out
    finally:
        provider.shutdown()
