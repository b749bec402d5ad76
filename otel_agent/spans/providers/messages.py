"""Messages, from any provider's shape to that of the GenAI conventions: `{role, parts, name?}`."""

from otel_agent.spans.providers.parts import read_parts, text_part, tool_call_part, tool_result_part
from otel_agent.spans.providers.shapes import Object, as_object, as_text, first, objects_in

_ROLES = {
    **{role: role for role in ("system", "user", "assistant", "tool")},
    "developer": "system",
    "model": "assistant",
    "function": "tool",
    # LangChain's message types
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
}

# The Responses API lists these beside messages, with no role of their own.
_MODEL_ITEMS = ("reasoning", "_call")
_TOOL_ITEMS = "_call_output"


def read_messages(data: object) -> list[Object] | None:
    """Read a history, one message or a prompt. None if `data` is none of those.

    OpenAI (chat and Responses), Anthropic, Gemini, LangChain and the conventions' own shape are read.
    """
    messages: list[Object] = []
    after_fragment = False
    for item in data if isinstance(data, list) else [data]:
        if (message := read_message(item)) is not None:
            # The Responses API spreads one turn of the model over several items.
            fragment = message["role"] == "assistant" and _is_model_item(item)
            joins = message["role"] == "assistant" and (fragment or after_fragment)
        elif _is_gemini_part(item) or (isinstance(item, str) and item):
            message = {"role": "user", "parts": read_parts(item)}
            fragment, joins = True, after_fragment
        else:
            continue
        if joins and messages and messages[-1]["role"] == message["role"]:
            messages[-1]["parts"] += message["parts"]
        else:
            messages.append(message)
        after_fragment = fragment
    return messages or None


def read_message(item: object) -> Object | None:
    if not isinstance(item, dict):
        if isinstance(item, list) and len(item) == 2 and (role := _ROLES.get(as_text(item[0]) or "")):
            return {"role": role, "parts": read_parts(item[1])}  # LangChain's (role, content) pair
        return None
    named = item.get("role")
    content = item.get("content")
    if not isinstance(named, str):
        return _without_role(item)
    role = _ROLES.get(named, named)
    if len(item) == 2 and isinstance(content, str) and role != "tool":  # most messages
        return {"role": role, "parts": [{"type": "text", "content": content}]}
    return _message(role, item)


def _without_role(item: Object) -> Object | None:
    kind = as_text(item.get("type")) or ""
    if role := _ROLES.get(kind):
        return (
            _message(role, as_object(item.get("data")) or item)
            if "content" in item or "data" in item
            else None
        )
    if kind == "constructor":  # a LangChain message, serialised
        fields = as_object(item.get("kwargs"))
        role = _ROLES.get(as_text(fields.get("type")) or "")
        return _message(role, fields) if role else None
    if kind.endswith(_MODEL_ITEMS):
        return {"role": "assistant", "parts": read_parts(item)}
    if kind.endswith(_TOOL_ITEMS):
        return {"role": "tool", "parts": read_parts(item)}
    return _message("user", item) if isinstance(item.get("parts"), list) else None


def _message(role: str, item: Object) -> Object:
    if role == "tool" and "parts" not in item:
        parts = [tool_result_part(item.get("tool_call_id"), item.get("content"))]
    else:
        parts = read_parts(first(item, "parts", "content"))
        if role == "assistant":
            parts = _with_model_fields(parts, item)
        elif parts and all(part["type"] == "tool_call_response" for part in parts):
            role = "tool"  # Anthropic and Gemini send results as the user
    name = as_text(item.get("name"))
    return {"role": role, "parts": parts, "name": name} if name else {"role": role, "parts": parts}


def _with_model_fields(parts: list[Object], item: Object) -> list[Object]:
    """Add what Chat Completions and LangChain keep beside the content."""
    if reasoning := as_text(item.get("reasoning_content") or item.get("reasoning")):
        parts.insert(0, text_part(reasoning, "reasoning"))
    if said := as_text(item.get("refusal") or as_object(item.get("audio")).get("transcript")):
        parts.append(text_part(said))
    # LangChain lists a call both in the content and beside it.
    if not any(part["type"] == "tool_call" for part in parts):
        calls = objects_in(item.get("tool_calls")) + objects_in(item.get("invalid_tool_calls"))
        parts += map(tool_call_part, calls or objects_in([item.get("function_call")]))
    return parts


def _is_model_item(item: object) -> bool:
    return isinstance(item, dict) and (as_text(item.get("type")) or "").endswith(_MODEL_ITEMS)


def _is_gemini_part(item: object) -> bool:
    keys = (
        "text",
        "inline_data",
        "inlineData",
        "file_data",
        "fileData",
        "function_response",
        "functionResponse",
    )
    return isinstance(item, dict) and first(item, *keys) is not None
