"""A run's tree as lines of text: what `show` prints, and what a failed test does."""

from collections.abc import Mapping, Sequence

from otel_agent.analysis import wording
from otel_agent.analysis.layout import GAP, Column, Line, Tone, cut, plain_text, table, width_of
from otel_agent.analysis.outline import Fold, Spent, StepRow, elapsed_ms, fold, rows_of, spent_under
from otel_agent.analysis.run import Node
from otel_agent.spans.step import Kind

NAME_LIMIT = 120
_DEEPEST_DRAWN = 12
_TIMELINE_CELLS = 20
_TIMELINE_FROM_WIDTH = 120
_KIND_TONES: dict[Kind, Tone] = {"agent": "agent", "model": "model", "tool": "tool", "retrieval": "tool"}
_COLUMNS = (
    Column("#", right=True),
    Column("STEP", least=30),
    Column("TIME", right=True),
    Column("IN", right=True, spare=1),
    Column("OUT", right=True, spare=2),
    Column("COST", right=True),
    Column("TIMELINE", spare=3),
)


def tree_text(nodes: list[Node], width: int | None = None) -> str:
    return plain_text(tree_lines(rows_of(nodes), width))


def tree_lines(
    rows: Sequence[StepRow],
    width: int | None = None,
    *,
    folded: bool = True,
    running: bool = True,
    previews: Mapping[str, str] | None = None,
) -> list[Line]:
    """A line for each step, and one more under a step that failed.

    `running` says whether open steps may still end. `previews` has a few words, by span id, to follow names.
    """
    if not rows:
        return []
    outline = fold(rows) if folded else list(rows)
    guides = _guides([entry.depth for entry in outline])
    timeline = _Timeline(rows) if width is not None and width >= _TIMELINE_FROM_WIDTH else None
    cells = []
    for entry, (branch, _), spent in zip(outline, guides, spent_under(outline), strict=True):
        if isinstance(entry, Fold):
            first, ms = entry.rows[0], elapsed_ms(entry.rows)
            number: Line = [(f"{first.number}-{entry.rows[-1].number}", "faint")]
            label = _fold_label(entry)
            time: Line = [(wording.duration(ms), "plain")]
            tone: Tone = "warning"
            bar = timeline.bar(first, ms, tone) if timeline else []
        else:
            number = [(str(entry.number or ""), "faint")]
            label = step_label(entry)
            if previews and (preview := previews.get(entry.span_id)):
                label.append((" " + wording.safe_line(preview), "faint"))
            time = _time(entry, running)
            tone = "plain" if entry.kind == "model" else "faint"
            bar = timeline.bar(entry, entry.duration_ms, _tone_of(entry)) if timeline else []
        cells.append([number, [(branch, "faint"), *label], time, *spent_cells(spent, tone), bar])

    title, *body = table(_COLUMNS, cells, width)
    number_width = max(width_of(row[0]) for row in cells)
    margin = " " * (number_width + len(GAP)) if number_width else ""
    lines = [title]
    for entry, (_, stem), line in zip(outline, guides, body, strict=True):
        lines.append(line)
        if isinstance(entry, StepRow) and (error := error_of(entry)):
            lines.append(cut([(margin + stem, "faint"), (error, "bad")], width))
    return lines


def step_label(row: StepRow) -> Line:
    name = row.model or row.name
    says_its_kind = row.kind in ("step", name.partition(" ")[0])
    label: Line = [] if says_its_kind else [(row.kind + " ", "faint")]
    label.append((wording.safe_line(name, NAME_LIMIT), _tone_of(row)))
    if row.failed:
        label.append((" ✗", "bad"))
    if row.ending is not None:
        label.append((f" ({row.ending.replace('_', ' ')})", "warning"))
    if row.replayed:
        label.append((" (replayed)", "faint"))
    return label


def error_of(row: StepRow) -> str:
    """Why a step failed, on one line; empty if it did not fail or did not say."""
    return wording.safe_line(wording.error_text(row.error_type, row.error_message), 300) if row.failed else ""


def spent_cells(spent: Spent, tone: Tone) -> list[Line]:
    """Tokens in, tokens out and cost. A plus marks a sum that lacks some calls."""
    if not spent.calls:
        return [[], [], []]
    known, more = spent.without_usage < spent.calls, "+" if spent.without_usage else ""
    cost = wording.cost(spent.cost_usd if spent.unpriced < spent.calls else None, spent.unpriced)
    return [
        [(wording.tokens(spent.input_tokens) + more if known else "?", tone)],
        [(wording.tokens(spent.output_tokens) + more if known else "?", tone)],
        [(cost, tone)],
    ]


def _tone_of(row: StepRow) -> Tone:
    return "bad" if row.failed else _KIND_TONES.get(row.kind, "plain")


def _time(row: StepRow, running: bool) -> Line:
    if row.duration_ms is not None:
        return [(wording.duration(row.duration_ms), "plain")]
    return [("running", "warning")] if running else [("unfinished", "bad")]


def _fold_label(entry: Fold) -> Line:
    label: Line = [("↻ " + wording.safe_line(entry.label, NAME_LIMIT), "warning")]
    if any(row.failed for row in entry.rows):
        label.append((" ✗", "bad"))
    return [*label, (f" {wording.plural(len(entry.rows), 'step')} folded", "faint")]


def _guides(depths: list[int]) -> list[tuple[str, str]]:
    """For each row, the lines that lead to it, and those that pass beside a note under it."""
    has_next: list[bool] = []
    seen: list[int] = []  # depths that have a later row under the same parent
    for depth in reversed(depths):
        while seen and seen[-1] > depth:
            seen.pop()
        has_next.append(bool(seen) and seen[-1] == depth)
        if not has_next[-1]:
            seen.append(depth)
    has_next.reverse()

    guides = []
    stems: dict[int, str] = {}
    for index, (depth, more) in enumerate(zip(depths, has_next, strict=True)):
        above = stems.get(depth - 1, "")
        branch, stem = ("", "") if depth == 0 else ("├─ ", "│  ") if more else ("└─ ", "   ")
        if depth > _DEEPEST_DRAWN:
            branch, stem = f"+{depth - _DEEPEST_DRAWN} ", ""
        stems[depth] = above + stem
        has_children = index + 1 < len(depths) and depths[index + 1] > depth
        guides.append((above + branch, stems[depth] + ("│ " if has_children else "  ")))
    return guides


class _Timeline:
    def __init__(self, rows: Sequence[StepRow]) -> None:
        self._start = min(row.start_time_unix_nano for row in rows)
        self._cell_ms = (elapsed_ms(rows) or 1) / _TIMELINE_CELLS

    def bar(self, row: StepRow, ms: float | None, tone: Tone) -> Line:
        left = min(int((row.start_time_unix_nano - self._start) / 1e6 / self._cell_ms), _TIMELINE_CELLS - 1)
        room = _TIMELINE_CELLS - left
        cells = room if ms is None else min(round(ms / self._cell_ms), room)
        return [(" " * left + (("┄" if ms is None else "━") * cells or "╸"), tone)]
