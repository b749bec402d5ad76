"""From a span to the facts that counting and findings need."""

import sys
from typing import Any, Final, get_args

from otel_agent.spans import names
from otel_agent.spans.dialects import vocabulary
from otel_agent.spans.dialects.kinds import role_of
from otel_agent.spans.dialects.model_facts import read_exchange, read_model
from otel_agent.spans.dialects.scores import read_score
from otel_agent.spans.dialects.translation import translated
from otel_agent.spans.dialects.values import arguments_of, as_text, count, digest, label, parsed, result_of
from otel_agent.spans.dialects.vocabulary import KNOWN, Keys, keys_among
from otel_agent.spans.record import PARENT_IS_REMOTE, PARENT_KNOWN_LOCAL_OR_REMOTE, Attributes, Span
from otel_agent.spans.step import Declared, Ending, Step

# Raise this when a stored span would be read or counted differently, so that stores read theirs again.
READER_VERSION: Final = 1

ERROR_MESSAGE_LENGTH: Final = 200

# Exceptions that other emitters report as errors, though they are control flow.
_CONTROL_FLOW: Final[dict[str, Ending | None]] = {
    "CancelledError": "cancelled",
    "AbortError": "cancelled",
    "KeyboardInterrupt": "interrupted",
    "GraphInterrupt": "interrupted",
    "NodeInterrupt": "interrupted",
    "GraphBubbleUp": "interrupted",
    "ApprovalRequired": "interrupted",
    "CallDeferred": "interrupted",
    "GeneratorExit": "closed_early",
    "ParentCommand": None,
    "RunStopped": "stopped",
    "GuardrailExceeded": "stopped",
}
_ENDINGS: Final = get_args(Ending)


def read_step(span: Span) -> Step:
    """Never raises for a valid record, whatever its attributes hold."""
    attributes = translated(span)
    keys = keys_among(KNOWN.intersection(attributes))
    service = span.resource.get(names.SERVICE_NAME)
    step = Step(
        span.span_id,
        span.parent_span_id,
        "step",
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        service if type(service) is str else "",
        span.scope.name if span.scope else "",
    )
    role = role_of(span.name, attributes, keys)
    if role == "model" or role == "embedding":
        step.kind, step.embedding = "model", role == "embedding"
        read_model(step, attributes, keys)
        read_exchange(step, attributes, keys)
        step.name = step.model or step.response_model or label(attributes.get(names.STEP_NAME)) or span.name
        if step.call_id and step.emitter != names.SCOPE:
            step.span_name = span.name
    elif role == "tool" or role == "retrieval" or role == "plan":
        step.kind = role
        name = attributes.get(keys.tool_name if role == "tool" else keys.step_name)
        step.name = label(name) or span.name.removeprefix("execute_tool ")
        if keys.tool_call_id:
            step.call_id = label(attributes[keys.tool_call_id])
        _read_values(step, attributes, keys)
    else:
        _read_container(step, role, attributes, keys)

    # Spans in two dialects have two authors, even where their scopes are missing or the same.
    if keys.kinds and keys.kinds[0] != names.OPERATION and step.emitter != names.SCOPE:
        step.emitter = sys.intern(f"{step.emitter} {keys.kinds[0]}")
    if keys.session:
        step.session = label(attributes[keys.session])
    if keys.user:
        step.user = label(attributes[keys.user])
    if keys.rare:
        _read_rare(step, attributes)
    if span.status == "error" or step.failed:
        _read_failure(step, span)
    if step.parent_id and not step.remote_parent:
        # Where the sender does not say whether the parent is local, an agent may well be the entry point.
        step.remote_parent = (
            bool(span.flags & PARENT_IS_REMOTE)
            or span.kind in ("server", "consumer")
            or (step.kind == "agent" and not span.flags & PARENT_KNOWN_LOCAL_OR_REMOTE)
        )
    return step


def error_of(span: Span) -> tuple[str | None, str | None, str | None]:
    """The type, message and traceback of a span's error, as far as it states them."""
    attributes = span.attributes
    raised = next((e.attributes for e in reversed(span.events) if e.name == names.EXCEPTION_EVENT), {})
    message = (
        raised.get(names.EXCEPTION_MESSAGE)
        or span.status_message
        or attributes.get(vocabulary.LANGFUSE_MESSAGE)
    )
    traceback = raised.get(names.EXCEPTION_STACKTRACE)
    return (
        label(attributes.get(names.ERROR_TYPE)) or label(raised.get(names.EXCEPTION_TYPE)),
        as_text(message) if message else None,
        as_text(traceback) if traceback else None,
    )


