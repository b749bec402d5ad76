from typing import get_args

import click

from otel_agent.cli.filters import EVERY_RUN, explain_no_runs, filter_options
from otel_agent.cli.options import home_option, json_option
from otel_agent.cli.render import output
from otel_agent.cli.render.runs import runs_table
from otel_agent.cli.source import open_source, url_option
from otel_agent.store.views import Filter, RunOrder

_COUNT = click.IntRange(0, EVERY_RUN)


@click.command("runs")
@filter_options()
@click.option("--sort", type=click.Choice(get_args(RunOrder)), default="start", help="What to sort by.")
@click.option("--order", type=click.Choice(["desc", "asc"]), default="desc", help="The direction.")
@click.option("-n", "--limit", type=_COUNT, default=20, metavar="N", help="How many to list.  [default: 20]")
@click.option("--offset", type=_COUNT, default=0, metavar="N", help="How many to skip.")
@json_option
@home_option
@url_option
def command(
    where: Filter,
    sort: RunOrder,
    order: str,
    limit: int,
    offset: int,
    as_json: bool,
    home: str | None,
    url: str | None,
) -> None:
    """List runs, the newest first."""
    with open_source(home, url) as source:
        page = source.runs(where, sort, order == "desc", limit, offset)
    if as_json:
        output.show_json(page)
    elif not page.total:
        output.note(explain_no_runs(where, home, url))
    else:
        if page.runs:
            output.show(runs_table(page.runs, output.width()))
        if len(page.runs) < page.total:
            output.note(f"{len(page.runs):,} of {page.total:,} runs. --limit and --offset list the others.")
