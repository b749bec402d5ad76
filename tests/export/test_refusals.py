"""OTLP's rules for failed requests, over HTTP and gRPC."""

import email.utils
import itertools
import json
import time

import pytest

from otel_agent.export.drops import read_drops
from otel_agent.spans import names
from tests.support.exporting import Pipeline, journal_lines, numbered
from tests.support.programs import eventually
from tests.support.receiver import HttpReceiver, Response


def in_turn(*responses):
    answers = itertools.chain(responses, itertools.repeat(200))
    return lambda request: next(answers)


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("status", [429, 503])
def test_backs_off_longer_each_time_and_warns_once(receiver, status, caplog):
    receiver.answer = in_turn(status, status, status)
    with Pipeline() as pipeline:
        pipeline.emit("step")
        eventually(lambda: receiver.names == ["step"])
        assert pipeline.flush()
    times = [request.time for request in receiver.requests]
    for (earlier, later), least in zip(itertools.pairwise(times), [0.15, 0.3, 0.6], strict=True):
        assert later - earlier > least
    (warning,) = warnings(caplog)
    assert receiver.url in warning and "wait in the journal" in warning


def test_even_a_flush_waits_as_long_as_the_receiver_asks(receiver):
    receiver.answer = in_turn(Response(429, retry_after=1))
    with Pipeline() as pipeline:
        pipeline.emit("step")
        eventually(lambda: receiver.requests)
        assert pipeline.flush()
    first, second = receiver.requests
    assert second.time - first.time >= 1


def test_retry_after_may_be_a_date(http_receiver):
    date = email.utils.formatdate(time.time() + 3600, usegmt=True)
    http_receiver.answer = in_turn(Response(503, retry_after=date))
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        pipeline.emit("step")
        eventually(lambda: http_receiver.requests)
        assert not pipeline.flush(700)
    assert len(http_receiver.requests) == 1


def test_a_partial_success_is_counted_and_not_retried(home, receiver, caplog):
    receiver.answer = in_turn(Response(rejected=1, message="too old"))
    with Pipeline() as pipeline:
        pipeline.emit("old", "new")
        assert not pipeline.flush()
        assert not pipeline.flush()
    assert [name for request in receiver.requests for name in request.names] == ["old", "new"]
    assert read_drops(home) == {"refused": 1}
    assert "too old" in caplog.text


def test_a_receivers_warning_is_not_a_loss(receiver, caplog):
    receiver.answer = in_turn(Response(message="deprecated\x1b[2J"))
    with Pipeline() as pipeline:
        pipeline.emit("step")
        assert pipeline.flush()
    assert "deprecated" in caplog.text and "\x1b" not in warnings(caplog)[0]


@pytest.mark.parametrize("status", [400, 413, 500])
def test_a_bad_span_takes_no_other_with_it(home, receiver, status):
    receiver.answer = lambda request: status if "bad" in request.names else 200
    with Pipeline() as pipeline:
        pipeline.emit("bad", *numbered(50), "bad", "bad", *numbered(50, "t"), "bad")
        assert not pipeline.flush()
    assert set(receiver.names) == {*numbered(50), *numbered(50, "t")}
    assert read_drops(home) == {"refused": 4}


@pytest.mark.parametrize("status", [400, 500])
def test_a_bad_span_that_comes_alone_blocks_no_later_one(home, receiver, status):
    receiver.answer = lambda request: (
        status if request.names in ([], ["bad"]) or "bad" in request.names else 200
    )
    with Pipeline() as pipeline:
        pipeline.emit("bad")
        eventually(lambda: receiver.requests)
        pipeline.emit("good")
        assert not pipeline.flush()
    assert set(receiver.names) == {"good"}
    assert read_drops(home) == {"refused": 1}


