"""Findings about calls that go round, keep failing, do not exist or say too much."""

import re
from collections.abc import Hashable
from itertools import groupby

from otel_agent.analysis import wording
from otel_agent.analysis.findings.case import Case, error_of
from otel_agent.analysis.loops import find_loops, repeats_allowed
from otel_agent.analysis.run import end_of_subtree
from otel_agent.analysis.wording import listed
from otel_agent.spans import names
from otel_agent.spans.step import TOOL_KINDS
from otel_agent.spans.usage import CHARACTERS_PER_TOKEN

FAILURES_AT_THE_END = 3
FAILURES_ANYWHERE = 5
OVERSIZED_CHARACTERS = 50_000

# How frameworks word it. A tool's own "not found" is about its arguments, and must not match.
_NO_SUCH_TOOL = re.compile(
    r"unknown ?tool|no ?such ?tool|tool ?not ?found|is not a valid tool|unavailable tool"
    r"|\btool \S+ (?:not found|does not exist)",
    re.IGNORECASE,
)


def unknown_tools(case: Case) -> None:
    invented = [
        index
        for index, step, _ in case.calls
        if step.failed
        and (
            step.error_type == names.UNKNOWN_TOOL_ERROR
            or _NO_SUCH_TOOL.search(f"{step.error_type} {step.error_message}")
        )
    ]
    if invented:
        called = [case.nodes[index].step.name for index in invented]
        verb = "does" if len(set(called)) == 1 else "do"
        case.report(
            "unknown_tool",
            f"The model asked for {listed(called)}, which {verb} not exist, and lost "
            f"{wording.plural(len(invented), 'call')} to it; check that the prompt names only the tools on "
            "offer, or add the one that it wants.",
            invented,
        )


def loops(case: Case) -> None:
    reported_to = -1
    for loop in find_loops(case.nodes):
        # The turns, agents and model calls of one conversation go round together.
        if loop[0] < reported_to or case.explained.issuperset(loop):
            case.explained.update(loop)
            continue
        reported_to = end_of_subtree(case.nodes, loop[-1])
        steps = [case.nodes[index].step for index in loop]
        who = listed(step.name for step in steps)
        failure = next((step for step in steps if step.failed), None)
        alone = len({(step.name, step.asked) for step in steps}) == 1
        if alone:
            outcome = f"error{error_of(failure)}" if failure else "result"
            what = f"{who} was called {len(loop):,} times in a row with the same arguments and {outcome}"
        elif steps[0].kind in TOOL_KINDS:
            what = f"{len(loop):,} calls of {who} went round with the same arguments and results"
        else:
            what = f"{who} went on for {len(loop):,} replies with nothing new"
        if steps[0].kind not in TOOL_KINDS:
            remedy = "back off or give up sooner" if failure else "give the conversation a way to end"
        elif failure:
            remedy = "make the error say what to do instead"
        else:
            remedy = "tell the model what to do when the result does not help"
        cost = case.cost_of_stretch(loop[0], reported_to - 1)
        case.report("loop", f"{what}, which took {cost}; {remedy}, or set guard(max_repeats=3).", loop)


def failing_tools(case: Case) -> None:
    failing = {step.name for index, step, _ in case.calls if step.failed and index not in case.explained}
    if not failing:
        return
    calls: dict[str, list[int]] = {}
    for index, step, _ in case.calls:
        if step.name in failing:
            calls.setdefault(step.name, []).append(index)
    # The innermost first, since its failures explain those of the tools around it.
    for indexes in sorted(calls.values(), key=lambda indexes: -case.nodes[indexes[0]].depth):
        failed = [case.nodes[index].step.failed for index in indexes]
        failures = [index for index in indexes if case.nodes[index].step.failed]
        if not _keeps_failing(failed) or not case.explained.isdisjoint(failures):
            continue
        last = case.nodes[failures[-1]].step
        case.report(
            "failing_tool",
            f"{listed([last.name])} failed in {len(failures):,} of {len(indexes):,} calls{error_of(last)}, "
            f"over {case.cost_of_stretch(failures[0], failures[-1])}; fix the tool, or say in its "
            "description and its error which arguments work.",
            failures,
        )


def _keeps_failing(failed: list[bool]) -> bool:
    """A retry that succeeds is not this, and nor are a few bad items in a large batch."""
    streaks = [len(list(streak)) for is_failure, streak in groupby(failed) if is_failure]
    share = sum(streaks) / len(failed)
    return (
        (failed[-1] and streaks[-1] >= FAILURES_AT_THE_END and share >= 0.5)
        or max(streaks) >= FAILURES_ANYWHERE
        or (sum(streaks) >= FAILURES_ANYWHERE and share > 0.75)
    )


def repeated_work(case: Case) -> None:
    last_seen: dict[Hashable, tuple[int, int | None, int]] = {}  # latest position, result, first index
    # Where an old question last got a new answer. The calls around that one, such as a sleep, may be why.
    changed_at = -1
    inside_a_repeat = 0
    found: list[tuple[int, int]] = []  # the index of a call, and of the one that it repeats
    for position, (index, step, asker) in enumerate(case.calls):
        if step.input_digest is None or step.output_digest is None or index < inside_a_repeat:
            continue
        asked = (step.name, step.asked, asker)
        before = last_seen.get(asked)
        is_as_before = before is not None and before[1] == step.output_digest
        last_seen[asked] = (position, step.output_digest, before[2] if before and is_as_before else index)
        if before is None:
            continue
        if not is_as_before or repeats_allowed(step):
            changed_at = position
            while found and found[-1][0] > before[2]:
                found.pop()
        elif changed_at < before[0] < position - 1 and not step.failed and index not in case.explained:
            found.append((index, before[2]))
            inside_a_repeat = end_of_subtree(case.nodes, index)
    repeats: dict[str, list[tuple[int, int]]] = {}
    for pair in found:
        repeats.setdefault(case.nodes[pair[0]].step.name, []).append(pair)
    for name, pairs in repeats.items():
        again = [index for index, _ in pairs]
        cost = case.cost_of((index, end_of_subtree(case.nodes, index) - 1) for index in again)
        case.report(
            "repeated_work",
            f"{listed([name])} was called again for a result that the run already had "
            f"({wording.plural(len(again), 'extra call')}, {cost}); keep earlier results in the prompt, or "
            "cache the tool.",
            list(dict.fromkeys([*again, *(first for _, first in pairs)])),
        )


def oversized_results(case: Case) -> None:
    large: dict[str, list[int]] = {}
    for index, step, _ in case.calls:
        if (step.output_size or 0) >= OVERSIZED_CHARACTERS and not step.failed:
            parent = case.parents[index]
            # What a tool reads for itself does not reach the model.
            if parent < 0 or case.nodes[parent].step.kind not in TOOL_KINDS:
                large.setdefault(step.name, []).append(index)
    for name, indexes in large.items():
        indexes.sort(key=lambda index: -(case.nodes[index].step.output_size or 0))
        size = case.nodes[indexes[0]].step.output_size or 0
        case.report(
            "oversized_result",
            f"{listed([name])} returned {size:,} characters, about "
            f"{wording.tokens(round(size / CHARACTERS_PER_TOKEN, -3))} tokens in every later prompt that "
            "holds them; return less or in pages, or set max_output= on the tool.",
            indexes,
        )
