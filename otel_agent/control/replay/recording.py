"""A recorded run, read as the calls that replay can answer."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from otel_agent.analysis.tree import build_tree
from otel_agent.export.journal_reader import read_trace
from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.files.reading import read_file
from otel_agent.spans.record import Span
from otel_agent.spans.step import CALL_KINDS


@dataclass(eq=False)
class Call:
    """A model, tool or retrieval step of the recording."""

    number: int
    kind: str
    name: str
    span: Span
    within: "Call | None"  # the nearest call around it
    ours: bool  # else another instrumentor saw it, and there is no function of ours to answer for

    @property
    def title(self) -> str:
        return f"step {self.number} ({self.kind} {self.name})"

    @property
    def input_key(self) -> str:
        return names.value_keys(self.kind)[0]

    @property
    def output_key(self) -> str:
        return names.value_keys(self.kind)[1]

    @property
    def seconds(self) -> float:
        start = self.span.start_time_unix_nano
        return ((self.span.end_time_unix_nano or start) - start) / 1e9

    def json(self, key: str) -> Any:
        """That attribute parsed, or None if it is absent."""
        try:
            return msgspec.json.decode(self.span.attributes.get(key, "null"))
        except (msgspec.DecodeError, TypeError, RecursionError):
            raise UserError(f"The recording of {self.title} is damaged at {key}. Export it again.") from None


@dataclass
class Recording:
    runs: list[list[Span]]  # in order of start; only a file can hold several
    calls: list[Call]  # in order of start

    @property
    def id(self) -> str:
        return self.runs[0][0].trace_id

    @property
    def stop(self) -> str | None:
        """What the guard said, if one stopped the run."""
        for span in self.runs[-1]:
            said = span.attributes.get(names.GUARD_MESSAGE)
            if said and not span.attributes.get(names.GUARD_WARN_ONLY):
                return str(said)
        return None

    @property
    def is_one_bare_call(self) -> bool:
        return len(self.runs) == 1 and bool(self.calls) and self.calls[0].span.parent_span_id is None


def load(run: str | os.PathLike[str], home: Path) -> Recording:
    """Raises UserError if there is no such run or file."""
    if names_a_file(run):
        runs = _runs_in(Path(run))
    else:
        runs = [with_source_if_last(str(run), lambda ref: read_trace(home, ref))]
    calls = [call for spans in runs for call in _calls_of(spans)]
    return Recording(runs, sorted(calls, key=lambda call: call.span.start_time_unix_nano))


def names_a_file(run: str | os.PathLike[str]) -> bool:
    return not isinstance(run, str) or not run.isalnum() or (run != "last" and os.path.isfile(run))


def with_source_if_last(run: str, spans_of: Callable[[str], list[Span]]) -> list[Span]:
    """Trying one fix after another on "last" should not end up replaying the previous try."""
    spans = spans_of(run)
    sources = (span.attributes.get(names.REPLAY_SOURCE) for span in spans)
    if run == "last" and (source := next(filter(None, sources), None)):
        with suppress(UserError):
            return spans_of(str(source))
    return spans


def _runs_in(path: Path) -> list[list[Span]]:
    contents = read_file(path)
    if contents.problems or not contents.spans:
        problem = contents.problems[0] if contents.problems else f"{path} holds no spans"
        raise UserError(f"{problem}. A replay needs the whole recording: export the run again.")
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in sorted(
        contents.spans, key=lambda span: (span.start_time_unix_nano, span.end_time_unix_nano or 0)
    ):
        traces[span.trace_id][span.span_id] = span
    return [list(spans.values()) for spans in traces.values()]


def _calls_of(spans: list[Span]) -> list[Call]:
    steps = {span.span_id: read_step(span) for span in spans}
    by_id = {span.span_id: span for span in spans}
    calls: list[Call] = []
    around: list[Call | None] = []  # by depth
    for node in build_tree(steps.values()):
        del around[node.depth :]
        within = around[-1] if around else None
        members = sorted(map(by_id.__getitem__, [node.step.span_id, *node.twin_ids]), key=_start)
        ours = [span for span in members if _is_ours(span) and steps[span.span_id].kind in CALL_KINDS]
        for span in ours:
            name = span.attributes.get(names.STEP_NAME) or span.attributes.get(names.TOOL_NAME)
            within = Call(node.number, steps[span.span_id].kind, str(name), span, within, True)
            calls.append(within)
        if not ours and node.step.kind in CALL_KINDS:
            calls.append(Call(node.number, node.step.kind, node.step.name, members[0], within, False))
        around.append(within)
    return calls


def _start(span: Span) -> int:
    return span.start_time_unix_nano


def _is_ours(span: Span) -> bool:
    return span.scope is not None and span.scope.name == names.SCOPE
