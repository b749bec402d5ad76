from typing import Any

import click

from otel_agent.cli.options import Parsed, home_option
from otel_agent.faults import UserError
from otel_agent.home import find_home
from otel_agent.server.parameters import parse_duration
from otel_agent.server.settings import DEFAULT_PORT, TOKEN_VARIABLE, Settings, token_from_environment
from otel_agent.store.views import STORE_VARIABLE

_PORT = click.IntRange(0, 65_535)


def _retention(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise UserError("zero would remove every run. Leave the option out to keep them all.")
    return seconds


def _web_address(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text and not text.startswith(("http://", "https://")):
        raise click.BadParameter("it must start with http:// or https://.")
    return text.rstrip("/") if text else None


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=_PORT, default=DEFAULT_PORT, show_default=True, help="For HTTP; 0 picks a free one."
)
@click.option("--grpc-port", type=_PORT, help="Also take OTLP/gRPC, on this port.")
@click.option(
    "--store",
    metavar="ADDRESS",
    envvar=STORE_VARIABLE,
    help=f"Such as clickhouse://host/db.  [default: ${STORE_VARIABLE}, or DuckDB in the data folder]",
)
@click.option(
    "--retention",
    "retention_seconds",
    metavar="AGE",
    envvar="OTEL_AGENT_RETENTION",
    type=Parsed(_retention),
    help="Remove runs older than this, such as 30d.  [default: $OTEL_AGENT_RETENTION, or keep them all]",
)
@click.option("--no-auth", is_flag=True, help=f"Listen beyond loopback even without ${TOKEN_VARIABLE}.")
@click.option(
    "--allow-host", "allowed_hosts", metavar="NAME", multiple=True, help="Also answer to this host name."
)
@click.option(
    "--jaeger-url",
    metavar="URL",
    envvar="OTEL_AGENT_JAEGER_URL",
    callback=_web_address,
    help="Jaeger's pages, for the dashboard's links.  [default: $OTEL_AGENT_JAEGER_URL]",
)
@home_option
def command(home: str | None, **options: Any) -> None:
    """Start the service: OTLP intake, /stats and the dashboard.

    With $OTEL_AGENT_TOKEN set, everything but /healthz and the dashboard's static files asks for it.
    """
    from otel_agent.server.running import serve

    settings = Settings(find_home(home), token=token_from_environment(), **options)

    def on_ready(url: str, grpc_address: str | None) -> None:
        lines = [f"Serving {settings.home} at {url}", f"  OTLP/HTTP  {url}/v1/traces"]
        if grpc_address:
            lines.append(f"  OTLP/gRPC  {grpc_address}")
        click.echo("\n".join([*lines, f"  Totals     {url}/stats"]))

    serve(settings, on_ready)
