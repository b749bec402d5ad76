"""Two runs compared: where they part and what changed there, then their steps side by side."""

from itertools import groupby

from otel_agent.analysis import wording
from otel_agent.analysis.compare import Comparison, Pair
from otel_agent.analysis.layout import Line, Tone, cut, wrapped
from otel_agent.analysis.tree_layout import NAME_LIMIT
from otel_agent.cli.render.runs import figures, verdict

_MOST_ROWS = 40
_ROWS_OF_A_STRETCH = 6
_DEEPEST_INDENT = 12
_SIGNS = {"same": " ", "changed": "~", "only_a": "-", "only_b": "+"}
_TONES: dict[str, Tone] = {" ": "faint", "~": "warning", "-": "bad", "+": "good"}


def comparison_lines(
    comparison: Comparison, width: int | None, *, in_full: bool = False, is_a_typical: bool = False
) -> list[Line]:
    lines: list[Line] = []
    for label, run in (("A", comparison.a), ("B", comparison.b)):
        name = wording.safe_line(run.name, NAME_LIMIT) + (
            " (typical)" if is_a_typical and label == "A" else ""
        )
        lines.append(cut([(f"{label}  {run.id[:8]}  {name}  ", "strong"), *verdict(run)], width))
        lines += wrapped([("   ", "plain")], figures(run), "faint", width)
    time = wording.duration(comparison.duration_ms_change, signed=True)
    cost = wording.money(comparison.cost_usd_change, signed=True)
    change = f"steps {comparison.steps_change:+,} · time {time} · cost {cost}"
    lines += [*wrapped([("From A to B: ", "plain")], change, "plain", width), []]
    lines += wrapped([], wording.safe_line(comparison.summary), "strong", width)
    first = comparison.first_difference
    if first is not None and not in_full:
        lines += _changes(comparison.pairs[first], "  ", width)
    if first is not None or in_full:
        lines += [[], *_steps(comparison.pairs, first, in_full, width)]
    return lines


def _steps(pairs: list[Pair], first: int | None, in_full: bool, width: int | None) -> list[Line]:
    digits = len(str(len(pairs)))
    lines: list[Line] = [[(f"  {'A':>{digits}} {'B':>{digits}}", "faint")]]
    indent = " " * (2 * digits + 5)
    for state, stretch in groupby(range(len(pairs)), key=lambda index: pairs[index].state):
        indexes = list(stretch)
        if not in_full and len(lines) > _MOST_ROWS:
            left = wording.plural(len(pairs) - indexes[0], "more step")
            return [*lines, [(f"{indent}… {left}, which --all shows", "faint")]]
        room = 1 if state == "same" else _ROWS_OF_A_STRETCH
        is_folded = not in_full and len(indexes) > room + 2
        for index in indexes[:room] if is_folded else indexes:
            lines.append(cut(_row(pairs[index], digits, is_first=index == first), width))
            if in_full:
                lines += _changes(pairs[index], indent + "  ", width)
        if is_folded:
            what = {"same": "the same", "changed": "changed", "only_a": "only in A", "only_b": "only in B"}
            lines.append([(f"{indent}… {len(indexes) - room:,} more {what[state]}", "faint")])
    return lines


def _row(pair: Pair, digits: int, is_first: bool) -> Line:
    side = pair.b or pair.a
    assert side is not None
    sign = _SIGNS[pair.state]
    numbers = " ".join(f"{each.number if each else '':>{digits}}" for each in (pair.a, pair.b))
    name = "  " * min(side.depth, _DEEPEST_INDENT) + wording.safe_line(side.name, NAME_LIMIT)
    line: Line = [(f"{sign} {numbers}  {name}", _TONES[sign])]
    if pair.changes:
        line.append(("  " + ", ".join(change.part for change in pair.changes), "faint"))
    return [*line, ("  ← first difference", "strong")] if is_first else line


def _changes(pair: Pair, indent: str, width: int | None) -> list[Line]:
    lines: list[Line] = []
    for change in pair.changes:
        if change.lines:
            lines.append([(f"{indent}{change.part}", "plain")])
        for line in change.lines:
            tone = _TONES[line[0]]
            lines += wrapped([(f"{indent}{line[0]} ", tone)], wording.safe_text(line[1:]), tone, width)
    return lines
