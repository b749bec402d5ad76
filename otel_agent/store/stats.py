"""The answer to /stats."""

from collections.abc import Sequence
from typing import Any, get_args

from otel_agent.analysis.run import Outcome
from otel_agent.faults import UserError
from otel_agent.store import views
from otel_agent.store.engine import LARGEST_INT, Engine, Row
from otel_agent.store.filters import Selection
from otel_agent.store.schema import COST_UNITS_PER_USD, MEASURES

_OUTCOMES: tuple[str, ...] = get_args(Outcome)
_NO_DURATIONS = views.Durations(None, None, None, None)
MOST_BUCKETS = 100_000


class Sums:
    """`schema.MEASURES`, summed over some model calls. What no call reported is None, not zero."""

    def __init__(self, row: Row) -> None:
        self._sums = {name: int(value or 0) for name, value in zip(MEASURES, row, strict=True)}

    def __getitem__(self, name: str) -> int:
        return self._sums[name]

    def tokens(self, name: str) -> int | None:
        return self[name] if self["metered_calls"] or not self["calls"] else None

    def all_tokens(self) -> dict[str, int | None]:
        return {name: self.tokens(name) for name in MEASURES if name.endswith("_tokens")}

    @property
    def cost_usd(self) -> float | None:
        return self["cost"] / COST_UNITS_PER_USD if self["priced_calls"] or not self["calls"] else None


def summed_measures(engine: Engine, selection: Selection) -> str:
    """The columns that `Sums` reads. Under a model filter they cover that model's calls only."""
    if "model" not in selection.parameters:
        return ", ".join(engine.total(name) for name in MEASURES)
    position = engine.position("model_names", "$model")
    return ", ".join(engine.total(f"model_{name}[{position}]") for name in MEASURES)


class _RunGroup:
    """The figures of some runs."""

    def __init__(self, row: Row) -> None:
        spans, ended, time, percentiles, *rest = row
        self.spans = int(spans or 0)
        self.durations = _durations(ended, time, percentiles)
        self.outcomes = dict(zip(_OUTCOMES, rest, strict=False))
        self.runs = sum(self.outcomes.values())
        self.sums = Sums(rest[len(_OUTCOMES) :])
        judged = sum(self.outcomes[outcome] for outcome in ("ok", "failed", "stopped", "incomplete"))
        self.completion_rate = self.outcomes["ok"] / judged if judged else None

    @staticmethod
    def columns(engine: Engine, selection: Selection) -> str:
        ended = "FILTER (WHERE outcome != 'running')"
        return ", ".join(
            [
                "sum(spans)",
                f"count(*) {ended}",
                f"{engine.total('duration')} {ended}",
                f"{engine.percentiles('duration')} {ended}",
                *(f"count(*) FILTER (WHERE outcome = '{outcome}')" for outcome in _OUTCOMES),
                summed_measures(engine, selection),
            ]
        )

    def figures(self) -> dict[str, Any]:
        """What a row for an agent and one for a stretch of time have in common."""
        return {
            "runs": self.runs,
            "completion_rate": self.completion_rate,
            "input_tokens": self.sums.tokens("input_tokens"),
            "output_tokens": self.sums.tokens("output_tokens"),
            "cost_usd": self.sums.cost_usd,
            "unpriced_calls": self.sums["unpriced_calls"],
            "duration_ms": self.durations,
        }


def read_stats(engine: Engine, selection: Selection, bucket_seconds: int | None) -> views.Stats:
    with engine.snapshot():
        rows = engine.select(
            f"SELECT grouping(agent), agent, {_RunGroup.columns(engine, selection)} "
            f"FROM {selection.source} GROUP BY ROLLUP (agent)",
            selection.parameters,
        )
        nothing = [0] * (4 + len(_OUTCOMES) + len(MEASURES))
        whole = _RunGroup(next((row[2:] for row in rows if row[0]), nothing))
        agents = [views.AgentStats(row[1], **_RunGroup(row[2:]).figures()) for row in rows if row[1]]
        sums = whole.sums
        return views.Stats(
            spans=whole.spans,
            runs=views.RunTotals(
                count=whole.runs,
                completion_rate=whole.completion_rate,
                duration_ms=whole.durations,
                **whole.outcomes,
            ),
            usage=views.UsageTotals(
                model_calls=sums["calls"],
                cost_usd=sums.cost_usd,
                unpriced_calls=sums["unpriced_calls"],
                calls_without_usage=sums["calls"] - sums["metered_calls"],
                **sums.all_tokens(),
            ),
            models=_models(engine, selection),
            tools=_tools(engine, selection),
            agents=sorted(agents, key=lambda agent: (-agent.runs, agent.name)),
            findings=_findings(engine, selection),
            scores=_scores(engine, selection),
            series=_series(engine, selection, bucket_seconds) if bucket_seconds is not None else [],
        )


