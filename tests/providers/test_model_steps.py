"""What `@trace_step(kind="model")` records of the real SDKs' calls."""

import asyncio
import json
from dataclasses import replace

import openai
import pytest

from otel_agent import trace_step
from otel_agent.spans import names
from tests.providers.calls import OSLO, QUESTION, REPLY, SCHEMA, TEXT, TOOL, request_for, resource_of, sender
from tests.support.model_server import Reply, Tokens, ToolCall

APIS = ["chat", "responses", "anthropic", "gemini"]
WAYS = [
    (api, mode)
    for api in APIS
    for mode in ("plain", "stream", "manager")
    if (api, mode) != ("gemini", "manager")
]
PROVIDERS = {"chat": "openai", "responses": "openai", "anthropic": "anthropic", "gemini": "gcp.gemini"}
COUNTS = (
    names.INPUT_TOKENS,
    names.OUTPUT_TOKENS,
    names.CACHE_READ_TOKENS,
    names.CACHE_WRITE_TOKENS,
    names.REASONING_TOKENS,
)


def usage_in(attributes):
    return Tokens(*(attributes.get(name, 0) for name in COUNTS))


def model_step(send):
    return trace_step(kind="model")(lambda **request: send(**request))


def assert_reply_recorded(attributes, server, api):
    assert usage_in(attributes) == server.usage()
    assert attributes[names.PROVIDER] == PROVIDERS[api]
    assert attributes[names.RESPONSE_MODEL] == "scripted-2027"
    assert attributes[names.RESPONSE_ID]
    assert attributes[names.FINISH_REASONS] == ["tool_calls"]
    assert names.ENDING not in attributes
    assert json.loads(attributes[names.OUTPUT_MESSAGES]) == [
        {
            "role": "assistant",
            "parts": [
                {"type": "reasoning", "content": REPLY.reasoning},
                {"type": "text", "content": TEXT},
                {"type": "tool_call", "id": "call_a", "name": "get_weather", "arguments": {"city": "臺北"}},
                {"type": "tool_call", "id": "call_b", "name": "get_weather", "arguments": {"city": "Paris"}},
            ],
        }
    ]


def assert_call_recorded(span, server, api, mode):
    attributes = span["attributes"]
    assert_reply_recorded(attributes, server, api)
    assert span["name"] == ("generate_content scripted" if api == "gemini" else "chat scripted")
    assert attributes["gen_ai.request.max_tokens"] == 500
    assert (
        (names.TIME_TO_FIRST_CHUNK in attributes) == (names.REQUEST_STREAM in attributes) == (mode != "plain")
    )
    result = {"sky": "snow"} if api == "gemini" else "snow"
    assert json.loads(attributes[names.INPUT_MESSAGES]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Rain?"}]},
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c1", "name": "get_weather", "arguments": OSLO}],
        },
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": result}]},
    ]
    assert json.loads(attributes[names.TOOL_DEFINITIONS]) == [
        {"type": "function", **TOOL, "parameters": SCHEMA}
    ]
    if api != "chat":
        assert json.loads(attributes[names.SYSTEM_INSTRUCTIONS]) == [{"type": "text", "content": "Be brief."}]


@pytest.mark.parametrize(("api", "mode"), WAYS)
def test_every_way_of_calling_records_the_same(server, recorded, api, mode):
    result = model_step(sender(server, api, mode))(**request_for(api, mode))
    if mode == "manager":
        with result as stream:
            stream.until_done()
    elif mode == "stream":
        assert not recorded.spans()
        list(result)
    assert_call_recorded(recorded.one(), server, api, mode)


@pytest.mark.parametrize(("api", "mode"), WAYS)
def test_every_way_of_awaiting_records_the_same(server, recorded, api, mode):
    send = sender(server, api, mode, asynchronous=True)

    @trace_step(kind="model")
    async def ask(**request):
        return await send(**request)

    async def main():
        if mode == "manager":
            async with model_step(send)(**request_for(api, mode)) as stream:
                await stream.until_done()
            return
        result = await ask(**request_for(api, mode))
        if mode == "stream":
            assert not recorded.spans()
            assert [chunk async for chunk in result]

    asyncio.run(main())
    assert_call_recorded(recorded.one(), server, api, mode)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("mode", ["plain", "stream"])
@pytest.mark.parametrize("as_on_the_wire", [False, True])
def test_dicts_read_as_objects_do(server, recorded, api, mode, as_on_the_wire):
    send = sender(server, api, mode)

    def dumped(reply):
        return reply.model_dump(mode="json", by_alias=as_on_the_wire, exclude_none=as_on_the_wire)

    def plain(**request):
        return dumped(send(**request))

    def streamed(**request):
        yield from map(dumped, send(**request))

    list(trace_step(kind="model")(plain if mode == "plain" else streamed)(**request_for(api, mode)))
    assert_call_recorded(recorded.one(), server, api, mode)


