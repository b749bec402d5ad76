"""A file as a stream of JSON values, whether it has one on each line or is a document."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from otel_agent.spans.otlp_json import DOCUMENT_END, DOCUMENT_START, strict_json

MAX_CHARACTERS = 256 * 2**20  # of one line, or of a document that is not written line by line

_LINES_TO_JUDGE_BY = 20
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_UTF8 = "it is not UTF-8 text. Save the file as UTF-8"
_TOO_DEEP = "it is nested too deeply. Flatten its values"
_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode


class Value(NamedTuple):
    line: int
    encoded: bytes  # strict JSON


class Flaw(NamedTuple):
    line: int
    reason: str  # never quotes the file: nothing is masked yet


class _TooLarge(Exception):
    pass


def json_values(file: io.BufferedReader) -> Iterator[Value | Flaw]:
    """Each line's value, or each document's. A bad line costs only itself."""
    lines = _Lines(file)
    try:
        filled = (line for line in lines if not line[1].isspace())
        head = list(islice(filled, 1))
        if head and not _is_record(head[0][1]):
            head += islice(filled, _LINES_TO_JUDGE_BY)
        if _is_our_otlp(head):
            yield from _otlp_groups(chain(head, filled))
        elif head and head[0][1].strip() != "[" and any(_is_record(text) for _, text in head):
            yield from (_line_value(number, text) for number, text in chain(head, filled))
        else:
            yield from _documents(_joined(head, lines))
    except _TooLarge:
        limit = MAX_CHARACTERS // 2**20
        yield Flaw(lines.number, f"reading stopped at a value of over {limit} MiB. Split it into JSON Lines")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        yield Flaw(
            lines.number + 1, "the gzip data is cut short or damaged from here on. Copy the file again"
        )
    except UnicodeError:
        yield Flaw(lines.number + 1, _NOT_UTF8)


def first_record(file: io.BufferedReader) -> bytes:
    """The first line that is an object, if one comes early. Whatever is wrong, `json_values` will say."""
    with suppress(_TooLarge, EOFError, zlib.error, OSError, UnicodeError):
        for _, line in islice(_Lines(file), _LINES_TO_JUDGE_BY):
            if _is_record(line):
                return line.encode()
    return b""


class _Lines:
    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._text: io.TextIOWrapper | None = None
        self.number = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> tuple[int, str]:
        if self._text is None:
            binary = (
                gzip.GzipFile(fileobj=self._file) if self._file.peek(2)[:2] == b"\x1f\x8b" else self._file
            )
            encoding = json.detect_encoding(binary.peek(4)[:4])
            self._text = io.TextIOWrapper(binary, encoding, "surrogateescape")
        line = self._text.readline(MAX_CHARACTERS + 1)
        if not line:
            raise StopIteration
        self.number += 1
        if len(line) > MAX_CHARACTERS:
            raise _TooLarge
        # Files joined end to end have a byte-order mark where each began.
        return self.number, line.removeprefix("\ufeff") or "\n"


def _is_record(line: str) -> bool:
    """Whether the line is an object by itself, as no line of an indented document is."""
    return line.startswith("{") and line.rstrip().endswith("}") and line.rstrip() != "{}"


def _is_our_otlp(head: list[tuple[int, str]]) -> bool:
    """Whether it is the document that `export` writes, with a group of spans on each line."""
    if len(head) < 2 or head[0][1].strip() != DOCUMENT_START or '"scopeSpans"' not in head[1][1]:
        return False
    return isinstance(_group_value(*head[1]), Value)


def _otlp_groups(lines: Iterable[tuple[int, str]]) -> Iterator[Value | Flaw]:
    number, text = 0, ""
    for number, line in lines:
        if (text := line.strip()) not in (DOCUMENT_START, DOCUMENT_END):
            yield _group_value(number, text)
    if text != DOCUMENT_END:
        yield Flaw(number + 1, "the document is cut short here. Copy the file again")


def _group_value(number: int, line: str) -> Value | Flaw:
    group = _line_value(number, line.rstrip().removesuffix(","))
    if isinstance(group, Flaw):
        return group
    return Value(number, DOCUMENT_START.encode() + group.encoded + DOCUMENT_END.encode())


def _line_value(number: int, line: str) -> Value | Flaw:
    try:
        encoded = line.encode()
    except UnicodeError:
        return Flaw(number, _NOT_UTF8)
    try:
        try:
            _check_syntax(encoded)
        except msgspec.DecodeError:
            encoded = strict_json(json.loads(line))
    except RecursionError:
        return Flaw(number, _TOO_DEEP)
    except ValueError as error:
        return Flaw(number, _not_json(error))
    return Value(number, encoded)


def _joined(head: list[tuple[int, str]], rest: Iterable[tuple[int, str]]) -> str:
    text = io.StringIO()
    reached = 0
    for number, line in chain(head, rest):
        text.write("\n" * (number - reached - 1) + line)
        reached = number
        if text.tell() > MAX_CHARACTERS:
            raise _TooLarge
    return text.getvalue()


def _documents(text: str) -> Iterator[Value | Flaw]:
    """One document, or several in a row as jq prints them."""
    with suppress(ValueError, RecursionError):
        _check_syntax(encoded := text.encode())
        yield Value(text.count("\n", 0, len(text) - len(text.lstrip())) + 1, encoded)
        return
    if undecoded := _UNDECODED.search(text):
        yield Flaw(text.count("\n", 0, undecoded.start()) + 1, _NOT_UTF8)
        return
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while start := _NOT_SPACE.search(text, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            _, end = decoder.raw_decode(text, counted)
        except RecursionError:
            yield Flaw(line, _TOO_DEEP)
            return
        except ValueError as error:
            yield Flaw(getattr(error, "lineno", line), _not_json(error))
            return
        yield _line_value(line, text[counted:end])


def _not_json(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        fault = error.msg.partition(":")[0].removesuffix(" at")
        return f"it is not valid JSON: {fault[:1].lower()}{fault[1:]} at column {error.colno}. Correct it"
    return "it holds a number too long to read. Write that number as text"
