"""Steps in tree order, whatever order they came in and whatever their parents claim."""

from collections.abc import Collection

from otel_agent.spans.step import Step

# A step's end while it is open: later than any time.
STILL_OPEN = 1 << 64


def in_preorder(steps: Collection[Step]) -> tuple[list[Step], list[int]]:
    """Each step once, parents before children and siblings by start time; and the depth of each.

    A step whose parent is absent is at depth 0, after those that have none. A cycle of parents is
    opened at its earliest step.
    """
    by_time = sorted(steps, key=time_order)
    ids = {step.span_id for step in by_time}
    roots: list[Step] = []
    orphans: list[Step] = []
    children: dict[str, list[Step]] = {}
    for step in by_time:
        parent_id = step.parent_id
        if parent_id is None:
            roots.append(step)
        elif parent_id not in ids:
            orphans.append(step)
        elif parent_id in children:
            children[parent_id].append(step)
        else:
            children[parent_id] = [step]

    ordered: list[Step] = []
    depths: list[int] = []
    _descend(roots + orphans, children, ordered, depths)
    if children:
        by_id = {step.span_id: step for step in by_time}
        for step in by_time:
            if step.parent_id in children and step.span_id in children:
                top = _earliest_of_cycle(step, by_id)
                siblings = children[top.parent_id or ""]
                siblings[:] = [sibling for sibling in siblings if sibling is not top]
                _descend([top], children, ordered, depths)
    return ordered, depths


def time_order(step: Step) -> tuple[int, int, str]:
    """By start; of two that start together, the one that contains the other comes first."""
    return step.start, -(step.end or STILL_OPEN), step.span_id


def _descend(
    tops: list[Step], children: dict[str, list[Step]], ordered: list[Step], depths: list[int]
) -> None:
    levels = [iter(tops)]
    while levels:
        depth = len(levels) - 1
        for step in levels[-1]:
            ordered.append(step)
            depths.append(depth)
            if step.span_id in children:
                levels.append(iter(children.pop(step.span_id)))
                break
        else:
            levels.pop()


def _earliest_of_cycle(step: Step, by_id: dict[str, Step]) -> Step:
    path: dict[str, int] = {}
    while step.span_id not in path:
        path[step.span_id] = len(path)
        step = by_id[step.parent_id or ""]
    return min((by_id[span_id] for span_id in list(path)[path[step.span_id] :]), key=time_order)
