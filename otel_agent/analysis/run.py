"""What analysis says about one run."""

import time
from collections.abc import Sequence
from typing import Literal

import msgspec

from otel_agent.spans.step import Score, Step
from otel_agent.spans.usage import Usage

Outcome = Literal["ok", "failed", "stopped", "incomplete", "running", "cancelled", "interrupted"]

FindingKind = Literal[
    "loop",
    "failing_tool",
    "repeated_work",
    "unknown_tool",
    "oversized_result",
    "context_growth",
    "truncated_output",
    "plan_drift",
    "unmet_expectation",
    "guardrail",
    "unusual",
]


class Finding(msgspec.Struct):
    kind: FindingKind
    message: str  # what happened, what it cost and what to try
    span_ids: list[str]  # the steps involved; the first is the one to look at
    steps: list[int]  # their numbers


class Node(msgspec.Struct, gc=False):
    """A real step in its place in the run. Spans that only repeat it are merged into it."""

    step: Step
    number: int  # as `show` prints it and `replay(until=)` reads it; a root that is no call has 0
    depth: int
    twin_ids: list[str] = []
    model: str | None = None  # of a model call: one name, whatever its dated forms
    cost_usd: float | None = None  # of a model call; None if it is unpriced or replayed
    unpriced: bool = False  # a model call that cost an unknown amount; not one that failed unanswered


class Run(msgspec.Struct):
    """A run's summary, small enough to list."""

    id: str
    name: str
    agent: str | None
    service: str
    session: str | None
    user: str | None
    start_time_unix_nano: int
    duration_ms: float  # so far, if it has not ended
    outcome: Outcome
    spans: int
    steps: int
    model_calls: int
    tool_calls: int
    tool_errors: int
    usage: Usage | None  # None if calls were made and none said what it used
    cost_usd: float | None  # of the priced calls; None if calls were made and none is priced
    unpriced_calls: int
    findings: list[Finding] = []
    scores: list[Score] = []
    error: str | None = None  # what ended a failed or stopped run
    open_step: str | None = None  # the step that a running or incomplete run was in
    replay_of: str | None = None


class AnalysedRun(msgspec.Struct):
    run: Run
    nodes: list[Node]  # each parent before its children, siblings by start time


def lasted_ms(run: Run) -> float:
    """A run's duration reaches only to its latest step, so one that hangs would look brief."""
    if run.outcome != "running":
        return run.duration_ms
    return max(run.duration_ms, (time.time_ns() - run.start_time_unix_nano) / 1e6)


def end_of_subtree(nodes: Sequence[Node], index: int) -> int:
    """The index just past the last step inside `nodes[index]`."""
    depth = nodes[index].depth
    index += 1
    while index < len(nodes) and nodes[index].depth > depth:
        index += 1
    return index
