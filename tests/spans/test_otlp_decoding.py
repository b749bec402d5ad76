import json
import random

import msgspec
import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.otlp_json import decode_json
from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.spans.otlp_rules import KINDS, STATUSES
from otel_agent.spans.record import Event, Link, Scope, Span
from tests.support import corpus

TRACE, SPAN, PARENT = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174", "eee19b7ec3c1b173"
RECORD = Span(1, TRACE, SPAN, None, "step", 10, 20, "unset", {}, {})


def json_request(*changes):
    plain = {
        "traceId": TRACE,
        "spanId": SPAN,
        "name": "step",
        "startTimeUnixNano": "10",
        "endTimeUnixNano": "20",
    }
    spans = [plain | change for change in changes]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def only_span(decoded):
    assert decoded.rejections == []
    (span,) = decoded.spans
    return span


def json_value(value):
    return only_span(decode_json(json_request({"attributes": [{"key": "k", "value": value}]}))).attributes[
        "k"
    ]


def protobuf_request(**changes):
    request = TracesData()
    fields = {"trace_id": bytes.fromhex(TRACE), "span_id": bytes.fromhex(SPAN), "name": "step"}
    return request, request.resource_spans.add().scope_spans.add().spans.add(**fields | changes)


def by_id(spans):
    return sorted(spans, key=lambda span: span.span_id)


def hex_ids(size):
    return st.binary(min_size=size, max_size=size).filter(any).map(bytes.hex)


texts = st.text(max_size=8)
counts = st.integers(0, 2**32 - 1)
scalars = st.none() | st.booleans() | texts | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e300, 1e300)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4)
attributes = st.dictionaries(texts, values, max_size=3)
records = st.builds(
    Span,
    v=st.just(1),
    trace_id=hex_ids(16),
    span_id=hex_ids(8),
    parent_span_id=st.none() | hex_ids(8),
    name=texts,
    start_time_unix_nano=st.integers(1, 2**62),
    end_time_unix_nano=st.integers(2**62, 2**63 - 1),
    status=st.sampled_from(STATUSES),
    attributes=attributes,
    resource=st.sampled_from([{}, {"service.name": "a"}, {"service.name": "b", "pid": 7}]),
    scope=st.none() | st.builds(Scope, st.just("scope"), texts, attributes, texts),
    kind=st.sampled_from(KINDS),
    status_message=texts,
    events=st.lists(st.builds(Event, texts, st.integers(0, 2**63), attributes, counts), max_size=2),
    links=st.lists(st.builds(Link, hex_ids(16), hex_ids(8), attributes, texts, counts, counts), max_size=2),
    trace_state=texts,
    flags=counts,
    resource_schema_url=texts,
    dropped_attributes_count=counts,
    dropped_events_count=counts,
    dropped_links_count=counts,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(records, max_size=3, unique_by=lambda span: span.span_id))
def test_records_come_back_whole_through_both_encodings(spans):
    assert by_id(decode_json(encode_json(spans)).spans) == by_id(spans)
    assert by_id(decode_protobuf(to_request(spans).SerializeToString()).spans) == by_id(spans)


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_every_recorded_span_is_read(folder):
    spans = corpus.spans(folder)
    assert len(spans) == corpus.truth(folder)["spans"]
    assert by_id(decode_json(json.loads(encode_json(spans))).spans) == by_id(spans)


def test_json_is_written_with_hex_ids_numbered_enums_and_quoted_integers():
    span = replace(RECORD, parent_span_id=PARENT, kind="client", status="error", attributes={"n": 2**60})
    (group,) = json.loads(encode_json([replace(span, links=[Link(TRACE, PARENT)])]))["resourceSpans"]
    assert group["scopeSpans"][0]["spans"] == [
        {
            "traceId": TRACE,
            "spanId": SPAN,
            "parentSpanId": PARENT,
            "name": "step",
            "kind": 3,
            "startTimeUnixNano": "10",
            "endTimeUnixNano": "20",
            "status": {"code": 2},
            "attributes": [{"key": "n", "value": {"intValue": str(2**60)}}],
            "links": [{"traceId": TRACE, "spanId": PARENT}],
        }
    ]


