"""Runs in brief: a table of many, or the figures and findings of one."""

from collections.abc import Sequence
from itertools import pairwise

from otel_agent.analysis import wording
from otel_agent.analysis.layout import Column, Line, Piece, Tone, table, wrapped
from otel_agent.analysis.run import Finding, Outcome, Run, lasted_ms
from otel_agent.analysis.tree_layout import NAME_LIMIT
from otel_agent.cli.render.output import local_time

SHORT_ID = 8
OUTCOME_TONES: dict[Outcome, Tone] = {
    "ok": "good",
    "failed": "bad",
    "stopped": "bad",
    "incomplete": "bad",
    "running": "warning",
    "cancelled": "faint",
    "interrupted": "faint",
}
_COLUMNS = (
    Column("RUN"),
    Column("STARTED", spare=1),
    Column("NAME", least=10),
    Column("OUTCOME", least=14),
    Column("STEPS", right=True, spare=3),
    Column("TIME", right=True, spare=2),
    Column("TOKENS", right=True, spare=4),
    Column("COST", right=True),
    Column("SESSION", least=12, spare=6),
    Column("NOTE", least=24, spare=5),
)


def runs_table(runs: Sequence[Run], width: int | None) -> list[Line]:
    digits = _telling_digits([run.id for run in runs])
    form = "%m-%d %H:%M" if width is not None and width < 120 else "%Y-%m-%d %H:%M:%S"
    rows: list[list[Line]] = [
        [
            [(run.id[:digits], "strong")],
            [(local_time(run.start_time_unix_nano, form), "faint")],
            [(wording.safe_line(run.name, NAME_LIMIT), "plain")],
            verdict(run),
            [(f"{run.steps:,}", "plain")],
            [(wording.duration(lasted_ms(run)), "plain")],
            [(_total_tokens(run), "plain")],
            [(wording.cost(run.cost_usd, run.unpriced_calls), "plain")],
            [(wording.safe_line(run.session or "", NAME_LIMIT), "faint")],
            [(wording.safe_line(remark(run), 200), "faint")],
        ]
        for run in runs
    ]
    return table(_COLUMNS, rows, width)


def verdict(run: Run) -> Line:
    """The outcome and the kinds of finding. A run with findings never looks like a clean one."""
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in run.findings))
    outcome: Piece = (run.outcome, "warning" if kinds and run.outcome == "ok" else OUTCOME_TONES[run.outcome])
    return [outcome, (f" ! {kinds}", "warning")] if kinds else [outcome]


def remark(run: Run) -> str:
    if run.open_step and run.outcome in ("running", "incomplete"):
        return f"{'is' if run.outcome == 'running' else 'was'} in {run.open_step}"
    return run.error or (f"replay of {run.replay_of[:SHORT_ID]}" if run.replay_of else "")


def figures(run: Run) -> str:
    said = [wording.duration(lasted_ms(run)) + (" so far" if run.outcome == "running" else "")]
    said.append(wording.plural(run.steps, "step"))
    if run.model_calls:
        said.append("tokens unknown" if run.usage is None else f"{_total_tokens(run)} tokens")
        said.append(
            "cost unknown" if run.cost_usd is None else wording.cost(run.cost_usd, run.unpriced_calls)
        )
    if run.unpriced_calls:
        said[-1] += f" ({wording.plural(run.unpriced_calls, 'call')} unpriced)"
    if run.tool_errors:
        said.append(wording.plural(run.tool_errors, "tool error"))
    return " · ".join(said)


def finding_lines(finding: Finding, width: int | None, indent: str = "") -> list[Line]:
    where = f" (step {finding.steps[0]})" if finding.steps and finding.steps[0] else ""
    lines = wrapped([(f"{indent}! ", "warning")], f"{finding.kind}{where}", "warning", width)
    return lines + wrapped([(f"{indent}  ", "plain")], wording.safe_line(finding.message), "plain", width)


def _total_tokens(run: Run) -> str:
    return wording.tokens(run.usage.total_tokens if run.usage else None)


def _telling_digits(ids: list[str]) -> int:
    """How much of these ids tells them apart. Some emitters start theirs with a time, or with zeros."""
    ordered = sorted([*ids, "0" * 32])
    shared = max(32 - len(f"{int(one, 16) ^ int(other, 16):x}") for one, other in pairwise(ordered))
    return SHORT_ID if shared < SHORT_ID else shared + 4
