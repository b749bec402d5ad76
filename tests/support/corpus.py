"""Recorded traffic from real frameworks: each folder has OTLP request bodies and the true totals."""

import json
from pathlib import Path

from otel_agent.spans.otlp_decode import decode_protobuf
from otel_agent.spans.otlp_json import decode_json

CORPUS = Path(__file__).parents[1] / "data" / "corpus"

# Each function takes one of these names, or the path of any folder laid out the same way.
FOLDERS = sorted(truth.parent.name for truth in CORPUS.glob("*/truth.json"))

CONTENT_TYPES = {".pb": "application/x-protobuf", ".json": "application/json"}


def bodies(folder):
    """The requests in arrival order, each as (body, content type)."""
    paths = sorted((CORPUS / folder).glob("[0-9]*"))
    return [(path.read_bytes(), CONTENT_TYPES[path.suffix]) for path in paths]


def batches(folder):
    """The records of each request."""
    decoded = [(decode_json if "json" in kind else decode_protobuf)(body) for body, kind in bodies(folder)]
    assert not any(batch.rejections for batch in decoded)
    return [batch.spans for batch in decoded]


def spans(folder):
    return [span for batch in batches(folder) for span in batch]


def traces(folder):
    """The records by trace id."""
    found = {}
    for span in spans(folder):
        found.setdefault(span.trace_id, []).append(span)
    return found


def truth(folder):
    return json.loads((CORPUS / folder / "truth.json").read_text(encoding="utf-8"))
