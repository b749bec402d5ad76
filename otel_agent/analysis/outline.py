"""A run's steps as rows to list, with the repeats of a loop folded away."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import msgspec

from otel_agent.analysis.loops import repeats_of
from otel_agent.analysis.run import Node
from otel_agent.spans.step import Ending, Kind
from otel_agent.spans.usage import Usage

# Steps that do the run's work. One that repeats no other is never folded away.
_WORK: frozenset[Kind] = frozenset({"tool", "retrieval", "plan", "turn"})
_FEWEST_FOLDED = 2


class StepRow(msgspec.Struct):
    number: int
    depth: int
    span_id: str
    kind: Kind
    name: str
    start_time_unix_nano: int
    duration_ms: float | None  # None while open
    failed: bool
    error_type: str | None
    error_message: str | None
    ending: Ending | None
    model: str | None
    usage: Usage | None
    cost_usd: float | None
    replayed: bool
    repeat_of: int | None  # the number of the first step that this one repeats, for folding
    unpriced: bool = False  # a model call that cost something, but how much is unknown


class Fold(msgspec.Struct):
    """Neighbouring steps, with everything under them, that only repeat earlier ones."""

    rows: list[StepRow]
    repeated: list[tuple[str, int]]  # each step that repeats, and its times here with the first one

    @property
    def depth(self) -> int:
        return self.rows[0].depth

    @property
    def label(self) -> str:
        """Such as "read_file ×25"."""
        named = ", ".join(f"{name} ×{times:,}" for name, times in self.repeated[:3])
        return named + (f" and {len(self.repeated) - 3:,} more" if len(self.repeated) > 3 else "")


class Spent(msgspec.Struct, gc=False):
    """What some steps' model calls used. Calls that were replayed, or got no reply, are left out."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    without_usage: int = 0
    unpriced: int = 0

    def add_step(self, row: StepRow) -> None:
        if row.replayed or (row.usage is None and not row.unpriced):
            return
        self.calls += 1
        if row.usage is None:
            self.without_usage += 1
        else:
            self.input_tokens += row.usage.input_tokens
            self.output_tokens += row.usage.output_tokens
        if row.cost_usd is None:
            self.unpriced += 1
        else:
            self.cost_usd += row.cost_usd

    def add(self, other: "Spent") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cost_usd += other.cost_usd
        self.without_usage += other.without_usage
        self.unpriced += other.unpriced


def row_of(node: Node, repeat_of: int | None = None) -> StepRow:
    step = node.step
    return StepRow(
        number=node.number,
        depth=node.depth,
        span_id=step.span_id,
        kind=step.kind,
        name=step.name,
        start_time_unix_nano=step.start,
        duration_ms=None if step.end is None else max(step.end - step.start, 0) / 1e6,
        failed=step.failed,
        error_type=step.error_type,
        error_message=step.error_message,
        ending=step.ending,
        model=node.model,
        usage=step.usage,
        cost_usd=node.cost_usd,
        replayed=step.replayed,
        repeat_of=repeat_of,
        unpriced=node.unpriced,
    )


def rows_of(nodes: list[Node]) -> list[StepRow]:
    repeats = repeats_of(nodes)
    return [row_of(node, repeats.get(node.number)) for node in nodes]


def fold(rows: Sequence[StepRow]) -> list[StepRow | Fold]:
    """The rows in order, each stretch of repeats, with the model calls between them, replaced by a `Fold`.

    The first of each repeated call stays, and so does whatever differs: other work, other errors, open steps.
    """
    firsts = {row.repeat_of for row in rows if row.repeat_of is not None}
    if not firsts:
        return list(rows)
    names = {row.number: row.name for row in rows if row.number in firsts}
    ends = _subtree_ends(rows)
    repeats_before = [0, *accumulate(row.repeat_of is not None for row in rows)]
    kept = []
    repeat_ends_at = 0
    for index, row in enumerate(rows):
        if row.repeat_of is not None:
            repeat_ends_at = max(repeat_ends_at, ends[index])
        # The parts of a repeated call, and wrappers that pass on its error, say nothing new.
        explained = index < repeat_ends_at or repeats_before[ends[index]] > repeats_before[index]
        differs = not explained and (row.kind in _WORK or row.failed or row.ending is not None)
        is_first = row.number in firsts and index >= repeat_ends_at
        kept.append(differs or is_first or row.duration_ms is None or row.ending == "stopped")
    kept_before = [0, *accumulate(kept)]

    outline: list[StepRow | Fold] = []
    start = 0
    while start < len(rows):
        reach = stop = start
        while (
            reach < len(rows)
            and rows[reach].depth == rows[start].depth
            and kept_before[ends[reach]] == kept_before[reach]
        ):
            if repeats_before[ends[reach]] > repeats_before[reach]:
                stop = ends[reach]
            reach = ends[reach]
        if repeats_before[stop] - repeats_before[start] >= _FEWEST_FOLDED:
            outline.append(_fold_of(list(rows[start:stop]), names))
        else:
            stop = max(reach, start + 1)
            outline += rows[start:stop]
        start = stop
    return outline


def _fold_of(rows: list[StepRow], names: dict[int, str]) -> Fold:
    times = Counter(row.repeat_of for row in rows if row.repeat_of is not None)
    return Fold(rows, [(names.get(first, f"step {first}"), more + 1) for first, more in times.items()])


def _subtree_ends(rows: Sequence[StepRow]) -> list[int]:
    """For each row, the index just past its last descendant."""
    ends = [len(rows)] * len(rows)
    unclosed: list[int] = []
    for index, row in enumerate(rows):
        while unclosed and rows[unclosed[-1]].depth >= row.depth:
            ends[unclosed.pop()] = index
        unclosed.append(index)
    return ends


def spent_under(outline: Sequence[StepRow | Fold]) -> list[Spent]:
    """For each entry, what it and everything under it used."""
    totals = [Spent() for _ in outline]
    below: dict[int, Spent] = {}
    for entry, total in zip(reversed(outline), reversed(totals), strict=True):
        for row in entry.rows if isinstance(entry, Fold) else (entry,):
            total.add_step(row)
        if (children := below.pop(entry.depth + 1, None)) is not None:
            total.add(children)
        if total.calls:
            below.setdefault(entry.depth, Spent()).add(total)
    return totals


def elapsed_ms(rows: Sequence[StepRow]) -> float:
    """From the first start to the last end."""
    start = min(row.start_time_unix_nano for row in rows)
    return max((row.start_time_unix_nano - start) / 1e6 + (row.duration_ms or 0) for row in rows)
