"""Text to query values, by the same rules for the API, the dashboard and the command line."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args

import msgspec

from otel_agent.analysis.run import FindingKind, Outcome
from otel_agent.faults import UserError
from otel_agent.spans.times import LAST_NANOSECOND, nanoseconds
from otel_agent.store.views import Filter, RunOrder

MAX_PAGE = 10_000
MAX_TEXT = 1_000
MAX_WHOLE_RUNS = 200  # their ids fit in the 8 KB that proxies allow an address

_SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])")
_NANOSECONDS = re.compile(r"[0-9]{17,19}")
# A plus sign typed into a URL arrives as a space.
_LOST_PLUS = re.compile(r"(?<=:[0-9]{2})(\.[0-9]+)? (?=[0-9]{2}(:?[0-9]{2})?$)")


class BadParameter(UserError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"Bad parameter {name[:60]!r}: {problem}")
        self.name = name


class Parameter(NamedTuple):
    description: str
    schema: dict[str, Any]  # JSON Schema, for OpenAPI
    parse: Callable[[str], Any]  # raises UserError


def _expected(what: str, text: str) -> UserError:
    return UserError(f"expected {what}, not {text[:60]!r}.")


def parse_duration(text: str) -> float:
    """Seconds, from text such as "90s", "15m", "24h", "30d" or "2w"."""
    match = _DURATION.fullmatch(text.strip())
    if not match:
        raise _expected("a length of time such as 90s, 15m, 24h, 30d or 2w", text)
    return float(match[1]) * _SECONDS_IN[match[2]]


def parse_time(text: str) -> int:
    """Nanoseconds since the epoch, from an ISO time (local unless it has a zone) or an age such as "24h"."""
    text = text.strip()
    if _DURATION.fullmatch(text):
        given = time.time_ns() - round(parse_duration(text) * 1e9)
    elif _NANOSECONDS.fullmatch(text):
        given = int(text)
    else:
        try:
            moment = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+", text))
            # The first and last dates, which people give for "no limit", overflow in a change of zone.
            given = nanoseconds(moment, None if 1970 < moment.year < 2263 else UTC)
        except (ValueError, OverflowError, OSError):
            raise _expected("an ISO time such as 2026-10-01T09:00Z, or an age such as 24h", text) from None
    return min(max(given, 0), LAST_NANOSECOND)


def _bucket_seconds(text: str) -> int:
    seconds = parse_duration(text)
    if seconds % 1 or not 1 <= seconds <= 366 * _SECONDS_IN["d"]:
        raise _expected("a whole number of seconds from 1s to 366d", text)
    return int(seconds)


def _run_ids(text: str) -> list[str]:
    ids = text.split(",")
    if len(ids) > MAX_WHOLE_RUNS or not all(re.fullmatch("[0-9a-f]{32}", run) for run in ids):
        raise _expected(f"up to {MAX_WHOLE_RUNS} whole run ids, with commas between", text)
    return list(dict.fromkeys(ids))


def _time(description: str) -> Parameter:
    forms = "An ISO time, an age such as `24h`, or nanoseconds since the epoch."
    return Parameter(f"{description} {forms}", {"type": "string", "examples": ["24h"]}, parse_time)


def _text(description: str) -> Parameter:
    def parse(text: str) -> str:
        if len(text) > MAX_TEXT:
            raise _expected(f"at most {MAX_TEXT} characters", text)
        return text

    return Parameter(description, {"type": "string", "minLength": 1, "maxLength": MAX_TEXT}, parse)


def _choice(description: str, *choices: str) -> Parameter:
    def parse(text: str) -> str:
        if text not in choices:
            raise _expected("one of " + ", ".join(choices), text)
        return text

    return Parameter(description, {"type": "string", "enum": list(choices)}, parse)


def _flag(description: str) -> Parameter:
    def parse(text: str) -> bool:
        try:
            return msgspec.convert(text, bool, strict=False)
        except msgspec.ValidationError:
            raise _expected("true or false", text) from None

    return Parameter(description, {"type": "boolean"}, parse)


def _amount(description: str) -> Parameter:
    def parse(text: str) -> float:
        try:
            amount = float(text)
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise _expected("a number that is zero or more", text)
        return amount

    return Parameter(description, {"type": "number", "minimum": 0}, parse)


def _count(description: str, most: int) -> Parameter:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,18}", text) or int(text) > most:
            raise _expected(f"a whole number from 0 to {most}", text)
        return int(text)

    return Parameter(description, {"type": "integer", "minimum": 0, "maximum": most}, parse)


FILTER = {
    "since": _time("Runs that started at or after this."),
    "until": _time("Runs that started before this."),
    "service": _text("Runs of this service."),
    "agent": _text("Runs of this agent."),
    "session": _text("Runs in this session."),
    "user": _text("Runs for this user."),
    "model": _text("Runs that called this model."),
    "tool": _text("Runs that called this tool."),
    "outcome": _choice("Runs with this outcome.", *get_args(Outcome)),
    "finding": _choice("Runs with this kind of finding.", *get_args(FindingKind), "any"),
    "needs_attention": _flag("Only runs that failed, were stopped, are incomplete or have a finding."),
    "min_cost": _amount("Runs that cost at least this many US dollars."),
    "max_cost": _amount("Runs that cost at most this many US dollars."),
    "min_duration_ms": _amount("Runs that took at least this long."),
    "max_duration_ms": _amount("Runs that took at most this long."),
    "text": _text("Runs whose content holds this text."),
}
SERIES = {
    "bucket": Parameter(
        "Add a time series with buckets of this length, such as `1h`.",
        {"type": "string", "examples": ["1h"]},
        _bucket_seconds,
    )
}
SORTING = {
    "sort": _choice("What to sort by. The default is `start`.", *get_args(RunOrder)),
    "order": _choice("The direction. The default is `desc`.", "asc", "desc"),
}
PAGING = {
    "limit": _count("How many to return. The default is 50.", MAX_PAGE),
    "offset": _count("How many to skip.", 2**31 - 1),
}
PRUNING = {"dry_run": _flag("Only count what would be removed.")}
RUN_IDS = {"ids": Parameter("Whole run ids, with commas between.", {"type": "string"}, _run_ids)}
DIFF = {"other": _text("The run to compare with. The default is a typical healthy run of the same agent.")}


def parse_parameters(given: Iterable[tuple[str, str]], known: Mapping[str, Parameter]) -> dict[str, Any]:
    """The values of those given. Leave a form's empty fields out first."""
    values: dict[str, Any] = {}
    for name, text in given:
        if name not in known:
            raise BadParameter(name, f"it is unknown here. The known ones are: {', '.join(known) or 'none'}.")
        if name in values:
            raise BadParameter(name, "give it only once.")
        if not text:
            # Often an unset shell variable, and ignoring it would select more runs than were meant.
            raise BadParameter(name, "it is empty. Give it a value, or leave it out.")
        try:
            values[name] = known[name].parse(text)
        except UserError as problem:
            raise BadParameter(name, str(problem)) from None
    return values


def filter_of(values: Mapping[str, Any]) -> Filter:
    """The filter among parsed values."""
    return Filter(**{name: value for name, value in values.items() if name in FILTER})


def filter_as_text(where: Filter) -> dict[str, str]:
    """The query parameters that stand for `where`."""
    return {
        name: f"{value:019d}" if name in ("since", "until") else str(value)
        for name, value in msgspec.to_builtins(where).items()
    }
