"""A step's values as lines of text, without what differs between any two runs of the same thing."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from otel_agent.privacy.marks import MARK, MARK_START, without_fingerprints
from otel_agent.spans import names
from otel_agent.spans.record import Span
from otel_agent.spans.step import Content

_VOLATILE_KEYS = frozenset({"tool_call_id", "tool_use_id", "toolCallId", "system_fingerprint"})

# An "id" or a "created" is noise around a message, but may be the very point of a tool's arguments.
_ENVELOPE_SHAPES = (
    *(
        {"role", "content"},
        {"role", "parts"},
        {"role", "tool_calls"},
        {"type", "function"},
        {"kind", "parts"},
    ),
    *({"model", "choices"}, {"model", "output", "object"}, {"candidates", "usage_metadata"}),
    *({"candidates", "usageMetadata"}, {"response_metadata"}, {"part_kind"}),
)
_ENVELOPE_TYPES = ("tool_call", "tool_use", "function_call", "function_call_output", "reasoning")
_VOLATILE_IN_ENVELOPES = _VOLATILE_KEYS | {
    *("id", "call_id", "response_id", "responseId", "provider_response_id", "run_id", "conversation_id"),
    *("created", "created_at", "completed_at", "create_time", "createTime", "timestamp", "signature"),
    *("usage", "usage_metadata", "usageMetadata", "response_metadata", "provider_details"),
    *("sdk_http_response", "encrypted_content", "obfuscation"),
}
_VOLATILE_TEXT = re.compile(
    r"\b(chatcmpl-|lc_run--|(?:call|toolu|msg|resp|fc|rs)_)(?=[\w-]*[0-9A-Z])[0-9A-Za-z-]{16,}"
    r"|( at 0x)[0-9a-fA-F]+(?=[>,])"
    r"|(\}, id=')[0-9a-f-]{36}"  # in the repr of a LangChain message
)
# Far quicker, since each branch starts with a literal.
_MAY_BE_VOLATILE = re.compile(r"_[\w-]{16}|-[0-9A-Za-z-]{16}|0x|='").search
_DEEPEST = 50


def signs_of_masking_key(spans: Iterable[Span]) -> set[str]:
    """Two runs that share one of these were masked under one key."""
    signs = set()
    for span in spans:
        for key, value in span.attributes.items():
            if key == names.MASK_CHECK:
                signs.add(str(value))
            elif isinstance(value, str) and MARK_START in value:
                signs.update(mark[0] for mark in MARK.finditer(value) if mark.end(1) + 1 < mark.end())
    return signs


class Reader:
    """Turns values into lines. Fingerprints are kept only if both runs were masked under one key."""

    def __init__(self, keep_fingerprints: bool) -> None:
        self._keep_fingerprints = keep_fingerprints

    def asked(self, content: Content) -> str:
        if not content.input_messages:
            return self.text(_value_lines(content.input))
        offered = _value_lines(content.tools_offered, "tools") if content.tools_offered else ()
        return self.text([*offered, *_message_lines(content.input_messages)])

    def answered(self, content: Content) -> str:
        if content.output_messages:
            return self.text(_message_lines(content.output_messages))
        return self.text(_value_lines(content.output))

    def text(self, lines: Iterable[str]) -> str:
        text = "\n".join(lines)
        if _MAY_BE_VOLATILE(text):
            text = _VOLATILE_TEXT.sub(r"\1\2\3…", text)
        return text if self._keep_fingerprints else without_fingerprints(text)


def _message_lines(messages: list[dict[str, Any]]) -> Iterator[str]:
    for message in messages:
        role = message.get("role")
        parts = message.get("parts")
        for part in parts if isinstance(parts, list) else [message]:
            kind = part.get("type") if isinstance(part, dict) else None
            if kind == "text":
                yield f"{role}: {part.get('content')}"
            elif kind == "tool_call":
                yield f"{role} calls {part.get('name')}({', '.join(_value_lines(part.get('arguments')))})"
            elif kind == "tool_call_response":
                yield from (f"{role}: {line}" for line in _value_lines(part.get("response")))
            else:
                yield from _value_lines(part, str(role))


def _value_lines(value: Any, path: str = "", depth: int = 0) -> Iterator[str]:
    """One "path: value" line for each leaf. List positions are left out, so an insertion is one change."""
    if isinstance(value, dict) and value and depth < _DEEPEST:
        skipped = _VOLATILE_IN_ENVELOPES if _is_envelope(value) else _VOLATILE_KEYS
        for key in sorted(value.keys() - skipped):
            yield from _value_lines(value[key], f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list) and value and depth < _DEEPEST:
        for item in value:
            yield from _value_lines(item, f"{path}[]", depth + 1)
    elif path:
        yield f"{path}: {_leaf(value)}"
    elif value is not None:
        yield _leaf(value)


def _is_envelope(value: dict[str, Any]) -> bool:
    keys = value.keys()
    if _VOLATILE_IN_ENVELOPES.isdisjoint(keys):
        return False
    return value.get("type") in _ENVELOPE_TYPES or any(keys >= shape for shape in _ENVELOPE_SHAPES)


def _leaf(value: Any) -> str:
    if isinstance(value, str):
        # Quotes tell "5" from 5, but would bury long text in escapes.
        return value if "\n" in value else f'"{value}"'
    return msgspec.json.encode(value).decode()
