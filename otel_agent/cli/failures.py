"""However a command fails, the user gets one line and an exit status."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from otel_agent.analysis.wording import safe_line
from otel_agent.faults import UserError

DEBUG_VARIABLE = "OTEL_AGENT_DEBUG"

CHECK_FAILED = 1  # the command ran, but found a problem or left something undone
BAD_INPUT = 2
OUR_FAULT = 70
# As a shell reports a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
PIPE_CLOSED = 141


def say_error(message: str) -> None:
    click.echo(f"Error: {safe_line(message)}", err=True)


@contextmanager
def one_line_errors(hosting: Callable[[], bool]) -> Iterator[None]:
    """While `hosting` the user's program, only our own `UserError` is handled."""
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort):
        raise
    except UserError as error:
        say_error(str(error))
        sys.exit(BAD_INPUT)
    except (Exception, KeyboardInterrupt) as error:
        if hosting() or os.environ.get(DEBUG_VARIABLE):
            raise
        sys.exit(_report(error))


def _report(error: BaseException) -> int:
    # DuckDB raises an error of its own for a Ctrl-C that arrives during a query.
    if isinstance(error, KeyboardInterrupt) or error.args == ("Query interrupted",):
        return INTERRUPTED
    if isinstance(error, OSError):
        _discard_unwritten_output()
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        place = f"{error.filename}: " if error.filename else ""
        say_error(f"{place}{error.strerror or error}. Check the path, its permissions and the free space.")
        return BAD_INPUT
    say_error(
        f"otel-agent failed while running this command ({type(error).__name__}). "
        f"Please report it, with the traceback that {DEBUG_VARIABLE}=1 shows."
    )
    return OUR_FAULT


def _discard_unwritten_output() -> None:
    """Python would try to write it again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
