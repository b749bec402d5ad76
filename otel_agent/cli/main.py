"""The entry point. A command's module loads only when it is used, which keeps `--help` quick."""

import gc
import sys
from importlib import import_module
from typing import Any

import click

from otel_agent.cli.failures import INTERRUPTED, one_line_errors, say_error
from otel_agent.cli.streams import prepare_streams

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


# The user's own program runs inside these, and its streams and tracebacks must stay as they are.
_HOSTS = ("run", "replay")


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"otel_agent.cli.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name not in _HOSTS:
            prepare_streams()
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors(hosting=lambda: ctx.invoked_subcommand in _HOSTS):
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="otel-agent")
def cli() -> None:
    """Trace LLM agents, see what went wrong, and replay it."""


def main() -> None:
    # Reading spans makes many objects and no cycles, so the default collections are wasted.
    gc.set_threshold(100_000, 10, 10)
    try:
        status = cli.main(None if sys.argv[1:] else ["--help"], "otel-agent", standalone_mode=False)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "otel-agent"
        say_error(f"{error.format_message()} See `{command} --help`.")
        status = error.exit_code
    except click.ClickException as error:
        say_error(error.format_message())
        status = error.exit_code
    except click.Abort:
        status = INTERRUPTED
    sys.exit(status)
