"""Two runs aligned step by step, to find where they part."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Literal

import msgspec

from otel_agent.analysis import wording
from otel_agent.analysis.align import Match, align, gaps
from otel_agent.analysis.comparable import Reader, signs_of_masking_key
from otel_agent.analysis.line_diff import changed_lines
from otel_agent.analysis.run import AnalysedRun, Node, Run
from otel_agent.spans import names
from otel_agent.spans.record import Span
from otel_agent.spans.step import Kind

Part = Literal["model", "prompt", "arguments", "result", "error"]

# Later changes are named, without their lines: by then they only follow from the earlier ones.
MOST_PAIRS_IN_DETAIL = 500

_OUR_CONTENT = (
    *(names.OPERATION, names.INPUT, names.INPUT_MESSAGES, names.SYSTEM_INSTRUCTIONS),
    *(names.TOOL_DEFINITIONS, names.TOOL_ARGUMENTS, names.TOOL_RESULT),
)


class Side(msgspec.Struct):
    number: int
    depth: int
    span_id: str
    kind: Kind
    name: str


class Change(msgspec.Struct):
    part: Part
    lines: list[str]  # a unified diff without its header: each starts with "-", "+" or " "


class Pair(msgspec.Struct):
    state: Literal["same", "changed", "only_a", "only_b"]
    a: Side | None
    b: Side | None
    changes: list[Change] = []


class Comparison(msgspec.Struct):
    a: Run
    b: Run
    pairs: list[Pair]
    first_difference: int | None  # an index into `pairs`
    summary: str  # one sentence on where they part
    steps_change: int  # these three are b less a
    duration_ms_change: float
    cost_usd_change: float | None


class _Values(msgspec.Struct):
    node: Node
    parts: dict[Part, str]

    @property
    def side(self) -> Side:
        step = self.node.step
        return Side(self.node.number, self.node.depth, step.span_id, step.kind, step.name)

    def likeness(self) -> tuple[Hashable, ...]:
        """Keys to pair steps on, from the closest likeness to the loosest."""
        step = self.node.step
        # Any two model calls can be a pair, so that a change of model shows as one.
        what = (step.kind, step.name if step.kind != "model" and self.node.number else "")
        asked = self.parts.get("arguments")
        return (what, asked, self.parts["result"], self.parts["error"]), (what, asked), what


def compare(a: AnalysedRun, a_spans: Iterable[Span], b: AnalysedRun, b_spans: Iterable[Span]) -> Comparison:
    """Pair the steps of two runs, and say what changed from `a` to `b`."""
    spans_a, spans_b = _by_id(a_spans), _by_id(b_spans)
    signs_a, signs_b = signs_of_masking_key(spans_a.values()), signs_of_masking_key(spans_b.values())
    one_key = not signs_a.isdisjoint(signs_b)
    reader = Reader(keep_fingerprints=one_key)
    texts = _Texts(reader)
    left, right = _read(a.nodes, spans_a, texts), _read(b.nodes, spans_b, texts)
    pairs = list(_pairs(left, right))
    first = _first_difference(pairs)
    if first is not None:
        summary = f"The runs part at {_difference_at(pairs[first])}."
        # Two runs of an agent are often asked different things, and then what they did is of more interest.
        fork = next((pair for pair in pairs[first:] if pair.a is None or pair.b is None), pairs[first])
        if fork is not pairs[first]:
            summary = f"{summary[:-1]}; their paths fork at {_difference_at(fork)}."
    elif not any(values.parts["result"] for values in (*left, *right)):
        summary = "The runs took the same steps; their results were not recorded, so those may differ."
    elif signs_a and not one_key:
        summary = "The runs took the same steps with the same values, though masked ones may differ."
    else:
        summary = "The runs took the same steps with the same values."
    cost_a, cost_b = a.run.cost_usd, b.run.cost_usd
    is_unpriced = a.run.unpriced_calls or b.run.unpriced_calls
    return Comparison(
        a=a.run,
        b=b.run,
        pairs=pairs,
        first_difference=first,
        summary=summary,
        steps_change=b.run.steps - a.run.steps,
        duration_ms_change=b.run.duration_ms - a.run.duration_ms,
        cost_usd_change=None if cost_a is None or cost_b is None or is_unpriced else cost_b - cost_a,
    )


def _by_id(spans: Iterable[Span]) -> dict[str, Span]:
    """A finished span stands in place of its announcement."""
    return {
        span.span_id: span for span in sorted(spans, key=lambda span: span.end_time_unix_nano is not None)
    }


class _Texts:
    """What a span was asked and what it answered. Two runs share most of those, which are read once."""

    def __init__(self, reader: Reader) -> None:
        # Commands import this module for its types alone, and the dialects are slow to load.
        from otel_agent.spans.dialects.content import read_content

        self.reader = reader
        self._read_content = read_content
        self._known: dict[tuple[Hashable, ...], tuple[str, str]] = {}

    def of(self, span: Span) -> tuple[str, str]:
        if span.scope is None or span.scope.name != names.SCOPE:
            return self._read(span)
        get = span.attributes.get
        # A reply's envelope, whose id is always new, is read only where its messages are lacking.
        reply = get(names.OUTPUT_MESSAGES) or get(names.OUTPUT)
        key = tuple(map(str, (reply, *map(get, _OUR_CONTENT))))
        if key not in self._known:
            self._known[key] = self._read(span)
        return self._known[key]

    def _read(self, span: Span) -> tuple[str, str]:
        content = self._read_content(span)
        return self.reader.asked(content), self.reader.answered(content)


def _read(nodes: Sequence[Node], spans: dict[str, Span], texts: _Texts) -> list[_Values]:
    values = []
    for node in nodes:
        step = node.step
        asked = answered = ""
        for span_id in (step.span_id, *node.twin_ids):
            if not (asked and answered) and span_id in spans:
                its_asked, its_answered = texts.of(spans[span_id])
                asked, answered = asked or its_asked, answered or its_answered
        if step.failed:
            error = ": ".join(filter(None, [step.error_type, step.error_message])) or "failed"
        else:
            error = "still open" if step.end is None else step.ending or ""
        parts: dict[Part, str] = {"arguments": asked}
        if step.kind == "model":
            parts = {"model": node.model or step.model or "", "prompt": asked}
        values.append(
            _Values(node, {**parts, "result": answered, "error": error and texts.reader.text([error])})
        )
    return values


def _pairs(left: list[_Values], right: list[_Values]) -> Iterator[Pair]:
    xs, ys = range(len(left)), range(len(right))
    matches = _matches([each.likeness() for each in left], [each.likeness() for each in right], xs, ys)
    changed = 0
    for only_a, only_b in gaps(matches, xs, ys):
        yield from (Pair("only_a", left[x].side, None) for x in only_a)
        yield from (Pair("only_b", None, right[y].side) for y in only_b)
        if only_a.stop == len(left) or only_b.stop == len(right):
            return
        old, new = left[only_a.stop], right[only_b.stop]
        changes = [
            Change(part, changed_lines(text, new.parts[part]) if changed < MOST_PAIRS_IN_DETAIL else [])
            for part, text in old.parts.items()
            if text != new.parts[part]
        ]
        changed += bool(changes)
        yield Pair("changed" if changes else "same", old.side, new.side, changes)


def _matches(
    a: list[tuple[Hashable, ...]], b: list[tuple[Hashable, ...]], xs: range, ys: range, level: int = 0
) -> list[Match]:
    """Pair the steps that are most alike, then what lies between those by the next likeness."""
    if not xs or not ys or level == len(a[0]):
        return []
    found = [(xs[x], ys[y]) for x, y in align([a[x][level] for x in xs], [b[y][level] for y in ys])]
    between = [match for gap in gaps(found, xs, ys) for match in _matches(a, b, *gap, level + 1)]
    return sorted(found + between)


def _first_difference(pairs: list[Pair]) -> int | None:
    """A step that only ended differently is where the runs part if nothing inside it differs."""
    ended_differently: int | None = None
    depth = 0
    for index, pair in enumerate(pairs):
        side = pair.b or pair.a
        assert side is not None
        if ended_differently is not None and side.depth <= depth:
            break
        if pair.state == "same":
            continue
        if pair.state != "changed" or side.kind == "model" or pair.changes[0].part == "arguments":
            return index
        ended_differently, depth = index, side.depth
    return ended_differently


def _difference_at(pair: Pair) -> str:
    side = pair.b or pair.a
    assert side is not None
    name = wording.safe_line(side.name, 60)
    if pair.a is None or pair.b is None:
        run = "A" if pair.b is None else "B"
        return f"step {side.number} of {run}: only {run} has {name} there"
    if pair.a.number != pair.b.number:
        where = f"step {pair.a.number} of A and {pair.b.number} of B"
    else:
        where = f"step {side.number}" if side.number else "the root"
    parts = [change.part for change in pair.changes]
    verb = "differs" if len(parts) == 1 and parts != ["arguments"] else "differ"
    return f"{where}: the {wording.listed(parts)} of {name} {verb}"
