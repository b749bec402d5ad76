"""Two runs aligned step by step, to find where they part."""

from typing import Literal

import msgspec

from otel_agent.analysis.run import Run
from otel_agent.spans.step import Kind


class Side(msgspec.Struct):
    number: int
    depth: int
    span_id: str
    kind: Kind
    name: str


class Change(msgspec.Struct):
    part: Literal["model", "prompt", "arguments", "result", "error"]
    lines: list[str]  # a unified diff without its header: each starts with "-", "+" or " "


class Pair(msgspec.Struct):
    state: Literal["same", "changed", "only_a", "only_b"]
    a: Side | None
    b: Side | None
    changes: list[Change] = []


class Comparison(msgspec.Struct):
    a: Run
    b: Run
    pairs: list[Pair]
    first_difference: int | None  # an index into `pairs`
    summary: str  # one sentence on where they part
    steps_change: int  # these three are b less a
    duration_ms_change: float
    cost_usd_change: float | None