def test_json_takes_upper_case_ids_enum_names_nulls_and_unknown_fields():
    change = {
        "traceId": TRACE.upper(),
        "parentSpanId": PARENT.upper(),
        "links": [{"traceId": TRACE.upper(), "spanId": PARENT.upper()}],
        "kind": "SPAN_KIND_SERVER",
        "status": {"code": "STATUS_CODE_ERROR", "message": None},
        "events": None,
        "fromTheFuture": {"a": [1]},
    }
    assert only_span(decode_json(json_request(change))) == replace(
        RECORD, parent_span_id=PARENT, links=[Link(TRACE, PARENT)], kind="server", status="error"
    )


@pytest.mark.parametrize("written", [1798900000830000001, "1798900000830000001"])
def test_a_time_keeps_every_digit_as_a_number_or_a_string(written):
    span = only_span(decode_json(json_request({"endTimeUnixNano": written})))
    assert span.end_time_unix_nano == 1798900000830000001


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ({"intValue": "820"}, 820),
        ({"intValue": 820}, 820),
        ({"intValue": 0}, 0),
        ({"intValue": 820.0}, 820),
        ({"intValue": 1e21}, "1000000000000000000000"),
        ({"intValue": str(2**63)}, str(2**63)),
        ({"doubleValue": "0.5"}, 0.5),
        ({"doubleValue": 1}, 1.0),
        ({"doubleValue": "NaN"}, "NaN"),
        ({"doubleValue": float("-inf")}, "-Infinity"),
        ({"doubleValue": None}, None),
        ({"boolValue": False}, False),
        ({"stringValue": ""}, ""),
        ({"stringValue": "cut \ud83d"}, "cut \ufffd"),
        ({"bytesValue": "AAE="}, "AAE="),
        ({"arrayValue": {}}, []),
        ({}, None),
    ],
)
def test_json_values(written, read):
    value = json_value(written)
    assert (value, type(value)) == (read, type(read))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (AnyValue(int_value=0), 0),
        (AnyValue(bool_value=False), False),
        (AnyValue(string_value=""), ""),
        (AnyValue(double_value=float("nan")), "NaN"),
        (AnyValue(double_value=float("inf")), "Infinity"),
        (AnyValue(bytes_value=b"\x00\x01"), "AAE="),
        (AnyValue(), None),
    ],
)
def test_protobuf_values(written, read):
    request, span = protobuf_request()
    span.attributes.add(key="k", value=written)
    value = only_span(decode_protobuf(request.SerializeToString())).attributes["k"]
    assert (value, type(value)) == (read, type(read))


def test_text_cut_inside_a_character_does_not_cost_the_batch():
    span = replace(RECORD, name="天氣", attributes={"city": "臺北市", "n": 1}, events=[Event("市", 1)])
    for body, decode in [
        (to_request([span]).SerializeToString(), decode_protobuf),
        (encode_json([span]), decode_json),
    ]:
        read = only_span(decode(body.replace("市".encode(), b"ab\xe5")))
        assert (read.name, read.attributes) == ("天氣", {"city": "臺北ab\ufffd", "n": 1})
        assert read.events == [Event("ab\ufffd", 1)]


def test_json_may_start_with_a_byte_order_mark():
    assert only_span(decode_json(b"\xef\xbb\xbf" + json_request({}))).span_id == SPAN


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"traceId": ""}, "trace id"),
        ({"traceId": "0" * 32}, "trace id"),
        ({"spanId": "0" * 16}, "span id"),
        ({"spanId": SPAN[:8]}, "span id"),
        ({"parentSpanId": "ab"}, "parent span id"),
        ({"spanId": "7uGbfsPBsXQ="}, "hex"),
        ({"startTimeUnixNano": "yesterday"}, "times"),
        ({"startTimeUnixNano": -1}, "times"),
        ({"endTimeUnixNano": str(2**63)}, "times"),
        ({"name": 7}, "$.name"),
        ({"flags": 2**40}, "$.flags"),
    ],
)
def test_an_invalid_span_costs_only_itself(change, reason):
    decoded = decode_json(json_request({"name": "before"}, change, {"name": "after"}))
    assert [span.name for span in decoded.spans] == ["before", "after"]
    assert len(decoded.rejections) == 1 and reason in decoded.rejections[0]


def test_protobufs_own_json_is_refused_and_not_misread():
    request, _ = protobuf_request()
    assert "hex" in decode_json(MessageToJson(request).encode()).rejections[0]
    with pytest.raises(UserError, match="resourceSpans"):
        decode_json(MessageToJson(request, preserving_proto_field_name=True).encode())


