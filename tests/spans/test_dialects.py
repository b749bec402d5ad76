"""Dialects and cases that no recording has."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.spans import names
from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.dialects.scores import score_attributes
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.dialects.vocabulary import KNOWN
from otel_agent.spans.record import Event, Scope, Span
from otel_agent.spans.step import Billing, Score, Step, Turn
from otel_agent.spans.usage import Usage
from tests.support.programs import run_python
from tests.support.totals import analyse_spans

CHAT = {names.OPERATION: "chat"}
TOOL = {names.OPERATION: "execute_tool", names.TOOL_NAME: "search"}


def span(attributes, name="span", scope="other", status="unset", parent=None, **fields):
    return Span(1, "t", "s", parent, name, 1, 2, status, attributes, {}, Scope(scope), **fields)


def usage(**counts):
    return {f"gen_ai.usage.{key}_tokens": value for key, value in counts.items()}


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.system": "openai",
            names.REQUEST_MODEL: "m",
            **usage(prompt="100", completion=20.0, cached=60),
        },
        {
            "llm.request.type": "chat",
            names.REQUEST_MODEL: "m",
            **usage(input=100, output=20, cache_read_input=60),
        },
        {
            "mlflow.spanType": '"CHAT_MODEL"',
            "mlflow.llm.model": '"m"',
            "mlflow.chat.tokenUsage": json.dumps(
                {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120, "cache_read_input_tokens": 60}
            ),
        },
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": "m",
            "langfuse.observation.usage_details": '{"input":40,"input_cached_tokens":60,"output":20}',
        },
        {
            "ai.operationId": "ai.streamObject.doStream",
            "ai.model.id": "m",
            "ai.usage.promptTokens": 100,
            "ai.usage.completionTokens": 20,
            "ai.usage.cachedInputTokens": 60,
        },
        {
            "request_data": '{"model":"m"}',
            "response_data": '{"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":20}}',
        },
    ],
)
def test_one_call_in_many_dialects(attributes):
    step = read_step(span(attributes))
    assert (step.kind, step.model, step.usage) == ("model", "m", Usage(100, 20, 60))


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        (usage(input=100, output=20, cache_read=60, reasoning=5, total=120), Usage(100, 20, 60, 0, 5)),
        (usage(input=10, output=20, cache_read=60, cache_write=30), Usage(100, 20, 60, 30)),
        (usage(input=70, output=20, cache_read=30, total=120), Usage(100, 20, 30)),
        (usage(input=100, output=15, reasoning=5, total=120), Usage(100, 20, 0, 0, 5)),
        (usage(input=100, output=5, reasoning=15), Usage(100, 20, 0, 0, 15)),
        (usage(input=0, output=0), None),
        (usage(input=-1, output="many"), None),
        ({}, None),
    ],
)
def test_input_includes_the_cache_and_output_the_reasoning(stated, expected):
    assert read_step(span(CHAT | stated)).usage == expected


def test_ag2_leaves_anthropics_cache_out():
    stated = {
        **CHAT,
        names.REQUEST_MODEL: "claude-sonnet-4-5",
        **usage(input=70, output=1, cache_read_input=30),
    }
    assert read_step(span(stated, scope="opentelemetry.instrumentation.ag2")).usage == Usage(100, 1, 30)


def test_billing():
    assert read_step(span(CHAT | {"openai.response.service_tier": "default"})).billing is None
    assert read_step(span(CHAT | {"openai.response.service_tier": "flex"})).billing == Billing("flex")


def test_old_indexed_prompts():
    attributes = {
        "llm.request.type": "chat",
        "gen_ai.prompt.10.role": "assistant",
        "gen_ai.prompt.10.content": "second",
        "gen_ai.prompt.2.role": "user",
        "gen_ai.prompt.2.content": "first",
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.finish_reason": "max_tokens",
        "gen_ai.completion.0.tool_calls.0.id": "c1",
        "gen_ai.completion.0.tool_calls.0.name": "search",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"q": 1}',
    }
    content = read_content(span(attributes))
    assert [message["parts"][0]["content"] for message in content.input_messages] == ["first", "second"]
    assert content.output_messages[0]["parts"] == [
        {"type": "tool_call", "id": "c1", "name": "search", "arguments": {"q": 1}}
    ]
    assert read_step(span(attributes)).finish_reason == "length"


def test_equal_arguments_have_one_digest_in_every_form_and_process():
    forms = [
        '{"a": 1, "b": "é"}',
        '{"b":"\\u00e9","a":1}',
        {"b": "é", "a": 1},
        '{"args": [], "kwargs": {"a": 1, "b": "é"}}',
        '{"type": "tool_call", "id": "call_9", "name": "search", "args": {"a": 1, "b": "é"}}',
    ]
    [digest] = {read_step(span({**TOOL, names.TOOL_ARGUMENTS: form})).input_digest for form in forms}
    assert digest != read_step(span({**TOOL, names.TOOL_ARGUMENTS: '{"a": 2, "b": "é"}'})).input_digest
    elsewhere = run_python(
        "from otel_agent.spans.dialects.values import *; print(digest({'a': 1, 'b': '\\xe9'}))"
    )
    assert int(elsewhere.stdout) == digest
    assert read_step(span(TOOL)).input_digest is None


def test_a_reply_is_known_by_what_it_says():
    def reply(*parts):
        return read_step(
            span({**CHAT, names.OUTPUT_MESSAGES: json.dumps([{"role": "assistant", "parts": parts}])})
        )

    first, second = (reply({"type": "tool_call", "id": id_, "name": "search"}) for id_ in ("c1", "c2"))
    assert (
        first.output_digest == second.output_digest != reply({"type": "text", "content": "Hi"}).output_digest
    )
    assert first.output_size > 0
    assert reply().output_size == reply({"type": "text", "content": " \n"}).output_size == 0
    assert read_step(span(CHAT)).output_size is None


@pytest.mark.parametrize(
    ("raised", "message", "failed", "ending"),
    [
        ("langgraph.errors.GraphInterrupt", "", False, "interrupted"),
        ("asyncio.exceptions.CancelledError", "", False, "cancelled"),
        (None, "GraphInterrupt((Interrupt(value='Approve?'),))", False, "interrupted"),
        ("ParentCommand", "", False, None),
        ("ValueError", "CancelledError: quoted", True, None),
    ],
)
def test_control_flow_is_no_failure(raised, message, failed, ending):
    events = [Event("exception", 1, {names.EXCEPTION_TYPE: raised})] if raised else []
    step = read_step(span({}, status="error", status_message=message, events=events))
    assert (step.failed, step.ending) == (failed, ending)


@pytest.mark.parametrize(
    ("outcome", "attributes", "fields"),
    [
        ("ok", CHAT, {"flags": 0x300}),
        ("ok", {}, {"kind": "server"}),
        ("ok", {names.OPERATION: "invoke_agent"}, {}),
        ("incomplete", {names.OPERATION: "invoke_agent"}, {"flags": 0x100}),
        ("incomplete", CHAT, {}),
    ],
)
def test_a_root_in_another_service(outcome, attributes, fields):
    [analysed] = analyse_spans([span(attributes, parent="absent", **fields)])
    assert analysed.run.outcome == outcome


def test_scores_and_turns():
    score = Score("helpful", 0.5, "fair", "A little slow.")
    step = read_step(span(score_attributes(score), scope=names.SCOPE))
    assert (step.kind, step.declared.score) == ("score", score)
    turn = {names.TURN_SENDER: "a", names.TURN_RECIPIENT: "b", names.TURN_ROUND: 2, names.OUTPUT: '"3"'}
    content = read_content(span(turn, scope=names.SCOPE))
    assert (content.turn, content.output) == (Turn("a", "b", 2, False), "3")
    assert read_step(span(turn, scope=names.SCOPE)).kind == "turn"


WORDS = (
    "chat execute_tool invoke_agent embeddings LLM retrieval role content parts type text user"
    " assistant tool args"
    " kwargs input output usage input_tokens total_tokens messages generations tool-call toolUse message log"
    " tool_calls model event.name gen_ai.choice gen_ai.tool.message inputSchema input_str"
)
TEXTS = st.sampled_from([*WORDS.split(), "", '"', "{", "[" * 5000, "1e999", "9" * 5000])
DATA = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e300, 1e300),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=8,
)
FLAT = ["events", "llm.input_messages.0", "llm.input_messages.0.message.role", "llm.tools.0.tool.json_schema"]
ATTRIBUTES = st.dictionaries(st.sampled_from(sorted(KNOWN) + FLAT), DATA | DATA.map(json.dumps), max_size=10)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    kind=st.sampled_from([CHAT, CHAT, TOOL, {names.OPERATION: "invoke_agent"}, {}]),
    attributes=ATTRIBUTES,
    events=st.lists(
        st.builds(Event, TEXTS, st.just(1), st.dictionaries(TEXTS, DATA, max_size=2)), max_size=2
    ),
    scope=st.sampled_from(["other", names.SCOPE]),
    status=st.sampled_from(["unset", "error"]),
)
def test_any_attributes_give_a_step_that_can_be_stored(kind, attributes, events, scope, status):
    record = span(attributes | kind, scope=scope, status=status, events=events)
    step = read_step(record)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(step), type=Step) == step
    msgspec.json.encode([read_content(record), analyse_spans([record])])
