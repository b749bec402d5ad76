import gzip
import json
import re
import socket
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from google.rpc.status_pb2 import Status
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from otel_agent.server.protocol import MAX_BODY_BYTES, MAX_SPANS_PER_REQUEST
from otel_agent.spans import names
from otel_agent.spans.otlp_json_encode import encode_json
from tests.server.sample import KEY, agent_run, new_name, protobuf
from tests.support.programs import eventually, run_cli
from tests.support.service import JSON, PROTOBUF, RunningService

ENCODERS = {PROTOBUF: protobuf, JSON: encode_json}
PACKERS = {
    "identity": bytes,
    "gzip": lambda body: gzip.compress(body[:50]) + gzip.compress(body[50:]),
    "deflate": zlib.compress,
}
both_encodings = pytest.mark.parametrize("kind", ENCODERS)


def status_message(response):
    """Reads a refusal as a sender does: a Status, in the request's encoding."""
    kind = response.request.headers["content-type"]
    assert response.headers["content-type"] == kind
    return Status.FromString(response.content).message if kind == PROTOBUF else response.json()["message"]


@both_encodings
@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("chunked", [False, True])
def test_spans_are_queryable_once_acknowledged(service, kind, packing, chunked):
    name = new_name()
    body = PACKERS[packing](ENCODERS[kind](agent_run(name)))
    response = service.export(
        iter([body[:9], body[9:]]) if chunked else body, kind, {"Content-Encoding": packing}
    )

    assert (response.status_code, response.headers["content-type"]) == (200, kind)
    assert response.content == (b"{}" if kind == JSON else b"")
    stats = service.stats(service=name)
    assert (stats["spans"], stats["usage"]["input_tokens"]) == (3, 1000)
    assert stats["usage"]["cost_usd"] == pytest.approx(0.00021)


def test_a_charset_and_an_empty_request_are_fine(service):
    assert service.export(b"{}", "Application/JSON; charset=utf-8").json() == {}
    assert service.export(b"").status_code == 200


def test_langfuses_path_takes_spans_too(service):
    name = new_name()
    body = protobuf(agent_run(name))
    service.http.post("/api/public/otel/v1/traces", content=body, headers={"Content-Type": PROTOBUF})
    assert service.stats(service=name)["spans"] == 3


@both_encodings
def test_invalid_spans_are_reported_and_the_rest_kept(service, kind):
    name = new_name()
    spans = agent_run(name)
    invalid = [replace(spans[0], span_id="0" * 16), replace(spans[0], trace_id="abcd")]
    response = service.export(ENCODERS[kind](invalid + spans), kind)

    assert response.status_code == 200
    if kind == JSON:
        partial = response.json()["partialSuccess"]
        count, message = int(partial["rejectedSpans"]), partial["errorMessage"]
    else:
        partial = ExportTraceServiceResponse.FromString(response.content).partial_success
        count, message = partial.rejected_spans, partial.error_message
    assert count == 2 and "span id" in message and "trace id" in message
    assert service.stats(service=name)["spans"] == 3


def test_resending_counts_once_even_at_the_same_time(service):
    name = new_name()
    runs = [agent_run(name) for _ in range(4)]
    with ThreadPoolExecutor(8) as senders:
        responses = list(senders.map(service.export, [protobuf(run) for run in runs] * 6))
    service.send(runs[0])

    assert {response.status_code for response in responses} == {200}
    stats = service.stats(service=name)
    assert (stats["spans"], stats["runs"]["count"], stats["usage"]["input_tokens"]) == (12, 4, 4000)


def test_a_run_is_listed_before_its_root_arrives_and_is_one_run_after(service):
    name = new_name()
    *children, root = agent_run(name)
    service.send(children)
    assert [run["id"] for run in service.get("/api/runs", service=name)["runs"]] == [root.trace_id]
    service.send([root])
    assert [(run["spans"], run["outcome"]) for run in service.get("/api/runs", service=name)["runs"]] == [
        (3, "ok")
    ]


def test_incoming_spans_are_masked(service):
    model, tool, root = agent_run(question=f"My key is {KEY}")
    tool = replace(
        tool,
        status="error",
        status_message=f"refused {KEY}",
        attributes=tool.attributes | {names.TOOL_ARGUMENTS: json.dumps({"password": "hunter2-hunter2"})},
    )
    service.export(protobuf([model, tool, root]))
    stored = service.http.get(f"/api/runs/{root.trace_id}/spans").text
    assert "My key is" in stored and KEY not in stored and "hunter2" not in stored


def test_content_capture_can_be_switched_off(home):
    spans = agent_run(question="a private matter")
    with RunningService(home, env={"OTEL_AGENT_CAPTURE_CONTENT": "false"}) as service:
        service.send(spans)
        assert "private matter" not in service.http.get("/api/runs/last/spans").text
        assert service.stats()["usage"]["input_tokens"] == 1000


