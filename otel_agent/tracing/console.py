"""Prints each step as it starts and ends, for `configure(console=True)`."""

import sys
from contextlib import suppress

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_agent.analysis import wording
from otel_agent.export.records import to_record
from otel_agent.faults import contained
from otel_agent.privacy.masker import Masker
from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.step import Content
from otel_agent.tracing.values.capture import encode

_SHOWN_CHARACTERS = 200


class Console(SpanProcessor):
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._depths: dict[int, int] = {}

    def on_start(self, span: ReadableSpan, parent_context: Context | None = None) -> None:
        with contained("printing a step"):
            depth = self._depths.get(span.parent.span_id, -1) + 1 if span.parent else 0
            self._depths[span.context.span_id] = depth
            record = self._masker.span(to_record(span))
            step, content = read_step(record), read_content(record)
            if step.kind not in ("turn", "score"):
                _print(depth, "▶", step.kind, step.name, _text(content.input))

    def on_end(self, span: ReadableSpan) -> None:
        with contained("printing a step"):
            record = self._masker.span(to_record(span))
            step, content = read_step(record), read_content(record)
            facts = [wording.duration(((step.end or step.start) - step.start) / 1e6), step.ending or ""]
            if step.usage is not None:
                facts.append(f"{wording.tokens(step.usage.total_tokens)} tokens")
            result = ": ".join(filter(None, [step.error_type, step.error_message])) or _result_of(content)
            depth = self._depths.pop(span.context.span_id, 0)
            _print(
                depth, "✗" if step.failed else "✓", step.name, f"({', '.join(filter(None, facts))})", result
            )


def _result_of(content: Content) -> str:
    """For a model, what it said or asked for, without the envelope."""
    parts = [part for message in content.output_messages for part in message.get("parts", [])]
    said = [part.get("content") or f"{part.get('name')}({_text(part.get('arguments'))})" for part in parts]
    return " ".join(map(_text, said)) or _text(content.output)


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value in (None, {}) else encode(value)


def _print(depth: int, *words: str) -> None:
    line = " ".join(wording.safe_line(word, _SHOWN_CHARACTERS + 1) for word in words if word)
    with suppress(OSError, ValueError, AttributeError):  # standard error is closed, or there is none
        sys.stderr.write(f"{'  ' * depth}{line}\n")
