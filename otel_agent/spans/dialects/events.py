"""Content that older GenAI conventions put in span events."""

from typing import Any

from otel_agent.spans import names
from otel_agent.spans.dialects.values import parsed
from otel_agent.spans.record import Attributes, Event

_MESSAGE_ROLES = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
}
_CHOICE = "gen_ai.choice"


def with_event_content(attributes: Attributes, events: list[Event]) -> Attributes:
    """The attributes, with what the events hold added under the current conventions' names."""
    found: Attributes = {}
    asked: list[Attributes] = []
    answered: list[Attributes] = []
    for event in events:
        if event.name in _MESSAGE_ROLES:
            asked.append({"role": _MESSAGE_ROLES[event.name], **event.attributes})
        elif event.name == _CHOICE:
            answered.append(event.attributes)
        elif event.name.startswith("gen_ai."):
            found.update(event.attributes)
    if attributes.get(names.OPERATION) == "execute_tool":
        if asked:
            found[names.TOOL_ARGUMENTS] = asked[0].get("content")
        if answered:
            found[names.TOOL_RESULT] = answered[0].get("message")
    else:
        if asked:
            found[names.INPUT_MESSAGES] = asked
        if answered:
            found[names.OUTPUT_MESSAGES] = [_reply(choice) for choice in answered]
            found[names.FINISH_REASONS] = [choice.get("finish_reason") for choice in answered]
    return found | attributes if found else attributes


def _reply(choice: Attributes) -> Any:
    message = parsed(choice.get("message"))
    if type(message) is dict and message.keys() & {"content", "tool_calls"}:
        return {"role": "assistant", **message}
    return {"role": "assistant", "content": choice.get("message", choice.get("content"))}
