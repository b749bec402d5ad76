import os
import re
import sys

import click

from otel_agent.cli.options import home_option
from otel_agent.cli.programs import run_program
from otel_agent.faults import UserError


@click.command("run", context_settings={"allow_interspersed_args": False})
@home_option
@click.option("-m", "--module", is_flag=True, help="SCRIPT is a module, as with `python -m`.")
@click.option("--console", is_flag=True, help="Print each step as it happens.")
@click.option("--step", is_flag=True, help="Pause before each model, tool, plan and retrieval step.")
@click.argument("program", metavar="SCRIPT [ARGUMENTS]...", nargs=-1, required=True)
def command(home: str | None, module: bool, console: bool, step: bool, program: tuple[str, ...]) -> None:
    """Run a Python script with tracing on, and with every installed OpenTelemetry instrumentor."""
    python = sys.executable
    if re.fullmatch(r"python[\d.]*(\.exe)?", os.path.basename(program[0])) and len(program) > 1:
        python, program = program[0], program[1:]
        if program[0] == "-m" and len(program) > 1:
            module, program = True, program[1:]
    if not module and not os.path.exists(program[0]):
        raise UserError(f"There is no script {program[0]}. For a module, use `otel-agent run -m NAME`.")
    options = ",".join(name for name, on in (("module", module), ("console", console), ("step", step)) if on)
    sys.exit(run_program([python, "-P", "-m", "otel_agent.control.launch", options, *program], home))
