"""Facts that some emitters keep in events or under bare names, restated under the conventions' names."""

from typing import Any

from otel_agent.spans import names
from otel_agent.spans.dialects.values import parsed
from otel_agent.spans.providers.shapes import objects_in
from otel_agent.spans.record import Attributes, Span

_LOGFIRE_AGENTS = "logfire.openai_agents"

_MESSAGE_ROLES = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
}
_CHOICE = "gen_ai.choice"

# By the start of the span's name: its operation, and the conventions' name for each attribute.
_LOGFIRE_AGENT_SPANS = {
    "Function: ": (
        "execute_tool",
        {"name": names.TOOL_NAME, "input": names.TOOL_ARGUMENTS, "output": names.TOOL_RESULT},
    ),
    "Agent run: ": ("invoke_agent", {"name": names.AGENT_NAME}),
    "OpenAI Agents trace: ": ("invoke_workflow", {"name": "gen_ai.workflow.name"}),
    "Responses API ": ("chat", {"raw_input": names.INPUT_MESSAGES, "response": names.OUTPUT}),
    "Turn ": ("turn", {}),
}


def translated(span: Span) -> Attributes:
    """The span's attributes, with those facts added. The span is not changed."""
    attributes = span.attributes
    if span.scope and span.scope.name == _LOGFIRE_AGENTS:
        for start, (operation, renamed) in _LOGFIRE_AGENT_SPANS.items():
            if span.name.startswith(start):
                restated = {new: attributes[old] for old, new in renamed.items() if old in attributes}
                return {names.OPERATION: operation, **restated, **attributes}
    if span.events:
        events = [(event.name, event.attributes) for event in span.events]
    elif "events" in attributes:  # Logfire, and older pydantic-ai
        events = [(str(event.get("event.name")), event) for event in objects_in(parsed(attributes["events"]))]
    else:
        return attributes
    found = _event_content(events, is_tool=attributes.get(names.OPERATION) == "execute_tool")
    return found | attributes if found else attributes


def _event_content(events: list[tuple[str, Attributes]], is_tool: bool) -> Attributes:
    found: Attributes = {}
    asked: list[Attributes] = []
    answered: list[Attributes] = []
    for name, fields in events:
        if name in _MESSAGE_ROLES:
            asked.append({"role": _MESSAGE_ROLES[name], **fields})
        elif name == _CHOICE:
            answered.append(fields)
        elif name.startswith("gen_ai."):
            found.update(fields)
    if is_tool:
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
    return found


def _reply(choice: Attributes) -> Any:
    message = parsed(choice.get("message"))
    if type(message) is dict and message.keys() & {"content", "tool_calls"}:
        return {"role": "assistant", **message}
    return {"role": "assistant", "content": choice.get("message", choice.get("content"))}
