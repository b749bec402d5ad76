"""What is usual for an agent, learned from its own healthy runs."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from otel_agent.analysis.run import Node, Run
from otel_agent.analysis.wording import duration, money, safe_line

MIN_RUNS = 20

# Differences below these are noise, however small the usual figure is.
_LEAST_EXTRA_STEPS = 5
_LEAST_EXTRA_USD = 0.001
_LEAST_EXTRA_MS = 2000

_BETWEEN_TOOLS = "\n"


class Profile(msgspec.Struct, frozen=True, gc=False):
    """All that a baseline needs to know of one run."""

    steps: int
    cost_usd: float | None
    duration_ms: float
    tool_path: str  # the tools called, without order or number, which parallel calls vary


class Usual(msgspec.Struct, frozen=True):
    median: float
    limit: float  # anything above it is unusual


class Baseline(msgspec.Struct, frozen=True):
    steps: Usual
    cost_usd: Usual | None  # None if too few of the runs have a cost
    duration_ms: Usual
    tool_paths: tuple[str, ...]  # the commonest first; empty if the agent has no settled habits

    def departures(self, run: Profile) -> str:
        """How a run is far from the usual, such as "took 40 steps (usually 6)". Empty if it is not."""
        far = []
        if run.steps > self.steps.limit:
            far.append(f"took {run.steps:,} steps (usually {self.steps.median:,.0f})")
        if self.cost_usd and run.cost_usd and run.cost_usd > self.cost_usd.limit:
            far.append(f"cost {money(run.cost_usd)} (usually {money(self.cost_usd.median)})")
        if run.duration_ms > self.duration_ms.limit:
            far.append(f"lasted {duration(run.duration_ms)} (usually {duration(self.duration_ms.median)})")
        if self._is_unusual_path(run.tool_path):
            far.append(f"called {_listed(run.tool_path)} (usually {_listed(self.tool_paths[0])})")
        return " and ".join(far)

    def _is_unusual_path(self, path: str) -> bool:
        """Whether `path` shares no more than half of its tools with each usual path."""
        if not self.tool_paths or path in self.tool_paths:
            return False
        tools = _tools(path)
        return all(2 * len(tools & usual) <= len(tools | usual) for usual in map(_tools, self.tool_paths))


def profile_of(nodes: Sequence[Node]) -> Profile:
    costs = [node.cost_usd for node in nodes if node.cost_usd is not None]
    start = min((node.step.start for node in nodes), default=0)
    end = max((node.step.end or start for node in nodes), default=0)
    return Profile(
        steps=sum(node.number > 0 for node in nodes),
        cost_usd=sum(costs) if costs else None,
        duration_ms=(end - start) / 1e6,
        tool_path=_BETWEEN_TOOLS.join(sorted({node.step.name for node in nodes if node.step.kind == "tool"})),
    )


def is_healthy(run: Run) -> bool:
    """Whether a run belongs in a baseline, and so whether one can call it unusual.

    A run with another finding is explained already, and a replay's time and cost are not the agent's.
    """
    return run.outcome == "ok" and run.replay_of is None and all(f.kind == "unusual" for f in run.findings)


def baseline_of(profiles: Iterable[Profile]) -> Baseline | None:
    """The same for any order of `profiles`, and None if they are too few.

    They may include the runs to be judged: a few outliers do not move the limits.
    """
    runs = list(profiles)
    if len(runs) < MIN_RUNS:
        return None
    costs = [run.cost_usd for run in runs if run.cost_usd is not None]
    return Baseline(
        steps=_usual([run.steps for run in runs], _LEAST_EXTRA_STEPS),
        cost_usd=_usual(costs, _LEAST_EXTRA_USD) if len(costs) >= MIN_RUNS else None,
        duration_ms=_usual([run.duration_ms for run in runs], _LEAST_EXTRA_MS),
        tool_paths=_usual_paths(Counter(run.tool_path for run in runs)),
    )


def most_typical(profiles: Sequence[Profile]) -> int:
    """The index of the middle run, by steps and time, of those on the commonest tool path."""
    counts = Counter(run.tool_path for run in profiles)
    path = min(counts, key=lambda path: (-counts[path], path))
    alike = [index for index, run in enumerate(profiles) if run.tool_path == path]
    alike.sort(key=lambda index: (profiles[index].steps, profiles[index].duration_ms))
    return alike[(len(alike) - 1) // 2]


def _usual(values: Sequence[float], least_extra: float) -> Usual:
    ordered = sorted(values)
    median = ordered[len(ordered) // 2]
    high = ordered[-1 - max(2, len(ordered) // 50)]
    return Usual(median, max(3 * median, 2.5 * high, median + least_extra))


def _usual_paths(counts: Counter[str]) -> tuple[str, ...]:
    runs = counts.total()
    usual = [path for path, count in counts.items() if count > max(1, runs // 200)]
    # Where rare paths are common, one more of them is no news.
    if runs - sum(counts[path] for path in usual) > max(1, runs // 50):
        return ()
    return tuple(sorted(usual, key=lambda path: (-counts[path], path)))


def _tools(path: str) -> set[str]:
    return set(path.split(_BETWEEN_TOOLS)) if path else set()


def _listed(path: str) -> str:
    return safe_line(path.replace(_BETWEEN_TOOLS, ", "), 120) or "no tool"
