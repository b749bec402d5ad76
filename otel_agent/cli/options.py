"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from otel_agent.faults import UserError

home_option = click.option(
    "--home", metavar="FOLDER", help="The data folder.  [default: $OTEL_AGENT_HOME or ./.otel-agent]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """An option that one of our own parsers reads. Its `UserError` is reported with the option's name."""

    name = "text"

    def __init__(self, parse: Callable[[str], Any]) -> None:
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except UserError as problem:
            self.fail(str(problem), param, ctx)
