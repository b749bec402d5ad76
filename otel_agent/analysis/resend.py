"""A recorded model call as a request that its provider would take again."""

from typing import Any, NamedTuple

import msgspec

from otel_agent.spans import names
from otel_agent.spans.providers.messages import read_messages
from otel_agent.spans.providers.requests import read_tools
from otel_agent.spans.providers.shapes import Object, as_string, objects_in, present
from otel_agent.spans.record import Span
from otel_agent.spans.step import Content

_CONVERTED = ("text", "uri", "tool_call", "tool_call_response")
_HISTORY_KEYS = ("messages", "contents", "input")
_PROVIDER_KEYS = (names.PROVIDER, "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider")
_MODEL_KEYS = (
    names.REQUEST_MODEL,
    "llm.model_name",
    "ai.model.id",
    "langfuse.observation.model.name",
    names.RESPONSE_MODEL,
)


class Resendable(NamedTuple):
    body: Object
    history_key: str
    left_out: list[str]  # the types of part that the conversion could not carry over

    @property
    def system_is_apart(self) -> bool:
        return any(self.body.get(key) for key in ("system", "systemInstruction"))


def request_of(span: Span, content: Content) -> Resendable | None:
    """None if no messages were recorded.

    The history is the step's own argument, where that holds it in a provider's shape. Otherwise it is
    converted from the conventions' messages: for Anthropic, for Gemini, or else for Chat Completions.
    """
    if not content.input_messages:
        return None
    provider = next(
        (str(span.attributes[key]).lower() for key in _PROVIDER_KEYS if key in span.attributes), ""
    )
    given = _given_history(span, content.input_messages)
    shape = _shape_of(given, provider)
    system = [message for message in content.input_messages if message.get("role") == "system"]
    spoken = [message for message in content.input_messages if message.get("role") != "system"]
    tools = read_tools(content.tools_offered) or []
    model = next((span.attributes[key] for key in _MODEL_KEYS if key in span.attributes), None)
    limit = span.attributes.get("gen_ai.request.max_tokens")
    functions = [
        present({key: tool.get(key) for key in ("name", "description", "parameters")}) for tool in tools
    ]
    system_text = "\n\n".join(_text(message) for message in system) or None
    types = {str(part.get("type")) for message in spoken for part in objects_in(message.get("parts"))}
    left_out = [] if given else sorted(types.difference(_CONVERTED))
    if shape == "anthropic":
        body = {
            "model": model,
            "max_tokens": limit,
            "system": system_text,
            "messages": given or [_anthropic(message) for message in spoken],
            "tools": [_anthropic_tool(function) for function in functions] or None,
        }
        return Resendable(present(body), "messages", left_out)
    if shape == "gemini":
        body = {
            "model": model,
            "systemInstruction": system_text and {"parts": [{"text": system_text}]},
            "contents": given or _gemini(spoken),
            "tools": [{"functionDeclarations": functions}] if functions else None,
        }
        return Resendable(present(body), "contents", left_out)
    # OpenAI's two APIs take the system prompt as a message, so it joins a history that lacks it.
    if given and system_text and not any(item.get("role") in ("system", "developer") for item in given):
        given = [{"role": "system", "content": system_text}, *given]
    if shape == "responses":
        offered = [{"type": "function", **function} for function in functions]
        return Resendable(
            present({"model": model, "input": given, "tools": offered or None}), "input", left_out
        )
    history = given or [sent for message in content.input_messages for sent in _openai(message)]
    offered = [{"type": "function", "function": function} for function in functions]
    return Resendable(
        present({"model": model, "messages": history, "tools": offered or None}), "messages", left_out
    )


def _given_history(span: Span, seen: list[Object]) -> list[Object] | None:
    """The argument that held all of the messages, if it is in a provider's own shape."""
    try:
        arguments = msgspec.json.decode(span.attributes.get(names.INPUT, ""), type=dict[str, Any])
    except (msgspec.DecodeError, TypeError, RecursionError):
        return None
    candidates = [*arguments.values()]
    candidates += [group.get(key) for group in objects_in(candidates) for key in _HISTORY_KEYS]
    for history in candidates:
        if isinstance(history, list) and history and all(map(_is_providers, history)):
            roles = [
                message["role"] for message in read_messages(history) or () if message["role"] != "system"
            ]
            if roles == [message.get("role") for message in seen if message.get("role") != "system"]:
                return [_without_unset(item) for item in history]
    return None


def _is_providers(item: object) -> bool:
    """Not a LangChain message, and not one of the conventions' own."""
    if not isinstance(item, dict) or any("type" in part for part in objects_in(item.get("parts"))):
        return False
    return "role" in item or str(item.get("type")).endswith(("_call", "_call_output", "reasoning"))


