"""From a span to its payloads, parsed and in one shape, for a person to read."""

from typing import Any

from otel_agent.spans import names
from otel_agent.spans.dialects.flat_messages import flat_list, flat_messages
from otel_agent.spans.dialects.framework_parts import with_usual_parts
from otel_agent.spans.dialects.kinds import role_of
from otel_agent.spans.dialects.steps import error_of
from otel_agent.spans.dialects.translation import translated
from otel_agent.spans.dialects.values import arguments_of, as_text, count, decoded, label, parsed, result_of
from otel_agent.spans.dialects.vocabulary import KNOWN, Keys, keys_among
from otel_agent.spans.providers.messages import read_messages
from otel_agent.spans.providers.parts import read_parts
from otel_agent.spans.providers.replies import read_reply
from otel_agent.spans.providers.requests import read_request, read_tools
from otel_agent.spans.providers.shapes import Object, as_list, as_object, objects_in
from otel_agent.spans.record import Attributes, Span
from otel_agent.spans.step import Content, LogLine, Turn


def read_content(span: Span) -> Content:
    """Never raises for a valid record. A value that is not the JSON it should be is given as text."""
    attributes = translated(span)
    keys = keys_among(KNOWN.intersection(attributes))
    role = role_of(span.name, attributes, keys)
    given, result = attributes.get(keys.input), attributes.get(keys.output)
    if span.scope and span.scope.name == names.SCOPE:
        content = Content(decoded(given), decoded(result))
    else:
        content = Content(arguments_of(given), result_of(result))
    if role == "retrieval" and content.output is None:
        content.output = flat_list(attributes, "retrieval.documents") or None
    if role in ("model", "agent", "workflow"):
        _read_conversation(content, attributes, keys, is_model=role == "model")
    _, content.error_message, content.traceback = error_of(span)
    content.logs = [
        LogLine(
            event.time_unix_nano,
            as_text(event.attributes.get(names.LOG_LEVEL, "")),
            as_text(event.attributes.get(names.LOG_LOGGER, "")),
            as_text(event.attributes.get(names.LOG_MESSAGE, "")),
        )
        for event in span.events
        if event.name == names.LOG_EVENT
    ]
    if sender := label(attributes.get(names.TURN_SENDER)):
        content.turn = Turn(
            sender,
            label(attributes.get(names.TURN_RECIPIENT)) or "",
            count(attributes.get(names.TURN_ROUND)) or 0,
            attributes.get(names.TURN_IS_FUNCTION_CALL) is True,
        )
    content.cut = bool(attributes.get(names.CUT))
    return content


def _read_conversation(content: Content, attributes: Attributes, keys: Keys, is_model: bool) -> None:
    get = attributes.get
    asked = _messages(get(keys.input_messages)) or _flat(attributes, "llm.input_messages", "gen_ai.prompt")
    answered = _vercel_reply(attributes) or _messages(get(keys.output_messages), "assistant")
    answered = answered or _flat(attributes, "llm.output_messages", "gen_ai.completion")
    system = read_parts(parsed(get(keys.system)))
    tools = read_tools(_offered(attributes, keys))
    if is_model:
        request = read_request(_request_body(content.input))
        if not asked:
            asked, system = request.messages or [], system or request.system or []
        tools = tools or request.tools
        if not answered and content.output not in (None, ""):
            reply = read_reply(_reply_body(content.output))
            answered = reply.messages if reply else _messages(content.output, "assistant")
    else:
        history = _messages(get("pydantic_ai.all_messages"))
        if content.input is None:
            content.input = _last_text(asked or history, "user")
        if content.output is None:
            content.output = _last_text(answered or history, "assistant")
    if system and asked and asked[0]["role"] != "system":
        asked.insert(0, {"role": "system", "parts": system})
    content.input_messages, content.output_messages, content.tools_offered = asked, answered, tools or []


def _request_body(given: Any) -> Object:
    if type(given) is not dict:
        return {"input": given}
    batch = as_list(given.get("messages"))
    # LangChain's callbacks are given a batch of one history.
    is_batch = len(batch) == 1 and objects_in(batch[0])
    return {**given, "messages": batch[0]} if is_batch else given


def _reply_body(result: Any) -> Any:
    for batch in as_list(as_object(result).get("generations")):  # LangChain's LLMResult
        for generation in objects_in(batch):
            message = as_object(generation.get("message"))
            return message.get("kwargs", message)
    return result


def _messages(value: Any, role_of_text: str = "user") -> list[Object]:
    value = parsed(value)
    if type(value) is str:
        return [{"role": role_of_text, "parts": read_parts(value)}] if value else []
    return (
        read_messages([with_usual_parts(item) for item in (value if type(value) is list else [value])]) or []
    )


def _flat(attributes: Attributes, *prefixes: str) -> list[Object]:
    for prefix in prefixes:
        if messages := read_messages(flat_messages(attributes, prefix)):
            return messages
    return []


def _vercel_reply(attributes: Attributes) -> list[Object]:
    """Vercel's own names give a reply's text and its tool calls apart."""
    calls = [
        {**as_object(call), "type": "tool-call"}
        for call in as_list(parsed(attributes.get("ai.response.toolCalls")))
    ]
    text = {"type": "text", "text": attributes.get("ai.response.text")}
    return _messages({"role": "assistant", "content": [text, *calls]}) if calls else []


def _offered(attributes: Attributes, keys: Keys) -> list[Any]:
    listed = as_list(parsed(attributes.get(keys.tools_offered)))
    listed = listed or [tool.get("json_schema") for tool in flat_list(attributes, "llm.tools")]
    tools = [parsed(tool) for tool in listed or flat_list(attributes, "llm.request.functions")]
    return [
        {**tool, "parameters": tool["inputSchema"]} if "inputSchema" in as_object(tool) else tool
        for tool in tools
    ]


def _last_text(messages: list[Object], role: str) -> str | None:
    for message in reversed(messages):
        texts = [part.get("content") for part in message["parts"] if part["type"] == "text"]
        if message["role"] == role and texts:
            return "\n".join(map(as_text, texts))
    return None
