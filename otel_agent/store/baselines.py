"""Which runs an agent's baseline is made from, and which verdicts a newly stored run puts in doubt.

A run is judged by its agent's last `SAMPLE_SIZE` healthy runs before its day (UTC), or, until there are
that many, by the agent's earliest ones. That depends on what is stored and not on when it arrived; and
while runs arrive in order, no verdict needs a second look once the sample is full.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from otel_agent.analysis.baseline import MIN_RUNS, Baseline, baseline_of
from otel_agent.store.engine import LARGEST_INT, Engine, in_batches
from otel_agent.store.run_rows import read_profile

SAMPLE_SIZE = 100
_DAY = 86_400 * 10**9
_AGENTS_PER_QUERY = 200
_MOST_REMEMBERED = 10_000


class HealthyRun(NamedTuple):
    agent: str
    start: int
    profile: str


class _Sample(NamedTuple):
    baseline: Baseline | None
    of_earliest: bool
    reach: int  # a run that starts later cannot enter it


class Baselines:
    """For one thread at a time: `prepare`, judge and write the runs, then `note_written`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last_start: dict[str, int] = {}  # of each agent that has enough runs for a baseline
        self._samples: defaultdict[str, dict[int, _Sample]] = defaultdict(dict)
        self.in_doubt: dict[str, int] = {}  # for each agent, the day from which to look again

    def prepare(self, runs: Collection[HealthyRun]) -> None:
        if len(self._last_start) > _MOST_REMEMBERED:
            self.forget()
        self._count({run.agent for run in runs} - self._last_start.keys())
        for run in runs:
            self.baseline_for(run)

    def baseline_for(self, run: HealthyRun) -> Baseline | None:
        return self._sample(run.agent, _day_of(run.start)).baseline if run.agent in self._last_start else None

    def note_written(self, runs: Iterable[HealthyRun], after_crash: bool = False) -> None:
        """`runs` have joined or left their agents' healthy runs."""
        firsts: dict[tuple[str, int], int] = {}
        for agent, start, _ in runs:
            place = (agent, _day_of(start))
            firsts[place] = min(start, firsts.get(place, start))
            if agent in self._last_start:
                self._last_start[agent] = max(start, self._last_start[agent])
        agents = {agent for agent, _ in firsts}
        self._count(agents if self._engine.shared else agents - self._last_start.keys())
        for (agent, day), first in firsts.items():
            if agent not in self._last_start:
                continue
            if self._last_start[agent] >= day + _DAY:
                self._doubt(agent, day + _DAY)
            used = self._samples[agent].get(day)
            if used and first > used.reach and not self._engine.shared and not after_crash:
                continue
            self._samples[agent].pop(day, None)
            fresh = self._sample(agent, day)
            if fresh != used or after_crash:
                self._doubt(agent, 0 if used is None or used.of_earliest or fresh.of_earliest else day)

    def review(self) -> tuple[list[str], int]:
        """The runs in doubt whose verdict has changed, and how many were looked at."""
        changed, seen = [], 0
        for agent, day in self.in_doubt.items():
            self._samples.pop(agent, None)
            rows = self._engine.select(
                f"SELECT trace_id, start, profile, departures FROM {self._engine.current_runs} "
                "WHERE agent = $agent AND healthy = 1 AND start >= $day AND latest >= $day",
                {"agent": agent, "day": day},
            )
            seen += len(rows)
            for trace_id, start, profile, departures in rows:
                baseline = self._sample(agent, _day_of(start)).baseline
                if departures != (baseline.departures(read_profile(profile)) if baseline else ""):
                    changed.append(trace_id)
        self.in_doubt.clear()
        return changed, seen

    def forget(self) -> None:
        self._last_start.clear()
        self._samples.clear()

    def _doubt(self, agent: str, day: int) -> None:
        self.in_doubt[agent] = min(day, self.in_doubt.get(agent, day))

    def _count(self, agents: Collection[str]) -> None:
        for batch in in_batches(agents, _AGENTS_PER_QUERY):
            rows = self._engine.select(
                f"SELECT agent, max(start) FROM {self._engine.current_runs} "
                f"WHERE healthy = 1 AND {self._engine.among('agent', '$agents')} "
                "GROUP BY agent HAVING count(*) >= $enough OR max(departures) != ''",
                {"agents": batch, "enough": MIN_RUNS},
            )
            self._last_start.update((row[0], row[1]) for row in rows)

    def _sample(self, agent: str, day: int) -> _Sample:
        if sample := self._samples[agent].get(day):
            return sample
        healthy = (
            f"SELECT start, profile FROM {self._engine.current_runs} WHERE agent = $agent AND healthy = 1"
        )
        parameters = {"agent": agent, "day": day, "size": SAMPLE_SIZE}
        rows = self._engine.select(
            f"{healthy} AND start < $day ORDER BY start DESC, trace_id DESC LIMIT $size", parameters
        )
        reach = day - 1
        if of_earliest := len(rows) < SAMPLE_SIZE:
            rows = self._engine.select(f"{healthy} ORDER BY start, trace_id LIMIT $size", parameters)
            reach = rows[-1][0] if len(rows) == SAMPLE_SIZE else LARGEST_INT
        baseline = baseline_of(read_profile(row[1]) for row in rows)
        sample = self._samples[agent][day] = _Sample(baseline, of_earliest, reach)
        return sample


def _day_of(start: int) -> int:
    return start - start % _DAY
