"""Spans from files of any supported format. The format is told from the content, value by value."""

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import Any

import msgspec

from otel_agent.faults import UserError
from otel_agent.spans.files.jaeger import read_jaeger_trace
from otel_agent.spans.files.journal_lines import read_journal_line
from otel_agent.spans.files.json_values import MAX_CHARACTERS, Flaw, first_record, json_values
from otel_agent.spans.files.step_events import moment_of, read_event
from otel_agent.spans.files.step_logs import StepLogs
from otel_agent.spans.otlp_json import decode_json
from otel_agent.spans.otlp_rules import Decoded
from otel_agent.spans.record import FORMAT_VERSION, Span
from otel_agent.spans.times import nanoseconds

STANDARD_INPUT = Path("-")
SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".pb")  # taken from a folder, before any .gz or .1

_TABLES = (".csv", ".parquet")
_QUOTED_VALUE = re.compile(r"(?<=^Invalid enum value) .*(?= - at `)", re.DOTALL)
_ABSENT = msgspec.Raw()
_UNKNOWN_FORMAT = "it is not a journal line, OTLP JSON, Jaeger JSON or a step-log event"


class Problem(msgspec.Struct, frozen=True):
    """Something that was left out. The reason never quotes the file, since nothing is masked yet."""

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f':{self.line}'}: {self.reason}"


class Contents(msgspec.Struct):
    spans: list[Span]
    problems: list[Problem]


class _Keys(msgspec.Struct):
    """The keys that tell the formats apart."""

    v: Any = None
    trace_id: msgspec.Raw = _ABSENT
    session: msgspec.Raw = _ABSENT
    type: msgspec.Raw = _ABSENT
    resource_spans: msgspec.Raw = msgspec.field(name="resourceSpans", default=_ABSENT)
    misspelt: msgspec.Raw = msgspec.field(name="resource_spans", default=_ABSENT)
    result: msgspec.Raw = _ABSENT  # Jaeger's API v3 puts OTLP here
    data: msgspec.Raw = _ABSENT  # and its UI, a list of traces here
    spans: msgspec.Raw = _ABSENT


_decode_keys = msgspec.json.Decoder(_Keys | list[msgspec.Raw]).decode


def read_file(path: str | os.PathLike[str]) -> Contents:
    """All of one file, unmasked. A span may come twice, open and then finished.

    Raises UserError if the file cannot be opened.
    """
    contents = Contents([], [])
    for item in Reader().read([Path(path)]):
        if isinstance(item, Span):
            contents.spans.append(item)
        elif item.line is None:
            raise UserError(str(item))
        else:
            contents.problems.append(item)
    return contents


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the trace files anywhere in the named folders. Raises UserError for a bad path."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            found = sorted(
                file for file in path.rglob("*") if _is_trace_file(file) and not _is_bookkeeping(file)
            )
            if not found:
                raise UserError(f"{path} holds no {', '.join(SUFFIXES)} files. Name the files themselves.")
            files += found
        elif path == STANDARD_INPUT or path.exists():
            files.append(path)
        else:
            raise UserError(f"There is no file or folder {path}. Check the path.")
    return list(dict.fromkeys(files))


def _is_trace_file(path: Path) -> bool:
    suffixes = [suffix.lower() for suffix in path.suffixes[-3:]]
    # Hidden files are editors' locks and macOS's metadata.
    return any(suffix in SUFFIXES for suffix in suffixes) and path.name[0] != "." and path.is_file()


def _is_bookkeeping(path: Path) -> bool:
    """Whether it is one of the files that a data folder holds besides its journal."""
    folder = path.parent.parent if path.parent.name == "writers" else path.parent
    is_ours = path.parent != folder or path.name == "service.json"
    return is_ours and (folder / ".gitignore").exists()


