"""Every finding of a run."""

from collections.abc import Sequence

from otel_agent.analysis.baseline import Baseline, profile_of
from otel_agent.analysis.findings import models, promises, tools
from otel_agent.analysis.findings.case import Case
from otel_agent.analysis.run import Finding, Node


def find_all(nodes: Sequence[Node], baseline: Baseline | None = None) -> list[Finding]:
    """Causes come first, and a step that one finding explains gets no second one."""
    case = Case(nodes)
    tools.unknown_tools(case)
    tools.loops(case)
    tools.failing_tools(case)
    tools.repeated_work(case)
    tools.oversized_results(case)
    models.context_growth(case)
    models.truncated_outputs(case)
    declarations = [(index, node.step.declared) for index, node in enumerate(nodes) if node.step.declared]
    if declarations:
        promises.guardrails(case, declarations)
        if promises.ran_to_its_end(case):
            promises.unmet_expectations(case, declarations)
            promises.plan_drift(case, declarations)
    if baseline is not None and not case.findings and promises.ran_to_its_end(case):
        _unusual(case, baseline)
    return case.findings


def _unusual(case: Case, baseline: Baseline) -> None:
    is_replay = any(node.step.replayed for node in case.nodes)
    if case.nodes and not is_replay and (departures := baseline.departures(profile_of(case.nodes))):
        case.report(
            "unusual",
            f"Unlike this agent's healthy runs, this one {departures}; `otel-agent diff` shows where it "
            "parts from a typical one.",
            [0],
        )