@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 500])
def test_a_receiver_that_refuses_everything_loses_nothing(home, receiver, status):
    receiver.answer = lambda request: status
    with Pipeline() as pipeline:
        pipeline.emit(*numbered(200))
        eventually(lambda: receiver.requests)
        assert not pipeline.flush(100)
    assert len(receiver.requests) < 500

    receiver.answer = lambda request: 200
    with Pipeline() as pipeline:
        assert eventually(lambda: pipeline.flush() and set(receiver.names) == set(numbered(200)))
    assert read_drops(home) == {}


def test_a_wrong_token_is_named_but_not_shown(home, receiver, caplog):
    token = "wrong-" + "0123456789"
    receiver.answer = lambda request: Response(401, f"unknown: {request.headers['authorization']}")
    with Pipeline(headers={"Authorization": f"Bearer {token}"}) as pipeline:
        pipeline.emit("step")
        assert not pipeline.flush()
    (warning,) = warnings(caplog)
    assert "OTEL_EXPORTER_OTLP_HEADERS" in warning and token not in warning
    assert not any(token.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_redirect_is_not_followed_and_not_success(http_receiver):
    with HttpReceiver() as elsewhere, Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        http_receiver.answer = lambda request: Response(307, headers={"Location": elsewhere.url})
        pipeline.emit("step")
        assert not pipeline.flush()
        http_receiver.answer = lambda request: 200
        assert pipeline.flush()
    assert (http_receiver.names, elsewhere.requests) == (["step"], [])


def test_a_web_page_is_not_success(http_receiver, caplog):
    http_receiver.answer = lambda request: Response(body=b"<!doctype html><title>Jaeger UI</title>")
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        pipeline.emit("step")
        assert not pipeline.flush()
    assert "web page" in caplog.text


def test_what_is_too_large_is_split_and_then_cut(home, receiver):
    receiver.answer = lambda request: 413 if request.size > 20_000 else 200
    with Pipeline() as pipeline:
        pipeline.emit(*numbered(200), text="word " * 200)
        pipeline.emit("large", text=json.dumps({"prompt": "word " * 10_000}))
        assert pipeline.flush()
    assert receiver.names == [*numbered(200), "large"]
    assert "[cut:" in json.loads(receiver.spans[-1].attributes["text"])["prompt"]


def test_requests_stay_under_the_grpc_limit(receiver):
    with Pipeline() as pipeline:
        pipeline.emit(*numbered(100), text="word " * 10_000)
        pipeline.emit("wide", **dict.fromkeys(numbered(100), "word " * 11_000))
        assert pipeline.flush()
    assert receiver.names == [*numbered(100), "wide"]
    assert len(receiver.spans[-1].attributes) == 101
    assert max(request.size for request in receiver.requests) < 3 << 20


def test_trimmed_values_stay_json_and_stay_distinguishable(home, http_receiver):
    results = [json.dumps({"page": "臺北 " * 60_000 + end}, ensure_ascii=False) for end in "aab"]
    with Pipeline(otlp_endpoint=http_receiver.url) as pipeline:
        for result in results:
            pipeline.emit("read", **{names.TOOL_RESULT: result, "small": "kept"})
        assert pipeline.flush()

    assert [line["attributes"][names.TOOL_RESULT] for line in journal_lines(home)] == results
    first, same, other = (span.attributes for span in http_receiver.spans)
    assert first == same != other
    assert 50_000 < len(first[names.TOOL_RESULT].encode()) <= 60_000
    assert "[cut:" in json.loads(first[names.TOOL_RESULT])["page"]
    assert (first[names.CUT], first["small"]) == ([names.TOOL_RESULT], "kept")
    assert first[names.OUTPUT_SIZE] == len(results[0])


def test_a_receiver_too_slow_for_large_requests_gets_smaller_ones(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    receiver.answer = lambda request: Response(503, delay=200) if request.size > 150_000 else 200
    with Pipeline() as pipeline:
        pipeline.emit(*numbered(10), text="word " * 10_000)
        assert pipeline.flush()
    assert set(receiver.names) == set(numbered(10))
