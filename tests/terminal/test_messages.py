"""`show --messages` and `--request` print what the provider was sent."""

import pytest

import otel_agent
from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.spans.record import Span
from tests.support import corpus
from tests.support.model_server import ModelServer, Reply, ToolCall
from tests.support.terminal import cli

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
SCRIPT = [Reply(tool_calls=[ToolCall("get_weather", {"city": "臺北"})]), "Rain.", "Again."]


@pytest.fixture
def server():
    with ModelServer(SCRIPT) as server:
        yield server


def test_openai_chat_with_a_reply_object_in_the_history(server):
    create = otel_agent.trace_step(kind="model")(server.openai().chat.completions.create)
    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
    history = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Umbrella?"}]
    with otel_agent.step("assistant", kind="agent"):
        asked = create(model="gpt-4o-mini", messages=history, tools=tools).choices[0].message
        history += [asked, {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "rain"}]
        create(model="gpt-4o-mini", messages=history, tools=tools)

    sent = server.requests[1].body
    sent["messages"][2] = {
        key: value for key, value in sent["messages"][2].items() if value is not None or key == "content"
    }
    assert cli("show", "--messages", 2).json == sent["messages"]
    server.openai().chat.completions.create(**cli("show", "--request", 2).json)
    assert server.requests[2].body == sent


def test_anthropic_keeps_its_system_prompt_apart(server):
    client = server.anthropic()
    tools = [{"name": "get_weather", "input_schema": SCHEMA}]

    @otel_agent.trace_step(kind="model")
    def ask(messages, **settings):
        return client.messages.create(messages=messages, **settings)

    settings = {"model": "claude-sonnet-4-5", "max_tokens": 99, "system": "Be brief.", "tools": tools}
    history = [{"role": "user", "content": "Umbrella?"}]
    with otel_agent.step("assistant", kind="agent"):
        blocks = ask(history, **settings).content
        result = {"type": "tool_result", "tool_use_id": blocks[0].id, "content": "rain"}
        history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
        ask(history, **settings)

    assert "--request 2" in cli("show", "--messages", 2).err
    client.messages.create(**cli("show", "--request", 2).json)
    assert server.requests[2].body == server.requests[1].body


def test_the_responses_api_keeps_its_items(server):
    create = otel_agent.trace_step(kind="model")(server.openai().responses.create)
    history = [{"role": "user", "content": "Umbrella?"}]
    with otel_agent.step("assistant", kind="agent"):
        (call,) = create(model="gpt-4o-mini", input=history).output
        history += [call, {"type": "function_call_output", "call_id": call.call_id, "output": "rain"}]
        create(model="gpt-4o-mini", input=history)
    server.openai().responses.create(**cli("show", "--request", 2).json)
    assert server.requests[2].body == server.requests[1].body


def test_gemini_keeps_its_contents(server):
    client = server.gemini()
    generate = otel_agent.trace_step(kind="model")(client.models.generate_content)
    history = [{"role": "user", "parts": [{"text": "Umbrella?"}]}]
    with otel_agent.step("assistant", kind="agent"):
        asked = generate(model="gemini-2.5-flash", contents=history).candidates[0].content
        result = {"function_response": {"name": "get_weather", "response": {"sky": "rain"}}}
        history += [asked, {"role": "user", "parts": [result]}]
        generate(model="gemini-2.5-flash", contents=history)
    client.models.generate_content(model="gemini-2.5-flash", contents=cli("show", "--messages", 2).json)
    assert server.requests[2].messages == server.requests[1].messages


def test_a_prompt_becomes_a_message_and_masks_are_pointed_out():
    @otel_agent.trace_step(kind="model", model="gpt-4o-mini")
    def ask(prompt, system):
        return "Done."

    ask("Write to ann@" + "corp.io", "Be brief.")
    printed = cli("show", "--messages", 1)
    assert [message["role"] for message in printed.json] == ["system", "user"]
    assert printed.json[1]["content"].startswith("Write to [masked:")
    assert "the model saw the real value" in printed.err


@pytest.mark.parametrize(
    "folder", ["pydantic-ai", "vercel-ai-v6", "langgraph-openinference-double", "anthropic-traceloop"]
)
def test_other_emitters_calls_and_results_pair_up(tmp_path, folder):
    (tmp_path / "runs.json").write_bytes(encode_json(corpus.spans(folder)))
    cli("import", tmp_path / "runs.json")
    last_call = [step for step in cli("show", "--json").json["steps"] if step["kind"] == "model"][-1]
    history = cli("show", "--messages", last_call["number"]).json
    if last_call["model"].startswith("claude"):
        blocks = [block for message in history for block in message["content"]]
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    else:
        calls = [call["id"] for message in history for call in message.get("tool_calls", ())]
        results = [message["tool_call_id"] for message in history if message["role"] == "tool"]
    assert calls == results
    assert calls and all(calls)


def test_conversion_for_gemini_names_results_and_says_what_it_left_out(tmp_path):
    call = {"type": "tool_call", "id": "c1", "name": "get_weather", "arguments": {"city": "臺北"}}
    messages = [
        {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}, call]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "rain"}]},
    ]
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": "gcp.gemini"}
    attributes["gen_ai.input.messages"] = messages
    span = Span(1, "a" * 32, "b" * 16, None, "chat", 1, 2, "unset", attributes, {})
    (tmp_path / "run.json").write_bytes(encode_json([span]))
    cli("import", tmp_path / "run.json")
    printed = cli("show", "--messages", 1)
    assert printed.json == [
        {"role": "model", "parts": [{"functionCall": {"name": "get_weather", "args": {"city": "臺北"}}}]},
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "get_weather", "response": {"result": "rain"}}}],
        },
    ]
    assert "left out: reasoning" in printed.err


def test_steps_without_messages_say_why(runs):
    assert "not a model call" in cli("show", runs["healthy"], "--messages", 2, status=2).err
    assert "were not recorded" in cli("show", runs["healthy"], "--messages", 1, status=2).err
