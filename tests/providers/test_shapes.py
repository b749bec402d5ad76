"""Shapes that the scripted server does not send."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_agent.spans.providers.messages import read_messages
from otel_agent.spans.providers.parts import read_parts
from otel_agent.spans.providers.replies import read_reply
from otel_agent.spans.providers.requests import read_request
from otel_agent.spans.providers.streams import StreamedReply
from otel_agent.spans.providers.usage import read_usage
from otel_agent.spans.usage import Usage
from tests.providers.calls import REPLY, REQUESTS, request_for
from tests.support import model_wire
from tests.support.model_server import Request


def text(content):
    return {"type": "text", "content": content}


def said(role, *contents):
    return {"role": role, "parts": [text(content) for content in contents]}


def streamed(chunks):
    stream = StreamedReply()
    for chunk in chunks:
        stream.add(chunk)
    return stream.reply()


CACHE = {"cache_read_input_tokens": 30, "cache_creation_input_tokens": 5}
THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 7}}


@pytest.mark.parametrize(
    ("raw", "usage"),
    [
        ({"input_tokens": 100, "output_tokens": 9, **CACHE}, Usage(135, 9, 30, 5)),
        ({"input_tokens": 100, "output_tokens": 9, "total_tokens": 109, **CACHE}, Usage(100, 9, 30, 5)),
        ({"input_tokens": 10, "output_tokens": 9, "total_tokens": 19, **CACHE}, Usage(45, 9, 30, 5)),
        ({"prompt_tokens": 100, "completion_tokens": 9, **CACHE}, Usage(100, 9, 30, 5)),
        ({"prompt_tokens": 100, "completion_tokens": 9, "prompt_cache_hit_tokens": 64}, Usage(100, 9, 64)),
        ({"prompt_tokens": 10, "completion_tokens": 9, "total_tokens": 19, **THOUGHT}, Usage(10, 9, 0, 0, 7)),
        (
            {"prompt_tokens": 10, "completion_tokens": 9, "total_tokens": 26, **THOUGHT},
            Usage(10, 16, 0, 0, 7),
        ),
        (
            {"promptTokenCount": 10, "toolUsePromptTokenCount": 4, "thoughtsTokenCount": 7},
            Usage(14, 7, 0, 0, 7),
        ),
        ({"prompt_tokens": "12", "completion_tokens": 3.0}, Usage(12, 3)),
        ({"prompt_tokens": None, "completion_tokens": None}, None),
        ({"input_tokens": -1, "output_tokens": True}, None),
        ({"input_tokens": float("nan"), "output_tokens": 10**30}, None),
        ("12", None),
    ],
)
def test_usage(raw, usage):
    assert read_usage(raw) == usage


@pytest.mark.parametrize(
    ("raw", "messages"),
    [
        ("Hi", [said("user", "Hi")]),
        (["Hi", {"text": "there"}], [said("user", "Hi", "there")]),
        ({"role": "developer", "content": "Hi"}, [said("system", "Hi")]),
        ([{"role": "assistant", "content": "a"}] * 2, [said("assistant", "a")] * 2),
        ([{"type": "human", "data": {"content": "Hi"}}], [said("user", "Hi")]),
        ([{"type": "constructor", "kwargs": {"type": "ai", "content": "Hi"}}], [said("assistant", "Hi")]),
        ([{"role": "user", "name": "ann", "content": "Hi"}], [{**said("user", "Hi"), "name": "ann"}]),
        ([{"role": "assistant", "content": None, "refusal": "No."}], [said("assistant", "No.")]),
        ([1, 2], None),
        ({"city": "Oslo"}, None),
        ([{"type": "system", "cpu": 3}], None),
    ],
)
def test_messages(raw, messages):
    assert read_messages(raw) == messages


@pytest.mark.parametrize("api", REQUESTS)
def test_the_conventions_shape_reads_as_itself(api):
    messages = read_request(REQUESTS[api]).messages
    assert read_messages(messages) == messages


@pytest.mark.parametrize(
    ("block", "part"),
    [
        (
            {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
            {"type": "uri", "modality": "image", "uri": "https://example.com/a.png"},
        ),
        (
            {"type": "input_image", "image_url": "[media image/png]"},
            {"type": "blob", "modality": "image", "content": "[media image/png]"},
        ),
        (
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}},
            {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AA=="},
        ),
        (
            {"type": "file", "file": {"file_id": "f1"}},
            {"type": "file", "modality": "document", "file_id": "f1"},
        ),
        (
            {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://a/b"}},
            {"type": "uri", "modality": "video", "mime_type": "video/mp4", "uri": "gs://a/b"},
        ),
        (
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a": '},
            {"type": "tool_call", "id": "c", "name": "f", "arguments": '{"a": '},
        ),
        ({"type": "hologram", "depth": 3}, {"type": "hologram", "depth": 3}),
    ],
)
def test_parts(block, part):
    assert read_parts([block]) == read_parts([part]) == [part]


def test_a_tool_that_the_provider_ran_is_not_one_asked_for():
    output = [{"type": "web_search_call", "id": "w1"}]
    reply = read_reply({"object": "response", "status": "completed", "output": output})
    assert [part["type"] for part in reply.messages[0]["parts"]] == ["server_tool_call"]
    assert reply.finish_reasons == ["stop"]


def test_a_request_is_found_under_the_users_own_names():
    request = read_request({"memory": [{"role": "assistant", "content": "Hello"}], "question": "Rain?"})
    assert request.messages == [said("assistant", "Hello"), said("user", "Rain?")]
    nested = read_request(
        {"retries": 2, "payload": {"model": "m", "messages": "Hi", "temperature": 1, "seed": "x"}}
    )
    assert (nested.model, nested.messages, nested.settings) == (
        "m",
        [said("user", "Hi")],
        {"temperature": 1.0},
    )


def test_a_blocked_gemini_prompt_is_filtered():
    reply = read_reply({"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": {"promptTokenCount": 4}})
    assert (reply.finish_reasons, reply.usage) == (["content_filter"], Usage(4))


def test_any_object_with_a_usage_is_counted():
    own = {"answer": "Yes", "model": "m", "usage": {"prompt_tokens": 3, "completion_tokens": 1}}
    assert (read_reply(own).model, read_reply(own).usage) == ("m", Usage(3, 1))
    reply = streamed(["Y", "es", own])
    assert (reply.messages, reply.usage) == ([said("assistant", "Yes")], Usage(3, 1))
    assert read_reply({"answer": "Yes", "choices": ["a"], "candidates": [{"name": "Ann"}]}) is None


def test_choices_and_calls_that_take_turns_are_kept_apart():
    def call(call_id, arguments):
        return {
            "tool_calls": [{"index": 0, "id": call_id, "function": {"name": "f", "arguments": arguments}}]
        }

    deltas = [(1, call("a", "[1")), (0, {"content": "x"}), (1, call(None, "]")), (1, call("b", "[2]"))]
    reply = streamed({"choices": [{"index": index, "delta": delta}]} for index, delta in deltas)
    assert reply.messages[0] == said("assistant", "x")
    assert [part["arguments"] for part in reply.messages[1]["parts"]] == [[1], [2]]


def on_the_wire(api):
    request = Request(1, api, "scripted", True, request_for(api, "stream"), {})
    chunks = [chunk for chunk in model_wire.STREAMED[api](request, REPLY) if chunk != "[DONE]"]
    return model_wire.PLAIN[api](request, REPLY), chunks


@pytest.mark.parametrize("api", REQUESTS)
def test_replies_in_a_row_add_up_and_reading_changes_nothing(api):
    chunks = on_the_wire(api)[1] + on_the_wire(api)[1]
    before = copy.deepcopy(chunks)
    reply = streamed(chunks)
    assert (reply.usage.input_tokens, reply.usage.output_tokens, len(reply.messages)) == (2400, 180, 2)
    assert chunks == before


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


ODD = [
    None,
    True,
    -1,
    1.5,
    10**400,
    "",
    "x",
    "\ud800",
    [],
    [None],
    [[]],
    {},
    {"type": []},
    [{"type": {}}],
    [{}],
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(list(REQUESTS)), st.randoms(use_true_random=True))
def test_odd_shapes_never_raise(api, random):
    whole, chunks = on_the_wire(api)
    data = copy.deepcopy([REQUESTS[api], whole, chunks])
    for item in data:
        places = list(places_in(item))
        for container, key in random.sample(places, 1 + len(places) // 12):
            container[key] = copy.deepcopy(random.choice(ODD))
    for item in (*data, *(container[key] for container, key in places_in(data[:2]))):
        read_request(item), read_reply(item), read_usage(item)
        assert all(isinstance(message["role"], str) for message in read_messages(item) or [])
    reply = streamed(data[2])
    assert reply is None or all(isinstance(reason, str) for reason in reply.finish_reasons)