@both_encodings
@pytest.mark.parametrize(
    ("body", "packing", "status", "named"),
    [
        (b"\x0a\xff nonsense", "identity", 400, "not an OTLP trace request"),
        (b"not gzip", "gzip", 400, "gzip"),
        (gzip.compress(b"{}" * 99)[:-9], "gzip", 400, "gzip"),
        (zlib.compress(b"{}" * 99)[:-5], "deflate", 400, "deflate"),
        (b"", "br", 415, "Content-Encoding"),
    ],
    ids=["nonsense", "not gzip", "cut gzip", "cut deflate", "brotli"],
)
def test_a_bad_body_is_refused_in_the_requests_encoding(service, kind, body, packing, status, named):
    response = service.export(body, kind, {"Content-Encoding": packing})
    assert response.status_code == status and named in status_message(response)


def test_another_content_type_is_refused(service):
    response = service.export(b"{}", "text/plain")
    assert response.status_code == 415 and "Content-Type" in response.json()["message"]


def test_absurd_nesting_is_refused(service):
    response = service.export(b'{"a":' + b"[" * 10**6, JSON)
    assert response.status_code == 400 and "nested" in status_message(response)


@pytest.mark.parametrize("way", ["declared", "chunked", "gzip", "deflate"])
def test_a_body_over_the_limit_is_refused(service, way):
    body = bytes(MAX_BODY_BYTES + 1)
    if way in PACKERS:
        response = service.export(PACKERS[way](body), headers={"Content-Encoding": way})
    else:
        response = service.export(body if way == "declared" else iter([body]))
    assert response.status_code == 413 and "64 MiB" in status_message(response)
    assert "otel_agent_intake_held_bytes 0.0" in service.http.get("/metrics").text


@both_encodings
def test_too_many_spans_are_refused(service, kind):
    count = MAX_SPANS_PER_REQUEST + 1
    if kind == JSON:
        body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [{}] * count}]}]})
    else:
        body = TracesData(resource_spans=[{"scope_spans": [{"spans": [{}] * count}]}]).SerializeToString()
    response = service.export(body, kind)
    assert response.status_code == 413 and "250,001 spans" in status_message(response)


def test_acknowledged_spans_survive_kill_9(home):
    with RunningService(home) as service:
        for _ in range(5):
            assert (
                service.export(protobuf([span for _ in range(50) for span in agent_run()])).status_code == 200
            )
        service.kill()
    with RunningService(home) as service:
        stats = service.stats()
    assert (stats["spans"], stats["runs"]["ok"], stats["usage"]["input_tokens"]) == (750, 250, 250_000)


def test_overload_gets_503_and_passes(service):
    name = new_name()

    def held():
        return float(
            re.search(r"^otel_agent_intake_held_bytes (.*)", service.http.get("/metrics").text, re.M)[1]
        )

    with ExitStack() as uploads:
        for _ in range(2):
            upload = uploads.enter_context(start_upload(service, MAX_BODY_BYTES))
            upload.sendall(bytes(MAX_BODY_BYTES - 150_000))
        eventually(lambda: held() > 2 * MAX_BODY_BYTES - 50_000)
        response = service.export(protobuf(agent_run(name)))
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert "busy" in status_message(response)
        assert service.stats(service=name)["spans"] == 0

    eventually(lambda: held() == 0)
    assert service.export(protobuf(agent_run(name))).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more_gets_503_and_loses_nothing(home):
    import resource

    first, second = (protobuf([span for _ in range(200) for span in agent_run()]) for _ in range(2))
    with RunningService(home) as service:
        assert service.export(first).status_code == 200
        assert service.stats()["spans"] == 600
        _, no_limit = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (4096, no_limit))
        response = service.export(second)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")

        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (no_limit, no_limit))
        eventually(lambda: service.export(second).status_code == 200)
        assert service.stats()["spans"] == 1200


def test_shutdown_finishes_the_requests_under_way(home):
    body = protobuf(agent_run())
    with RunningService(home) as service, start_upload(service, len(body)) as upload:
        upload.sendall(body[:10])
        eventually(lambda: "otel_agent_intake_held_bytes 0.0" not in service.http.get("/metrics").text)
        service.process.terminate()
        time.sleep(0.5)  # for the shutdown to begin; the outcome is the same if it has not
        upload.sendall(body[10:])
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
        assert service.process.wait(60) == 0
    assert json.loads(run_cli("stats", "--json").stdout)["spans"] == 3


def start_upload(service, size):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    head = (
        f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: {PROTOBUF}\r\nContent-Length: {size}"
    )
    connection.sendall(head.encode() + b"\r\n\r\n")
    return connection


def test_a_trailing_slash_is_not_redirected_since_exporters_take_that_for_success(service):
    name = new_name()
    response = service.http.post(
        "/v1/traces/", content=protobuf(agent_run(name)), headers={"Content-Type": PROTOBUF}
    )
    assert (response.status_code, service.stats(service=name)["spans"]) == (200, 3)


@pytest.mark.parametrize("path", ["/", "/v1/logs", "/v1/traces/v1/traces"])
def test_a_sender_at_the_wrong_path_is_told_the_right_one(service, path):
    response = service.http.post(path, content=b"", headers={"Content-Type": PROTOBUF})
    assert response.status_code == 404 and "/v1/traces" in status_message(response)
