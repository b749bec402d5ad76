import copy
import json

import msgspec
import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_agent import AgentSpanExporter, Masking, MaskingExporter
from otel_agent.privacy.marks import WITHHELD, Masked, has_mask, without_fingerprints
from otel_agent.privacy.masker import masker_for
from otel_agent.spans import names
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.record import Event, Link, Scope, Span
from tests.support import corpus

MAIL = "bo@example.com"


def span_with(attributes, **fields):
    span = Span(1, "ab" * 16, "cd" * 8, None, "step", 1, 2, "unset", attributes, {"service.name": "app"})
    return msgspec.structs.replace(span, **fields)


def text_of(value):
    return msgspec.json.encode(value).decode()


def masked_attributes(masker, attributes):
    first, second = (masker.span(span_with(attributes)).attributes for _ in range(2))
    assert first == second  # the second time, verdicts are remembered
    return json.loads(without_fingerprints(text_of(first)))


def test_every_part_of_a_span_is_masked_and_the_original_is_kept(masker, tmp_path):
    span = span_with(
        {"a": MAIL, "list": [1, MAIL], "map": {"deep": [{"to": MAIL}]}, f"by:{MAIL}": 1},
        name=f"mail {MAIL}",
        status_message=f"no {MAIL}",
        events=[Event(f"sent to {MAIL}", 1, {names.EXCEPTION_STACKTRACE: f"line\n{MAIL}"})],
        links=[Link("ef" * 16, "12" * 8, {"to": MAIL})],
        resource={"process.command_args": ["run", MAIL]},
        scope=Scope("other", attributes={"owner": MAIL}),
    )
    original = copy.deepcopy(span)
    masked = masker.span(span)
    assert text_of(masked) == text_of(span).replace(MAIL, masker.text(MAIL))
    assert MAIL not in text_of(masked)
    assert span == original
    assert masker.span(span) == masked
    assert masker_for(tmp_path / "service").span(masked) == masked


def test_flattened_keys_headers_and_urls(masker):
    assert masked_attributes(
        masker,
        {
            "http.request.header.authorization": ["Basic abc"],
            "http.response.header.set-cookie": ["a=1", "b=2"],
            "traceloop.association.properties.api_key": 1234,
            "customer.address.city": "Springfield",
            "customer.contact": 13812345678,
            "url.full": "https://x.test/v1?key=0123456789abc&alt=sse",
            "url.query": "token=abc&n=1",
        },
    ) == {
        "http.request.header.authorization": ["[masked:secret]"],
        "http.response.header.set-cookie": ["[masked:secret]", "[masked:secret]"],
        "traceloop.association.properties.api_key": "[masked:secret]",
        "customer.address.city": "[masked:address]",
        "customer.contact": "[masked:phone]",
        "url.full": "https://x.test/v1?key=[masked:secret]&alt=sse",
        "url.query": "token=[masked:secret]&n=1",
    }


@pytest.mark.parametrize("masking", [None, Masking(patterns=[r"\d{4}"], fields=["input_tokens"])])
def test_counts_and_correlation_ids_are_never_rewritten(home, masking):
    attributes = {
        names.INPUT_TOKENS: 13812345678,
        names.OUTPUT_TOKENS: "2048",
        "gen_ai.server.time_to_first_token": 12,
        "gen_ai.token.type": "input",
        "llm.token_count.prompt": 1000,
        "langfuse.observation.usage_details": '{"input": 1234}',
        "server.address": "api.example.com",
        "session.id": "4111111111111111",
        names.CONVERSATION_ID: "41111111-1111-1111-8111-111111111111",
    }
    assert masked_attributes(masker_for(home, masking), attributes) == attributes


def test_an_id_that_is_an_email_address_is_masked_stably(masker, home):
    span = span_with({names.USER_ID: MAIL, "session.id": MAIL})
    assert set(masker.span(span).attributes.values()) == {masker_for(home).text(MAIL)}
    assert has_mask(masker.span(span).attributes["session.id"])


@pytest.mark.parametrize("beside", ["clean", MAIL])
def test_a_value_that_is_masked_already_is_not_read_again(masker, beside):
    value = masker.span(span_with({"a": Masked(MAIL), "b": beside})).attributes["a"]
    assert (type(value), value) == (str, MAIL)


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_real_traffic_without_secrets_is_untouched(masker, folder):
    spans = corpus.spans(folder)
    assert [masker.span(span) for span in spans] == spans


