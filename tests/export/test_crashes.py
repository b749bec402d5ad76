"""Programs that are killed, terminated, or exit in the middle of a step."""

import json
import signal
import sys
import time

import pytest

from otel_agent.export.journal_reader import read_new, read_trace, writer_is_alive
from otel_agent.spans import names
from tests.support.exporting import Pipeline, journal_files, journal_lines, journal_names, running, script
from tests.support.programs import eventually, run_cli, run_python

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

HANGING_AGENT = """
    @otel_agent.trace_step(kind="tool")
    def fetch_page(url):
        print("hanging")
        time.sleep(200)

    @otel_agent.trace_step(kind="agent")
    def researcher():
        for item in range(50):
            work(item)
        with otel_agent.step("browse"):
            fetch_page("page-7")

    researcher()
"""
OPEN_STEPS = ["invoke_agent researcher", "browse", "execute_tool fetch_page"]


def announced(home):
    return [span for batch in read_new(home) for span in batch.spans if span.end_time_unix_nano is None]


def only_run():
    (run,) = json.loads(run_cli("runs", "--json").stdout)["runs"]
    return run


def test_a_live_run_is_running_and_a_killed_one_is_incomplete(home, http_receiver):
    with running(HANGING_AGENT, env=http_receiver.env) as program:
        eventually(lambda: len(announced(home)) == 3 and len(http_receiver.spans) == 50)
        assert [span.name for span in announced(home)] == OPEN_STEPS
        assert "page-7" in announced(home)[-1].attributes[names.TOOL_ARGUMENTS]
        writer = announced(home)[0].attributes[names.WRITER]
        assert writer_is_alive(home, writer)
        assert only_run()["outcome"] == "running"
        program.kill()
        program.wait()

    assert journal_names(home) == http_receiver.names == ["execute_tool work"] * 50
    assert not writer_is_alive(home, writer)
    assert only_run()["outcome"] == "incomplete"
    shown = run_cli("show", "last").stdout
    assert "incomplete" in shown and "fetch_page" in shown

    with Pipeline(otlp_endpoint=http_receiver.url) as successor:
        successor.emit("next run")
        assert not writer_is_alive(home, writer)


def test_a_step_is_announced_within_a_second_and_a_quick_one_never(home):
    def seconds_until_announced(pipeline):
        with pipeline.tracer.start_as_current_span("slow"):
            started, before = time.monotonic(), len(announced(home))
            pipeline.emit("quick")
            eventually(lambda: len(announced(home)) > before)
            return time.monotonic() - started

    with Pipeline() as pipeline:
        # A loaded machine may delay one attempt, but hardly all.
        assert any(seconds_until_announced(pipeline) < 1 for _ in range(5))
    assert {span.name for span in announced(home)} == {"slow"}
    assert read_trace(home, "last")[0].end_time_unix_nano is not None


def test_a_kill_in_a_tight_loop_loses_no_finished_step(home):
    with running("for item in range(10**6): print(work(item))") as program:
        while int(program.stdout.readline()) < 2000:
            pass
        program.kill()
        finished = 2001 + program.stdout.read().count("\n")
    results = [span.attributes[names.TOOL_RESULT] for batch in read_new(home) for span in batch.spans]
    assert results[:finished] == [str(item) for item in range(finished)]


@pytest.mark.parametrize("lost_bytes", [1, 30, 3 << 20])
def test_a_torn_last_line_costs_at_most_itself(home, lost_bytes):
    with Pipeline() as pipeline:
        pipeline.emit("whole")
        pipeline.emit("torn", text="word " * 10**6)
    (path,) = journal_files(home)
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    (batch,) = read_new(home)
    assert [span.name for span in batch.spans] == ["whole"]

    with Pipeline() as pipeline:
        pipeline.emit("next")
    rest = ["torn", "next"] if lost_bytes == 1 else ["next"]
    assert [span.name for later in read_new(home, batch.position) for span in later.spans] == rest
    assert journal_names(home) == ["whole", *rest]


def test_a_step_that_is_open_at_exit_is_recorded_as_interrupted(home, http_receiver):
    source = """
        import threading
        inside = threading.Event()

        @otel_agent.trace_step
        def background():
            inside.set()
            time.sleep(200)

        work(1)
        assert otel_agent.flush(60)
        threading.Thread(target=background, daemon=True).start()
        inside.wait()
    """
    assert run_python(script(source), env=http_receiver.env).stderr == ""
    assert journal_names(home) == http_receiver.names == ["execute_tool work", "background"]
    assert http_receiver.spans[1].attributes[names.ENDING] == "interrupted"


@posix_only
def test_sigterm_ends_open_steps_delivers_them_and_still_terminates(http_receiver):
    source = "\n    otel_agent.configure(handle_sigterm=True)" * 2 + HANGING_AGENT
    with running(source, env=http_receiver.env) as program:
        eventually(lambda: len(http_receiver.spans) == 50)
        program.stdout.readline()
        program.terminate()
        assert program.wait(60) == -signal.SIGTERM
    endings = {span.name: span.attributes[names.ENDING] for span in http_receiver.spans[50:]}
    assert endings == dict.fromkeys(OPEN_STEPS, "interrupted")


@posix_only
@pytest.mark.parametrize("attempt", range(3))
def test_sigterm_in_a_tight_loop_does_not_deadlock(home, attempt):
    source = """
        otel_agent.configure(handle_sigterm=True)
        with otel_agent.step("loop"):
            for item in range(10**6):
                if work(item) == 100:
                    print("busy")
    """
    with running(source) as program:
        program.stdout.readline()
        program.terminate()
        assert program.wait(60) == -signal.SIGTERM
    root = read_trace(home, "last")[0]
    assert (root.name, root.attributes[names.ENDING]) == ("loop", "interrupted")


@posix_only
def test_an_earlier_sigterm_handler_is_called_and_decides(home):
    source = """
        import signal
        signal.signal(signal.SIGTERM, lambda *_: print("draining"))
        otel_agent.configure(handle_sigterm=True)
        with otel_agent.step("request"):
            signal.raise_signal(signal.SIGTERM)
    """
    assert run_python(script(source)).stdout == "draining\n"
    announcement, *_, finished = journal_lines(home)
    assert announcement["end_time_unix_nano"] is None
    assert names.ENDING not in finished["attributes"]


def test_no_signal_handler_is_set_unasked_or_off_the_main_thread():
    source = """
        import signal, threading
        otel_agent.configure()
        thread = threading.Thread(target=otel_agent.configure, kwargs={"handle_sigterm": True})
        thread.start()
        thread.join()
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    """
    assert "on the main thread" in run_python(script(source)).stderr
