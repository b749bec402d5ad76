from pathlib import Path

import click
from msgspec.structs import replace

from otel_agent.analysis.wording import plural, safe_line
from otel_agent.cli.failures import CHECK_FAILED
from otel_agent.cli.options import Parsed, home_option, json_option
from otel_agent.cli.render.output import note, show_json
from otel_agent.export.backlog import Backlog, backlogs
from otel_agent.export.endpoint import Endpoint, endpoint_at, find_endpoint
from otel_agent.export.sending import Sent, send_backlog, send_history
from otel_agent.faults import UserError
from otel_agent.home import find_home
from otel_agent.server.parameters import parse_time


@click.command()
@click.option(
    "--endpoint",
    "url",
    metavar="URL",
    help="Where to send.  [default: $OTEL_EXPORTER_OTLP_ENDPOINT, or where each span was meant to go]",
)
@click.option(
    "--since",
    metavar="TIME",
    type=Parsed(parse_time),
    help="Send every run since then, such as 24h or 2026-10-01, whatever it was recorded for.",
)
@click.option("--all", "everything", is_flag=True, help="Send every run in the journal.")
@click.option("--recorded-for", metavar="URL", help="Send the backlog of this other, mistaken endpoint.")
@click.option(
    "--timeout",
    "patience",
    metavar="SECONDS",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="How long to wait for a busy receiver.",
)
@home_option
@json_option
def command(
    url: str | None,
    since: int | None,
    everything: bool,
    recorded_for: str | None,
    patience: float,
    home: str | None,
    as_json: bool,
) -> None:
    """Deliver recorded spans to an OTLP endpoint.

    With no option it delivers the backlog: spans that have not yet reached the endpoint that they were
    recorded for. Headers and TLS files come from the OTEL_EXPORTER_OTLP_* variables. Exits with 1 if a
    span was not delivered.
    """
    choices = (since is not None) + everything + (recorded_for is not None)
    if choices > 1:
        raise UserError("Give only one of --since, --all and --recorded-for.")
    folder, endpoint = find_home(home), find_endpoint(url)
    if not folder.is_dir():
        raise UserError(f"There is no data folder at {folder}. Name it with --home or OTEL_AGENT_HOME.")

    if endpoint is None:
        if choices:
            raise UserError("Say where to send, as in --endpoint http://localhost:4318.")
        results = _send_where_meant(folder, patience)
    elif since is not None or everything:
        results = [send_history(folder, endpoint, since or 0, patience)]
    else:
        destinations = _meant_for(folder, recorded_for) if recorded_for else [endpoint.destination]
        results = [send_backlog(folder, endpoint, destinations, patience)]
        for other in backlogs(folder):
            if other.destination not in (*destinations, endpoint.destination):
                note(
                    f"Left alone: {plural(other.spans, 'span')} recorded for {_name(other)}. "
                    f"To send those here, add --recorded-for {_name(other)}"
                )

    if as_json:
        show_json(results)
    else:
        click.echo("\n".join(map(_described, results)) or "Nothing is waiting to be delivered.")
        if not choices and not any(result.delivered or result.problem for result in results):
            note("To send past runs, such as to a Jaeger that was started later, add --since 24h or --all.")
    if any(result.problem or result.refused for result in results):
        raise SystemExit(CHECK_FAILED)


def _name(backlog: Backlog) -> str:
    return safe_line(backlog.url or backlog.destination)


def _meant_for(home: Path, url: str) -> list[str]:
    waiting = backlogs(home)
    spellings = {url, endpoint_at(url).shown} if "://" in url else {url}
    if found := [backlog.destination for backlog in waiting if _name(backlog) in spellings]:
        return found
    others = ", ".join(map(_name, waiting)) or "no endpoint"
    raise UserError(f"No spans are waiting for the endpoint in --recorded-for. Some are for: {others}.")


def _send_where_meant(home: Path, patience: float) -> list[Sent]:
    waiting = backlogs(home)
    results = []
    for backlog in waiting:
        endpoint = _recorded_endpoint(backlog)
        if endpoint is None:
            problem = "its whole address is not kept, as it may hold a key. Give it with --endpoint."
            results.append(Sent(_name(backlog), 0, 0, problem))
            continue
        if len(waiting) > 1:  # One receiver's credentials must not reach another.
            endpoint = replace(endpoint, headers={})
        results.append(send_backlog(home, endpoint, [backlog.destination], patience))
    return results


def _recorded_endpoint(backlog: Backlog) -> Endpoint | None:
    endpoint = endpoint_at(backlog.url, protocol=backlog.protocol, exact=True) if backlog.url else None
    return endpoint if endpoint and endpoint.destination == backlog.destination else None


def _described(result: Sent) -> str:
    text = f"Delivered {plural(result.delivered, 'span')} to {result.endpoint}."
    if result.refused:
        text += f" It refused {result.refused}."
    return f"{text} The rest stay in the journal: {result.problem}" if result.problem else text
