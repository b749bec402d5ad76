"""Stored runs written out as a file, one run at a time: for `export` and for downloads."""

from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

import msgspec

from otel_agent.spans.otlp_json import encode_json
from otel_agent.store.step_table import write_csv, write_parquet
from otel_agent.store.views import Queries


class Format(NamedTuple):
    suffix: str
    media_type: str
    write: Callable[[Queries, Iterable[str], IO[bytes]], None]  # the source, the runs' ids, the file


def write_journal_lines(source: Queries, runs: Iterable[str], file: IO[bytes]) -> None:
    """Every span as it is stored. `import` and `replay` read this."""
    encoder = msgspec.json.Encoder()
    for run in runs:
        file.write(encoder.encode_lines(source.spans(run)))


class _Groups(msgspec.Struct, rename="camel"):
    resource_spans: list[msgspec.Raw] = []


def write_otlp(source: Queries, runs: Iterable[str], file: IO[bytes]) -> None:
    """One OTLP JSON document."""
    file.write(b'{"resourceSpans":[')
    separator = b"\n  "
    for run in runs:
        for group in msgspec.json.decode(encode_json(source.spans(run)), type=_Groups).resource_spans:
            file.write(separator + bytes(group))
            separator = b",\n  "
    file.write(b"\n]}\n")


FORMATS = {
    "jsonl": Format(".jsonl", "application/x-ndjson", write_journal_lines),
    "otlp": Format(".json", "application/json", write_otlp),
    "csv": Format(".csv", "text/csv; charset=utf-8", write_csv),
    "parquet": Format(".parquet", "application/vnd.apache.parquet", write_parquet),
}
