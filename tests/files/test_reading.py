import gzip
import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otel_agent.faults import UserError
from otel_agent.spans.files import json_values
from otel_agent.spans.files.reading import find_files, read_file
from otel_agent.spans.otlp_encode import to_request
from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.spans.record import Event, Link, Scope
from tests.support import corpus
from tests.support.step_logs import StepLog
from tests.support.totals import analyse_spans

SPANS = corpus.spans("openai-otel-v2")[:4]
JAEGER_TRACE = {
    "traceID": "ab12",
    "processes": {"p1": {"serviceName": "shop", "tags": [{"key": "host", "type": "string", "value": "a"}]}},
    "spans": [
        {
            "traceID": "ab12",
            "spanID": "2",
            "operationName": "chat gpt-4o",
            "references": [
                {"refType": "FOLLOWS_FROM", "traceID": "cd", "spanID": "9"},
                {"refType": "CHILD_OF", "traceID": "ab12", "spanID": "1"},
            ],
            "startTime": 1_790_000_000_000_001,
            "duration": 1500,
            "tags": [
                {"key": "span.kind", "type": "string", "value": "client"},
                {"key": "error", "type": "bool", "value": True},
                {"key": "otel.status_description", "type": "string", "value": "boom"},
                {"key": "otel.scope.name", "type": "string", "value": "lib"},
                {"key": "gen_ai.usage.input_tokens", "type": "int64", "value": "12"},
                {"key": "gen_ai.response.finish_reasons", "type": "string", "value": '["length"]'},
            ],
            "logs": [{"timestamp": 1_790_000_000_000_002, "fields": [{"key": "event", "value": "retry"}]}],
            "processID": "p1",
            "warnings": None,
        }
    ],
}
RECORDS = {
    "journal": msgspec.json.decode(msgspec.json.encode(SPANS)),
    "otlp": [json.loads(encode_json([span])) for span in SPANS],
    "jaeger api": [{"result": json.loads(encode_json(SPANS))}],
    "jaeger download": [{"data": [JAEGER_TRACE], "errors": None}],
    "step log": StepLog().healthy().events,
}


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


SAVED_AS = {
    "bom and crlf": lambda records: lines(records).replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda records: lines(records).encode("utf-16"),
    "blank lines": lambda records: ("\n \n" + lines(records).replace("\n", "\n\n").rstrip()).encode(),
    "joined files": lambda records: b"".join(lines([each]).encode("utf-8-sig") for each in records),
    "gzip": lambda records: gzip.compress(lines(records).encode()),
    "array": lambda records: json.dumps(records).encode(),
    "array of lines": lambda records: ("[\n" + ",\n".join(map(json.dumps, records)) + "\n]").encode(),
    "indented": lambda records: "\n".join(json.dumps(each, indent=2) for each in records).encode(),
    "unindented": lambda records: "\n".join(json.dumps(each, indent=0) for each in records).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path)

    return read


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("kind", RECORDS)
def test_a_file_reads_the_same_however_it_was_saved(read, kind, saved_as):
    clean = read(lines(RECORDS[kind]))
    assert clean.spans
    assert clean.problems == []
    assert read(SAVED_AS[saved_as](RECORDS[kind])) == clean


@pytest.mark.parametrize("kind", ["journal", "otlp"])
def test_nothing_is_lost(read, kind):
    assert read(lines(RECORDS[kind])).spans == SPANS


def test_jaegers_tags_become_fields_again(read):
    (span,) = read(json.dumps(JAEGER_TRACE)).spans
    assert (span.trace_id, span.parent_span_id) == ("ab12".zfill(32), "1".zfill(16))
    assert (span.kind, span.status, span.status_message, span.scope) == (
        "client",
        "error",
        "boom",
        Scope("lib"),
    )
    assert span.attributes == {"gen_ai.usage.input_tokens": 12, "gen_ai.response.finish_reasons": ["length"]}
    assert span.resource == {"service.name": "shop", "host": "a"}
    assert span.end_time_unix_nano == 1_790_000_000_001_501_000
    assert span.events == [Event("retry", 1_790_000_000_000_002_000)]
    assert span.links == [Link("cd".zfill(32), "9".zfill(16))]


JOURNAL_LINE, EVENT = RECORDS["journal"][0], RECORDS["step log"][0]


