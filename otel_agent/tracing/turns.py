"""Exchanges between agents."""

import threading
import time
from collections.abc import Mapping

from opentelemetry import trace

from otel_agent.spans import names
from otel_agent.tracing.ambient import ambient
from otel_agent.tracing.definition import Definition
from otel_agent.tracing.step import Step
from otel_agent.tracing.values.capture import capture_text
from otel_agent.tracing.values.walker import to_plain

_MAX_CONVERSATIONS = 10_000

# For each run, the last round's number and when it ended.
_latest: dict[object, tuple[int, int]] = {}
_lock = threading.Lock()


def turn(
    sender: object,
    recipient: object,
    content: object,
    *,
    round: int | None = None,
    function_call: bool | None = None,
) -> None:
    """Record that one agent has sent another a message. Agents are names, or objects with a `name`.

    Rounds count from 1 in each run. A turn lasts from the one before it, or from the start of the step
    around it. A message that holds `tool_calls` or a `function_call` is taken to be a function call.
    """
    around = trace.get_current_span()
    began = getattr(around, "start_time", None)
    conversation = around.get_span_context().trace_id or ambient.get().session
    now = time.time_ns()
    with _lock:
        last_round, last_end = _latest.pop(conversation, (0, 0))
        round = last_round + 1 if round is None else round
        _latest[conversation] = round, now
        if len(_latest) > _MAX_CONVERSATIONS:
            del _latest[next(iter(_latest))]

    sender_name, recipient_name = (str(getattr(agent, "name", agent)) for agent in (sender, recipient))
    definition = Definition(f"{sender_name} → {recipient_name}", "step")
    definition.kind = "turn"
    step = Step(definition)
    step.start_time = max(last_end, began or 0) or now
    step.attributes |= {
        names.TURN_SENDER: capture_text(sender_name, step.recording.masker, 256),
        names.TURN_RECIPIENT: capture_text(recipient_name, step.recording.masker, 256),
        names.TURN_ROUND: round,
        names.TURN_IS_FUNCTION_CALL: _calls_a_function(content) if function_call is None else function_call,
    }
    step.set_output(content)
    step.begin()
    step.leave()
    step.end()


def _calls_a_function(content: object) -> bool:
    message = to_plain(content)
    return isinstance(message, Mapping) and bool(message.get("tool_calls") or message.get("function_call"))
