"""One run: what went wrong on top, then its tree; or its turns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from otel_agent.analysis import wording
from otel_agent.analysis.layout import Line, Tone, cut, wrapped
from otel_agent.analysis.tree_layout import NAME_LIMIT, tree_lines
from otel_agent.cli.render.output import local_time
from otel_agent.cli.render.runs import figures, finding_lines, remark, verdict
from otel_agent.spans import names
from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.record import Span
from otel_agent.spans.step import Content, Score
from otel_agent.store.views import RunDetail, TurnRow

_HISTORY = (names.INPUT, names.INPUT_MESSAGES)
_PREVIEW = 48
_EXCERPT = 240
_MOST_FINDINGS = 10


def run_lines(
    detail: RunDetail, width: int | None, *, folded: bool = True, spans: Iterable[Span] = ()
) -> list[Line]:
    """With the run's `spans`, each step shows the start of what it was given and gave back."""
    run = detail.run
    lines = [
        cut([(wording.safe_line(run.name, NAME_LIMIT), "strong"), ("  ", "plain"), *verdict(run)], width)
    ]
    lines += wrapped([], figures(run), "plain", width)
    lines += wrapped([], f"run {run.id} · {local_time(run.start_time_unix_nano)}", "faint", width)
    context = {"service": run.service, "session": run.session, "user": run.user, "replay of": run.replay_of}
    if said := [f"{name} {wording.safe_line(value, NAME_LIMIT)}" for name, value in context.items() if value]:
        lines.append(cut([(" · ".join(said), "faint")], width))

    facts: list[tuple[str, str | None, Tone]] = [
        ("Input", detail.input, "plain"),
        ("Output", detail.output, "plain"),
        *(("Score", _score(score), "plain") for score in run.scores),
    ]
    if run.open_step and run.outcome in ("running", "incomplete"):
        facts.append(("Open", f"It {remark(run)}.", "warning"))
    if all(run.error != finding.message for finding in run.findings):
        facts.append(("Error", run.error, "bad"))
    sections = [
        [
            line
            for finding in run.findings[: _MOST_FINDINGS if folded else None]
            for line in finding_lines(finding, width)
        ],
        [
            line
            for name, text, tone in facts
            if text
            for line in wrapped([(f"{name:<8}", "faint")], wording.safe_line(text, _EXCERPT), tone, width)
        ],
        tree_lines(
            detail.steps,
            width,
            folded=folded,
            running=run.outcome == "running",
            previews=_previews(detail, spans),
        ),
    ]
    if folded and len(run.findings) > _MOST_FINDINGS:
        sections[0].append(
            [(f"! and {len(run.findings) - _MOST_FINDINGS:,} more, which --all shows", "warning")]
        )
    for section in filter(None, sections):
        lines += [[], *section]
    return lines


def turn_lines(turns: Sequence[TurnRow], width: int | None) -> list[Line]:
    lines: list[Line] = []
    for row in turns:
        sender, recipient = (
            wording.safe_line(name, NAME_LIMIT) for name in (row.turn.sender, row.turn.recipient)
        )
        facts = [f"round {row.turn.round}", f"step {row.step.number}", wording.duration(row.step.duration_ms)]
        facts += ["function call"] if row.turn.is_function_call else []
        lines.append(cut([(f"{sender} → {recipient}", "agent"), ("  " + " · ".join(facts), "faint")], width))
        lines += [*block(row.content or "(empty)", "plain", width), []]
    return lines[:-1]


def block(text: str, tone: Tone, width: int | None, indent: int = 2) -> list[Line]:
    """All of a text, indented, so that none of its lines can pass for ours."""
    lead: Line = [(" " * indent, "plain")]
    paragraphs = wording.safe_text(text).rstrip("\n").split("\n")
    return [line for paragraph in paragraphs for line in wrapped(lead, paragraph, tone, width)]


def _score(score: Score) -> str:
    said = (None if score.value is None else f"{score.value:g}", score.label, score.note)
    return f"{score.name}: " + " · ".join(filter(None, said))


def _previews(detail: RunDetail, spans: Iterable[Span]) -> Mapping[str, str]:
    # The root's input and output stand above the tree.
    rows = {row.span_id: row for row in detail.steps if row.kind != "step" and (row.depth or row.number)}
    return {
        span.span_id: _reply(span) if row.kind == "model" else _call(read_content(span), row.failed)
        for span in spans
        if (row := rows.get(span.span_id))
    }


def _reply(span: Span) -> str:
    """The tools that a model asked for, or else what it said. The history is long, and not needed."""
    attributes = {key: value for key, value in span.attributes.items() if key not in _HISTORY}
    messages = read_content(msgspec.structs.replace(span, attributes=attributes)).output_messages
    parts = [part for message in messages for part in message.get("parts", ())]
    asked = [str(part.get("name")) for part in parts if part.get("type") == "tool_call"]
    said = [part.get("content") for part in parts if part.get("type") == "text"]
    reply = ", ".join(asked) or (_brief(said[0]) if said else "")
    return reply and "→ " + wording.shorten(reply, _PREVIEW)


def _call(content: Content, failed: bool) -> str:
    if isinstance(content.input, dict):
        given = " ".join(f"{name}={_brief(value)}" for name, value in content.input.items())
    else:
        given = "" if content.input is None else _brief(content.input)
    result = "" if content.output is None or failed else f" → {_brief(content.output)}"
    return (wording.shorten(given, _PREVIEW) + result).strip()


def _brief(value: Any) -> str:
    return wording.shorten(msgspec.json.encode(value).decode(), _PREVIEW)