@pytest.mark.parametrize("api", APIS[:3])
def test_a_generator_may_pass_on_a_managers_events(server, recorded, api):
    @trace_step(kind="model")
    def ask():
        with sender(server, api, "manager")(**request_for(api, "manager")) as stream:
            yield from stream

    list(ask())
    assert_reply_recorded(recorded.attributes(), server, api)


@pytest.mark.parametrize("api", APIS[:3])
@pytest.mark.parametrize("mode", ["plain", "stream"])
@pytest.mark.parametrize("access", ["with_raw_response", "with_streaming_response"])
def test_raw_responses_keep_their_methods_and_are_counted(server, recorded, api, mode, access):
    def use(response):
        assert response.status_code == 200 and response.headers["content-type"]
        assert response.parse() is response.parse()
        list(response.parse())

    result = model_step(getattr(resource_of(server, api), access).create)(**request_for(api, mode))
    if access == "with_raw_response":
        use(result)
    else:
        with result as response:
            use(response)
    assert_reply_recorded(recorded.attributes(), server, api)


@pytest.mark.parametrize("api", APIS[:3])
@pytest.mark.parametrize("mode", ["plain", "stream"])
@pytest.mark.parametrize("reader", ["iter_lines", "iter_text", "iter_bytes", "read"])
def test_a_body_read_unparsed_is_counted(server, recorded, api, mode, reader):
    with model_step(resource_of(server, api).with_streaming_response.create)(
        **request_for(api, mode)
    ) as response:
        assert list(getattr(response, reader)(*([7] if reader == "iter_bytes" else [])))
    assert_reply_recorded(recorded.attributes(), server, api)


@pytest.mark.parametrize("reader", ["iter_lines", "parse"])
def test_an_asynchronous_streaming_response_is_counted(server, recorded, reader):
    async def main():
        ask = model_step(resource_of(server, "chat", True).with_streaming_response.create)
        async with ask(**request_for("chat", "stream")) as response:
            pieces = await response.parse() if reader == "parse" else response.iter_lines()
            assert [piece async for piece in pieces]

    asyncio.run(main())
    assert_reply_recorded(recorded.attributes(), server, "chat")


