"""Questions about one run."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from otel_agent.analysis.baseline import most_typical
from otel_agent.analysis.outline import row_of, rows_of
from otel_agent.analysis.run import AnalysedRun, Node, Run
from otel_agent.analysis.wording import plural, safe_line, shorten
from otel_agent.faults import UserError
from otel_agent.spans import names
from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.dialects.scores import score_attributes
from otel_agent.spans.record import FORMAT_VERSION, Scope, Span
from otel_agent.spans.step import Content, Score
from otel_agent.store.engine import Engine, in_batches
from otel_agent.store.filters import IS_RUN
from otel_agent.store.pieces import Copy, best_spans, list_pieces, read_pieces, read_spans
from otel_agent.store.run_rows import read_nodes, read_profile, read_summary
from otel_agent.store.views import NotFound, RunDetail, StepDetail, TurnRow, WholeRun

_TRACE_ID_LENGTH = 32
_PREVIEW_LENGTH = 500
_CANDIDATES = 200
_RUNS_PER_READ = 200


def find_run(engine: Engine, run: str) -> str:
    """The whole id for an id, the start of one, or "last"."""
    wanted = run.strip().lower()
    runs = f"SELECT trace_id FROM {engine.current_runs} WHERE {IS_RUN}"
    if wanted == "last":
        if rows := engine.select(f"{runs} ORDER BY start DESC, trace_id DESC LIMIT 1"):
            return str(rows[0][0])
        raise NotFound("There are no runs yet. Run a traced program, or try `otel-agent demo`.")
    if not re.fullmatch(f"[0-9a-f]{{1,{_TRACE_ID_LENGTH}}}", wanted):
        raise _no_run(run)
    if len(wanted) == _TRACE_ID_LENGTH:
        return wanted
    bounds = {"first": wanted, "beyond": wanted + "g"}
    rows = engine.select(f"{runs} AND trace_id >= $first AND trace_id < $beyond LIMIT 2", bounds)
    if len(rows) > 1:
        one, another = sorted(row[0] for row in rows)
        raise UserError(
            f"Several runs start with {wanted}, such as {one} and {another}. Give more of the id."
        )
    if not rows:
        raise _no_run(run)
    return str(rows[0][0])


def _no_run(run: str) -> NotFound:
    return NotFound(f"No run has the id {safe_line(run, 60)!r}. `otel-agent runs` lists the runs.")


def read_analysed(engine: Engine, run: str) -> AnalysedRun:
    trace_id = find_run(engine, run)
    condition, parameters = engine.of_traces([trace_id])
    for found, summary, nodes in engine.select(
        f"SELECT trace_id, summary, nodes FROM {engine.current_runs} WHERE {condition} AND {IS_RUN}",
        parameters,
    ):
        if found == trace_id:
            return AnalysedRun(read_summary(summary), read_nodes(nodes))
    raise _no_run(run)


def spans_of(engine: Engine, run: str) -> list[Span]:
    if spans := read_spans(engine, find_run(engine, run)):
        return spans
    raise _no_run(run)


def whole_runs(engine: Engine, ids: Iterable[str]) -> Iterator[WholeRun]:
    for batch in in_batches(ids, _RUNS_PER_READ):
        for group in list_pieces(engine, batch):
            condition, parameters = engine.of_traces(group)
            rows = engine.select(
                f"SELECT trace_id, summary, nodes FROM {engine.current_runs} WHERE {condition} AND {IS_RUN}",
                parameters,
            )
            analysed = {trace_id: (summary, nodes) for trace_id, summary, nodes in rows}
            unread = {(piece.trace_id, piece.digest) for pieces in group.values() for piece in pieces}
            copies: dict[str, list[Copy]] = {trace_id: [] for trace_id in group}
            for piece, found in read_pieces(engine, [piece for pieces in group.values() for piece in pieces]):
                copies[piece.trace_id] += found
                unread.remove((piece.trace_id, piece.digest))
            changed = {trace_id for trace_id, _ in unread}  # since they were listed
            for trace_id in group:
                spans = read_spans(engine, trace_id) if trace_id in changed else best_spans(copies[trace_id])
                if spans and trace_id in analysed:
                    summary, nodes = analysed[trace_id]
                    yield WholeRun(read_summary(summary), rows_of(read_nodes(nodes)), spans)


def run_detail(engine: Engine, analysed: AnalysedRun) -> RunDetail:
    """Where the root recorded no question or answer, the first and last model calls supply them."""
    nodes = analysed.nodes
    calls = [node for node in nodes if node.step.kind == "model" and not node.step.embedding]
    root, *others = [
        found[0] for found in _contents(engine, analysed.run.id, nodes[:1] + calls[:1] + calls[-1:])
    ]
    first, last = others or (root, root)
    if analysed.run.outcome != "ok":
        last = root
    asked = _said(root.input_messages, "user") or _one_text(root.input) or _said(first.input_messages, "user")
    answered = _said(root.output_messages, "assistant") or _as_text(root.output)
    asked, answered = asked or _as_text(root.input), answered or _said(last.output_messages, "assistant")
    previews = [shorten(text, _PREVIEW_LENGTH) if text else None for text in (asked, answered)]
    return RunDetail(analysed.run, rows_of(nodes), *previews)


def step_detail(engine: Engine, analysed: AnalysedRun, step: str) -> StepDetail:
    wanted = step.strip().lower()
    for index, node in enumerate(analysed.nodes):
        if wanted in (str(node.number), node.step.span_id) or wanted in node.twin_ids:
            [(content, span)] = _contents(engine, analysed.run.id, [node])
            return StepDetail(rows_of(analysed.nodes)[index], content, span)
    raise NotFound(
        f"Run {analysed.run.id[:8]} has no step {safe_line(step, 60)!r}. It has "
        f"{plural(analysed.run.steps, 'step')}; give a step's number or its span id."
    )


def turns_of(engine: Engine, analysed: AnalysedRun) -> list[TurnRow]:
    turns = [node for node in analysed.nodes if node.step.kind == "turn"]
    turns.sort(key=lambda node: node.step.start)
    return [
        TurnRow(row_of(node), content.turn, _as_text(content.output) or "")
        for node, (content, _) in zip(turns, _contents(engine, analysed.run.id, turns), strict=True)
        if content.turn
    ]


def typical_run(engine: Engine, unlike: Run) -> str:
    """A typical recent healthy run of the same agent, or of the same name if there is no agent."""
    rows = engine.select(
        f"SELECT trace_id, profile, summary FROM {engine.current_runs} WHERE agent = $agent AND healthy = 1 "
        f"AND departures = '' AND trace_id != $id ORDER BY start DESC, trace_id LIMIT {_CANDIDATES}",
        {"agent": unlike.agent or "", "id": unlike.id},
    )
    if unlike.agent is None:
        rows = [row for row in rows if read_summary(row[2]).name == unlike.name]
    if not rows:
        raise NotFound(
            f"There is no other healthy run of {safe_line(unlike.agent or unlike.name, 60)} to compare with. "
            "Name a second run."
        )
    return str(rows[most_typical([read_profile(row[1]) for row in rows])][0])


def score_span(analysed: AnalysedRun, score: Score) -> Span:
    now = time.time_ns()
    return Span(
        v=FORMAT_VERSION,
        trace_id=analysed.run.id,
        span_id=os.urandom(8).hex(),
        parent_span_id=analysed.nodes[0].step.span_id,
        name=f"score {score.name}",
        start_time_unix_nano=now,
        end_time_unix_nano=now,
        status="unset",
        attributes=score_attributes(score),
        resource={names.SERVICE_NAME: analysed.run.service},
        scope=Scope(names.SCOPE),
    )


def _contents(engine: Engine, trace_id: str, nodes: list[Node]) -> list[tuple[Content, Span]]:
    """Each node's content and span. What its own span did not record, a twin may have."""
    wanted = {span_id for node in nodes for span_id in (node.step.span_id, *node.twin_ids)}
    spans = {span.span_id: span for span in read_spans(engine, trace_id, wanted)} if wanted else {}
    if len(spans) < len(wanted):
        raise _no_run(trace_id)  # pruned just now
    found = []
    for node in nodes:
        span = spans[node.step.span_id]
        content = read_content(span)
        for twin in (read_content(spans[twin_id]) for twin_id in node.twin_ids):
            for field in Content.__struct_fields__:
                if getattr(content, field) in (None, []):
                    setattr(content, field, getattr(twin, field))
        found.append((content, span))
    return found


def _said(messages: list[dict[str, Any]], role: str) -> str | None:
    """The last text from `role`."""
    for message in reversed(messages):
        parts = message.get("parts")
        if message.get("role") == role and isinstance(parts, list):
            texts = [
                part.get("content") for part in parts if isinstance(part, dict) and part.get("type") == "text"
            ]
            if said := " ".join(text for text in texts if isinstance(text, str)):
                return said
    return None


def _one_text(value: Any) -> str | None:
    """A text, or the only one among a function's arguments."""
    values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    texts = [item for item in values if isinstance(item, str)]
    return texts[0] if len(texts) == len(values) == 1 else None


def _as_text(value: Any) -> str | None:
    if value is None or value == {}:
        return None
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
