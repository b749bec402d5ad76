import click

from otel_agent.cli.options import home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.render.comparison import comparison_lines
from otel_agent.cli.source import open_source, url_option


@click.command("diff")
@click.argument("a", default="last")
@click.argument("b", required=False)
@click.option("--all", "in_full", is_flag=True, help="Show every step and every change.")
@json_option
@home_option
@url_option
def command(a: str, b: str | None, in_full: bool, as_json: bool, home: str | None, url: str | None) -> None:
    """Find where two runs part.

    A and B are each a run's id, the start of one, or `last`. Given one run, this compares a typical healthy
    run of the same agent with it.
    """
    with open_source(home, url) as source:
        comparison = source.diff(a, b)
    if as_json:
        output.show_json(comparison)
    else:
        output.show(comparison_lines(comparison, output.width(), in_full=in_full, is_a_typical=b is None))
