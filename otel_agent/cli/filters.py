"""The options that choose runs."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar, cast

import click

from otel_agent.analysis.wording import safe_line
from otel_agent.cli.options import Parsed
from otel_agent.home import find_home
from otel_agent.server.parameters import FILTER, filter_of
from otel_agent.store.views import Filter

Command = TypeVar("Command", bound=Callable[..., Any])

EVERY_RUN = 2**31 - 1  # as a limit

# What `stats` can narrow by.
SCOPE_FILTERS = ("since", "until", "service", "agent", "session", "user", "model", "tool")

_METAVARS = {
    "since": "TIME",
    "until": "TIME",
    "session": "ID",
    "user": "ID",
    "outcome": "OUTCOME",
    "finding": "KIND",
    "min_cost": "USD",
    "max_cost": "USD",
    "min_duration_ms": "MS",
    "max_duration_ms": "MS",
    "text": "TEXT",
}


def filter_options(names: Collection[str] = FILTER) -> Callable[[Command], Command]:
    """The API's filters as options. The command gets them as one `Filter`, named `where`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_filter(**given: Any) -> Any:
            values = {name: value for name in names if (value := given.pop(name)) is not None}
            return command(where=filter_of(values), **given)

        for name in reversed(list(names)):
            _filter_option(name)(with_filter)
        return cast(Command, with_filter)

    return decorate


def _filter_option(name: str) -> Callable[[Command], Command]:
    parameter, flag = FILTER[name], "--" + name.replace("_", "-")
    if parameter.schema["type"] == "boolean":
        return click.option(flag, is_flag=True, help=parameter.description)
    choices = parameter.schema.get("enum")
    description = parameter.description + (f" One of: {', '.join(choices)}." if choices else "")
    return click.option(
        flag, type=Parsed(parameter.parse), metavar=_METAVARS.get(name, "NAME"), help=description
    )


def explain_no_runs(where: Filter, home: str | None, url: str | None) -> str:
    if where != Filter():
        return "No run matches these filters. Loosen them."
    if url:
        return "The service has no runs yet. Send it traces, or try `otel-agent import FILE`."
    folder = safe_line(str(find_home(home)))
    return f"There are no runs in {folder}. Run a traced program here, give --home, or try `otel-agent demo`."
