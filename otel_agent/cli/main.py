"""The entry point. A command's module loads only when it is used, which keeps `--help` quick."""

import sys
from importlib import import_module

import click

from otel_agent.faults import UserError

# Each is `command` in the module of its name; `import` is a keyword, hence `import_`.
COMMANDS = {
    "demo": "Run a scripted agent and show its traces. Needs no key.",
    "serve": "Start the service: OTLP intake, /stats and the dashboard.",
    "runs": "List runs.",
    "show": "Show one run as a tree, or one of its steps in full.",
    "stats": "Show totals for runs, models and tools.",
    "tail": "Print steps as they happen.",
    "diff": "Find where two runs part.",
    "replay": "Run a program against a recorded run.",
    "run": "Run a Python script with tracing on.",
    "import": "Read runs from files.",
    "export": "Write runs to a file.",
    "send": "Deliver recorded spans to an OTLP endpoint.",
    "prune": "Remove runs by age, session or user.",
    "copy-store": "Copy a store's runs into another store.",
    "doctor": "Check the settings, the endpoint and the backlog.",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"otel_agent.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="otel-agent")
def cli() -> None:
    """Trace LLM agents, see what went wrong, and replay it."""


def main() -> None:
    try:
        cli(prog_name="otel-agent")
    except UserError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
