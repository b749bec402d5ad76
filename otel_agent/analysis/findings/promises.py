"""Findings about what a run declared: its limits, its expectations and its plan."""

from collections import Counter

from otel_agent.analysis.findings.case import MOST_OF_A_KIND, Case
from otel_agent.analysis.plans import is_a_name, is_named_in, missing_tools, ticked_off
from otel_agent.analysis.run import end_of_subtree
from otel_agent.analysis.wording import listed
from otel_agent.spans.step import TOOL_KINDS, Declared

Declarations = list[tuple[int, Declared]]


def guardrails(case: Case, declarations: Declarations) -> None:
    by_limit: dict[tuple[str, bool], Declarations] = {}
    for index, declared in declarations:
        if declared.guard_reason is not None:
            by_limit.setdefault((declared.guard_reason, declared.guard_warn_only), []).append(
                (index, declared)
            )
    for (reason, _), marked in by_limit.items():
        # The step that was refused comes before the steps around it, which the stop passed through.
        marked.sort(key=lambda entry: -case.nodes[entry[0]].depth)
        message = marked[0][1].guard_message or f"The run passed its {reason} limit; raise it to allow more."
        case.report("guardrail", message, [index for index, _ in marked])


def ran_to_its_end(case: Case) -> bool:
    """What a run left undone is no news while it runs, or when it was cut short."""
    return all(
        node.step.end is not None and (node.depth > 0 or not (node.step.failed or node.step.ending))
        for node in case.nodes
    )


def unmet_expectations(case: Case, declarations: Declarations) -> None:
    expectations = {
        (tuple(declared.expected_tools), declared.expected_in_order): index
        for index, declared in reversed(declarations)
        if declared.expected_tools
    }
    calls = sorted(case.calls, key=lambda call: call[1].start) if expectations else []
    succeeded = [step.name for _, step, _ in calls if not step.failed]
    for (expected, ordered), declaring in expectations.items():
        if missing := missing_tools(expected, succeeded, ordered=False):
            involved = [index for index, step, _ in calls if step.failed and step.name in missing]
            if involved:
                what, remedy = f"without a successful call of {listed(missing)}", "see why the call failed"
            else:
                what = (
                    f"without {'another call of' if missing[0] in succeeded else 'calling'} {listed(missing)}"
                )
                remedy = "check that the tool is on offer and that the prompt asks for it"
        elif ordered and missing_tools(expected, succeeded, ordered=True):
            involved = [index for index, step, _ in calls if step.name in expected]
            what = f"with {listed(expected)} called in another order"
            remedy = "state the order in the prompt, or enforce it in code"
        else:
            continue
        cost = case.cost_of_stretch(0, len(case.nodes) - 1)
        case.report(
            "unmet_expectation",
            f"The run ended after {cost} {what}, against what it was expected to do; {remedy}.",
            [*involved, declaring],
        )
        if sum(finding.kind == "unmet_expectation" for finding in case.findings) == MOST_OF_A_KIND:
            return


def plan_drift(case: Case, declarations: Declarations) -> None:
    if case.has("unmet_expectation", "unknown_tool"):
        return
    # An agent's later plan replaces its earlier one.
    plans = {
        _planner(case, index): (index, declared.planned_steps)
        for index, declared in declarations
        if declared.planned_steps
    }
    for planner, (declaring, planned) in plans.items():
        stop = len(case.nodes) if planner < 0 else end_of_subtree(case.nodes, planner)
        # A new plan may list again what was done under the old one.
        done = Counter(
            case.nodes[index].step.name for index in range(planner + 1, stop) if index != declaring
        )
        ticks = ticked_off(planned, done)
        # Prose that names no step may have been carried out under any name.
        is_literal = any(entry in done and not is_a_name(entry) for entry in planned)
        undone = [entry for entry, tick in zip(planned, ticks, strict=True) if not tick]
        skipped = [entry for entry in undone if is_literal or is_a_name(entry)]
        strays = _unplanned_calls(case, declaring, stop, planned) if len(skipped) == len(undone) else []
        parts = [f"skipped {listed(skipped)}"] if skipped else []
        if strays:
            cost = case.cost_of((index, index) for index in strays)
            parts.append(
                f"spent {cost} on {listed(case.nodes[i].step.name for i in strays)}, not in the plan"
            )
        if parts:
            case.report(
                "plan_drift",
                f"The run left its plan: it {' and '.join(parts)}; put progress() in the prompt, or "
                "plan again when things change.",
                [*strays, declaring],
            )


def _planner(case: Case, index: int) -> int:
    while index >= 0 and case.nodes[index].step.kind != "agent":
        index = case.parents[index]
    return index


def _unplanned_calls(case: Case, declaring: int, stop: int, planned: list[str]) -> list[int]:
    is_planned: dict[str, bool] = {}
    strays = []
    index = (
        declaring + 1 if case.nodes[declaring].step.kind == "agent" else end_of_subtree(case.nodes, declaring)
    )
    while index < stop:
        step = case.nodes[index].step
        if step.name not in is_planned:
            is_planned[step.name] = any(is_named_in(step.name, entry) for entry in planned)
        if not is_planned[step.name] and step.kind in TOOL_KINDS:
            strays.append(index)
        # Whatever a planned step does inside is part of it.
        is_whole = is_planned[step.name] or step.kind in TOOL_KINDS or step.kind == "plan"
        index = end_of_subtree(case.nodes, index) if is_whole else index + 1
    return strays
