"""Attribute values as emitters really write them: JSON or not, wrapped or not, numbers as text."""

from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

# Far above any real count, and low enough that sums over any store fit in 64 bits.
MAX_TOKENS = 10**10

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


def parsed(value: Any) -> Any:
    """What a JSON object, array or string stands for. Anything else, or broken JSON, is returned as it is."""
    return decoded(value) if type(value) is str and value[:1] in '{["' else value


def decoded(value: Any) -> Any:
    """Like `parsed`, for a value that is known to be JSON, so that `3` and `null` are read too."""
    try:
        return _decode(value)
    except (ValueError, TypeError, RecursionError):
        return value


def as_text(value: Any) -> str:
    return value if type(value) is str else _encode(value).decode()


def label(value: Any) -> str | None:
    """A name or an id. MLflow and Langfuse put JSON's quotes around those; some users' ids are numbers."""
    if type(value) is str:
        return (str(decoded(value)) if value[0] == '"' else value) if value else None
    return str(value) if type(value) is int else None


def count(value: Any) -> int | None:
    """A token count, or None for what cannot be one."""
    if type(value) is not int:
        if type(value) not in (str, float):
            return None
        try:
            value = int(float(value))
        except (ValueError, OverflowError):
            return None
    return value if 0 <= value <= MAX_TOKENS else None


def digest(value: Any) -> int:
    """Equal for equal data, whatever its key order, in every process. It fits a signed 64-bit column."""
    try:
        encoded = value.encode() if type(value) is str else _encode_sorted(value)
    except RecursionError:
        encoded = b"too deep"
    return xxh3_64_intdigest(encoded) >> 1


def arguments_of(value: Any) -> Any:
    """A call's arguments, without the wrapper that its emitter put around them."""
    value = parsed(value)
    if type(value) is not dict:
        return value
    if "input_str" in value and "kwargs" in value:  # OpenLLMetry on LangChain
        return value.get("inputs") or value["input_str"]
    if value.keys() == {"kwargs"}:  # LlamaIndex
        return value["kwargs"]
    if "args" in value:
        if value.get("type") == "tool_call":
            return value["args"]
        if "kwargs" in value:
            positional, named = value["args"], value["kwargs"]
            return (positional if not named else [positional, named]) if positional else named
    return value


def result_of(value: Any) -> Any:
    """A call's result, without the message and the per-call ids that its emitter put around it."""
    value = parsed(value)
    if type(value) is dict:
        if "output" in value and value.keys() <= {"output", "outputs", "kwargs"} and len(value) > 1:
            value = value["output"]  # OpenLLMetry on LangChain
        elif len(value) == 1 and _tool_message(value.get("output")):
            value = value["output"]
        if message := _tool_message(value):
            value = message.get("content")
    elif type(value) is list and len(value) == 1 and type(value[0]) is dict and value[0].keys() == {"text"}:
        value = value[0]["text"]  # Strands
    return parsed(value)


def _tool_message(value: Any) -> dict[str, Any] | None:
    """LangChain's ToolMessage, in each of its three serialised forms."""
    if type(value) is dict:
        for message in (value, value.get("data"), value.get("kwargs")):
            if type(message) is dict and "tool_call_id" in message and "content" in message:
                return message
    return None
