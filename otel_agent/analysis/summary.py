"""From a trace's steps to its run: the tree, the totals, the findings and the outcome."""

from collections.abc import Callable, Collection
from operator import attrgetter

from otel_agent.analysis.baseline import Baseline
from otel_agent.analysis.findings.find import find_all
from otel_agent.analysis.outcome import judge
from otel_agent.analysis.run import AnalysedRun, Node, Run
from otel_agent.analysis.tree import build_tree
from otel_agent.analysis.walk import time_order
from otel_agent.spans.prices import Prices
from otel_agent.spans.step import CALL_KINDS, Step
from otel_agent.spans.usage import Usage

_SESSION, _USER = attrgetter("session"), attrgetter("user")


def analyse(
    trace_id: str,
    steps: Collection[Step],
    prices: Prices,
    *,
    is_alive: Callable[[str], bool],
    baseline: Baseline | None = None,
) -> AnalysedRun:
    """The same for the same steps in any order. There is at least one, each span id once; none is changed.

    `is_alive` tells whether the journal writer that announced an open step is still running.
    """
    nodes = build_tree(steps)
    scored = [step for step in steps if step.declared and step.declared.score]
    scored.sort(key=time_order)
    shown = [node.step for node in nodes] or scored[:1]
    start = min([step.start for step in shown])
    run = Run(
        id=trace_id,
        name=_name_of(shown[0]),
        agent=agent_of(nodes),
        service=shown[0].service,
        session=next(filter(None, map(_SESSION, shown)), None),
        user=next(filter(None, map(_USER, shown)), None),
        start_time_unix_nano=start,
        duration_ms=max(0, max([step.end or step.start for step in shown]) - start) / 1e6,
        outcome="ok",
        spans=len(steps) - sum(step.kind == "score" for step in scored),
        steps=nodes[-1].number if nodes else 0,
        model_calls=0,
        tool_calls=0,
        tool_errors=0,
        usage=None,
        cost_usd=None,
        unpriced_calls=0,
        scores=[step.declared.score for step in scored if step.declared and step.declared.score],
    )
    _count(run, nodes, prices)
    run.findings = find_all(nodes, baseline)
    verdict = judge(nodes, run.findings, is_alive)
    run.outcome, run.error, run.open_step = verdict.outcome, verdict.error, verdict.open_step
    return AnalysedRun(run, nodes)


def agent_of(nodes: list[Node]) -> str | None:
    """The run's first agent that has a name of its own, or else its first workflow."""
    workflow = None
    for node in nodes:
        if node.step.kind == "agent" or node.step.hosted:
            if not node.step.workflow:
                return node.step.name
            workflow = workflow or node.step.name
    return workflow


def _name_of(first: Step) -> str:
    """A call whose parent is absent says less about its run than the service's name does."""
    return first.service or first.name if first.parent_id and first.kind in CALL_KINDS else first.name


def _count(run: Run, nodes: list[Node], prices: Prices) -> None:
    """Price the model calls' nodes and add up the run. Replayed steps add nothing."""
    read = written = cache_read = cache_write = reasoning = 0
    has_usage = False
    for node in nodes:
        step = node.step
        if step.declared and step.declared.replay_source:
            run.replay_of = run.replay_of or step.declared.replay_source
        if step.kind == "tool" and not step.replayed:
            run.tool_calls += 1
            run.tool_errors += step.failed
        elif step.kind == "model":
            node.model = prices.model_name(step)
            if step.replayed:
                continue
            run.model_calls += 1
            if usage := step.usage:
                has_usage = True
                read += usage.input_tokens
                written += usage.output_tokens
                cache_read += usage.cache_read_tokens
                cache_write += usage.cache_write_tokens
                reasoning += usage.reasoning_tokens
                node.cost_usd = prices.cost(step)
            if node.cost_usd is not None:
                run.cost_usd = (run.cost_usd or 0.0) + node.cost_usd
            elif usage or not (step.failed or step.end is None or step.ending == "stopped"):
                node.unpriced = True
                run.unpriced_calls += 1
    if has_usage or not run.model_calls:
        run.usage = Usage(read, written, cache_read, cache_write, reasoning)
    if not run.model_calls:
        run.cost_usd = 0.0
