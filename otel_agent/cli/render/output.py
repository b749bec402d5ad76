"""Printing: colour and a width at a terminal, and plain whole lines in a pipe."""

import os
import shutil
import sys
from collections.abc import Iterable
from datetime import datetime

import click
import msgspec

from otel_agent.analysis.layout import Line, Tone, plain_text
from otel_agent.analysis.wording import UNKNOWN, safe_json

_NARROWEST = 40
_STYLES: dict[Tone, str] = {
    "faint": click.style("", dim=True, reset=False),
    "strong": click.style("", bold=True, reset=False),
    "good": click.style("", fg="green", reset=False),
    "warning": click.style("", fg="yellow", reset=False),
    "bad": click.style("", fg="red", reset=False),
    "agent": click.style("", fg="magenta", reset=False),
    "model": click.style("", fg="bright_blue", reset=False),
    "tool": click.style("", fg="cyan", reset=False),
}
_RESET = click.style("")


def width() -> int | None:
    """The cells that a line may take. None in a pipe, where nothing is cut unless $COLUMNS asks for it."""
    if not sys.stdout.isatty() and not os.environ.get("COLUMNS"):
        return None
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def in_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    forced = os.environ.get("FORCE_COLOR", "0") not in ("", "0")
    return forced or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def show(lines: Iterable[Line]) -> None:
    if in_colour():
        click.echo("\n".join("".join(map(_coloured, line)) for line in lines), sys.stdout, color=True)
    else:
        click.echo(plain_text(lines), sys.stdout)


def show_json(value: object, indent: int = 2) -> None:
    """Always UTF-8, as JSON must be. An indent of 0 gives one line."""
    encoded = msgspec.json.format(msgspec.json.encode(value), indent=indent or -1)
    click.echo(safe_json(encoded.decode()).encode())


def note(message: str) -> None:
    """A remark for the person, kept out of what a pipe receives."""
    click.echo(message, err=True)


def local_time(nanoseconds: int, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """OTLP writes a missing time as zero."""
    return datetime.fromtimestamp(nanoseconds // 10**9).strftime(form) if nanoseconds >= 10**14 else UNKNOWN


def _coloured(piece: tuple[str, Tone]) -> str:
    text, tone = piece
    return f"{_STYLES[tone]}{text}{_RESET}" if text and tone in _STYLES else text
