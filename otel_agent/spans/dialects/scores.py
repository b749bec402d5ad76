"""Scores as spans: a zero-length span in the run's trace, with the conventions' evaluation attributes."""

from otel_agent.spans import names
from otel_agent.spans.record import Attributes
from otel_agent.spans.step import Score


def score_attributes(score: Score) -> Attributes:
    attributes = {
        names.EVALUATION_NAME: score.name,
        names.EVALUATION_VALUE: score.value,
        names.EVALUATION_LABEL: score.label,
        names.EVALUATION_EXPLANATION: score.note,
    }
    return {key: value for key, value in attributes.items() if value is not None}


def read_score(attributes: Attributes) -> Score | None:
    name, value = attributes.get(names.EVALUATION_NAME), attributes.get(names.EVALUATION_VALUE)
    label, note = attributes.get(names.EVALUATION_LABEL), attributes.get(names.EVALUATION_EXPLANATION)
    if not isinstance(name, str):
        return None
    return Score(
        name,
        float(value) if isinstance(value, int | float) else None,
        label if isinstance(label, str) else None,
        note if isinstance(note, str) else None,
    )
