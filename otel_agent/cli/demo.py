import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import click

from otel_agent.cli.options import home_option
from otel_agent.faults import UserError
from otel_agent.home import find_home
from otel_agent.server.presence import Presence, find_service
from otel_agent.server.settings import DEFAULT_PORT

_SERVICE_NAME = "otel-agent-demo"


@click.command("demo")
@home_option
def command(home: str | None) -> None:
    """Run a small assistant on a scripted model, and show its traces. Needs no key.

    At a terminal, the service then stays up until Ctrl-C.
    """
    from otel_agent.demo.stories import play_all
    from otel_agent.tracing.configuration import configure, flush

    folder = find_home(home)
    click.echo("The model in this demo is scripted: its replies and token counts are made up.")
    click.echo("The tracing, the prices and the findings are real.\n")
    with _service_starting(folder) as process:
        began = time.time_ns()
        configure(_SERVICE_NAME, home=folder)
        play_all()
        flush()
        service = _once_ready(folder, process)
        _report(service, began)
        click.echo("\nNext: otel-agent runs · otel-agent show last --step 2 · otel-agent stats")
        if process is not None and sys.stdin.isatty() and sys.stdout.isatty():
            click.echo(f"The dashboard is at {service.url} until you press Ctrl-C.")
            with suppress(KeyboardInterrupt):
                process.wait()
        else:
            click.echo(f"Dashboard: {'otel-agent serve' if process else service.url}")


def _report(service: Presence, began: int) -> None:
    from otel_agent.cli.render import output
    from otel_agent.cli.render.run import run_lines
    from otel_agent.cli.render.runs import runs_table
    from otel_agent.cli.render.stats import stats_lines
    from otel_agent.server.client import RemoteQueries
    from otel_agent.store.views import Filter

    just_now, width = Filter(since=began, service=_SERVICE_NAME), output.width()
    with closing(RemoteQueries(service.url, service.key)) as queries:
        runs = queries.runs(just_now, descending=False).runs
        if not runs:
            raise UserError("The demo's runs were not recorded. `otel-agent doctor` shows why.")
        for run in (runs[0], runs[-1]):
            output.show([*run_lines(queries.run(run.id), width), []])
        output.show([*runs_table(runs, width), [], [(f"GET {service.url}/stats", "strong")]])
        output.show(stats_lines(queries.stats(just_now), width))


@contextmanager
def _service_starting(folder: Path) -> Iterator["subprocess.Popen[str] | None"]:
    """None if the folder has a service already."""
    if find_service(folder):
        yield None
        return
    serve = ["serve", "--home", str(folder), "--port", str(_port())]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "otel_agent", *serve], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _port() -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", DEFAULT_PORT)):
        return DEFAULT_PORT
    return 0


def _once_ready(folder: Path, process: "subprocess.Popen[str] | None") -> Presence:
    if process is not None and process.stdout is not None:
        process.stdout.readline()
    if (service := find_service(folder)) is None:
        raise UserError("The service did not start. `otel-agent serve` shows why.")
    return service
