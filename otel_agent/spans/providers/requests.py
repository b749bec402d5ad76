"""What was asked of a model: from a request's body, or the arguments of a function that sends one."""

from typing import Any, NamedTuple

from otel_agent.spans.providers.messages import read_message, read_messages
from otel_agent.spans.providers.parts import read_parts
from otel_agent.spans.providers.shapes import Object, as_list, as_object, as_text, first, objects_in, present

_HISTORY_NAMES = ("messages", "contents", "input")
_PROMPT_NAMES = (
    "prompt",
    "user_prompt",
    "user_message",
    "user_input",
    "message",
    "question",
    "query",
    "text",
)
_SYSTEM_NAMES = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_SETTINGS_GROUPS = ("generationConfig", "generation_config", "config")

# Each name that a provider gives a setting: its name in the conventions, and its type.
_NUMBERS: dict[str, tuple[str, type[int] | type[float]]] = {
    name: (names[0], kind)
    for kind, *names in (
        (float, "temperature"),
        (float, "top_p", "topP"),
        (float, "top_k", "topK"),
        (float, "frequency_penalty", "frequencyPenalty"),
        (float, "presence_penalty", "presencePenalty"),
        (int, "max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"),
        (int, "seed"),
    )
    for name in names
}


class Request(NamedTuple):
    model: str | None
    messages: list[Object] | None
    system: list[Object] | None  # parts; a system message inside the history stays there
    tools: list[Object] | None
    settings: dict[str, int | float]  # by their names under `gen_ai.request.`


def read_request(body: object) -> Request:
    fields = _flattened(as_object(body))
    system = first(fields, *_SYSTEM_NAMES)
    return Request(
        as_text(first(fields, "model", "model_name", "model_id")),
        _conversation(fields),
        read_parts(as_object(system).get("parts", system)) or None,
        read_tools(first(fields, "tools", "functions")),
        _settings(fields),
    )


def read_tools(offered: object) -> list[Object] | None:
    """Each tool as `{type, name, description?, parameters?}`."""
    tools = []
    for tool in as_list(offered):
        if isinstance(tool, str):  # Gemini's SDK takes Python functions, captured as "<function Class.name>"
            name = tool.removesuffix(">").rpartition(" ")[2].rpartition(".")[2] if tool[:1] == "<" else tool
            tools.append({"type": "function", "name": name})
        elif not isinstance(tool, dict):
            continue
        elif "type" in tool or "name" in tool or "function" in tool:
            tools.append(_definition(tool))
        else:
            for kind, declared in present(tool).items():
                if kind in ("function_declarations", "functionDeclarations"):
                    tools += [_definition(_without_unset(function)) for function in objects_in(declared)]
                else:
                    tools.append({"type": kind, "name": kind})
    return tools or None


def _definition(tool: Object) -> Object:
    kind = as_text(tool.get("type")) or "function"
    declared = as_object(tool.get(kind)) or tool
    schema = first(declared, "parameters", "input_schema", "parameters_json_schema", "parametersJsonSchema")
    name = declared.get("name") or kind
    return present(
        {"type": kind, "name": name, "description": declared.get("description"), "parameters": schema}
    )


def _without_unset(value: Any, depth: int = 32) -> Any:
    """Gemini's schema objects have some thirty fields, of which a few are set."""
    if not depth or not isinstance(value, dict):
        return value
    return {key: _without_unset(inner, depth - 1) for key, inner in value.items() if inner is not None}


def _flattened(fields: Object) -> Object:
    """Bring up a request that is one argument among others, and the settings that Gemini groups."""
    if first(fields, *_HISTORY_NAMES) is None:
        for value in fields.values():
            if isinstance(value, dict) and ("messages" in value or "contents" in value or "model" in value):
                fields = {**fields, **present(value)}
                break
    for group in _SETTINGS_GROUPS:
        if settings := as_object(fields.get(group)):
            fields = {**present(settings), **present(fields)}
    return fields


def _conversation(fields: Object) -> list[Object] | None:
    if messages := read_messages(first(fields, *_HISTORY_NAMES)):
        return messages
    # The user's own parameter names: a history is known by its shape, and a prompt comes after it.
    prompt = first(fields, *_PROMPT_NAMES)
    lists = (value for value in fields.values() if value and isinstance(value, list) and value is not prompt)
    history = next((value for value in lists if read_message(value[0]) is not None), None)
    return (read_messages(history) or []) + (read_messages(prompt) or []) or None


def _settings(fields: Object) -> dict[str, int | float]:
    settings = {}
    for given, value in fields.items():
        if given in _NUMBERS and type(value) in (int, float) and abs(value) < 2**63:
            name, kind = _NUMBERS[given]
            settings[name] = kind(value)
    return settings