def test_if_masking_fails_the_content_is_withheld(masker, contained_faults):
    endless = [MAIL]
    endless.append(endless)
    masked = masker.span(span_with({"a": endless, "b": "private", names.INPUT_TOKENS: 5}))
    assert masked.attributes == {names.INPUT_TOKENS: 5}
    masked = masker.span(span_with({names.TOOL_NAME: endless, "b": "private"}))
    assert (masked.name, masked.attributes, masked.span_id) == (WITHHELD, {}, "cd" * 8)
    assert contained_faults
    contained_faults.clear()


def test_with_capture_off_only_known_facts_and_the_errors_type_stay(home):
    facts = {names.TOOL_NAME: "pay", names.GUARD_REASON: "max_cost", names.INPUT_TOKENS: 5}
    content = {
        names.TOOL_ARGUMENTS: Masked('"private"'),
        names.OUTPUT: "7311",
        names.ERROR_DETAILS: "private",
        names.GUARD_MESSAGE: "private",
        names.EVALUATION_EXPLANATION: "private",
        "gen_ai.request.stop_sequences": ["private"],
        "unheard.of": "private",
        "unheard.of.salary": 7311,
        "mlflow.chat.tokenUsage": '{"input_tokens": 3, "note": "private"}',
        "llm.invocation_parameters": '{"model": "m", "messages": ["private"]}',
    }
    error = {names.EXCEPTION_TYPE: "KeyError", names.EXCEPTION_MESSAGE: "private"}
    span = span_with(
        facts | content,
        status_message="private",
        events=[Event("exception", 1, error), Event("a private log line", 1)],
        links=[Link("ef" * 16, "12" * 8, {"why": "private"})],
        resource={"service.name": "app", "process.command_args": ["private"]},
    )
    masked = masker_for(home, capture_content=False).span(span)
    assert "private" not in text_of(masked)
    assert masked.events[0].attributes == {names.EXCEPTION_TYPE: "KeyError"}
    assert masked.attributes == facts | {
        "mlflow.chat.tokenUsage": '{"input_tokens":3}',
        "llm.invocation_parameters": '{"model":"m"}',
    }


@pytest.mark.parametrize("folder", corpus.FOLDERS)
def test_with_capture_off_real_traffic_has_no_content_and_still_counts(home, folder):
    def counted(span):
        step = read_step(span)
        return step.kind, step.name, step.model, step.usage, step.failed, step.session

    spans = corpus.spans(folder)
    masked = [masker_for(home, capture_content=False).span(span) for span in spans]
    assert list(map(counted, masked)) == list(map(counted, spans))
    for content in "臺北", "u81fa", "missing.txt", "helpful", "weather for":
        assert content not in text_of(masked)


def test_with_capture_off_counts_in_a_printed_reply_stay(home):
    reply = "Reply(content='private', usage=Usage(prompt_tokens=9, details=Details(cached_tokens=4)))"
    span = span_with({names.OPERATION: "chat", names.INPUT_TOKENS: 9, "output.value": reply})
    masker = masker_for(home, capture_content=False)
    masked = masker.span(masker.span(span))
    assert "private" not in text_of(masked)
    assert read_step(masked).usage.cache_read_tokens == 4


def test_another_instrumentors_spans_are_masked_before_each_exporter(home):
    theirs = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"owner": MAIL}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(MaskingExporter(theirs)))
    provider.add_span_processor(SimpleSpanProcessor(AgentSpanExporter(home)))
    tracer = provider.get_tracer("other")
    with pytest.raises(KeyError), tracer.start_as_current_span(f"mail {MAIL}") as span:
        span.set_attributes({"to": [MAIL], "password": "hunter2", "kept": 1})
        span.add_link(span.get_span_context(), {"to": MAIL})
        raise KeyError(MAIL)
    assert provider.force_flush()
    provider.shutdown()

    (received,) = theirs.get_finished_spans()
    assert (received.context, received.attributes["kept"]) == (span.get_span_context(), 1)
    journal = b"".join(path.read_bytes() for path in home.glob("traces/**/*.jsonl"))
    for written in journal, encode_spans([received]).SerializeToString():
        assert f"mail {masker_for(home).text(MAIL)}".encode() in written
        assert MAIL.encode() not in written
        assert b"hunter2" not in written
