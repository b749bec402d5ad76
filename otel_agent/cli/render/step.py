"""One step in full: its conversation, values, logs and traceback."""

from typing import Any

import msgspec

from otel_agent.analysis import wording
from otel_agent.analysis.layout import Line, Tone, cut, wrapped
from otel_agent.analysis.tree_layout import error_of, step_label
from otel_agent.cli.render.output import local_time
from otel_agent.cli.render.run import block
from otel_agent.spans import names
from otel_agent.spans.dialects.values import as_text
from otel_agent.spans.step import LogLine
from otel_agent.store.views import StepDetail

_ROLE_TONES: dict[str, Tone] = {"user": "good", "assistant": "model", "tool": "tool"}
_LEVEL_TONES: dict[str, Tone] = {"WARNING": "warning", "ERROR": "bad", "CRITICAL": "bad"}
_SHOWN_ABOVE = {
    names.INPUT,
    names.OUTPUT,
    names.INPUT_MESSAGES,
    names.OUTPUT_MESSAGES,
    names.SYSTEM_INSTRUCTIONS,
    names.TOOL_ARGUMENTS,
    names.TOOL_RESULT,
}
_ONE_LINE_JSON = 70
_LONGEST_ATTRIBUTE = 200


def step_lines(detail: StepDetail, width: int | None) -> list[Line]:
    row, content = detail.step, detail.content
    lines = [cut([(f"Step {row.number}  ", "strong"), *step_label(row)], width)]
    lines += wrapped([], _figures(detail), "plain", width)
    lines += wrapped([], f"span {row.span_id} · {local_time(row.start_time_unix_nano)}", "faint", width)
    if content.cut:
        lines += wrapped(
            [("! ", "warning")], "Some values were cut when they were recorded.", "warning", width
        )

    given, gave = ("Arguments", "Result") if row.kind == "tool" else ("Input", "Output")
    error = (
        ": ".join(filter(None, (row.error_type, content.error_message)))
        if content.error_message
        else error_of(row)
    )
    sections = {
        "Error": block(error, "bad", width) if error else [],
        "Messages": _conversation(content.input_messages, width),
        given: [] if content.input_messages else _value(content.input, width),
        "Reply": _conversation(content.output_messages, width),
        gave: [] if content.output_messages else _value(content.output, width),
        "Tools offered": block(", ".join(map(_tool_name, content.tools_offered)), "tool", width)
        if content.tools_offered
        else [],
        "Logs": [line for log in content.logs for line in _log(log, width)],
        "Traceback": block(content.traceback, "plain", None) if content.traceback else [],
        "Attributes": _attributes(detail, width),
    }
    for title, section in sections.items():
        if section:
            lines += [[], [(title, "strong")], *section]
    return lines


def _figures(detail: StepDetail) -> str:
    row, usage = detail.step, detail.step.usage
    said = ["not finished" if row.duration_ms is None else wording.duration(row.duration_ms)]
    if row.kind == "model" and not row.replayed:
        if usage is None:
            said.append("tokens unknown")
        else:
            cached = {"cached": usage.cache_read_tokens, "written to cache": usage.cache_write_tokens}
            said.append(f"{usage.input_tokens:,} tokens in{_of_which(cached)}")
            said.append(f"{usage.output_tokens:,} out{_of_which({'reasoning': usage.reasoning_tokens})}")
        said.append("unpriced" if row.cost_usd is None else wording.money(row.cost_usd))
    if row.repeat_of is not None:
        said.append(f"repeats step {row.repeat_of}")
    return " · ".join(said)


def _of_which(parts: dict[str, int]) -> str:
    said = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count)
    return said and f" ({said})"


def _conversation(messages: list[dict[str, Any]], width: int | None) -> list[Line]:
    lines: list[Line] = []
    for message in messages:
        role = str(message.get("role"))
        speaker = f"{role} ({message['name']})" if message.get("name") else role
        lines += block(speaker, _ROLE_TONES.get(role, "faint"), width)
        for part in message.get("parts", ()):
            lines += block(*_part(part), width, indent=4)
    return lines


def _part(part: dict[str, Any]) -> tuple[str, Tone]:
    match part.get("type"):
        case "text":
            return _pretty(part.get("content")), "plain"
        case "reasoning":
            return f"(reasoning) {_pretty(part.get('content'))}", "faint"
        case "tool_call":
            return f"→ {part.get('name')} {_pretty(part.get('arguments'))}", "tool"
        case "tool_call_response":
            return _pretty(part.get("response")), "plain"
    return _pretty(part), "faint"


def _value(value: Any, width: int | None) -> list[Line]:
    return [] if value is None else block(_pretty(value) or '""', "plain", width)


def _pretty(value: Any) -> str:
    if isinstance(value, str):
        return value
    encoded = msgspec.json.encode(value)
    return msgspec.json.format(encoded, indent=2 if len(encoded) > _ONE_LINE_JSON else 0).decode()


def _tool_name(tool: Any) -> str:
    return str(tool.get("name", "unnamed")) if isinstance(tool, dict) else _pretty(tool)


def _log(log: LogLine, width: int | None) -> list[Line]:
    text = f"{local_time(log.time_unix_nano, '%H:%M:%S')} {log.level} {log.logger}: {log.message}"
    return block(text, _LEVEL_TONES.get(log.level, "plain"), width)


def _attributes(detail: StepDetail, width: int | None) -> list[Line]:
    """Long values are payloads that the sections above show already. `--json` has them as they are."""
    lines: list[Line] = []
    for key, value in sorted(detail.span.attributes.items()):
        if key not in _SHOWN_ABOVE:
            pair = wording.safe_line(f"{key} = {as_text(value)}", _LONGEST_ATTRIBUTE)
            lines.append(cut([(f"  {pair}", "faint")], width))
    return lines
