"""What analysis makes of a recording, in the terms of its truth.json."""

from collections import Counter

import msgspec
import pytest

from otel_agent.analysis.summary import analyse
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.prices import Prices


def analyse_spans(spans):
    """Each trace among the records, analysed, in the order in which they started."""
    traces = {}
    for span in spans:
        traces.setdefault(span.trace_id, []).append(read_step(span))
    runs = [analyse(id_, steps, Prices(), is_alive=lambda writer: False) for id_, steps in traces.items()]
    return sorted(runs, key=lambda analysed: analysed.run.start_time_unix_nano)


def totals_of(analysed):
    runs = [each.run for each in analysed]
    nodes = [node for each in analysed for node in each.nodes]
    usage = Counter()
    for run in runs:
        usage.update(msgspec.structs.asdict(run.usage) if run.usage else {})
    tools = {}
    for step in (node.step for node in nodes if node.step.kind == "tool"):
        tally = tools.setdefault(step.name, {"calls": 0, "errors": 0})
        tally["calls"] += 1
        tally["errors"] += step.failed
    return {
        "runs": len(runs),
        "spans": sum(run.spans for run in runs),
        "model_calls": sum(run.model_calls for run in runs),
        "model_errors": sum(node.step.failed for node in nodes if node.step.kind == "model"),
        **usage,
        "cost_usd": pytest.approx(sum(run.cost_usd or 0 for run in runs), rel=1e-9),
        "models": dict(Counter(node.model for node in nodes if node.step.kind == "model")),
        "tools": tools,
        "loop_runs": sum(any(finding.kind == "loop" for finding in run.findings) for run in runs),
    }


def assert_matches(spans, truth):
    totals = totals_of(analyse_spans(spans))
    shown = [key for key in totals if key in truth and key not in truth["not_in_spans"]]
    assert {"runs", "model_calls", "input_tokens", "output_tokens", "tools"} <= set(shown)
    wrong = {key: (totals[key], truth[key]) for key in shown if totals[key] != truth[key]}
    assert not wrong, f"counted, and true: {wrong}"
