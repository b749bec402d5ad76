"""One conversation, as each SDK is asked it."""

import json

from tests.support.model_server import Reply, Tokens, ToolCall

TEXT = "Let me look that up for 臺北 and Paris."
REPLY = Reply(
    TEXT,
    [
        ToolCall("get_weather", {"city": "臺北"}, "call_a"),
        ToolCall("get_weather", {"city": "Paris"}, "call_b"),
    ],
    reasoning="Two cities, so two calls.",
    usage=Tokens(1200, 90, cache_read_tokens=800, cache_write_tokens=100, reasoning_tokens=40),
    finish="tool_calls",
    model="scripted-2027",
)

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "get_weather", "description": "Today's weather."}
QUESTION = {"role": "user", "content": "Rain?"}
OSLO = {"city": "Oslo"}

REQUESTS = {
    "chat": {
        "messages": [
            QUESTION,
            {
                "role": "assistant",
                "tool_calls": [
                    {
                        "id": "c1",
                        "type": "function",
                        "function": {"name": "get_weather", "arguments": json.dumps(OSLO)},
                    }
                ],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "snow"},
        ],
        "tools": [{"type": "function", "function": {**TOOL, "parameters": SCHEMA, "strict": True}}],
        "max_completion_tokens": 500,
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            QUESTION,
            {"type": "function_call", "call_id": "c1", "name": "get_weather", "arguments": json.dumps(OSLO)},
            {"type": "function_call_output", "call_id": "c1", "output": "snow"},
        ],
        "tools": [{"type": "function", **TOOL, "parameters": SCHEMA}],
        "max_output_tokens": 500,
    },
    "anthropic": {
        "system": "Be brief.",
        "messages": [
            QUESTION,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c1", "name": "get_weather", "input": OSLO}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "snow"}]},
        ],
        "tools": [{**TOOL, "input_schema": SCHEMA}],
        "max_tokens": 500,
    },
    "gemini": {
        "contents": [
            {"role": "user", "parts": [{"text": "Rain?"}]},
            {
                "role": "model",
                "parts": [{"function_call": {"id": "c1", "name": "get_weather", "args": OSLO}}],
            },
            {
                "role": "user",
                "parts": [
                    {"function_response": {"id": "c1", "name": "get_weather", "response": {"sky": "snow"}}}
                ],
            },
        ],
        "config": {
            "system_instruction": "Be brief.",
            "tools": [{"function_declarations": [{**TOOL, "parameters_json_schema": SCHEMA}]}],
            "max_output_tokens": 500,
        },
    },
}
WITH_USAGE = {"stream_options": {"include_usage": True}}


def request_for(api, mode="plain"):
    streamed = {"stream": True} if mode == "stream" and api != "gemini" else {}
    usage = WITH_USAGE if api == "chat" and mode != "plain" else {}
    return {"model": "scripted", **REQUESTS[api], **streamed, **usage}


def resource_of(server, api, asynchronous=False):
    if api == "anthropic":
        return server.anthropic(asynchronous).messages
    client = server.openai(asynchronous)
    return client.chat.completions if api == "chat" else client.responses


def sender(server, api, mode="plain", asynchronous=False):
    """The SDK's method. `mode` is plain, stream or manager."""
    if api != "gemini":
        resource = resource_of(server, api, asynchronous)
        return resource.stream if mode == "manager" else resource.create
    client = server.gemini()
    name = "generate_content" if mode == "plain" else "generate_content_stream"
    return lambda **request: getattr((client.aio if asynchronous else client).models, name)(**request)
