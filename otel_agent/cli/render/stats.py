"""Totals, and a table each for models, tools, agents and scores."""

from collections.abc import Sequence

from otel_agent.analysis import wording
from otel_agent.analysis.layout import Column, Line, Tone, table, wrapped
from otel_agent.analysis.tree_layout import NAME_LIMIT
from otel_agent.analysis.wording import duration, percent, plural, tokens
from otel_agent.cli.render.output import local_time
from otel_agent.cli.render.runs import OUTCOME_TONES
from otel_agent.store.views import AgentStats, Bucket, Durations, Stats, UsageTotals

Cell = str | tuple[str, Tone]

_TIMES = (
    Column("P50", right=True, spare=2),
    Column("P95", right=True, spare=1),
    Column("P99", right=True, spare=4),
)
_SPENT = (Column("IN", right=True, spare=3), Column("OUT", right=True, spare=3), Column("COST", right=True))


def stats_lines(stats: Stats, width: int | None) -> list[Line]:
    lines = [
        line
        for name, text, tone in _totals(stats)
        for line in wrapped([(f"{name:<11}", "strong")], text, tone, width)
    ]
    models: list[list[Cell]] = [
        [
            model.name,
            f"{model.calls:,}",
            _errors(model.errors),
            tokens(model.input_tokens),
            tokens(model.output_tokens),
            wording.cost(model.cost_usd, model.unpriced_calls),
            *_times(model.duration_ms),
        ]
        for model in stats.models
    ]
    tools: list[list[Cell]] = [
        [
            tool.name,
            f"{tool.calls:,}",
            _errors(tool.errors),
            _rate(tool.success_rate),
            *_times(tool.duration_ms),
        ]
        for tool in stats.tools
    ]
    agents = [_group(agent.name, agent) for agent in stats.agents]
    series = [_group(local_time(bucket.start_time_unix_nano), bucket) for bucket in stats.series]
    scores: list[list[Cell]] = [
        [score.name, f"{score.count:,}", "" if score.mean is None else f"{score.mean:,.3g}"]
        for score in stats.scores
    ]
    of_runs = (*_counts("RUNS", "COMPLETED"), *_SPENT, *_TIMES)
    lines += _table("MODEL", (*_counts("CALLS", "ERRORS"), *_SPENT, *_TIMES), models, width)
    lines += _table("TOOL", (*_counts("CALLS", "ERRORS", "SUCCESS"), *_TIMES), tools, width)
    lines += _table("AGENT", of_runs, agents, width)
    lines += _table("FROM", of_runs, series, width)
    return lines + _table("SCORE", _counts("COUNT", "MEAN"), scores, width)


def _group(name: str, group: AgentStats | Bucket) -> list[Cell]:
    spent = [
        tokens(group.input_tokens),
        tokens(group.output_tokens),
        wording.cost(group.cost_usd, group.unpriced_calls),
    ]
    return [name, f"{group.runs:,}", _rate(group.completion_rate), *spent, *_times(group.duration_ms)]


def _totals(stats: Stats) -> list[tuple[str, str, Tone]]:
    runs, usage, time = stats.runs, stats.usage, stats.runs.duration_ms
    outcomes = ", ".join(f"{count:,} {name}" for name in OUTCOME_TONES if (count := getattr(runs, name)))
    totals: list[tuple[str, str, Tone]] = [
        (
            "Runs",
            f"{runs.count:,}" + (outcomes and f" ({outcomes})") + f" · {plural(stats.spans, 'span')}",
            "plain",
        ),
        ("Completed", *_rate(runs.completion_rate)),
        (
            "Duration",
            f"p50 {duration(time.p50)} · p95 {duration(time.p95)} · p99 {duration(time.p99)}",
            "plain",
        ),
        ("Tokens", _tokens(usage), "plain"),
        ("Cost", _cost(usage), "warning" if usage.unpriced_calls else "plain"),
    ]
    found = " · ".join(
        f"{wording.safe_line(kind)} in {plural(count, 'run')}" for kind, count in stats.findings.items()
    )
    return [*totals, ("Findings", found or "none", "warning" if found else "good")]


def _tokens(usage: UsageTotals) -> str:
    if usage.input_tokens is None:
        return f"{wording.UNKNOWN}: no call said what it used"
    said = [
        f"{tokens(usage.input_tokens)} in"
        + (f" ({tokens(usage.cache_read_tokens)} cached)" if usage.cache_read_tokens else ""),
        f"{tokens(usage.output_tokens)} out"
        + (f" ({tokens(usage.reasoning_tokens)} reasoning)" if usage.reasoning_tokens else ""),
    ]
    if usage.calls_without_usage:
        said.append(f"{wording.UNKNOWN} for {plural(usage.calls_without_usage, 'call')}")
    return " · ".join(said)


def _cost(usage: UsageTotals) -> str:
    unpriced = f" · {usage.unpriced_calls:,} unpriced" if usage.unpriced_calls else ""
    calls = plural(usage.model_calls, "model call")
    return f"{wording.cost(usage.cost_usd, usage.unpriced_calls)} · {calls}{unpriced}"


def _table(title: str, columns: Sequence[Column], rows: list[list[Cell]], width: int | None) -> list[Line]:
    if not rows:
        return []
    cells: list[list[Line]] = [
        [[(wording.safe_line(cell, NAME_LIMIT), "plain") if isinstance(cell, str) else cell] for cell in row]
        for row in rows
    ]
    return [[], *table((Column(title, least=20), *columns), cells, width)]


def _counts(*titles: str) -> list[Column]:
    return [Column(title, right=True) for title in titles]


def _times(times: Durations) -> list[Cell]:
    return [duration(times.p50), duration(times.p95), duration(times.p99)]


def _errors(count: int) -> tuple[str, Tone]:
    return f"{count:,}", "bad" if count else "faint"


def _rate(share: float | None) -> tuple[str, Tone]:
    tone: Tone = "faint" if share is None else "good" if share == 1 else "warning" if share >= 0.5 else "bad"
    return percent(share), tone