@pytest.mark.parametrize("position", [0, 2, 4])
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"v":1,"trace_id":"4b', "not valid JSON"),
        (b"Starting the agent", "not valid JSON"),
        ('{"text":"臺北"}'.encode("big5"), "Save the file as UTF-8"),
        (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
        (b'{"level":"info"}', "not a journal line"),
        (b"7", "not a journal line"),
        (JOURNAL_LINE | {"v": 2}, "Upgrade otel-agent"),
        (JOURNAL_LINE | {"span_id": "../etc"}, "hex"),
        (JOURNAL_LINE | {"start_time_unix_nano": 10**30}, "between the years"),
        (JOURNAL_LINE | {"name": 3}, "$.name"),
        (JOURNAL_LINE | {"status": "private"}, "invalid enum value - at `$.status`"),
        (EVENT | {"at": "01/10/2026"}, "ISO time"),
        (EVENT | {"type": "musing"}, "must be one of"),
        (EVENT | {"usage": {"input": -1}}, "$.usage.input"),
        ({"resourceSpans": [{"scopeSpans": [{"spans": [{}, {}]}]}]}, "2 invalid spans"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_costs_only_itself(read, bad, reason, position):
    good = lines(RECORDS["journal"]).encode().splitlines()
    good.insert(position, bad if isinstance(bad, bytes) else json.dumps(bad).encode())
    contents = read(b"\n".join(good))
    (problem,) = contents.problems
    assert contents.spans == SPANS
    assert f"file:{position + 1}: " in str(problem)
    assert reason in problem.reason


def test_what_python_and_javascript_write_loosely_is_kept(read):
    attributes = {"score": float("nan"), "cut": "a\ud83d", "big": [2**70]}
    (span,) = read(json.dumps(JOURNAL_LINE | {"attributes": attributes})).spans
    assert span.attributes == {"score": "NaN", "cut": "a\ufffd", "big": [str(2**70)]}


def test_a_broken_document_names_its_line(read):
    (problem,) = read('\n\n{\n  "resourceSpans": [\n\n    {},\n    oops\n  ]\n}').problems
    assert problem.line == 7


def test_cut_gzip_keeps_what_came_before(read):
    contents = read(gzip.compress(lines(RECORDS["journal"] * 200).encode())[:-200])
    assert len(contents.spans) > 400
    assert "cut short" in contents.problems[0].reason


@pytest.mark.parametrize(
    "huge", ['{"a":"' + "x" * 20_000 + '"}', "[\n" + "1,\n" * 10_000], ids=["line", "document"]
)
def test_a_value_past_the_limit_is_refused(read, monkeypatch, huge):
    monkeypatch.setattr(json_values, "MAX_CHARACTERS", 10_000)
    (problem,) = read(gzip.compress(huge.encode())).problems
    assert "Split it" in problem.reason


def test_folders_give_their_trace_files(tmp_path):
    wanted = ["a.jsonl", "deep/b.JSON", "deep/c.jsonl.gz", "deep/d.log.1"]
    (tmp_path / "deep").mkdir()
    for name in [*wanted, "README.md", "._a.jsonl"]:
        (tmp_path / name).touch()
    assert find_files([tmp_path, tmp_path / "a.jsonl"]) == [tmp_path / name for name in wanted]
    with pytest.raises(UserError, match="no file or folder"):
        find_files([tmp_path / "absent"])
    with pytest.raises(UserError, match="cannot be read"):
        read_file(tmp_path / "absent")


ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        2**64,
        10**400,
        1e308,
        float("nan"),
        "",
        "x",
        "\ud83d",
        "9" * 40,
        [],
        [[]],
        {},
        {"a": {}},
    ]
)
FUZZING = settings(
    derandomize=True,
    deadline=None,
    max_examples=400,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def assert_usable(contents):
    msgspec.json.encode(contents)
    to_request(contents.spans).SerializeToString()
    analyse_spans({span.span_id: span for span in contents.spans}.values())


@FUZZING
@given(st.sampled_from(list(RECORDS)), st.lists(st.tuples(st.integers(0, 10**4), ODD_VALUES), max_size=3))
def test_any_value_in_any_place_gives_usable_spans_or_a_problem(read, kind, changes):
    records = json.loads(json.dumps(RECORDS[kind]))
    found = list(places(records))
    for position, value in changes:
        holder, key = found[position % len(found)]
        holder[key] = value
    assert_usable(read("\n".join(map(json.dumps, records))))


@FUZZING
@given(
    st.sampled_from(list(RECORDS)),
    st.sampled_from(list(SAVED_AS)),
    st.integers(0, 10**4),
    st.binary(max_size=4),
)
def test_damaged_bytes_give_usable_spans_or_a_problem(read, kind, saved_as, position, damage):
    content = SAVED_AS[saved_as](RECORDS[kind])
    position %= len(content)
    assert_usable(read(content[:position] + damage + content[position + 2 :]))


def test_a_recorded_protobuf_request_is_read(tmp_path):
    body = to_request(SPANS).SerializeToString()
    (tmp_path / "whole.pb").write_bytes(body)
    (tmp_path / "cut.pb").write_bytes(body[:-5])
    assert read_file(tmp_path / "whole.pb").spans == SPANS
    assert "not the body of an OTLP" in read_file(tmp_path / "cut.pb").problems[0].reason
