"""Options that several commands share."""

import click

home_option = click.option(
    "--home", metavar="FOLDER", help="The data folder.  [default: $OTEL_AGENT_HOME or ./.otel-agent]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
