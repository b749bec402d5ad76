"""One session of a step log as a span tree. Each user input starts an agent step in it."""

from hashlib import blake2b
from itertools import islice
from typing import Any

import msgspec

from otel_agent.spans import names
from otel_agent.spans.files.step_events import SessionClock, StepEvent
from otel_agent.spans.providers.finish import finish_reason
from otel_agent.spans.providers.messages import read_messages
from otel_agent.spans.providers.shapes import as_string
from otel_agent.spans.record import FORMAT_VERSION, Attributes, Event, Scope, Span
from otel_agent.spans.times import SECOND

_RESOURCE = {names.SERVICE_NAME: "step-log"}
_SCOPE = Scope(names.SCOPE)
_AGENT = "agent"
_WRITER = "imported"  # no live writer has this name, so a step left open reads as incomplete
_MOST_CANDIDATES = 64  # of the calls that wait for a result
_TIMING_SLACK = SECOND // 4


class Session:
    def __init__(self, name: str, trace_id: str) -> None:
        self.elapsed = 0.0  # at its latest event
        self._name = name
        self._trace_id = trace_id
        self._clock = SessionClock()
        self._root: Span | None = None
        self._model: str | None = None
        self._model_calls: list[Span] = []  # these two wait for their results
        self._tool_calls: dict[str, dict[str, Span]] = {}
        self._last_error: StepEvent | None = None  # if it is the latest event
        self._whole: list[Span] = []

    def add(self, event: StepEvent, event_id: str, at: int) -> list[Span]:
        if event.type == "user_input" and self._root is not None:
            self._leave_unanswered(self._root)
        self._clock.advance(at, event.elapsed)
        self.elapsed = event.elapsed or self.elapsed
        if self._root is None:
            self._root = self._open_root(event, event_id)
        match event.type:
            case "model_call":
                self._abandon_tool_calls()
                self._model_calls.append(self._open_model_call(event, event_id))
            case "model_response":
                self._end_model_call(event, event_id)
            case "tool_call":
                call = self._open_tool_call(event, event_id)
                self._tool_calls.setdefault(call.attributes[names.TOOL_NAME], {})[event_id] = call
            case "tool_result":
                self._end_tool_call(event, event_id)
            case "error":
                self._note_error(event, event_id)
            case "final_answer":
                self._root.attributes |= _as_json({names.OUTPUT: event.text})
                self._end_root(self._root)
        self._last_error = event if event.type == "error" else None
        return self._take()

    def finish(self) -> list[Span]:
        """If the log grows, each of these comes again with a later end, and so takes this one's place."""
        if self._root is None:
            return []
        if self._last_error is not None:
            self._fail(self._root, self._last_error)
        tool_calls = [call for calls in self._tool_calls.values() for call in calls.values()]
        left = [self._root, *self._model_calls, *tool_calls]
        for span in left:
            if span.status == "error":
                span.end_time_unix_nano = span.events[-1].time_unix_nano
            else:
                span.attributes[names.WRITER] = _WRITER
        return left

    def _take(self) -> list[Span]:
        whole, self._whole = self._whole, []
        return whole

    def _open(self, span_id: str, name: str, attributes: Attributes) -> Span:
        parent_id = self._root.span_id if self._root else None
        attributes[names.CONVERSATION_ID] = self._name
        start = self._clock.now
        return Span(
            FORMAT_VERSION,
            self._trace_id,
            span_id,
            parent_id,
            name,
            start,
            None,
            "unset",
            attributes,
            _RESOURCE,
            _SCOPE,
        )

    def _end(self, span: Span, seconds: float | None = None) -> None:
        start = span.start_time_unix_nano
        span.end_time_unix_nano = self._clock.now if seconds is None else start + round(seconds * 1e6) * 1000
        self._whole.append(span)

    def _open_root(self, event: StepEvent, event_id: str) -> Span:
        attributes = {names.OPERATION: "invoke_agent", names.AGENT_NAME: _AGENT}
        if event.type == "user_input" and event.text is not None:
            attributes |= _as_json({names.INPUT: {"text": event.text}})
        return self._open(id_from(8, "root", event_id).hex(), f"invoke_agent {_AGENT}", attributes)

    def _leave_unanswered(self, root: Span) -> None:
        if self._last_error is not None:
            self._fail(root, self._last_error)
        else:
            root.attributes[names.ENDING] = "interrupted"
        self._end_root(root)

    def _end_root(self, root: Span) -> None:
        self._abandon_tool_calls()
        while self._model_calls:
            self._abandon(self._model_calls.pop())
        self._end(root)
        self._root = self._last_error = None

    def _abandon_tool_calls(self) -> None:
        for calls in self._tool_calls.values():
            for call in calls.values():
                self._abandon(call)
        self._tool_calls.clear()

    def _abandon(self, call: Span) -> None:
        """The log went on without this call's result, so it is neither a success nor a failure."""
        if call.status != "error":
            call.attributes[names.ENDING] = "interrupted"
        self._end(call)

    def _open_model_call(self, event: StepEvent, event_id: str) -> Span:
        self._model = event.model or self._model
        attributes: Attributes = {names.OPERATION: "chat"}
        if self._model:
            attributes[names.REQUEST_MODEL] = self._model
        given = {"model": event.model, "messages": event.messages, "tools": event.tools}
        has_history = isinstance(event.messages, list | str)
        attributes |= _as_json(
            {
                names.INPUT: {key: value for key, value in given.items() if value is not None} or None,
                names.INPUT_MESSAGES: read_messages(event.messages) if has_history else None,
            }
        )
        span = self._open(event_id, f"chat {self._model or ''}".strip(), attributes)
        span.kind = "client"
        return span

    def _end_model_call(self, event: StepEvent, event_id: str) -> None:
        # An earlier call that still waits was more likely retried than run beside this one.
        span = self._model_calls.pop() if self._model_calls else self._open_model_call(event, event_id)
        attributes = span.attributes
        if event.model:
            attributes[names.RESPONSE_MODEL] = event.model
        if event.stop_reason:
            attributes[names.FINISH_REASONS] = [finish_reason(event.stop_reason)]
        if event.usage is not None:
            counts = {names.INPUT_TOKENS: event.usage.input, names.OUTPUT_TOKENS: event.usage.output}
            attributes |= {key: count for key, count in counts.items() if count is not None}
        if event.text:
            reply = [{"role": "assistant", "parts": [{"type": "text", "content": as_string(event.text)}]}]
            attributes |= _as_json({names.OUTPUT: event.text, names.OUTPUT_MESSAGES: reply})
        self._end(span, event.duration)

    def _open_tool_call(self, event: StepEvent, event_id: str) -> Span:
        tool = event.tool or "tool"
        attributes = {names.OPERATION: "execute_tool", names.TOOL_NAME: tool}
        attributes |= _as_json({names.TOOL_ARGUMENTS: _arguments(event.arguments)})
        return self._open(event_id, f"execute_tool {tool}", attributes)

    def _end_tool_call(self, event: StepEvent, event_id: str) -> None:
        span = self._take_tool_call(event) or self._open_tool_call(event, event_id)
        if event.ok is False and span.status != "error":
            span.status, span.status_message = "error", as_string(event.content)
            span.attributes[names.ERROR_TYPE] = "ToolError"
        span.attributes |= _as_json({names.TOOL_RESULT: event.content})
        self._end(span, None if span.events else event.duration)

    def _take_tool_call(self, result: StepEvent) -> Span | None:
        """The earliest waiting call of that tool, unless the result's duration points to another."""
        tool = result.tool or next(iter(self._tool_calls), "")
        calls = self._tool_calls.get(tool)
        if not calls:
            return None
        began = self._clock.now - (result.duration or 0) * SECOND
        fitting = (
            call
            for call in islice(calls.values(), _MOST_CANDIDATES)
            if result.duration is not None and abs(call.start_time_unix_nano - began) <= _TIMING_SLACK
        )
        call = calls.pop(next(fitting, next(iter(calls.values()))).span_id)
        if not calls:
            del self._tool_calls[tool]
        return call

    def _note_error(self, event: StepEvent, event_id: str) -> None:
        if self._tool_calls:
            # It goes on waiting: many programs log the error, and then the result that reports it.
            calls = self._tool_calls.get(event.tool or "") or next(iter(self._tool_calls.values()))
            self._fail(next(iter(calls.values())), event)
            return
        if self._model_calls:
            span = self._model_calls.pop()
        else:
            span = self._open(event_id, "error", {names.STEP_NAME: "error"})
        self._fail(span, event)
        self._end(span)

    def _fail(self, span: Span, error: StepEvent) -> None:
        span.status, span.status_message = "error", as_string(error.message)
        span.attributes[names.ERROR_TYPE] = "Error"
        details = {names.EXCEPTION_MESSAGE: span.status_message}
        if error.detail is not None:
            details[names.EXCEPTION_STACKTRACE] = as_string(error.detail)
        span.events.append(Event(names.EXCEPTION_EVENT, self._clock.now, details))


def _arguments(arguments: Any) -> Any:
    """OpenAI gives a call's arguments as JSON text, and many logs keep them so."""
    try:
        return msgspec.json.decode(arguments, type=dict) if isinstance(arguments, str) else arguments
    except (msgspec.DecodeError, RecursionError):
        return arguments


def _as_json(values: dict[str, Any]) -> dict[str, str]:
    return {key: msgspec.json.encode(value).decode() for key, value in values.items() if value is not None}


def id_from(size: int, *parts: object) -> bytes:
    return blake2b(msgspec.json.encode(parts), digest_size=size).digest()