def test_a_parent_id_of_zeros_is_no_parent():
    request, _ = protobuf_request(parent_span_id=bytes(8))
    assert only_span(decode_protobuf(request.SerializeToString())).parent_span_id is None


@pytest.mark.parametrize(
    ("start", "end", "read"), [(20, 10, (20, 20)), (0, 10, (10, 10)), (10, 0, (10, None))]
)
def test_no_duration_is_negative_or_counted_from_1970(start, end, read):
    request, _ = protobuf_request(start_time_unix_nano=start, end_time_unix_nano=end)
    span = only_span(decode_protobuf(request.SerializeToString()))
    assert (span.start_time_unix_nano, span.end_time_unix_nano) == read


def test_open_spans_stay_open():
    unended = replace(RECORD, end_time_unix_nano=None)
    announced = replace(unended, attributes={names.WRITER: "w"})
    assert decode_json(encode_json([announced])).spans == [announced]
    assert decode_json(encode_json([unended], keep_open=True)).spans == [unended]


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"null", b'{"resourceSpans": 1}', b"\xff\xfe"])
def test_what_is_not_a_json_request_is_an_error(body):
    with pytest.raises(UserError, match="not an OTLP trace request"):
        decode_json(body)


def test_deep_nesting_is_refused():
    def nested(depth):
        value = b'{"arrayValue":{"values":[' * depth + b"]}}" * depth
        return json_request({"attributes": [{"key": "k", "value": "HERE"}]}).replace(b'"HERE"', value)

    assert len(decode_json(nested(40)).spans) == 1
    assert "nested" in decode_json(nested(60)).rejections[0]
    with pytest.raises(UserError, match="nested"):
        decode_json(nested(100_000))

    request, span = protobuf_request()
    value = span.attributes.add(key="k").value
    for _ in range(200):
        value = value.array_value.values.add()
    with pytest.raises(UserError, match="nested"):
        decode_protobuf(request.SerializeToString())


def assert_is_contained(decode, body):
    """Whatever the bytes, the result is a UserError or records that a journal line and OTLP can hold."""
    try:
        spans = decode(body).spans
    except UserError:
        return False
    assert msgspec.json.decode(msgspec.json.encode(spans), type=list[Span]) == spans
    assert len(decode_protobuf(to_request(spans).SerializeToString()).spans) == len(spans)
    return bool(spans)


@pytest.mark.parametrize(
    ("folder", "decode"), [("pydantic-ai", decode_protobuf), ("vercel-ai-v6", decode_json)]
)
def test_damaged_bytes_never_crash_a_decoder(folder, decode):
    chance = random.Random(5)
    bodies = [body for body, _ in corpus.bodies(folder)]
    read = 0
    for _ in range(600):
        body = bytearray(chance.choice(bodies))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(body))
            body[at : at + chance.choice([1, 1, 1, 0, 30])] = chance.randbytes(1)
        read += assert_is_contained(decode, bytes(body))
    assert 0 < read < 600


def test_a_wrong_value_in_any_json_field_never_crashes_the_decoder():
    span = replace(
        RECORD,
        attributes={"a": ["x", 1, 1.5, True, {"b": None}]},
        resource={"r": 1},
        scope=Scope("s", "1", {"c": "d"}, "u"),
        status="error",
        events=[Event("e", 1, {}, 1)],
        links=[Link(TRACE, PARENT, {}, "t", 1, 1)],
    )
    request = json.loads(encode_json([span]))
    wrong = [
        None,
        "",
        "x",
        "-1",
        "9" * 5000,
        "\ud800",
        -1,
        2**70,
        1.5,
        1e308,
        float("inf"),
        True,
        [],
        [None],
        {},
    ]

    def places(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    read = 0
    for node, key in list(places(request)):
        right = node[key]
        for node[key] in wrong:
            read += assert_is_contained(decode_json, json.dumps(request).encode())
        node[key] = right
    assert read > 100


@pytest.mark.parametrize(("kind", "code"), [("3", "2"), ("CLIENT", "ERROR"), ("client", "error")])
def test_enums_written_as_text_keep_their_meaning(kind, code):
    given = {"traceId": "ab" * 16, "spanId": "cd" * 8, "kind": kind, "status": {"code": code}}
    (span,) = decode_json({"resourceSpans": [{"scopeSpans": [{"spans": [given]}]}]}).spans
    assert (span.kind, span.status) == ("client", "error")
