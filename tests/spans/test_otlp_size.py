import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from otel_agent.faults import UserError
from otel_agent.spans import otlp_decode, otlp_json, otlp_size
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.otlp_rules import TooManySpans
from tests.support import corpus

SPANS = corpus.spans("pydantic-ai")


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(otlp_size, "SMALL_BODY_BYTES", 0)
    monkeypatch.setattr(otlp_size, "MOST_EMPTY_PARTS", 100)


def request(spans):
    return TracesData(resource_spans=[{"scope_spans": [{"spans": spans}]}]).SerializeToString()


@pytest.mark.parametrize(
    "body",
    [
        request([{"name": "a"}] * 21),
        request([{"events": [{}] * 101}]),
        request([{"attributes": [{}] * 101}]),
        TracesData(resource_spans=[{"schema_url": "a"}] * 200).SerializeToString(),
    ],
    ids=["spans", "events", "attributes", "groups"],
)
def test_protobuf_of_many_tiny_parts_is_refused_unparsed(body):
    with pytest.raises(TooManySpans):
        otlp_decode.decode_protobuf(body + b"\xff", max_spans=20)  # which no parser would take


def test_json_of_many_empty_parts_is_refused_unparsed():
    with pytest.raises(TooManySpans):
        otlp_json.decode_json(b'{"resourceSpans":[{"scopeSpans":[{"spans":[' + b"{}," * 101, max_spans=20)


def test_a_request_at_the_limit_is_read_even_with_a_group_for_each_span():
    body = b"".join(to_request([span]).SerializeToString() for span in SPANS)
    assert otlp_decode.decode_protobuf(body, max_spans=len(SPANS)).spans == SPANS
    with pytest.raises(UserError, match="cut short"):
        otlp_decode.decode_protobuf(body[: len(body) // 2], max_spans=len(SPANS))