class Reader:
    """Reads a line at a time, so that a file may be larger than memory."""

    def __init__(self, zone: tzinfo | None = None, on_progress: Callable[[int], None] | None = None) -> None:
        """`zone` is for step logs' times that have none. `on_progress` hears of each count of bytes read."""
        self._zone = zone
        self._on_progress = on_progress
        self._step_logs = StepLogs(zone)

    @property
    def met_time_without_zone(self) -> bool:
        return self._step_logs.met_time_without_zone

    def read(self, files: list[Path]) -> Iterator[Span | Problem]:
        # A session may go on in the next file of a rotated log, whose names sort newest first.
        for path in sorted(files, key=self._first_event_time) if len(files) > 1 else files:
            self._step_logs.start_file()
            try:
                with _open(path, self._on_progress) as file:
                    yield from self._read(str(path), file)
            except OSError as error:
                yield Problem(
                    str(path),
                    None,
                    f"it cannot be read ({error.strerror}). Check the path and its permissions.",
                )
        yield from self._step_logs.finish()

    def _first_event_time(self, path: Path) -> int:
        if path != STANDARD_INPUT and path.is_file():
            with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
                return nanoseconds(moment_of(read_event(first_record(file))), self._zone)
        return 0

    def _read(self, name: str, file: io.BufferedReader) -> Iterator[Span | Problem]:
        if name.lower().removesuffix(".gz").endswith(_TABLES):
            yield Problem(name, None, "a table holds no spans. Export the runs as .jsonl instead.")
            return
        if ".pb" in Path(name.lower()).suffixes[-2:]:
            for item in _protobuf_spans(file):
                yield item if isinstance(item, Span) else Problem(name, 1, item.rstrip(".") + ".")
            return
        for value in json_values(file):
            if isinstance(value, Flaw):
                yield Problem(name, value.line, value.reason + ".")
                continue
            for item in self._read_value(value.encoded, 0):
                yield item if isinstance(item, Span) else Problem(name, value.line, item.rstrip(".") + ".")

    def _read_value(self, encoded: bytes, depth: int) -> Iterator[Span | str]:
        try:
            keys = _keys_of(encoded)
            if depth > 3:
                yield _UNKNOWN_FORMAT
            elif isinstance(keys, list):
                for number, item in enumerate(keys, 1):
                    for found in self._read_value(bytes(item), depth + 1):
                        yield found if isinstance(found, Span) else f"item {number}: {found}"
            elif keys.trace_id and keys.v is not None:
                yield _journal_span(keys.v, encoded)
            elif keys.resource_spans or keys.misspelt:
                yield from _flattened(decode_json(encoded))
            elif keys.session or keys.type:
                yield from self._step_logs.add(read_event(encoded))
            elif keys.spans:
                yield from _flattened(read_jaeger_trace(encoded))
            elif keys.result or keys.data:
                yield from self._read_value(bytes(keys.result or keys.data), depth + 1)
            else:
                yield _UNKNOWN_FORMAT
        except RecursionError:
            yield "it is nested too deeply. Flatten its values"
        except msgspec.ValidationError as error:
            # msgspec would quote a value that is not among those allowed.
            fault = _QUOTED_VALUE.sub("", str(error))
            yield f"{fault[:1].lower()}{fault[1:]}. Correct that field"
        except (ValueError, UserError) as error:
            yield str(error)


def _keys_of(encoded: bytes) -> _Keys | list[msgspec.Raw]:
    try:
        keys: _Keys | list[msgspec.Raw] = _decode_keys(encoded)
    except msgspec.ValidationError:
        raise ValueError(_UNKNOWN_FORMAT) from None
    return keys


def _journal_span(version: object, encoded: bytes) -> Span:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"it has format version {version}, from a newer release. Upgrade otel-agent")
    return read_journal_line(encoded)


def _protobuf_spans(file: io.BufferedReader) -> Iterator[Span | str]:
    from otel_agent.spans.otlp_decode import decode_protobuf

    if os.fstat(file.fileno()).st_size > MAX_CHARACTERS:
        yield f"it is over {MAX_CHARACTERS // 2**20} MiB. Save each request in a file of its own"
        return
    try:
        yield from _flattened(decode_protobuf(file.read()))
    except UserError:
        yield "it is not the body of an OTLP trace request. Save that whole and uncompressed"


def _flattened(decoded: Decoded) -> Iterator[Span | str]:
    yield from decoded.spans
    for reason, count in Counter(decoded.rejections).items():
        yield f"{count:,} invalid span{'s' if count > 1 else ''}: {reason}"


def _open(path: Path, on_read: Callable[[int], None] | None) -> io.BufferedReader:
    return io.BufferedReader(_Counted(path, on_read), 2**16)


class _Counted(io.FileIO):
    def __init__(self, path: Path, on_read: Callable[[int], None] | None) -> None:
        super().__init__(
            sys.stdin.fileno() if path == STANDARD_INPUT else path, closefd=path != STANDARD_INPUT
        )
        self._on_read = on_read

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer) or 0
        if self._on_read:
            self._on_read(count)
        return count
