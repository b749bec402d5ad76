import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import click

from otel_agent.analysis.wording import plural, safe_line
from otel_agent.cli.filters import EVERY_RUN, explain_no_runs, filter_options
from otel_agent.cli.options import home_option
from otel_agent.cli.render import output
from otel_agent.cli.render.progress import progress_bar
from otel_agent.cli.source import open_source, url_option
from otel_agent.faults import UserError
from otel_agent.store.exporting import FORMATS
from otel_agent.store.views import Filter

_SPOOL_BYTES = 32 * 2**20


@click.command("export")
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option(
    "-o",
    "--output",
    "target",
    metavar="FILE",
    default="-",
    help="Where to write; a name ending in .gz is gzipped.  [default: standard output]",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(FORMATS)),
    help="[default: from FILE's ending, where .json means otlp; else jsonl]",
)
@filter_options()
@home_option
@url_option
def command(
    runs: tuple[str, ...],
    target: str,
    format_name: str | None,
    where: Filter,
    home: str | None,
    url: str | None,
) -> None:
    """Write runs to a file: those named, those that match the filters, or else all.

    jsonl loses nothing, and is what `import` and `replay` read. Jaeger's upload takes otlp. csv and parquet
    have a row for each step.
    """
    if runs and where != Filter():
        raise click.UsageError("Name runs or give filters, not both.")
    format_name = format_name or _format_of(target)
    if format_name == "parquet" and target == "-" and sys.stdout.isatty():
        raise UserError("Parquet is not text. Give -o FILE.")
    with ExitStack() as outputs, open_source(home, url) as source:
        if runs:
            ids = list(dict.fromkeys(source.run(run).run.id for run in runs))
        else:
            ids = [run.id for run in source.runs(where, descending=False, limit=EVERY_RUN).runs]
        if not ids:
            raise UserError(explain_no_runs(where, home, url))
        file = outputs.enter_context(_opened(target))
        with progress_bar("Writing", len(ids), shown=target != "-") as advance:

            def counted() -> Iterator[str]:
                for run in ids:
                    yield run
                    advance(1)

            FORMATS[format_name].write(source, counted(), file)
    if target != "-":
        output.note(f"Wrote {plural(len(ids), 'run')} to {safe_line(target)}.")


def _format_of(target: str) -> str:
    suffix = Path(target.lower().removesuffix(".gz")).suffix
    for name, known in FORMATS.items():
        if suffix == known.suffix:
            return name
    if suffix in ("", ".ndjson"):
        return "jsonl"
    endings = ", ".join(known.suffix for known in FORMATS.values())
    raise UserError(f"No format ends in {suffix}. End the name in one of {endings}, or give --format.")


@contextmanager
def _opened(target: str) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        path = Path(target).expanduser()
        if target == "-":
            file = stack.enter_context(_deferred(sys.stdout.buffer))
        elif path.exists() and not path.is_file():
            file = stack.enter_context(_deferred(stack.enter_context(open(path, "wb"))))
        else:
            file = stack.enter_context(_replacing(path))
        if target.lower().endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        yield file


@contextmanager
def _deferred(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Written once the store is closed, so that a pager or a pipe into `import` does not keep it locked."""
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, stream)
        stream.flush()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all, and only its owner can read it: runs hold prompts."""
    real = path.resolve()
    try:
        descriptor, partial = tempfile.mkstemp(dir=real.parent, prefix=".export-")
    except OSError as error:
        raise UserError(
            f"{path} cannot be written ({error.strerror}). Choose a folder that you can write to."
        ) from None
    try:
        with open(descriptor, "wb") as file:
            yield file
        os.replace(partial, real)
    finally:
        Path(partial).unlink(missing_ok=True)