def _durations(count: int, total: int, percentiles: Sequence[float]) -> views.Durations:
    if not count:
        return _NO_DURATIONS
    return views.Durations(*(round(nanoseconds / 1e6, 6) for nanoseconds in (total / count, *percentiles)))


def _by_name(
    engine: Engine, selection: Selection, kind: str, measures: Sequence[str]
) -> list[tuple[str, Row, views.Durations]]:
    """For each model or tool, the most called first: its name, the sums of `measures`, and its durations."""
    name, durations = f"{kind}_names", f"{kind}_durations"
    lists = [f"{kind}_{measure}" for measure in measures]
    only = f"WHERE {name} = ${kind}" if kind in selection.parameters else ""
    sums = engine.select(
        f"SELECT {name}, {', '.join(map(engine.total, lists))} "
        f"FROM {engine.spread(selection.source, name, *lists)} {only} GROUP BY {name}",
        selection.parameters,
    )
    calls = engine.spread(f"{engine.spread(selection.source, name, durations)} {only}", durations, keep=name)
    timings = engine.select(
        f"SELECT {name}, count(*), {engine.total(durations)}, {engine.percentiles(durations)} "
        f"FROM {calls} GROUP BY {name}",
        selection.parameters,
    )
    timed = {row[0]: _durations(*row[1:]) for row in timings}
    ordered = sorted(sums, key=lambda row: (-row[1], row[0]))
    return [(row[0], row[1:], timed.get(row[0], _NO_DURATIONS)) for row in ordered]


def _models(engine: Engine, selection: Selection) -> list[views.ModelStats]:
    models = []
    for name, (*measures, errors), durations in _by_name(engine, selection, "model", (*MEASURES, "errors")):
        sums = Sums(measures)
        models.append(
            views.ModelStats(
                name=name,
                calls=sums["calls"],
                errors=errors,
                cost_usd=sums.cost_usd,
                unpriced_calls=sums["unpriced_calls"],
                duration_ms=durations,
                **sums.all_tokens(),
            )
        )
    return models


def _tools(engine: Engine, selection: Selection) -> list[views.ToolStats]:
    rows = _by_name(engine, selection, "tool", ("calls", "errors", "successes"))
    return [
        views.ToolStats(name, calls, errors, good / (good + errors) if good + errors else None, durations)
        for name, (calls, errors, good), durations in rows
    ]


def _findings(engine: Engine, selection: Selection) -> dict[str, int]:
    rows = engine.select(
        f"SELECT findings, count(*) FROM {engine.spread(selection.source, 'findings')} "
        "GROUP BY findings ORDER BY count(*) DESC, findings",
        selection.parameters,
    )
    return {row[0]: row[1] for row in rows}


def _scores(engine: Engine, selection: Selection) -> list[views.ScoreStats]:
    scores = engine.spread(selection.source, "score_names", "score_counts", "score_values")
    rows = engine.select(
        f"SELECT score_names, count(*), sum(score_counts), sum(score_values) FROM {scores} "
        "GROUP BY score_names ORDER BY score_names",
        selection.parameters,
    )
    # The last digits of a floating sum depend on the order of its terms.
    return [
        views.ScoreStats(name, count, float(f"{total / numbers:.10g}") if numbers else None)
        for name, count, numbers, total in rows
    ]


def _series(engine: Engine, selection: Selection, bucket_seconds: int) -> list[views.Bucket]:
    if not 0 < bucket_seconds * 10**9 <= LARGEST_INT:
        raise UserError("A bucket must be at least a second and at most 292 years long.")
    rows = engine.select(
        f"SELECT start - start % $width AS bucket, {_RunGroup.columns(engine, selection)} "
        f"FROM {selection.source} GROUP BY bucket ORDER BY bucket LIMIT {MOST_BUCKETS + 1}",
        selection.parameters | {"width": bucket_seconds * 10**9},
    )
    if len(rows) > MOST_BUCKETS:
        raise UserError(f"That series has over {MOST_BUCKETS:,} buckets. Choose longer ones, or less time.")
    groups = [(row[0], _RunGroup(row[1:])) for row in rows]
    return [views.Bucket(start, ok=group.outcomes["ok"], **group.figures()) for start, group in groups]
