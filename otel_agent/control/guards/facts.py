"""A live step in the form that the rules for stored runs read, whether or not it is being recorded."""

import time
from typing import Any

from otel_agent.spans import names
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.dialects.values import digest, parsed
from otel_agent.spans.record import FORMAT_VERSION, Scope, Span
from otel_agent.spans.step import Declared
from otel_agent.spans.step import Step as Facts
from otel_agent.spans.unicode import valid_text
from otel_agent.tracing.errors import message_of, type_name
from otel_agent.tracing.model_call import ModelCall
from otel_agent.tracing.step import Step
from otel_agent.tracing.values.capture import encode

_SCOPE = Scope(names.SCOPE)
_EXEMPT = Declared(repeats_allowed=True)
_PROMPT_KEYS = (names.INPUT, names.INPUT_MESSAGES)


def facts_at_start(step: Step, with_values: bool) -> Facts:
    definition = step.definition
    facts = Facts("", None, definition.kind, definition.name, time.time_ns(), None, emitter=names.SCOPE)
    if definition.kind == "model":
        facts.model = step.attributes.get(names.REQUEST_MODEL)
        facts.provider = definition.attributes.get(names.PROVIDER)
    if with_values:
        facts.input_digest = _digest_of_arguments(step)
        facts.unrecorded = step.unrecorded
        facts.declared = _EXEMPT if step.attributes.get(names.REPEATS_ALLOWED) else None
    return facts


def facts_at_end(step: Step, at_start: Facts, with_values: bool) -> Facts:
    facts = at_start
    if step.definition.kind == "model" or names.INPUT_TOKENS in step.attributes:
        facts = _read_as_a_span(step, at_start.start, with_values)
        facts.name, facts.declared = at_start.name, at_start.declared
        facts.input_digest, facts.unrecorded = at_start.input_digest, at_start.unrecorded
    elif with_values and step.output is not None:
        facts.output_digest = digest(parsed(step.output))
    facts.end = time.time_ns()
    facts.ending = step.ending
    if with_values and facts.input_digest is None:
        facts.input_digest = _digest_of_arguments(step)  # a block may be given its input late
    if step.error is not None and step.ending is None:
        facts.failed, facts.error_type = True, type_name(step.error)
        facts.output_digest = digest(valid_text(message_of(step.error)))
    return facts


def _digest_of_arguments(step: Step) -> int | None:
    if step.arguments is None:
        return None
    # A prompt is long, and its keys come in one order.
    return hash(step.arguments) if step.definition.kind == "model" else digest(parsed(step.arguments))


def _read_as_a_span(step: Step, start: int, with_values: bool) -> Facts:
    attributes: dict[str, Any] = {
        key: str(value) if isinstance(value, str) else value
        for key, value in (step.definition.attributes | step.attributes).items()
        if key not in _PROMPT_KEYS
    }
    if with_values and step.output is not None and names.OUTPUT not in attributes:
        # Content is not being recorded, so the reply has not been taken out of its envelope.
        attributes[names.OUTPUT] = step.output
        if messages := ModelCall(None).reply(parsed(step.output)).content.get(names.OUTPUT_MESSAGES):
            attributes[names.OUTPUT_MESSAGES] = encode(messages)
    parent_id = _id_of(step.parent) if step.parent else None
    name = step.definition.name
    return read_step(
        Span(FORMAT_VERSION, "", _id_of(step), parent_id, name, start, start, "unset", attributes, {}, _SCOPE)
    )


def _id_of(step: Step) -> str:
    return f"{step.span.get_span_context().span_id or id(step):016x}"