def test_a_stream_that_reports_no_usage_has_none_and_its_request_is_not_altered(server, recorded):
    list(model_step(sender(server, "chat"))(model="scripted", messages=[QUESTION], stream=True))
    assert "stream_options" not in server.requests[0].body
    assert not set(COUNTS) & set(recorded.attributes())
    assert recorded.attributes()[names.FINISH_REASONS] == ["tool_calls"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("finish", ["stop", "length", "content_filter"])
def test_finish_reasons_have_one_vocabulary(server, recorded, api, finish):
    server.play([Reply("Well", finish=finish)] * 2)
    model_step(sender(server, api))(**request_for(api))
    list(model_step(sender(server, api, "stream"))(**request_for(api, "stream")))
    assert [span["attributes"][names.FINISH_REASONS] for span in recorded.spans()] == [[finish]] * 2


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_is_closed_keeps_what_came(server, recorded, api):
    server.play([Reply("one two three four five six seven eight nine ten")])
    stream = model_step(sender(server, api, "stream"))(**request_for(api, "stream"))
    for _ in range(6):
        next(stream)
    stream.close()
    span = recorded.one()
    assert (span["status"], span["attributes"][names.ENDING]) == ("unset", "closed_early")
    assert names.FINISH_REASONS not in span["attributes"]
    [message] = json.loads(span["attributes"][names.OUTPUT_MESSAGES])
    assert message["parts"][0]["content"].startswith("one two ") and "nine" not in str(message)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_breaks_fails_its_step(server, recorded, api):
    server.play([replace(REPLY, fail_after=6)])
    stream = model_step(sender(server, api, "stream"))(**request_for(api, "stream"))
    with pytest.raises(Exception, match="The stream broke") as raised:
        list(stream)
    assert recorded.one()["status"] == "error"
    assert recorded.attributes()[names.ERROR_TYPE].endswith(type(raised.value).__name__)
    assert "Two " in recorded.attributes()[names.OUTPUT_MESSAGES]


def test_a_manager_whose_request_is_refused_fails_its_step(server, recorded):
    server.play([Reply(status=429)])
    manager = model_step(sender(server, "chat", "manager"))(**request_for("chat", "manager"))
    with pytest.raises(openai.RateLimitError), manager:
        pass
    assert recorded.one()["status"] == "error"


def test_time_to_first_chunk_counts_from_the_call(server, recorded):
    server.play([Reply("one two three", delay=0.1, chunk_delay=0.02)])
    list(model_step(sender(server, "chat"))(**request_for("chat", "stream")))
    span = recorded.one()
    seconds = (span["end_time_unix_nano"] - span["start_time_unix_nano"]) / 1e9
    assert 0.1 <= span["attributes"][names.TIME_TO_FIRST_CHUNK] < seconds


def test_usage_survives_a_stream_too_long_to_keep(server, recorded):
    server.play([replace(REPLY, text="word " * 300)])
    send = sender(server, "chat")
    list(trace_step(kind="model", max_value_bytes=2000)(lambda: send(**request_for("chat", "stream")))())
    assert usage_in(recorded.attributes()) == server.usage()


@pytest.mark.parametrize("api", APIS)
def test_secrets_that_arrive_in_pieces_are_masked(server, recorded, api):
    key, password = "sk-" + "proj-" + "Zq8Lm2Xv7Rt4Yb1Nc6Wd3Hf9Jg5Kp0Sa" * 2, "correcthorsebattery"
    server.play([Reply(f"Use {key} now.", [ToolCall("login", {"password": password})])])
    list(model_step(sender(server, api, "stream"))(**request_for(api, "stream")))
    journal = recorded.text()
    assert "login" in journal
    assert not [piece for piece in (key[8:16], key[-8:], "correct", "horse") if piece in journal]


@pytest.mark.parametrize("texts", [1, 100])
def test_openai_embeddings(server, recorded, texts):
    model_step(server.openai().embeddings.create)(model="embed", input=["a text"] * texts, dimensions=1536)
    attributes = recorded.attributes("embeddings embed")
    assert attributes[names.EMBEDDING_DIMENSIONS] == 1536
    assert usage_in(attributes) == server.usage()
    assert names.OUTPUT_TOKENS not in attributes and names.OUTPUT_MESSAGES not in attributes


def test_gemini_embeddings_report_no_usage(server, recorded):
    client = server.gemini()
    model_step(client.models.embed_content)(model="embed", contents="a text")
    attributes = recorded.attributes("embeddings embed")
    assert attributes[names.EMBEDDING_DIMENSIONS] == 8
    assert not set(COUNTS) & set(attributes)


def test_a_gemini_stream_that_runs_tools_itself_adds_up_its_requests(server, recorded):
    def get_weather(city: str) -> str:
        return "snow"

    from google.genai import types

    server.play([Reply(tool_calls=[ToolCall("get_weather", OSLO)]), "It snows."])
    config = types.GenerateContentConfig(tools=[get_weather], temperature=0, system_instruction="Be brief.")
    list(model_step(sender(server, "gemini", "stream"))(model="scripted", contents="Rain?", config=config))
    attributes = recorded.attributes()
    assert len(server.requests) == 2
    assert usage_in(attributes) == server.usage()
    assert attributes["gen_ai.request.temperature"] == 0
    assert json.loads(attributes[names.TOOL_DEFINITIONS]) == [{"type": "function", "name": "get_weather"}]


def test_a_reply_put_back_in_the_history_reads_as_it_did_when_it_came(server, recorded):
    @trace_step(kind="model")
    def ask(history):
        return sender(server, "responses")(model="scripted", input=history, instructions="Be brief.")

    ask([QUESTION, *ask([QUESTION]).output])
    first, second = (span["attributes"] for span in recorded.spans("chat scripted-2027"))
    assert json.loads(second[names.INPUT_MESSAGES])[1:] == json.loads(first[names.OUTPUT_MESSAGES])
    assert "Be brief." in first[names.SYSTEM_INSTRUCTIONS]  # the reply repeats them


@pytest.mark.parametrize("method", ["invoke", "stream"])
def test_langchain_messages(server, recorded, method):
    from langchain_core.messages import HumanMessage
    from langchain_openai import ChatOpenAI

    server.play([replace(REPLY, reasoning="")])
    model = ChatOpenAI(model="scripted", base_url=server.openai_url, api_key="scripted", stream_usage=True)
    list(model_step(getattr(model, method))(input=[("system", "Be brief."), HumanMessage("Rain?")]))
    attributes = recorded.attributes()
    assert usage_in(attributes) == server.usage()
    assert attributes[names.FINISH_REASONS] == ["tool_calls"]
    assert [message["role"] for message in json.loads(attributes[names.INPUT_MESSAGES])] == ["system", "user"]
    [message] = json.loads(attributes[names.OUTPUT_MESSAGES])
    said = [part.get("content") or part["arguments"] for part in message["parts"]]
    assert said == [TEXT, {"city": "臺北"}, {"city": "Paris"}]