def _without_unset(item: Object) -> Object:
    """An SDK's reply object, appended to the history, was recorded with every field that it leaves unset."""
    kept = {
        key: value
        for key, value in item.items()
        if value is not None or (key == "content" and "role" in item)
    }
    for key in ("content", "parts"):
        if isinstance(kept.get(key), list):
            kept[key] = [present(block) if isinstance(block, dict) else block for block in kept[key]]
    return kept


def _shape_of(given: list[Object] | None, provider: str) -> str:
    if given is None:
        is_gemini = any(name in provider for name in ("gemini", "gcp", "google", "vertex"))
        return "anthropic" if "anthropic" in provider else "gemini" if is_gemini else "chat"
    if any("parts" in item for item in given):
        return "gemini"
    blocks = {str(block.get("type")) for item in given for block in objects_in(item.get("content"))}
    if any("role" not in item for item in given) or blocks & {"input_text", "output_text"}:
        return "responses"
    return "anthropic" if "anthropic" in provider or blocks & {"tool_use", "tool_result"} else "chat"


def _parts(message: Object, *kinds: str) -> list[Object]:
    return [part for part in objects_in(message.get("parts")) if part.get("type") in kinds]


def _text(message: Object) -> str:
    return "\n".join(as_string(part.get("content")) for part in _parts(message, "text"))


def _as_arguments(part: Object) -> Object:
    arguments = part.get("arguments")
    return arguments if isinstance(arguments, dict) else {}


def _openai(message: Object) -> list[Object]:
    """Each tool result is a message of its own."""
    sent: list[Object] = [
        {"role": "tool", "tool_call_id": part.get("id"), "content": as_string(part.get("response"))}
        for part in _parts(message, "tool_call_response")
    ]
    calls = [
        {
            "id": part.get("id"),
            "type": "function",
            "function": {"name": part.get("name"), "arguments": as_string(part.get("arguments") or {})},
        }
        for part in _parts(message, "tool_call")
    ]
    text: Any = _text(message)
    if images := [
        {"type": "image_url", "image_url": {"url": part.get("uri")}} for part in _parts(message, "uri")
    ]:
        text = [*([{"type": "text", "text": text}] if text else []), *images]
    if calls:
        sent.append({"role": "assistant", "content": text or None, "tool_calls": calls})
    elif text or not sent:
        role = message.get("role")
        sent.append(
            present(
                {"role": "user" if role == "tool" else role, "content": text, "name": message.get("name")}
            )
        )
    return sent


def _anthropic(message: Object) -> Object:
    blocks: list[Object] = []
    for part in _parts(message, *_CONVERTED):
        match part["type"]:
            case "text":
                blocks.append({"type": "text", "text": as_string(part.get("content"))})
            case "uri":
                kind = "document" if part.get("modality") == "document" else "image"
                blocks.append({"type": kind, "source": {"type": "url", "url": part.get("uri")}})
            case "tool_call":
                blocks.append(
                    {
                        "type": "tool_use",
                        "id": part.get("id"),
                        "name": part.get("name"),
                        "input": _as_arguments(part),
                    }
                )
            case _:
                blocks.append(
                    {
                        "type": "tool_result",
                        "tool_use_id": part.get("id"),
                        "content": as_string(part.get("response")),
                    }
                )
    return {"role": "assistant" if message.get("role") == "assistant" else "user", "content": blocks}


def _anthropic_tool(function: Object) -> Object:
    schema = function.get("parameters", {"type": "object"})
    return present(
        {"name": function.get("name"), "description": function.get("description"), "input_schema": schema}
    )


def _gemini(messages: list[Object]) -> list[Object]:
    """Gemini wants each result named for its function, which the conventions say only on the call."""
    contents = []
    waiting: list[Object] = []
    for message in messages:
        parts: list[Object] = []
        for part in _parts(message, *_CONVERTED):
            match part["type"]:
                case "text":
                    parts.append({"text": as_string(part.get("content"))})
                case "uri":
                    parts.append(
                        {"fileData": present({"fileUri": part.get("uri"), "mimeType": part.get("mime_type")})}
                    )
                case "tool_call":
                    waiting.append(part)
                    parts.append({"functionCall": {"name": part.get("name"), "args": _as_arguments(part)}})
                case _:
                    call = next((call for call in waiting if call.get("id") == part.get("id")), None)
                    if call is not None:
                        waiting.remove(call)
                    result = part.get("response")
                    response = result if isinstance(result, dict) else {"result": result}
                    parts.append(
                        {"functionResponse": {"name": (call or part).get("name"), "response": response}}
                    )
        contents.append({"role": "model" if message.get("role") == "assistant" else "user", "parts": parts})
    return contents
