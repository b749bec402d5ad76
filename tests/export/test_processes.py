"""Many processes on one data folder."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from otel_agent.export.journal_reader import read_new, writer_is_alive
from otel_agent.spans import names
from tests.support.exporting import journal_lines, running, script
from tests.support.programs import eventually, free_port, run, run_python

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def results(attribute_sets):
    return sorted(int(found[names.TOOL_RESULT]) for found in attribute_sets if names.TOOL_RESULT in found)


def journaled(home):
    return results(line["attributes"] for line in journal_lines(home) if line["end_time_unix_nano"])


def delivered(receiver):
    """A process that is stopped in mid-request leaves spans that are sent again."""
    return results({span.span_id: span.attributes for span in receiver.spans}.values())


def run_file(folder, source, *arguments, env):
    (folder / "program.py").write_text(script(source))
    return run(sys.executable, folder / "program.py", *arguments, env=env)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_pool_that_is_terminated_loses_nothing(home, http_receiver, tmp_path, method):
    source = """
        import multiprocessing

        def job(first):
            for item in range(first, first + 50):
                work(item)

        if __name__ == "__main__":
            work(0)
            with multiprocessing.get_context(sys.argv[1]).Pool(3) as pool:
                pool.map(job, range(1, 1001, 50))
            assert otel_agent.flush(60)
    """
    run_file(tmp_path, source, method, env=http_receiver.env)
    assert journaled(home) == delivered(http_receiver) == list(range(1001))


@needs_fork
def test_a_forked_worker_delivers_its_own_spans_before_it_ends(receiver, tmp_path):
    source = """
        import multiprocessing
        work(0)
        assert otel_agent.flush(60)
        worker = multiprocessing.get_context("fork").Process(target=work, args=(1,))
        worker.start()
        worker.join()
        os._exit(worker.exitcode)
    """
    run_file(tmp_path, source, env=receiver.env)
    assert results(span.attributes for span in receiver.spans) == [0, 1]


@needs_fork
def test_forking_while_threads_record_and_deliver(home, receiver):
    source = """
        import threading
        stop = threading.Event()

        def busy():
            while not stop.wait(0.002):
                with otel_agent.step("background"):
                    otel_agent.flush(0.001)

        work(0)
        thread = threading.Thread(target=busy)
        thread.start()
        for child in range(1, 9):
            if (pid := os.fork()) == 0:
                work(child)
                os._exit(0 if otel_agent.flush(60) else 1)
            assert os.waitpid(pid, 0)[1] == 0
        stop.set()
        thread.join()
        assert otel_agent.flush(60)
    """
    run_python(script(source))
    assert journaled(home) == delivered(receiver) == list(range(9))
    span_ids = [line["span_id"] for line in journal_lines(home) if line["end_time_unix_nano"]]
    assert len(span_ids) == len(set(span_ids))


@needs_fork
def test_a_child_does_not_keep_its_killed_parents_run_alive(home):
    source = """
        work(0)
        with otel_agent.step("parent"):
            if os.fork() == 0:
                print("forked")
                sys.stdin.read()
                os._exit(0)
            time.sleep(200)
    """
    with running(source) as program:
        program.stdout.readline()
        (announcement,) = eventually(
            lambda: [span for batch in read_new(home) for span in batch.spans if span.name == "parent"]
        )
        program.kill()
        program.wait()
        try:
            assert not writer_is_alive(home, announcement.attributes[names.WRITER])
        finally:
            program.stdin.close()


@needs_fork
def test_gunicorn_with_preload(home, http_receiver, tmp_path):
    application = """
        otel_agent.configure(service_name="web")
        work(0)

        def app(environ, start_response):
            start_response("200 OK", [])
            return [str(work(int(environ["QUERY_STRING"]))).encode()]
    """
    (tmp_path / "web.py").write_text(script(textwrap.dedent(application)))
    address = f"127.0.0.1:{free_port()}"
    options = [
        "--preload",
        "--workers",
        "3",
        "--max-requests",
        "40",
        "--bind",
        address,
        "--no-control-socket",
    ]
    command = [sys.executable, "-m", "gunicorn", *options, "web:app"]
    env = os.environ | http_receiver.env
    with (
        subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as server,
        httpx.Client(trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(6) as pool,
    ):
        try:
            assert any("Listening at" in line for line in server.stderr)
            answers = pool.map(lambda item: int(client.get(f"http://{address}/?{item}").text), range(1, 201))
            assert list(answers) == list(range(1, 201))
            eventually(lambda: delivered(http_receiver) == list(range(201)))
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert journaled(home) == list(range(201))
