"""The state of recording and delivery, for `otel-agent doctor`. It changes nothing."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from otel_agent.analysis.wording import plural
from otel_agent.export.backlog import Backlog, backlogs
from otel_agent.export.drops import CAUSES, drops_path, read_drops
from otel_agent.export.endpoint import Endpoint, find_endpoint
from otel_agent.export.limits import journal_cap
from otel_agent.export.lines import decode_chunk
from otel_agent.export.segments import Mark, all_series, newest_first, read_chunks
from otel_agent.export.sending import probe
from otel_agent.export.series import series_in
from otel_agent.faults import UserError
from otel_agent.privacy.settings import content_capture_enabled, recording_enabled
from otel_agent.spans.prices import load_prices

_LOW_DISK_BYTES = 16 << 20
_PROBE_SECONDS = 5.0


class Settings(msgspec.Struct):
    home: str
    recording: bool
    capture_content: bool
    service_name: str | None
    sampler: str | None
    max_journal_bytes: int | None = None
    endpoint: str | None = None
    protocol: str | None = None
    header_names: list[str] = []
    compression: str | None = None
    timeout_seconds: float | None = None
    max_sent_value_bytes: int | None = None
    tls_files: list[str] = []


class Journal(msgspec.Struct):
    files: int
    bytes: int
    writers: int  # programs that are writing now


class Problem(msgspec.Struct):
    cause: str
    remedy: str


class Diagnosis(msgspec.Struct):
    settings: Settings
    journal: Journal
    endpoint_answers: bool | None  # None if no endpoint is set
    backlog: list[Backlog]
    drops: dict[str, int]
    problems: list[Problem]


def diagnose(home: Path, url: str | None = None) -> Diagnosis:
    settings = Settings(
        home=str(home),
        recording=recording_enabled(),
        capture_content=content_capture_enabled(None),
        service_name=os.environ.get("OTEL_SERVICE_NAME"),
        sampler=os.environ.get("OTEL_TRACES_SAMPLER"),
    )
    found = Diagnosis(settings, _journal(home), None, backlogs(home), read_drops(home), _disk_problems(home))
    if not settings.recording:
        found.problems.append(Problem("Nothing is recorded.", "Unset OTEL_SDK_DISABLED."))
    try:
        settings.max_journal_bytes = journal_cap()
    except UserError as error:
        found.problems.append(Problem("The journal's size cap is not used.", str(error)))
    found.problems += _unreadable_files(home)
    try:
        if endpoint := find_endpoint(url):
            _check_endpoint(endpoint, found)
    except UserError as error:
        found.problems.append(Problem("Nothing is sent.", str(error)))

    for backlog in found.backlog:
        target = backlog.url or backlog.destination
        found.problems.append(
            Problem(
                f"{plural(backlog.spans, 'span')} not yet delivered to {target}.",
                "Run `otel-agent send`. If that address is wrong: "
                f"`otel-agent send --endpoint URL --recorded-for {target}`.",
            )
        )
    for cause, count in found.drops.items():
        what, remedy = CAUSES.get(cause, (f"lost ({cause})", "Upgrade otel-agent."))
        reset = f"Delete {drops_path(home)} to reset the counts."
        found.problems.append(Problem(f"{plural(count, 'span')} {what}.", f"{remedy} {reset}"))
    return found


def _check_endpoint(endpoint: Endpoint, found: Diagnosis) -> None:
    settings = found.settings
    settings.endpoint, settings.protocol = endpoint.shown, endpoint.protocol
    settings.header_names, settings.compression = list(endpoint.headers), endpoint.compression
    settings.timeout_seconds, settings.max_sent_value_bytes = endpoint.timeout, endpoint.max_value_bytes
    files = (endpoint.certificate, endpoint.client_certificate, endpoint.client_key)
    settings.tls_files = [file for file in files if file]

    answer = probe(msgspec.structs.replace(endpoint, timeout=min(endpoint.timeout, _PROBE_SECONDS)))
    found.endpoint_answers = answer.verdict == "accepted"
    if not found.endpoint_answers:
        cause = f"{endpoint.shown} did not accept an empty request: {answer.detail}."
        found.problems.append(Problem(cause, answer.remedy))


def _journal(home: Path) -> Journal:
    sizes = []
    for _, segment in newest_first(home):
        with suppress(FileNotFoundError):
            sizes.append(segment.path.stat().st_size)
    return Journal(len(sizes), sum(sizes), sum(series.is_claimed() for series in series_in(home)))


def _unreadable_files(home: Path) -> list[Problem]:
    problems = []
    starts = (next(read_chunks(segments[-1:], Mark()), None) for segments in all_series(home).values())
    if newer := next((lines.newer for lines in map(decode_chunk, filter(None, starts)) if lines.newer), None):
        problems.append(Problem("The journal cannot be read.", str(newer)))
    try:
        load_prices(home)
    except UserError as error:
        problems.append(Problem("Your own prices are not used.", str(error)))
    return problems


def _disk_problems(home: Path) -> list[Problem]:
    nearest = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return [Problem(f"{home} cannot be written.", CAUSES["disk"][1])]
    if (free := shutil.disk_usage(nearest).free) < _LOW_DISK_BYTES:
        return [Problem(f"The disk of {home} has only {free:,} bytes free.", CAUSES["disk"][1])]
    return []
