"""Message parts in frameworks' own shapes, brought to shapes that `providers` reads."""

from typing import Any

from otel_agent.spans.dialects.values import parsed, result_of
from otel_agent.spans.providers.parts import tool_result_part
from otel_agent.spans.providers.shapes import Object, as_object, first


def with_usual_parts(message: Any) -> Any:
    if type(message) is not dict:
        return message
    key = "parts" if "parts" in message else "content"
    blocks = parsed(message.get(key))  # span events hold the list as JSON text
    if type(blocks) is not list or not blocks or not all(map(_is_block, blocks)):
        return message
    parts = [_usual(block) for block in blocks]
    if all(part.get("type") == "tool_call_response" for part in parts):
        return {"role": "tool", "parts": parts}
    return {**message, key: parts}


def _is_block(block: Any) -> bool:
    return type(block) is dict and not block.keys().isdisjoint(("type", "text", "toolUse", "toolResult"))


def _usual(block: Object) -> Object:
    kind = block.get("type")
    if kind == "tool-call":  # Vercel
        return _call(block.get("toolCallId"), block.get("toolName"), first(block, "input", "args"))
    if kind == "tool-result":
        output = first(block, "output", "result")
        return tool_result_part(block.get("toolCallId"), as_object(output).get("value", output))
    if kind == "tool_call_response" and "response" not in block:  # pydantic-ai
        return tool_result_part(block.get("id"), block.get("result"))
    if call := as_object(block.get("toolUse")):  # Bedrock, and so Strands
        return _call(call.get("toolUseId"), call.get("name"), call.get("input"))
    if result := as_object(block.get("toolResult")):
        return tool_result_part(result.get("toolUseId"), result_of(result.get("content")))
    return block


def _call(call_id: object, name: object, arguments: object) -> Object:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
