"""A run with several agents, as what each said in turn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from otel_agent.analysis.outline import StepRow
from otel_agent.server.dashboard.address import Window
from otel_agent.spans.dialects.content import read_content
from otel_agent.spans.providers.parts import text_part
from otel_agent.spans.step import Turn
from otel_agent.store.views import Queries, RunDetail

_TURNS = 100


class Said(NamedTuple):
    step: StepRow
    speaker: str
    seat: int  # speakers are numbered as they first speak
    parts: list[dict[str, Any]]
    turn: Turn | None


def has_turns(steps: Sequence[StepRow]) -> bool:
    return any(step.kind == "turn" for step in steps) or len({name for name, _ in _replies(steps)}) > 1


def read_turns(queries: Queries, detail: RunDetail, offset: int) -> tuple[list[Said], Window]:
    """The turns that the run recorded. If it has none, each model reply, as said by the agent around it."""
    if recorded := queries.turns(detail.run.id):
        window = Window.holding(offset, _TURNS, len(recorded))
        seats = _seats([row.turn.sender for row in recorded])
        return [
            Said(row.step, row.turn.sender, seats[row.turn.sender], [text_part(row.content)], row.turn)
            for row in recorded[window.part]
        ], window
    replies = sorted(_replies(detail.steps), key=lambda reply: reply[1].start_time_unix_nano)
    window = Window.holding(offset, _TURNS, len(replies))
    seats = _seats([speaker for speaker, _ in replies])
    spans = {span.span_id: span for span in queries.spans(detail.run.id)}
    said = []
    for speaker, step in replies[window.part]:
        messages = read_content(spans[step.span_id]).output_messages
        parts = [part for message in messages for part in message.get("parts", ())]
        said.append(Said(step, speaker, seats[speaker], parts, None))
    return said, window


def _seats(speakers: list[str]) -> dict[str, int]:
    return {speaker: seat for seat, speaker in enumerate(dict.fromkeys(speakers))}


def _replies(steps: Sequence[StepRow]) -> list[tuple[str, StepRow]]:
    replies = []
    agents: list[StepRow] = []
    for step in steps:
        while agents and agents[-1].depth >= step.depth:
            agents.pop()
        if step.kind == "agent":
            agents.append(step)
        elif step.kind == "model" and agents:
            replies.append((agents[-1].name, step))
    return replies
