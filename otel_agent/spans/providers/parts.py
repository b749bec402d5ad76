"""A message's content, from any provider's blocks to the parts of the GenAI conventions."""

from collections.abc import Callable
from typing import Any

import msgspec

from otel_agent.spans.providers.shapes import Object, as_object, as_text, first, objects_in, present


def read_parts(content: object) -> list[Object]:
    """Read a text, a block or a list of those. A block of an unknown type is kept as it is."""
    if isinstance(content, str):
        return [text_part(content)] if content else []
    parts = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            parts.append(text_part(block))
        elif isinstance(block, dict):
            kind = block.get("type")
            part = _READERS.get(kind, _other)(block) if isinstance(kind, str) else _gemini(block)
            if part is not None:
                parts.append(part)
    return parts


def text_part(text: object, kind: str = "text") -> Object:
    return {"type": kind, "content": text}


def tool_call_part(call: Object) -> Object:
    """Read a call in the shape of any provider, or of LangChain."""
    asked = as_object(call.get("function") or call.get("custom")) or call
    return {
        "type": "tool_call",
        "id": first(call, "call_id", "id"),
        "name": asked.get("name"),
        "arguments": _parsed(first(asked, "arguments", "input", "args")),
    }


def tool_result_part(call_id: object, response: object) -> Object:
    return {"type": "tool_call_response", "id": call_id, "response": response}


def _parsed(arguments: object) -> Any:
    """Arguments that a model wrote as broken JSON stay as it wrote them."""
    if not isinstance(arguments, str):
        return arguments
    try:
        return msgspec.json.decode(arguments)
    except (ValueError, RecursionError):
        return arguments


def _text(block: Object) -> Object | None:
    text = first(block, "text", "content", "refusal")
    return text_part(text) if text else None


def _reasoning(block: Object) -> Object | None:
    text = as_text(first(block, "thinking", "reasoning", "text", "content"))
    if text is None:
        passages = objects_in(block.get("content")) or objects_in(block.get("summary"))
        text = "\n\n".join(as_text(passage.get("text")) or "" for passage in passages)
    return text_part(text, "reasoning") if text else None


def _tool_result(block: Object) -> Object:
    return tool_result_part(first(block, "tool_use_id", "call_id"), first(block, "content", "output"))


def _media(modality: str | None, source: Object) -> Object:
    mime_type = as_text(first(source, "mime_type", "mimeType", "media_type"))
    if modality is None:
        family = (mime_type or "").partition("/")[0]
        modality = family if family in ("image", "audio", "video") else "document"
    described = present({"modality": modality, "mime_type": mime_type})
    if file_id := source.get("file_id"):
        return {"type": "file", **described, "file_id": file_id}
    address = as_text(first(source, "url", "image_url", "file_url", "file_uri", "fileUri"))
    # Captured values hold a "[media ...]" note where a data URL was.
    if address and not address.startswith(("data:", "[")):
        return {"type": "uri", **described, "uri": address}
    return {"type": "blob", **described, "content": address or first(source, "data", "file_data", "base64")}


def _media_reader(modality: str) -> Callable[[Object], Object]:
    def read(block: Object) -> Object:
        if block["type"] == "file" and "modality" in block:  # already a part of the conventions
            return block
        return _media(modality, as_object(block.get("source") or block.get(block["type"])) or block)

    return read


def _other(block: Object) -> Object:
    """Tools that the provider runs itself have a type each, such as `web_search_call`."""
    kind = block["type"]
    if kind in ("server_tool_call", "server_tool_call_response"):
        return block
    if kind.endswith(("_tool_use", "_call")):
        name = block.get("name") or kind.removesuffix("_call")
        return {
            "type": "server_tool_call",
            "id": block.get("id"),
            "name": name,
            "server_tool_call": present(block),
        }
    if kind.endswith("_tool_result"):
        call_id = block.get("tool_use_id")
        return {
            "type": "server_tool_call_response",
            "id": call_id,
            "server_tool_call_response": present(block),
        }
    return present(block)


def _gemini(part: Object) -> Object | None:
    if (text := part.get("text")) is not None:
        return text_part(text, "reasoning" if part.get("thought") else "text") if text else None
    if call := as_object(first(part, "function_call", "functionCall")):
        return tool_call_part(call)
    if result := as_object(first(part, "function_response", "functionResponse")):
        return tool_result_part(result.get("id"), result.get("response"))
    if media := as_object(first(part, "inline_data", "inlineData", "file_data", "fileData")):
        return _media(None, media)
    fields = present(part)
    return {**fields, "type": next(iter(fields))} if fields else None


_READERS: dict[str, Callable[[Object], Object | None]] = {
    **dict.fromkeys(("text", "input_text", "output_text", "refusal"), _text),
    **dict.fromkeys(("thinking", "reasoning", "redacted_thinking"), _reasoning),
    **dict.fromkeys(("tool_call", "tool_use", "function_call", "custom_tool_call"), tool_call_part),
    **dict.fromkeys(("tool_result", "function_call_output", "custom_tool_call_output"), _tool_result),
    **dict.fromkeys(("image", "image_url", "input_image"), _media_reader("image")),
    **dict.fromkeys(("audio", "input_audio"), _media_reader("audio")),
    **dict.fromkeys(("document", "file", "input_file"), _media_reader("document")),
}
