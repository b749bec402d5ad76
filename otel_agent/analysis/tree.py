"""A run's steps as a numbered tree, with each real call in it once."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from msgspec.structs import replace

from otel_agent.analysis.run import Node
from otel_agent.analysis.twins.call import Call
from otel_agent.analysis.twins.merge import find_calls, may_have_twins
from otel_agent.analysis.walk import STILL_OPEN, in_preorder
from otel_agent.spans import names
from otel_agent.spans.step import CALL_KINDS, Step


def build_tree(steps: Iterable[Step]) -> list[Node]:
    """Each parent before its children, siblings by start time. Only model calls keep a usage.

    `steps` hold each span id at most once, and are not changed. Twins and scores get no node.
    """
    ordered, depths = in_preorder([step for step in steps if step.kind != "score"])
    twin_ids: dict[str, list[str]] = {}
    if may_have_twins(ordered):
        merged, twin_ids = _without_twins(ordered, find_calls(ordered, depths))
        ordered, depths = in_preorder(merged)
    if _is_a_bare_guard(ordered, depths):
        ordered = [replace(ordered[1], parent_id=None), *ordered[2:]]
        depths = [depth - 1 for depth in depths[1:]]
    _settle_totals(ordered)
    first = 1 if ordered and ordered[0].kind in CALL_KINDS else 0
    nodes = list(map(Node, ordered, range(first, first + len(ordered)), depths))
    if twin_ids:
        for node in nodes:
            node.twin_ids = twin_ids.get(node.step.span_id, node.twin_ids)
    return nodes


def _is_a_bare_guard(ordered: list[Step], depths: list[int]) -> bool:
    """Whether the root is a guard's block that holds one agent or function, and adds nothing to it."""
    if len(ordered) < 2 or ordered[0].name != names.GUARD_SPAN or ordered[0].emitter != names.SCOPE:
        return False
    root, only = ordered[:2]
    says_nothing = root.parent_id is None and root.end and not root.declared and root.failed == only.failed
    return bool(says_nothing) and only.kind in ("agent", "step") and depths.count(0) == depths.count(1) == 1


def _without_twins(ordered: list[Step], calls: list[Call]) -> tuple[list[Step], dict[str, list[str]]]:
    """The steps that remain, each twin's children moved to the one shown; and the twins' ids by its id."""
    remaining = [step for step in ordered if step.kind not in CALL_KINDS]
    twin_ids: dict[str, list[str]] = {}
    shown_for: dict[str | None, str] = {}
    for call in calls:
        if call.spans:
            remaining.append(call.step)
        if len(call.spans) > 1:
            shown = call.step.span_id
            twin_ids[shown] = sorted(span.span_id for span in call.spans if span.span_id != shown)
            shown_for.update(dict.fromkeys(twin_ids[shown], shown))
    moved = [
        replace(step, parent_id=shown_for[step.parent_id]) if step.parent_id in shown_for else step
        for step in remaining
    ]
    return moved, twin_ids


def _settle_totals(ordered: list[Step]) -> None:
    """Drop the usage that agents and steps repeat from their calls.

    Where no call was traced while such a step ran, as with a hosted agent, its usage is the only record
    of what was spent, so it stands as one model call.
    """
    totals = [place for place, step in enumerate(ordered) if step.usage and step.kind != "model"]
    if not totals:
        return
    calls = sorted((step.start, step.end or STILL_OPEN) for step in ordered if step.kind == "model")
    starts, latest_ends = [start for start, _ in calls], list(accumulate((end for _, end in calls), max))
    # Innermost first: a step that holds a call, or holds a step that stands as one, only repeats it.
    holds_call = {step.parent_id for step in ordered if step.kind == "model"}
    for place in range(len(ordered) - 1, -1, -1):
        step = ordered[place]
        if step.usage and step.kind != "model":
            started = bisect_right(starts, step.end or STILL_OPEN)
            if step.span_id in holds_call or (started and latest_ends[started - 1] > step.start):
                ordered[place] = replace(step, usage=None)
            else:
                ordered[place] = replace(step, kind="model", hosted=step.kind == "agent")
            holds_call.add(step.parent_id)
        elif step.span_id in holds_call:
            holds_call.add(step.parent_id)
