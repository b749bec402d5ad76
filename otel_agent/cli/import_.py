import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from otel_agent.analysis.wording import plural, safe_line
from otel_agent.cli.failures import BAD_INPUT, CHECK_FAILED
from otel_agent.cli.filters import EVERY_RUN
from otel_agent.cli.options import Parsed, home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.render.progress import progress_bar
from otel_agent.cli.source import open_source, url_option
from otel_agent.faults import UserError
from otel_agent.home import find_home
from otel_agent.spans.record import Span
from otel_agent.spans.times import LAST_NANOSECOND
from otel_agent.store.views import Filter, NotFound, Queries

if TYPE_CHECKING:
    from otel_agent.spans.files.reading import Problem

_BATCH_SPANS = 10_000
_BATCH_CHARACTERS = 32 * 2**20
_PROBLEMS_KEPT = 10_000
_PROBLEMS_PRINTED_PER_FILE = 20


class Report(msgspec.Struct):
    files: int
    runs: int = 0  # these two were read
    spans: int = 0
    new_runs: int = 0  # and these two were not stored before
    new_spans: int = 0
    pruned_runs: int = 0  # left out, because the store once removed them for good
    problem_count: int = 0
    problems: "list[Problem]" = []


def _zone(text: str) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    try:
        if text.upper() == "UTC" or text.startswith(("+", "-")):
            return datetime.strptime(text.upper().replace("UTC", "Z"), "%z").tzinfo
        return ZoneInfo(text)
    except (ValueError, KeyError, OSError):
        raise UserError(f"expected a zone such as Asia/Taipei, UTC or +08:00, not {text!r}.") from None


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option(
    "--timezone",
    "zone",
    type=Parsed(_zone),
    metavar="ZONE",
    help="The zone of a step log's times, where they name none.  [default: this machine's]",
)
@json_option
@home_option
@url_option
def command(
    paths: tuple[Path, ...], zone: tzinfo | None, as_json: bool, home: str | None, url: str | None
) -> None:
    """Read runs from files or folders, gzipped or not; - is standard input.

    It takes our journal, OTLP JSON and JSON Lines, Jaeger's JSON downloads, and step logs. Everything is
    masked, and importing twice changes nothing. The exit status is 1 if something was left out.
    """
    from otel_agent.privacy.masker import masker_for
    from otel_agent.privacy.settings import content_capture_enabled
    from otel_agent.spans.files.reading import Reader, find_files

    files = find_files(paths)
    size = sum(file.stat().st_size for file in files) if all(file.is_file() for file in files) else None
    report = Report(len(files))
    starts: dict[str, int] = {}
    with open_source(home, url, create=True) as source, progress_bar("Importing", size) as advance:
        mask = masker_for(find_home(home), None, content_capture_enabled(None)).span
        reader = Reader(zone, advance)
        before = source.stats(Filter())
        for batch in _batches(_tallied(reader.read(files), report, starts)):
            source.add([mask(span) for span in batch])
        after = source.stats(Filter())
        report.runs = len(starts)
        if after.runs.count - before.runs.count < report.runs:
            report.pruned_runs = _count_absent(source, starts)
    # A service may have taken or pruned other spans meanwhile.
    report.new_runs = min(max(after.runs.count - before.runs.count, 0), report.runs)
    report.new_spans = min(max(after.spans - before.spans, 0), report.spans)

    _say_problems(report)
    if as_json:
        output.show_json(report)
    else:
        click.echo(_summary(report))
    if reader.met_time_without_zone and zone is None and report.new_spans:
        output.note(
            "Times had no zone, so this machine's was used. For another, give --timezone and a new --home."
        )
    if not report.spans:
        sys.exit(BAD_INPUT)
    if report.problem_count or report.pruned_runs:
        sys.exit(CHECK_FAILED)


def _tallied(items: Iterable["Span | Problem"], report: Report, starts: dict[str, int]) -> Iterator[Span]:
    for item in items:
        if isinstance(item, Span):
            start = item.start_time_unix_nano
            starts[item.trace_id] = min(start, starts.get(item.trace_id, start))
            report.spans += 1
            yield item
        else:
            report.problem_count += 1
            if len(report.problems) < _PROBLEMS_KEPT:
                report.problems.append(item)


def _count_absent(source: Queries, starts: dict[str, int]) -> int:
    """One listing finds nearly all of the runs; the rest are asked for by id."""
    window = Filter(since=min(starts.values()), until=min(max(starts.values()) + 1, LAST_NANOSECOND))
    listed = source.runs(window, limit=EVERY_RUN).runs
    absent = 0
    for run in starts.keys() - {run.id for run in listed}:
        try:
            source.run(run)
        except NotFound:
            absent += 1
    return absent


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    characters = 0
    for span in spans:
        batch.append(span)
        characters += sum(len(value) for value in span.attributes.values() if type(value) is str)
        if len(batch) >= _BATCH_SPANS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _say_problems(report: Report) -> None:
    in_file: Counter[str] = Counter()
    unsaid = report.problem_count
    for problem in report.problems:
        in_file[problem.file] += 1
        if in_file[problem.file] <= _PROBLEMS_PRINTED_PER_FILE:
            output.note(safe_line(str(problem)))
            unsaid -= 1
    if report.pruned_runs:
        runs = plural(report.pruned_runs, "run")
        output.note(f"Left out {runs} that this store has pruned. Import into another --home to read them.")
    if unsaid:
        output.note(f"And {plural(unsaid, 'more problem')}. --json lists the first {_PROBLEMS_KEPT:,}.")


def _summary(report: Report) -> str:
    if not report.spans:
        return f"Found no spans in {plural(report.files, 'file')}. `import --help` lists the formats."
    read = f"Read {plural(report.spans, 'span')} of {plural(report.runs, 'run')}"
    new = f"{plural(report.new_spans, 'new span')}, {plural(report.new_runs, 'new run')}"
    left_out = f", {plural(report.problem_count, 'problem')}" if report.problem_count else ""
    files = plural(report.files, "file")
    return f"{read} from {files}: {new if report.new_spans else 'no new spans'}{left_out}."
