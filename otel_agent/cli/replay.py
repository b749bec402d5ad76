import re
import sys
import tempfile
from pathlib import Path

import click
import msgspec

from otel_agent import REPLAY_VARIABLE
from otel_agent.analysis.wording import plural
from otel_agent.cli.options import home_option
from otel_agent.cli.programs import run_program
from otel_agent.cli.source import open_source, url_option
from otel_agent.faults import UserError


@click.command("replay")
@home_option
@url_option
@click.option("--until", type=click.IntRange(0), metavar="N", help="Replay steps 1 to N, then go live.")
@click.option("--live", multiple=True, metavar="STEP", help="Run a step for real, by name, kind or number.")
@click.option("--substitute", multiple=True, metavar="STEP=JSON", help="Give a step this result instead.")
@click.option("--ignore", multiple=True, metavar="NAME", help="Match calls without this argument or key.")
@click.option("--ignore-text", multiple=True, metavar="REGEX", help="Match calls without such text.")
@click.option("--step", is_flag=True, help="Pause before each step to continue, edit its result or go live.")
@click.argument("run")
@click.argument("program", metavar="-- PROGRAM...", nargs=-1, required=True)
def command(
    home: str | None,
    url: str | None,
    until: int | None,
    live: tuple[str, ...],
    substitute: tuple[str, ...],
    ignore: tuple[str, ...],
    ignore_text: tuple[str, ...],
    step: bool,
    run: str,
    program: tuple[str, ...],
) -> None:
    """Run a program while its model, tool and retrieval steps give what RUN recorded.

    RUN is an id, its start, "last" or an exported file: otel-agent replay last -- python agent.py
    """
    from otel_agent.control.replay.recording import names_a_file
    from otel_agent.control.replay.whole_process import Instructions, Report

    with tempfile.TemporaryDirectory() as scratch:
        file = Path(run).absolute() if names_a_file(run) else _fetched(run, home, url, Path(scratch))
        reports_file = Path(scratch, "reports.jsonl")
        reports_file.touch()
        pairs = [(_choice(choice), text) for choice, _, text in (pair.partition("=") for pair in substitute)]
        instructions = Instructions(
            str(file), until, [*map(_choice, live)], pairs, [*ignore], [*ignore_text], step, str(reports_file)
        )
        try:
            planned = instructions.load()
        except msgspec.DecodeError as error:
            raise UserError(f"""--substitute takes STEP=JSON, such as 3='"sunny"': {error}""") from None
        except re.error as error:
            raise UserError(f"--ignore-text takes a regular expression: {error}.") from None
        code = run_program(program, home, **{REPLAY_VARIABLE: msgspec.json.encode(instructions).decode()})
        reports = msgspec.json.Decoder(Report).decode_lines(reports_file.read_bytes())

    hidden = [mismatch for report in reports for mismatch in report.hidden_mismatches]
    if hidden and not code:
        click.echo(f"The program carried on after a mismatch. {hidden[0]}", err=True)
    replayed = {number for report in reports for number in report.replayed}
    total = plural(len(set(planned.unused)), "recorded step")
    click.echo(f"Replayed {len(replayed)} of {total} from run {planned.source[:8]}.", err=True)
    sys.exit(code or bool(hidden))


def _choice(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _fetched(run: str, home: str | None, url: str | None, folder: Path) -> Path:
    """The run in a file, so that the program needs neither the store nor the service."""
    from otel_agent.control.replay.recording import with_source_if_last

    with open_source(home, url) as source:
        spans = with_source_if_last(run, source.spans)
    file = folder / "run.jsonl"
    file.write_bytes(msgspec.json.Encoder().encode_lines(spans))
    return file
