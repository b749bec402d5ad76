"""The runs that a test made, and assertions on them. A failure prints the tree."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from otel_agent.analysis import wording
from otel_agent.analysis.plans import missing_tools
from otel_agent.analysis.run import AnalysedRun, FindingKind, Run
from otel_agent.analysis.summary import analyse
from otel_agent.analysis.tree_layout import tree_text
from otel_agent.control.marks import Tool, tool_names
from otel_agent.home import find_home
from otel_agent.spans.dialects.steps import read_step
from otel_agent.spans.prices import load_prices
from otel_agent.spans.record import Span
from otel_agent.spans.step import TOOL_KINDS, Step
from otel_agent.tracing.configuration import current_settings, sandboxed


class Runs:
    """Each assertion covers every run so far, and fails if there is none."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.spans: list[Span] = []
        self._prices = load_prices(find_home(current_settings().home))

    @property
    def runs(self) -> list[Run]:
        return [analysed.run for analysed in self._analysed()]

    def tools(self) -> list[str]:
        """The names of the tools and retrieval steps called, in order."""
        steps = [node.step for analysed in self._analysed() for node in analysed.nodes]
        return [step.name for step in sorted(steps, key=lambda step: step.start) if step.kind in TOOL_KINDS]

    def tree(self) -> str:
        return "\n\n".join(
            "\n".join(
                [f"Run {analysed.run.id[:8]}: {analysed.run.outcome}", tree_text(analysed.nodes)]
                + [wording.safe_line(f"{found.kind}: {found.message}") for found in analysed.run.findings]
            )
            for analysed in self._analysed()
        )

    def assert_called(self, *tools: Tool, times: int | None = None) -> None:
        __tracebackhide__ = True
        called = self.tools()
        for tool in _named(tools):
            count = called.count(tool)
            wanted = "at least once" if times is None else wording.plural(times, "time")
            holds = count > 0 if times is None else count == times
            self._check(holds, f"{tool} was called {wording.plural(count, 'time')}; expected {wanted}.")

    def assert_not_called(self, *tools: Tool) -> None:
        __tracebackhide__ = True
        self.assert_called(*tools, times=0)

    def assert_order(self, *tools: Tool) -> None:
        """Other calls may come between them."""
        __tracebackhide__ = True
        wanted = _named(tools)
        missing = missing_tools(wanted, self.tools(), ordered=True)
        self._check(not missing, f"Expected {' → '.join(wanted)}; the calls were {' → '.join(self.tools())}.")

    def assert_outcome(self, outcome: str) -> None:
        __tracebackhide__ = True
        self._check(all(run.outcome == outcome for run in self.runs), f"Expected the outcome {outcome}.")

    def assert_finding(self, kind: str) -> None:
        __tracebackhide__ = True
        self._check(kind in self._findings(), f"Expected a {kind} finding.")

    def assert_no_findings(self, *kinds: str) -> None:
        """None at all, or none of these kinds."""
        __tracebackhide__ = True
        for unknown in set(kinds) - set(get_args(FindingKind)):
            raise ValueError(f"No finding is called {unknown!r}; use {', '.join(get_args(FindingKind))}.")
        found = sorted(self._findings() & set(kinds) if kinds else self._findings())
        self._check(not found, f"Unexpected findings: {', '.join(found)}.")

    def assert_within(
        self, *, steps: int | None = None, tokens: int | None = None, cost: float | None = None
    ) -> None:
        """A budget for all the runs together. A replayed call counts at what it cost when recorded."""
        __tracebackhide__ = True
        nodes = [node for analysed in self._analysed(as_if_live=True) for node in analysed.nodes]
        calls = [
            node for node in nodes if node.step.kind == "model" and (node.step.usage or not node.step.failed)
        ]
        if steps is not None:
            taken = sum(node.step.kind in ("model", "tool", "plan", "retrieval") for node in nodes)
            self._check(taken <= steps, f"{taken} steps, over the budget of {steps}.")
        if tokens is not None:
            usages = [node.step.usage for node in calls if node.step.usage]
            self._check(len(usages) == len(calls), "A model call did not say how many tokens it used.")
            used = sum(usage.total_tokens for usage in usages)
            self._check(used <= tokens, f"{used} tokens, over the budget of {tokens}.")
        if cost is not None:
            costs = [node.cost_usd for node in calls if node.cost_usd is not None]
            self._check(len(costs) == len(calls), "A model call has no price, so the cost is unknown.")
            spent = wording.money(sum(costs))
            self._check(sum(costs) <= cost, f"{spent}, over the budget of {wording.money(cost)}.")

    def _findings(self) -> set[str]:
        return {finding.kind for run in self.runs for finding in run.findings}

    def _analysed(self, as_if_live: bool = False) -> list[AnalysedRun]:
        traces: dict[str, list[Step]] = defaultdict(list)
        for span in sorted(self.spans, key=lambda span: span.start_time_unix_nano):
            step = read_step(span)
            step.replayed = step.replayed and not as_if_live
            traces[span.trace_id].append(step)
        return [
            analyse(id, steps, self._prices, is_alive=lambda writer: True) for id, steps in traces.items()
        ]

    def _check(self, holds: bool, failure: str) -> None:
        __tracebackhide__ = True
        if not self.spans:
            raise AssertionError("No run was recorded. Is the agent under @trace_step, and has it finished?")
        if not holds:
            raise AssertionError(f"{failure}\n\n{self.tree()}")


def _named(tools: tuple[Tool, ...]) -> list[str]:
    if not tools:
        raise TypeError("Name at least one tool.")
    return [name for tool in tools for name in tool_names(tool)]


@contextmanager
def capture_runs(home: Path) -> Iterator[Runs]:
    """Record into `home` alone, and send nothing, whatever the code inside configures."""
    runs = Runs(home)
    with sandboxed(home, runs.spans.append):
        yield runs
