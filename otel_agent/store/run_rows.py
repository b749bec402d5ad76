"""An analysed run as a row of the runs table, and back."""

from collections import defaultdict
from typing import Any

import msgspec

from otel_agent.analysis.baseline import Profile
from otel_agent.analysis.run import AnalysedRun, Node, Run
from otel_agent.spans.step import Step
from otel_agent.store.compression import compress, decompress
from otel_agent.store.engine import LARGEST_INT, key_of
from otel_agent.store.schema import COST_UNITS_PER_USD, MEASURES

_MODEL_MEASURES = [f"model_{name}" for name in MEASURES]
_CUT_SHORT = ("cancelled", "interrupted", "stopped")

_encode = msgspec.json.Encoder().encode
read_summary = msgspec.json.Decoder(Run).decode
read_profile = msgspec.json.Decoder(Profile).decode
_decode_nodes = msgspec.json.Decoder(list[Node]).decode


def read_nodes(stored: bytes) -> list[Node]:
    return _decode_nodes(decompress(stored))


def write_profile(profile: Profile | None) -> str:
    return _encode(profile).decode() if profile else ""


def run_columns(analysed: AnalysedRun) -> dict[str, Any]:
    """The columns that follow from the analysis alone."""
    run = analysed.run
    models: defaultdict[str, list[Node]] = defaultdict(list)
    tools: defaultdict[str, list[Step]] = defaultdict(list)
    for node in analysed.nodes:
        step = node.step
        if step.replayed:
            continue
        if step.kind == "model":
            models[node.model or ""].append(node)
        elif step.kind == "tool":
            tools[step.name].append(step)
    by_model = list(zip(*map(_measures, models.values()), strict=True)) or [()] * len(MEASURES)
    model_steps = [[node.step for node in calls] for calls in models.values()]
    start = _storable(run.start_time_unix_nano)
    return {
        "trace_key": key_of(run.id),
        "trace_id": run.id,
        "start": start,
        "duration": min(round(run.duration_ms * 1e6), LARGEST_INT - start),
        "service": run.service,
        "agent": run.agent or "",
        "session": run.session or "",
        "user_id": run.user or "",
        "outcome": run.outcome,
        "spans": run.spans,
        "steps": run.steps,
        "findings": list({finding.kind for finding in run.findings}),
        "summary": _encode(run),
        "nodes": compress(_encode(analysed.nodes)),
        "score_names": [score.name for score in run.scores],
        "score_counts": [int(score.value is not None) for score in run.scores],
        "score_values": [score.value or 0.0 for score in run.scores],
        "tool_names": list(tools),
        "tool_calls": list(map(len, tools.values())),
        "tool_errors": list(map(_errors, tools.values())),
        "tool_successes": list(map(_successes, tools.values())),
        "tool_durations": list(map(_durations, tools.values())),
        "model_names": list(models),
        "model_errors": list(map(_errors, model_steps)),
        "model_durations": list(map(_durations, model_steps)),
        **dict(zip(_MODEL_MEASURES, by_model, strict=True)),
        **dict(zip(MEASURES, [min(sum(sums), LARGEST_INT // 2) for sums in by_model], strict=True)),
    }


def _measures(calls: list[Node]) -> tuple[int, ...]:
    """In the order of `MEASURES`."""
    metered = priced = unpriced = read = written = cache_read = cache_write = reasoning = cost = 0
    for node in calls:
        if usage := node.step.usage:
            metered += 1
            read += usage.input_tokens
            written += usage.output_tokens
            cache_read += usage.cache_read_tokens
            cache_write += usage.cache_write_tokens
            reasoning += usage.reasoning_tokens
        if node.cost_usd is not None:
            priced += 1
            cost += round(node.cost_usd * COST_UNITS_PER_USD)
        unpriced += node.unpriced
    sums = (len(calls), metered, priced, unpriced, read, written, cache_read, cache_write, reasoning, cost)
    return sums if max(sums) <= LARGEST_INT else tuple(map(_storable, sums))


def _errors(steps: list[Step]) -> int:
    return sum([step.failed for step in steps])


def _successes(steps: list[Step]) -> int:
    """A call that is still open, or was cut short from outside, neither succeeded nor failed."""
    return sum([not step.failed and step.end is not None and step.ending not in _CUT_SHORT for step in steps])


def _durations(steps: list[Step]) -> list[int]:
    durations = [step.end - step.start for step in steps if step.end is not None]
    if durations and not 0 <= min(durations) <= max(durations) <= LARGEST_INT:
        return list(map(_storable, durations))
    return durations


def _storable(number: int) -> int:
    return min(max(number, 0), LARGEST_INT)