def _read_container(step: Step, role: str, attributes: Attributes, keys: Keys) -> None:
    """An agent or a plain step. Its usage, if any, is nearly always the sum of the calls in it."""
    is_ours = step.emitter == names.SCOPE
    name = label(attributes[keys.step_name]) if keys.step_name else None
    if role != "step":
        own_name = label(attributes.get(keys.agent_name)) if role == "agent" else None
        step.kind, step.workflow = "agent", own_name is None
        name = own_name or name or step.name.removeprefix("invoke_agent ").removesuffix(".run")
    if name:
        step.name = name
    elif "{" in step.name:  # Logfire names a span by its message's template
        step.name = label(attributes.get("logfire.msg")) or step.name
    if (keys.input_tokens or keys.output_tokens or keys.usage_object) and (is_ours or role != "step"):
        read_model(step, attributes, keys)
    # Other emitters put a framework's whole state on such spans: costly to read, and never equal.
    if is_ours:
        _read_values(step, attributes, keys)


def _read_values(step: Step, attributes: Attributes, keys: Keys) -> None:
    is_ours = step.emitter == names.SCOPE
    if (given := attributes.get(keys.input or keys.input_messages)) is not None:
        step.input_digest = digest(parsed(given) if is_ours else arguments_of(given))
    if (result := attributes.get(keys.output or keys.output_messages)) is not None:
        value = parsed(result) if is_ours else result_of(result)
        step.output_digest = digest(value)
        step.output_size = len(value if type(value) is str else as_text(result if is_ours else value))


def _read_rare(step: Step, attributes: Attributes) -> None:
    get = attributes.get
    ending = get(names.ENDING)
    step.ending = ending if ending in _ENDINGS else None
    step.failed = step.emitter != names.SCOPE and (
        bool(get(names.ERROR_TYPE))
        or get(vocabulary.LANGFUSE_LEVEL) == "ERROR"
        or get(vocabulary.TOOL_STATUS) == "error"
    )
    step.remote_parent = step.parent_id is not None and get(vocabulary.LANGFUSE_ROOT) is True
    step.replayed = get(names.REPLAYED) is True
    step.unrecorded = count(get(names.UNRECORDED))
    if step.end is None:
        step.writer = label(get(names.WRITER))
    step.output_size = count(get(names.OUTPUT_SIZE)) or step.output_size
    declared = Declared(
        _names(get(names.EXPECTED_TOOLS)),
        get(names.EXPECTED_IN_ORDER) is True,
        _names(get(names.PLANNED_STEPS)),
        label(get(names.GUARD_REASON)),
        as_text(attributes[names.GUARD_MESSAGE]) if names.GUARD_MESSAGE in attributes else None,
        get(names.GUARD_WARN_ONLY) is True,
        get(names.REPEATS_ALLOWED) is True,
        label(get(names.REPLAY_SOURCE)),
        read_score(attributes),
    )
    if declared != Declared():
        step.declared = declared
    if step.kind == "step":
        if declared.score:
            step.kind, step.name = "score", declared.score.name
        elif sender := label(get(names.TURN_SENDER)):
            step.kind, step.name = "turn", f"{sender} → {label(get(names.TURN_RECIPIENT)) or 'all'}"


def _read_failure(step: Step, span: Span) -> None:
    error_type, message, _ = error_of(span)
    # Without a type, the message usually starts with one: "GraphInterrupt(...)".
    stated = error_type or "Exception"
    if stated == "Exception" and message:
        stated = message[:100].partition("(")[0].partition(":")[0]
    short_type = stated.rpartition(".")[2]
    if step.emitter != names.SCOPE and short_type in _CONTROL_FLOW:
        step.failed, step.ending = False, _CONTROL_FLOW[short_type]
        return
    if step.emitter != names.SCOPE and error_type and step.ending == "interrupted":
        step.ending = None  # its emitter recorded a failure and left it open, until the process ended
    step.failed = step.ending in (None, "closed_early")
    step.error_type = error_type
    step.error_message = message and message[:ERROR_MESSAGE_LENGTH]
    step.output_digest = digest(["error", error_type, message])


def _names(value: Any) -> list[str] | None:
    listed = parsed(value)
    return [str(item) for item in listed] if isinstance(listed, list | tuple) else None
