"""What stays of a span when content is not captured.

These are lists of what is known not to be content, so an emitter that we have never seen leaks nothing.
"""

import re
from functools import lru_cache
from typing import Any

import msgspec

from otel_agent.spans import names
from otel_agent.spans.dialects import vocabulary
from otel_agent.spans.dialects.vocabulary import FACTS
from otel_agent.spans.record import Attributes, Event, Span

_LABEL_FACTS = (
    "tool_name agent_name step_name session user provider model response_model response_id tool_call_id"
    " finish_reason service_tier graph_marks"
)
_LABELS = frozenset(
    (
        *vocabulary.KIND_NAMES,
        *(key for fact in _LABEL_FACTS.split() for key in FACTS[fact]),
        vocabulary.LANGFUSE_LEVEL,
        vocabulary.LANGFUSE_ROOT,
        vocabulary.LOGFIRE_TYPE,
        vocabulary.TOOL_STATUS,
        names.ERROR_TYPE,
        names.EXCEPTION_TYPE,
        names.EVALUATION_NAME,
        names.EVALUATION_LABEL,
        names.ENDING,
        names.WRITER,
        names.OUTPUT_FORM,
        names.GUARD_REASON,
        names.EXPECTED_TOOLS,
        names.REPLAY_SOURCE,
        names.TURN_SENDER,
        names.TURN_RECIPIENT,
        names.LOG_LEVEL,
        names.LOG_LOGGER,
    )
)
_OTHER_LABELS = re.compile(
    r"gen_ai\.(?:agent\.(?:id|version)|tool\.type|output\.type|prompt\.(?:name|version))"
    r"|(?:http\.(?:request\.)?method|http\.route|url\.scheme|server\.address|rpc\.(?:system|service|method))"
    r"|db\.(?:system(?:\.name)?|operation\.name)|code\.function(?:\.name)?|exception\.escaped"
    r"|ag2\.usage\.kind|traceloop\.workflow\.name|graph\.node\.(?:parent_)?id|finish_reason"
)
# Kept only as numbers or switches. A number under an unknown key may be an argument, such as a salary.
_MEASURES = re.compile(
    r"(?:otel_agent|gen_ai\.(?:request|response|server|embeddings|evaluation|retrieval\.top_k|is_streaming)"
    r"|ai\.settings|ai\.response\.ms\w+|server\.port|http\.(?:response\.)?status_code|operation\.cost"
    r"|(?:gen_ai|llm|ai|ag2|anthropic|embedding)\.(?:usage|aggregated_usage|token_count|cost))(?:\..*)?"
)
_OUR_CONTENT = (names.INPUT, names.OUTPUT, names.OUTPUT_RETURNED, names.LOG_MESSAGE)
_USAGE_OBJECTS = (
    *(key for key in FACTS["usage_object"] if key not in FACTS["output"]),
    "langfuse.observation.cost_details",
    "mlflow.llm.cost",
)
# Whole requests, replies and metadata, of which counting needs the usage and these few members.
_BODIES = (*FACTS["request"], "metadata", "response_data")
_BODY_LABELS = ("model", "model_name", "langgraph_node", "ls_integration")
_DEEPEST_USAGE = 4

_PRINTED_COUNT = re.compile(
    r"\b((?:prompt|cached|cache_write|cache_creation_input|reasoning)_tokens)(?:=|': )([0-9]{1,10})\b"
)
_NUMBER = re.compile(r"\d{1,19}(?:\.\d+)?")
# Bridges from logging name an event by its message.
_EVENT_NAME = re.compile(r"exception|log|[a-z_]+(?:\.[a-zA-Z_]+)+")


@lru_cache(maxsize=4096)
def is_label(key: str) -> bool:
    """Whether the attribute names or identifies something, as opposed to holding content."""
    return key in _LABELS or _OTHER_LABELS.fullmatch(key) is not None


@lru_cache(maxsize=4096)
def is_measure(key: str) -> bool:
    """Whether a number under this key is a count, a cost or a setting."""
    return key not in _OUR_CONTENT and _MEASURES.fullmatch(key) is not None


def is_usage(key: str, value: Any) -> bool:
    """Whether the attribute holds nothing but counts or settings, as numbers or as text."""
    if key in _USAGE_OBJECTS:
        usage = _parsed(value)
        return usage is not None and _numbers_in(usage) == usage
    return is_measure(key) and _is_number(value)


def without_content(span: Span) -> Span:
    return msgspec.structs.replace(
        span,
        attributes=_facts(span.attributes),
        status_message="",
        events=[_event(event) for event in span.events],
        links=[msgspec.structs.replace(link, attributes=_facts(link.attributes)) for link in span.links],
    )


def without_command_line(resource: Attributes) -> Attributes:
    """A script's question is often one of its arguments."""
    hidden = ("process.command_args", "process.command_line")
    return {key: value for key, value in resource.items() if key not in hidden}


def _event(event: Event) -> Event:
    name = event.name if _EVENT_NAME.fullmatch(event.name) else "event"
    return msgspec.structs.replace(event, name=name, attributes=_facts(event.attributes))


def _facts(attributes: Attributes) -> Attributes:
    facts = {}
    for key, value in attributes.items():
        if is_label(key) or is_usage(key, value):
            facts[key] = value
        elif key in _USAGE_OBJECTS and (usage := _parsed(value)):
            facts[key] = msgspec.json.encode(_numbers_in(usage)).decode()
        elif key in _BODIES and (body := _parsed(value)):
            kept = {name: body[name] for name in _BODY_LABELS if isinstance(body.get(name), str)}
            if isinstance(body.get("usage"), dict):
                kept["usage"] = _numbers_in(body["usage"])
            if kept:
                facts[key] = msgspec.json.encode(kept).decode()
    if printed := _printed_counts(attributes):
        facts[FACTS["printed_usage"][0]] = printed
    return facts


def _printed_counts(attributes: Attributes) -> str:
    """Some emitters state cached tokens only inside the `repr` of a reply. Those counts, and nothing else."""
    reply = next((attributes[key] for key in FACTS["printed_usage"] if key in attributes), None)
    if not isinstance(reply, str):
        return ""
    usage = reply if reply.startswith("{'") else reply.rpartition("usage=")[2] if "usage=" in reply else ""
    counts = _PRINTED_COUNT.findall(usage)
    return repr({name: int(number) for name, number in counts}) if counts else ""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(_NUMBER.fullmatch(value)))


def _parsed(value: Any) -> Attributes | None:
    try:
        parsed = msgspec.json.decode(str(value)) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _numbers_in(usage: Attributes, depth: int = 0) -> Attributes:
    return {
        key: _numbers_in(value, depth + 1) if isinstance(value, dict) else value
        for key, value in usage.items()
        if value is None or _is_number(value) or (isinstance(value, dict) and depth < _DEEPEST_USAGE)
    }
