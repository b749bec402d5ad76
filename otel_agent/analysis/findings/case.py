"""One run under examination: its steps, and which of them a finding has explained already."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from otel_agent.analysis import wording
from otel_agent.analysis.loops import Asker, finished_steps
from otel_agent.analysis.run import Finding, FindingKind, Node
from otel_agent.spans.step import TOOL_KINDS, Step

# A run's summary has to stay small enough to list, whatever the run did.
MOST_OF_A_KIND = 5
MOST_STEPS_NAMED = 200


class Case:
    """Steps are given by their index in `nodes`."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.findings: list[Finding] = []
        self.explained: set[int] = set()
        self.calls: list[tuple[int, Step, Asker]] = []
        self.model_calls: list[tuple[int, Step, Asker]] = []
        for entry in finished_steps(nodes):
            if entry[1].kind in TOOL_KINDS:
                self.calls.append(entry)
            elif entry[1].kind == "model":
                self.model_calls.append(entry)

    def report(self, kind: FindingKind, message: str, indexes: Sequence[int]) -> None:
        self.explained.update(indexes)
        for index in indexes:
            # A step that failed because this one did needs no finding of its own.
            while self.nodes[index].step.failed and (index := self.parents[index]) >= 0:
                if index in self.explained or not self.nodes[index].step.failed:
                    break
                self.explained.add(index)
        if sum(finding.kind == kind for finding in self.findings) < MOST_OF_A_KIND:
            named = [self.nodes[index] for index in indexes[:MOST_STEPS_NAMED]]
            self.findings.append(
                Finding(kind, message, [node.step.span_id for node in named], [node.number for node in named])
            )

    def has(self, *kinds: FindingKind) -> bool:
        return any(finding.kind in kinds for finding in self.findings)

    @cached_property
    def parents(self) -> list[int]:
        """Each step's parent, or -1."""
        last_at_depth: dict[int, int] = {}
        parents = []
        for index, node in enumerate(self.nodes):
            parents.append(last_at_depth.get(node.depth - 1, -1))
            last_at_depth[node.depth] = index
        return parents

    @cached_property
    def _running_totals(self) -> list[tuple[float, int, int]]:
        """Dollars, tokens and unpriced calls before each index, so that any stretch is a subtraction."""

        def add(totals: tuple[float, int, int], node: Node) -> tuple[float, int, int]:
            if node.step.kind != "model" or node.step.replayed:
                return totals
            usage = node.step.usage
            return (
                totals[0] + (node.cost_usd or 0),
                totals[1] + (usage.total_tokens if usage else 0),
                totals[2] + node.unpriced,
            )

        return list(accumulate(self.nodes, add, initial=(0.0, 0, 0)))

    def cost_of_stretch(self, first: int, last: int) -> str:
        """What the run spent from one step to another, both included: such as "2.10 s and $0.012"."""
        return self.cost_of([(first, last)])

    def cost_of(self, stretches: Iterable[tuple[int, int]]) -> str:
        nanoseconds, usd, tokens, unpriced = 0, 0.0, 0, 0
        for first, last in stretches:
            opening, closing = self.nodes[first].step, self.nodes[last].step
            nanoseconds += max(closing.end or closing.start, opening.end or 0) - opening.start
            before, after = self._running_totals[first], self._running_totals[last + 1]
            usd += after[0] - before[0]
            tokens += after[1] - before[1]
            unpriced += after[2] - before[2]
        time = wording.duration(max(0, nanoseconds) / 1e6)
        if usd > 0:
            return f"{time} and {wording.cost(usd, unpriced)}"
        return f"{time} and {wording.tokens(tokens)} tokens" if tokens else time


def error_of(step: Step) -> str:
    """Such as " (KeyError: 'city')", or nothing if the span does not say."""
    kind, message = step.error_type or "", step.error_message or ""
    text = message if kind in message or kind == "_OTHER" else ": ".join(filter(None, [kind, message]))
    return f" ({wording.safe_line(text, 100)})" if text else ""
