"""A run's steps as the rows of a waterfall, one window of them at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from otel_agent.analysis import wording
from otel_agent.analysis.layout import plain_text
from otel_agent.analysis.outline import Fold, Spent, StepRow, elapsed_ms, fold, spent_under
from otel_agent.analysis.tree_layout import spent_cells
from otel_agent.server.dashboard.address import Window
from otel_agent.store.views import RunDetail

ROWS = 200
_DEEPEST_DRAWN = 10


class Row(NamedTuple):
    step: StepRow  # of a fold, its first
    fold: Fold | None
    before: StepRow  # the nearest step above that no fold holds
    in_fold: bool
    indent: int
    duration_ms: float | None
    left: float  # percent of the time axis
    width: float
    tokens: str
    cost: str


class Waterfall(NamedTuple):
    rows: list[Row]
    window: Window
    from_ms: float  # the time that the rows cover, from the start of the run
    to_ms: float
    unfolded: bool


class _Entry(NamedTuple):
    item: StepRow | Fold
    spent: Spent
    before: StepRow
    in_fold: bool = False


def guilty_step(detail: RunDetail) -> StepRow:
    """The step to look at first."""
    named = next((finding.span_ids[0] for finding in detail.run.findings if finding.span_ids), None)
    found = next((step for step in detail.steps if step.span_id == named), None)
    return found or fatal_step(detail) or detail.steps[0]


def fatal_step(detail: RunDetail) -> StepRow | None:
    """The step in which a run came to grief, if it did."""
    outcome, steps = detail.run.outcome, detail.steps
    if outcome == "failed" and (outer := next((s for s in steps if s.failed and not s.depth), None)):
        # The error passed up through the steps around the one that raised it.
        error = (outer.error_type, outer.error_message)
        suspects = [s for s in steps if s.failed and (s.error_type, s.error_message) == error]
    elif outcome == "incomplete":
        suspects = [step for step in steps if step.duration_ms is None]
    else:
        suspects = [step for step in steps if step.ending == outcome]
    return suspects[-1] if suspects else None


def waterfall_of(steps: Sequence[StepRow], selected: str, *, unfolded: bool, offset: int | None) -> Waterfall:
    """Folds open if one holds the selected step. Without an offset, the window is the one that holds it."""
    outline = fold(steps)
    folds = [item for item in outline if isinstance(item, Fold)]
    unfolded = unfolded or any(row.span_id == selected for each in folds for row in each.rows)
    entries, before = [], steps[0]
    for item, spent in zip(outline, spent_under(outline), strict=True):
        entries.append(_Entry(item, spent, before))
        if isinstance(item, StepRow):
            before = item
        elif unfolded:
            inside = zip(item.rows, spent_under(item.rows), strict=True)
            entries += [_Entry(row, used, before, in_fold=True) for row, used in inside]
    if offset is None:
        ids = [entry.item.span_id if isinstance(entry.item, StepRow) else None for entry in entries]
        offset = ids.index(selected) if selected in ids else 0
    window = Window.holding(offset, ROWS, len(entries))
    shown = entries[window.part]
    # Each window has a time axis of its own, or a long run's bars would all be slivers.
    timed = [row for item, *_ in shown for row in (item.rows if isinstance(item, Fold) else [item])]
    start, elapsed = min(row.start_time_unix_nano for row in timed), elapsed_ms(timed)
    from_ms = (start - min(step.start_time_unix_nano for step in steps)) / 1e6
    rows = [_row(entry, start, elapsed or 1) for entry in shown]
    return Waterfall(rows, window, from_ms, from_ms + elapsed, unfolded)


def _row(entry: _Entry, start: int, elapsed: float) -> Row:
    item = entry.item
    folded, step = (item, item.rows[0]) if isinstance(item, Fold) else (None, item)
    duration = elapsed_ms(folded.rows) if folded else step.duration_ms
    left = min((step.start_time_unix_nano - start) / 1e6 / elapsed * 100, 99)
    width = 100 - left if duration is None else min(max(duration / elapsed * 100, 1), 100 - left)
    given, gave, cost = (plain_text([cell]).strip() for cell in spent_cells(entry.spent, "plain"))
    tokens = wording.UNKNOWN if given == "?" else given and f"{given} → {gave}"
    indent = min(step.depth, _DEEPEST_DRAWN)
    return Row(
        step,
        folded,
        entry.before,
        entry.in_fold,
        indent,
        duration,
        round(left, 2),
        round(width, 2),
        tokens,
        cost,
    )
