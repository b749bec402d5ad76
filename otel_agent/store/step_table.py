"""Runs as a table with one row for each real step. Only model calls carry usage, so columns can be summed."""

import codecs
import csv
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import msgspec

from otel_agent.analysis.outline import StepRow
from otel_agent.analysis.run import Run
from otel_agent.analysis.wording import safe_line
from otel_agent.faults import UserError
from otel_agent.spans.step import Content
from otel_agent.spans.times import EPOCH
from otel_agent.spans.usage import Usage
from otel_agent.store.views import Queries

TABLE_VERSION = 1

_USAGE = Usage.__struct_fields__
COLUMNS = {
    **dict.fromkeys(("run_id", "run_name", "run_outcome", "service", "agent", "session", "user"), "VARCHAR"),
    **dict.fromkeys(("step", "depth"), "BIGINT"),
    **dict.fromkeys(("span_id", "parent_span_id", "kind", "name"), "VARCHAR"),
    "start_time": "TIMESTAMPTZ",
    "duration_ms": "DOUBLE",
    **dict.fromkeys(("status", "error_type", "error_message", "model"), "VARCHAR"),
    **dict.fromkeys(_USAGE, "BIGINT"),
    "cost_usd": "DOUBLE",
    "replayed": "BOOLEAN",
    "repeat_of": "BIGINT",
    **dict.fromkeys(("findings", "input", "output"), "VARCHAR"),
    "format_version": "BIGINT",
}

_LONGEST_CELL = 32_000  # Excel's limit is 32,767
# Where a cell starts with a formula's sign. A spreadsheet set to split at semicolons starts one there too.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*+[-=+@＝＋－＠])")


def write_csv(source: Queries, runs: Iterable[str], file: IO[bytes]) -> None:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    writer = csv.DictWriter(codecs.getwriter("utf-8-sig")(file), COLUMNS)
    writer.writeheader()
    writer.writerows(_rows(source, runs))


def write_parquet(source: Queries, runs: Iterable[str], file: IO[bytes]) -> None:
    """The rows pass through a temporary file, so that they need not fit in memory."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        rows, table = Path(folder, "rows.jsonl"), Path(folder, "table.parquet")
        with open(rows, "wb") as lines:
            lines.writelines(msgspec.json.encode(row) + b"\n" for row in _rows(source, runs))
        settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": folder}
        try:
            with duckdb.connect(config=settings) as database:
                steps = database.read_json(str(rows), columns=COLUMNS, format="newline_delimited")
                steps.write_parquet(str(table), compression="zstd", row_group_size=10_000)
        except duckdb.IOException:
            raise UserError(
                f"Parquet could not be written in {Path(folder).parent}. Free some space there."
            ) from None
        with open(table, "rb") as written:
            shutil.copyfileobj(written, file)


def _rows(source: Queries, runs: Iterable[str]) -> Iterator[dict[str, Any]]:
    from otel_agent.spans.dialects.content import read_content

    for detail in source.whole_runs(runs):
        spans = {span.span_id: span for span in detail.spans}
        findings: dict[str, dict[str, None]] = {}
        for finding in detail.run.findings:
            for span_id in finding.span_ids:
                findings.setdefault(span_id, {})[finding.kind] = None
        about_run = _as_text(_about_run(detail.run))
        last_at_depth: dict[int, str] = {}
        for step in detail.steps:
            last_at_depth[step.depth] = step.span_id
            content = read_content(spans[step.span_id]) if step.span_id in spans else Content()
            cells = _about_step(step) | {
                "parent_span_id": last_at_depth.get(step.depth - 1),
                "findings": " ".join(findings.get(step.span_id, ())),
                "input": _json(content.input_messages or content.input),
                "output": _json(content.output_messages or content.output),
                "format_version": TABLE_VERSION,
            }
            yield about_run | _as_text(cells)


def _about_run(run: Run) -> dict[str, Any]:
    named = {"run_id": run.id, "run_name": run.name, "run_outcome": run.outcome}
    return named | {name: getattr(run, name) for name in ("service", "agent", "session", "user")}


def _about_step(step: StepRow) -> dict[str, Any]:
    is_counted = step.kind == "model" and not step.replayed
    start = EPOCH + timedelta(microseconds=step.start_time_unix_nano // 1000)
    plain = ("depth", "span_id", "kind", "name", "duration_ms", "error_type", "error_message", "model")
    return {
        **{name: getattr(step, name) for name in (*plain, "replayed", "repeat_of")},
        **{name: getattr(step.usage, name) if step.usage and is_counted else None for name in _USAGE},
        "step": step.number,
        "start_time": start.isoformat(timespec="microseconds"),
        "status": "failed" if step.failed else step.ending or ("open" if step.duration_ms is None else "ok"),
        "cost_usd": step.cost_usd if is_counted else None,
    }


def _json(value: Any) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def _as_text(cells: dict[str, Any]) -> dict[str, Any]:
    """Each text on one line, and behind an apostrophe where a spreadsheet would run it."""
    return {name: _inert(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}


def _inert(text: str) -> str:
    line = safe_line(text, _LONGEST_CELL)
    return line if line[:1].isalnum() and ";" not in line else _FORMULA.sub("'", line)
