"""Stored runs written out as a file, a few at a time: for `export` and for downloads."""

from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

import msgspec

from otel_agent.spans.otlp_json import DOCUMENT_END, DOCUMENT_START
from otel_agent.spans.otlp_json_encode import encode_json
from otel_agent.store.engine import in_batches
from otel_agent.store.step_table import write_csv, write_parquet
from otel_agent.store.views import Queries

_SPANS_PER_LINE = 50


class Format(NamedTuple):
    suffix: str
    media_type: str
    write: Callable[[Queries, Iterable[str], IO[bytes]], None]  # the source, the runs' ids, the file


def write_journal_lines(source: Queries, runs: Iterable[str], file: IO[bytes]) -> None:
    """Every span as it is stored. `import` and `replay` read this."""
    encoder = msgspec.json.Encoder()
    for whole in source.whole_runs(runs):
        file.write(encoder.encode_lines(whole.spans))


class _Groups(msgspec.Struct, rename="camel"):
    resource_spans: list[msgspec.Raw] = []


def write_otlp(source: Queries, runs: Iterable[str], file: IO[bytes]) -> None:
    """One OTLP JSON document, in lines short enough for `import` to read it at any size."""
    file.write(DOCUMENT_START.encode())
    separator = b"\n  "
    for whole in source.whole_runs(runs):
        for spans in in_batches(whole.spans, _SPANS_PER_LINE):
            for group in msgspec.json.decode(encode_json(spans), type=_Groups).resource_spans:
                file.write(separator + bytes(group))
                separator = b",\n  "
    file.write(f"\n{DOCUMENT_END}\n".encode())


FORMATS = {
    "jsonl": Format(".jsonl", "application/x-ndjson", write_journal_lines),
    "otlp": Format(".json", "application/json", write_otlp),
    "csv": Format(".csv", "text/csv; charset=utf-8", write_csv),
    "parquet": Format(".parquet", "application/vnd.apache.parquet", write_parquet),
}
