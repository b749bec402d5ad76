"""Saying what success looks like: `expect` beforehand, and `score` afterwards."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from fractions import Fraction

from opentelemetry import trace

from otel_agent.control.marks import Tool, record_mark, run_id, tool_names
from otel_agent.export.journal_reader import read_trace
from otel_agent.faults import warn_once
from otel_agent.home import find_home
from otel_agent.spans import names
from otel_agent.spans.dialects.scores import score_attributes
from otel_agent.spans.record import Attributes
from otel_agent.spans.step import Score
from otel_agent.tracing.ambient import active_step
from otel_agent.tracing.configuration import current_recording
from otel_agent.tracing.values.capture import capture_text
from otel_agent.tracing.values.walker import to_plain

_MAX_LABEL_BYTES = 256
_MAX_NOTE_BYTES = 16_384


def expect(tools: Iterable[Tool] | Tool, ordered: bool = False) -> None:
    """Declare the tools that this run must call with success. If it does not, its outcome is `failed`.

    Nothing is raised: the run is judged when it is read. A tool that is listed twice needs two calls.
    """
    masker = current_recording().masker
    # Older SDKs drop a list that holds a subclass of str.
    expected = tuple(str(capture_text(name, masker, _MAX_LABEL_BYTES)) for name in tool_names(tools))
    declared: Attributes = {names.EXPECTED_TOOLS: expected, names.EXPECTED_IN_ORDER: bool(ordered)}
    span = trace.get_current_span()
    stated = getattr(span, "attributes", None) or {}
    if _is_outside_a_run():
        _say_it_is_lost("expect()", "call it inside a step or a guard")
    elif names.EXPECTED_TOOLS not in stated:
        span.set_attributes(declared)
    elif any(stated.get(key) != value for key, value in declared.items()):
        record_mark("expect", declared)


def score(
    name: str, value: float | bool | str | None = None, *, note: str | None = None, run: str | None = None
) -> None:
    """Attach a number, a label or a note to the current run.

    To score one later, give `run`: its id (see `run_id()`), or for a run in this data folder the start of
    its id or "last".
    """
    recording = current_recording()
    masker = recording.masker
    plain = float(value) if isinstance(value, Decimal | Fraction) else to_plain(value)
    judgement = Score(capture_text(str(name), masker, _MAX_LABEL_BYTES))
    if isinstance(plain, str) and isinstance(value, str | Enum):
        judgement.label = capture_text(plain, masker, _MAX_LABEL_BYTES)
    elif isinstance(plain, int | float) and math.isfinite(plain):
        judgement.value = float(plain)
    elif value is not None or note is None:
        warn_once(f"score {name}", "The score %r is not kept: give a finite number, a label or a note.", name)
        return
    if note is not None and masker.capture_content:
        judgement.note = capture_text(str(note), masker, _MAX_NOTE_BYTES)

    if run is not None:
        if isinstance(recording.tracer, trace.NoOpTracer):
            return
        parent = trace.set_span_in_context(trace.NonRecordingSpan(_context_of(run)))
        record_mark(f"score {judgement.name}", score_attributes(judgement), parent)
    elif _is_outside_a_run():
        _say_it_is_lost("score()", 'pass run= with the id of the run, or "last"')
    else:
        record_mark(f"score {judgement.name}", score_attributes(judgement))


def _context_of(run: str) -> trace.SpanContext:
    if re.fullmatch(r"[0-9a-fA-F]{32}", run):
        # The run may be on another machine, and a score needs only to be in its trace.
        trace_id = int(run, 16)
        span_id = trace_id >> 64 or trace_id
    else:
        spans = read_trace(find_home(current_recording().settings.home), run)
        root = min(spans, key=lambda span: (span.parent_span_id is not None, span.start_time_unix_nano))
        trace_id, span_id = int(root.trace_id, 16), int(root.span_id, 16)
    return trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(trace.TraceFlags.SAMPLED))


def _is_outside_a_run() -> bool:
    is_recording = not isinstance(current_recording().tracer, trace.NoOpTracer)
    return is_recording and run_id() is None and active_step.get() is None


def _say_it_is_lost(call: str, remedy: str) -> None:
    warn_once(call, "%s was called outside any run, and is not kept; %s.", call, remedy)
