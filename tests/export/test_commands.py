"""`otel-agent send` and `otel-agent doctor`."""

import json
import time

import pytest

from tests.support.exporting import Pipeline, numbered
from tests.support.programs import free_port, run_cli
from tests.support.receiver import HttpReceiver, Response


def leave_backlog(receiver, *names, **options):
    """Record spans for a receiver that turns them away, and then mend it."""
    receiver.answer = lambda request: 401
    with Pipeline(**{"otlp_endpoint": receiver.url, **options}) as pipeline:
        pipeline.emit(*names)
    receiver.answer = lambda request: 200
    receiver.requests.clear()


def doctor(*arguments, **options):
    done = run_cli("doctor", "--json", *arguments, check=False, **options)
    found = json.loads(done.stdout)
    assert done.returncode == bool(found["problems"])
    return found


def test_send_delivers_the_backlog_once_to_where_it_was_meant(receiver, monkeypatch):
    leave_backlog(receiver, *numbered(30))
    for name in receiver.env:
        monkeypatch.delenv(name)
    assert "Delivered 30 spans" in run_cli("send", env={"OTEL_EXPORTER_OTLP_HEADERS": "key=right"}).stdout
    assert "Nothing is waiting" in run_cli("send").stdout
    assert (receiver.names, receiver.requests[0].headers["key"]) == (numbered(30), "right")


def test_send_gives_no_credentials_to_several_endpoints(http_receiver):
    with HttpReceiver() as other:
        leave_backlog(http_receiver, "one")
        leave_backlog(other, "two")
        run_cli("send", env={"OTEL_EXPORTER_OTLP_HEADERS": "key=whose"})
    assert (http_receiver.names, other.names) == (["one"], ["two"])
    assert "key" not in http_receiver.requests[0].headers | other.requests[0].headers


def test_send_asks_for_an_address_that_held_a_key(http_receiver):
    leave_backlog(http_receiver, "step", otlp_endpoint=f"{http_receiver.url}?key=abc")
    done = run_cli("send", check=False)
    assert (done.returncode, http_receiver.requests) == (1, []) and "--endpoint" in done.stdout
    run_cli("send", "--endpoint", f"{http_receiver.url}?key=abc")
    assert http_receiver.names == ["step"]


def test_send_moves_a_wrong_endpoints_backlog_only_when_told(http_receiver):
    with HttpReceiver() as wrong:
        leave_backlog(wrong, "step")
        assert f"--recorded-for {wrong.url}" in run_cli("send", "--endpoint", http_receiver.url).stderr
        assert http_receiver.names == []
        run_cli("send", "--endpoint", http_receiver.url, "--recorded-for", wrong.url)
    assert (http_receiver.names, wrong.names) == (["step"], [])
    assert doctor()["backlog"] == []


def test_send_since_sends_whole_runs_and_no_announcement(http_receiver):
    hours_ago = lambda hours: time.time_ns() - hours * 3600 * 10**9  # noqa: E731
    with Pipeline() as pipeline:
        pipeline.tracer.start_span("old", start_time=hours_ago(6)).end(hours_ago(5))
        with pipeline.tracer.start_as_current_span("long", start_time=hours_ago(4)):
            pipeline.tracer.start_span("its early step", start_time=hours_ago(4)).end(hours_ago(3))
            pipeline.processor.announce_open_spans()

    done = run_cli("send", "--since", "1h", "--json", env=http_receiver.env)
    assert json.loads(done.stdout)[0]["delivered"] == 2
    assert http_receiver.names == ["its early step", "long"]
    run_cli("send", "--all", env=http_receiver.env)
    assert http_receiver.names[2:] == ["old", "its early step", "long"]


def test_send_waits_for_a_busy_receiver_and_fails_on_one_that_stays_so(http_receiver):
    leave_backlog(http_receiver, "step")
    http_receiver.answer = lambda request: Response(503, "overloaded")
    done = run_cli("send", "--timeout", "0.5", check=False)
    assert done.returncode == 1 and "stay in the journal: HTTP 503: overloaded" in done.stdout

    http_receiver.requests.clear()
    http_receiver.answer = lambda request: 429 if len(http_receiver.requests) < 3 else 200
    run_cli("send")
    assert http_receiver.names == ["step"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--since", "1h"], "--endpoint"),
        (["--since", "soon"], "24h"),
        (["--since", "1h", "--all"], "only one"),
        (["--endpoint", "localhost:4318"], "http://"),
        (["--home", "no-such-folder"], "no data folder"),
    ],
)
def test_send_explains_bad_arguments(home, arguments, advice):
    home.mkdir()
    done = run_cli("send", *arguments, check=False)
    assert done.returncode == 2 and advice in done.stderr


def test_doctor_shows_the_settings_but_no_secret(home, receiver):
    env = {"OTEL_EXPORTER_OTLP_HEADERS": "authorization=opensesame", "OTEL_AGENT_CAPTURE_CONTENT": "false"}
    shown = run_cli("doctor", env=env).stdout
    for expected in (str(home), receiver.url, "answers", receiver.protocol, "authorization", "not captured"):
        assert expected in shown
    assert "No problems" in shown and "opensesame" not in shown
    assert not home.exists()


def test_doctor_names_each_problem_with_its_remedy(http_receiver):
    http_receiver.answer = lambda request: 400 if request.spans else 200
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        pipeline.emit("bad")
        assert not pipeline.flush()
    leave_backlog(http_receiver, "one", "two")
    http_receiver.answer = lambda request: 401

    found = doctor("--endpoint", http_receiver.url)
    assert (found["endpoint_answers"], found["backlog"][0]["spans"], found["drops"]) == (
        False,
        2,
        {"refused": 1},
    )
    expected = [
        ("HTTP 401", "OTLP_HEADERS"),
        ("2 spans not yet", "otel-agent send"),
        ("1 span refused", "--since"),
    ]
    for problem, (cause, remedy) in zip(found["problems"], expected, strict=True):
        assert cause in problem["cause"] and remedy in problem["remedy"]


def test_doctor_on_a_bad_set_up(tmp_path):
    (tmp_path / "file").touch()
    env = {"OTEL_SDK_DISABLED": "true", "OTEL_AGENT_MAX_JOURNAL_BYTES": "lots"}
    found = doctor(
        "--home", tmp_path / "file" / "home", "--endpoint", f"http://127.0.0.1:{free_port()}", env=env
    )
    advice = ["OTEL_AGENT_HOME", "OTEL_SDK_DISABLED", "OTEL_AGENT_MAX_JOURNAL_BYTES", "Start the receiver"]
    for problem, expected in zip(found["problems"], advice, strict=True):
        assert expected in problem["remedy"]
